"""Trains the paper's teacher through the curriculum of its Figure 4: seeded, and resumable from its run folder."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hazardctl.errors import InputError
from hazardctl.policies.sighted import SightedDescription
from hazardctl.training.paper.ame_checkpoint import load_ame
from hazardctl.training.paper.export import export_teacher
from hazardctl.training.paper.imitation import Imitation, Imitator
from hazardctl.training.paper.interface import ame_interface, own_interface
from hazardctl.training.paper.network import Teacher
from hazardctl.training.paper.presets import Stage
from hazardctl.training.paper.reinforcement import Reinforcement, Reinforcer
from hazardctl.training.paper.run import Run, whole_checkpoint

_STEPS_PER_WORLD = 800  # Then new courses and new robots are drawn.


def train_teacher(
    run: Run,
    preset: str,
    stages: Sequence[Stage],
    iterations: int,
    on_progress: Callable[[int], None],
    ame: Path | None = None,
) -> None:
    """Train until `iterations` in all. Those beyond the curriculum's lengthen its last stage."""
    state = run.resume("teacher", preset)
    teacher, interface = teacher_of(state, run.checkpoint) if state else (Teacher(), own_interface())
    warm_start = sum(stage.iterations for stage in stages if isinstance(stage, Imitation))
    if ame and state and interface.actions != ame_interface().actions:
        raise InputError(f"the run in {run.folder} did not start from AME; leave out --ame, or use another --run-dir")
    if ame and not state:
        teacher, interface, run.iteration = run.from_first(lambda: load_ame(ame)), ame_interface(), warm_start
    teacher.to(run.device)
    learner_state = (state["stage"], state["learner"]) if state else ("", {})

    def save() -> None:
        stage_name, learner = learner_state
        networks = {"teacher": teacher.state_dict(), "interface": interface.model_dump_json()}
        run.save("teacher", preset, {**networks, "stage": stage_name, "learner": learner})
        export_teacher(teacher, interface.model_copy(update={"samples": run.samples}), run.folder / "teacher.onnx")

    on_progress(run.iteration)
    end = 0
    for stage in stages:
        start, end = end, max(end + stage.iterations, iterations if stage is stages[-1] else 0)
        if run.iteration >= min(end, iterations):
            continue
        run.reseed()
        learner = _learner(replace(stage, iterations=end - start), teacher, interface, run)
        if learner_state[0] == stage.name or (isinstance(stage, Reinforcement) and "critic" in learner_state[1]):
            with whole_checkpoint(run.checkpoint):
                learner.restore(learner_state[1])
        for done in range(min(end, iterations) - run.iteration):
            progress = (run.iteration - start) / (end - start)
            if done % max(_STEPS_PER_WORLD // stage.horizon, 1) == 0:
                learner.enter(run.reseed(), progress)
            curves = {f"{stage.name}/{name}": value for name, value in learner.iterate(progress).items()}
            run.advance(stage.horizon * stage.surroundings.robots, curves)
            on_progress(run.iteration)
            learner_state = stage.name, learner.state()
            if run.should_save(False):
                save()
    if run.should_save(True):
        save()


def teacher_of(state: dict[str, Any], path: Path) -> tuple[Teacher, SightedDescription]:
    """The network in a checkpoint that was read from `path`, and what its inputs and actions mean."""
    teacher = Teacher()
    with whole_checkpoint(path):
        teacher.load_state_dict(state["teacher"])
        return teacher, SightedDescription.model_validate_json(state["interface"])


def _learner(stage: Stage, teacher: Teacher, interface: SightedDescription, run: Run) -> Imitator | Reinforcer:
    if isinstance(stage, Imitation):
        return Imitator(stage, teacher, interface, run)
    if (
        interface.actions != own_interface().actions
    ):  # AME's walker swings the whole arm, on drives with little damping.
        stage = replace(stage, surroundings=replace(stage.surroundings, all_joints=True, tick_s=0.005))
    return Reinforcer(stage, teacher, interface, run)
