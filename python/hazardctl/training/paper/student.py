"""Trains the paper's students: seeded, and resumable from their run folder."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from hazardctl.errors import InputError
from hazardctl.model_files import shipped_model
from hazardctl.perception.dinov2 import BACKBONE_ID
from hazardctl.training.paper.distillation import Distillation, Distiller
from hazardctl.training.paper.export import export_student
from hazardctl.training.paper.interface import ACTION_SIZE
from hazardctl.training.paper.network import LATENT_SIZE, Mlp
from hazardctl.training.paper.run import Run, read_checkpoint, whole_checkpoint
from hazardctl.training.paper.student_network import Student
from hazardctl.training.paper.teacher import teacher_of

_STEPS_PER_WORLD = 400  # Then new courses, looks and robots are drawn.


def train_students(
    run: Run,
    preset: str,
    settings: Distillation,
    kinds: Sequence[str],
    teacher_file: Path | None,
    iterations: int,
    on_progress: Callable[[int], None],
) -> None:
    """Train until `iterations` in all, and write KIND.onnx in the run's folder. A checkpoint holds its own teacher."""
    state = run.resume("student", preset)
    path = teacher_file or (run.checkpoint if state else shipped_model("teacher.pt"))
    source = state if state and not teacher_file else run.from_first(lambda: read_checkpoint(path, "teacher"))
    teacher, interface = teacher_of(source, path)
    teacher.to(run.device)
    if state and any(not weights.equal(state["teacher"][name]) for name, weights in source["teacher"].items()):
        raise InputError(f"the run in {run.folder} has another teacher; leave out --teacher, or use another --run-dir")
    students = (
        students_of(state, run.checkpoint)
        if state
        else {kind: Student(teacher.mlp, kind == "student") for kind in kinds}
    )
    if set(students) != set(kinds):
        raise InputError(
            f"the run in {run.folder} trains {' and '.join(students)}; give that --kind, or use another --run-dir"
        )

    def save() -> None:
        networks = {
            "teacher": teacher.state_dict(),
            "students": {kind: own.state_dict() for kind, own in students.items()},
        }
        run.save(
            "student", preset, {**networks, "interface": interface.model_dump_json(), "learner": distiller.state()}
        )
        for kind, student in students.items():
            details = {"kind": kind, "samples": run.samples, "backbone": BACKBONE_ID if kind == "student" else None}
            export_student(student, interface.model_copy(update=details), run.folder / f"{kind}.onnx")

    with closing(Distiller(settings, teacher, interface, students, run)) as distiller:
        if state:
            with whole_checkpoint(run.checkpoint):
                distiller.restore(state["learner"])
        on_progress(run.iteration)
        for done in range(iterations - run.iteration):
            if done % max(_STEPS_PER_WORLD // settings.horizon, 1) == 0:
                distiller.enter(run.reseed())
            curves = distiller.iterate(run.iteration / max(iterations, settings.iterations))
            run.advance(settings.horizon * settings.surroundings.robots, curves)
            on_progress(run.iteration)
            if run.should_save(False):
                save()
        if run.should_save(True):
            save()


def students_of(state: dict[str, Any], path: Path) -> dict[str, Student]:
    """The networks in a checkpoint that was read from `path`, by kind."""
    with whole_checkpoint(path):
        students = {kind: Student(Mlp(LATENT_SIZE, ACTION_SIZE), kind == "student") for kind in state["students"]}
        for kind, student in students.items():
            student.load_state_dict(state["students"][kind])
    return students
