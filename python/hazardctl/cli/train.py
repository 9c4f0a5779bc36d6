"""`hazardctl train`."""

import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer

from hazardctl.cli import options
from hazardctl.cli.progress import progress
from hazardctl.errors import InputError

app = typer.Typer(help="Train the shipped models again.")

_SAMPLES, _FINE_TUNING_SAMPLES = 155_000_000, 5_000_000
_RUN_DIR_HELP = "Checkpoints and curves; a run here is resumed."

RunDir = Annotated[Path, typer.Option(file_okay=False, help=_RUN_DIR_HELP)]
Out = Annotated[
    Path | None, typer.Option(dir_okay=False, help="The model to write. By default it goes in the run folder.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**32, help="Fixes everything that is drawn at random.")]
Preset = Annotated[
    Literal["small", "paper"], typer.Option(help="small takes about half an hour of one core; paper is for a GPU.")
]
Iterations = Annotated[
    int | None, typer.Option(min=1, show_default="the preset's", help="In all, with those of the run resumed.")
]
Robots = Annotated[
    int | None, typer.Option(min=4, max=65_536, show_default="the preset's", help="Simulated at once, in each process.")
]
Threads = Annotated[int | None, typer.Option(min=1, max=256, show_default="its share of the cores")]


@app.command()
def footstep(
    model: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            metavar="G1.xml",
            help="Fine-tune the shipped policy for this MJCF file's robot.",
        ),
    ] = None,
    mode_machine: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="With --model: a variant that the policy is for. Repeat it for several."),
    ] = None,
    run_dir: Annotated[
        Path | None,
        typer.Option(file_okay=False, show_default="runs/footstep, or one for each --model", help=_RUN_DIR_HELP),
    ] = None,
    out: Out = None,
    samples: Annotated[
        int | None,
        typer.Option(
            min=1,
            show_default=f"{_SAMPLES:,}, or {_FINE_TUNING_SAMPLES:,} with --model",
            help="In all, with those of the run resumed. With --model, the shipped policy's do not count.",
        ),
    ] = None,
    robots: Annotated[int, typer.Option(min=8, max=65_536, help="Simulated at once.")] = 1024,
    seed: Seed = 0,
    threads: Annotated[int, typer.Option(min=1, max=256)] = options.CORES,
    step_over_rewards: Annotated[
        bool, typer.Option("--step-over-rewards", help="Also pay by the paper's equations 5 and 6.")
    ] = False,
) -> None:
    """Train the footstep policy, or fine-tune the shipped one for your own G1."""
    from hazardctl.training.footstep_robot import TargetRobot

    if mode_machine and model is None:
        raise InputError(f"--mode-machine {mode_machine[0]} needs --model; give the MJCF file of that variant")
    target = TargetRobot.read(model, mode_machine or []) if model else None
    require_modules("torch", "rsl_rl")
    from hazardctl.training.footstep import FootstepSettings, train_footstep

    run_dir = run_dir or Path("runs", target.run_name if target else "footstep")
    samples = samples or (_FINE_TUNING_SAMPLES if target else _SAMPLES)
    out = out or run_dir / "footstep.onnx"
    with progress("Training", samples, "samples") as show:
        settings = FootstepSettings(samples, seed, threads, robots, target=target, step_over=step_over_rewards)
        train_footstep(out, run_dir, settings, show)
    print(f"Wrote {out}")


@app.command()
def hazards(
    run_dir: RunDir = Path("runs/hazards"),
    out: Out = None,
    scenes: Annotated[
        int, typer.Option(min=1, help="Courses to render, and floors to paint; each pair takes 6 MB.")
    ] = 1000,
    steps: Annotated[int, typer.Option(min=1, help="Updates of the head.")] = 8000,
    seed: Seed = 0,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes that render.")] = options.CORES,
    start_from: Annotated[Path | None, typer.Option(help="A hazard model to fine-tune.")] = None,
    floor_photos: Annotated[Path | None, typer.Option(help="A folder of pictures of clean floors, from above.")] = None,
) -> None:
    """Train the hazard model on randomised renders, and score it on appearances that it has not seen."""
    require_modules("torch")
    from hazardctl.training.hazards import train_hazards

    out = out or run_dir / "hazards.onnx"
    with progress("Training", 100, "%") as show:
        results = train_hazards(
            out,
            run_dir,
            scenes,
            steps,
            seed,
            workers,
            start_from=start_from,
            floor_photos=floor_photos,
            on_progress=lambda done: show(100 * done),
        )
    for scores in results:
        print(json.dumps(asdict(scores)))
    print(f"Wrote {out}")


@app.command()
def teacher(
    preset: Preset = "small",
    run_dir: RunDir = Path("runs/teacher"),
    ame: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, metavar="ame1.pt", help="An AME walker, in place of the warm start."),
    ] = None,
    iterations: Iterations = None,
    robots: Robots = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Train the paper's teacher: a warm start, PPO among hazards, then growing perturbations. Runs under torchrun."""
    require_modules("torch", "rsl_rl", "tensorboard")
    from hazardctl.training.paper.presets import TEACHER, with_robots
    from hazardctl.training.paper.run import open_run
    from hazardctl.training.paper.teacher import train_teacher

    stages = [with_robots(stage, robots) for stage in TEACHER[preset]]
    total = iterations or sum(stage.iterations for stage in stages)
    with open_run(run_dir, seed, threads or _own_cores()) as run:
        with _iterating(total, run.rank) as show:
            train_teacher(run, preset, stages, total, show, ame)
        if run.rank == 0:
            print(f"Wrote {run_dir / 'teacher.onnx'}")


@app.command()
def student(
    preset: Preset = "small",
    run_dir: RunDir = Path("runs/student"),
    teacher: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, show_default="the shipped one", help="A teacher's checkpoint.pt."),
    ] = None,
    kind: Annotated[
        Literal["both", "student", "elevation-only"], typer.Option(help="Both share their frames, which saves time.")
    ] = "both",
    iterations: Iterations = None,
    robots: Robots = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Distil a teacher into the paper's RGB-D student and its elevation-only baseline. Runs under torchrun."""
    require_modules("torch", "rsl_rl", "tensorboard")
    from hazardctl.policies.sighted import STUDENTS
    from hazardctl.training.paper.presets import STUDENT, with_robots
    from hazardctl.training.paper.run import open_run
    from hazardctl.training.paper.student import train_students

    settings, kinds = with_robots(STUDENT[preset], robots), STUDENTS if kind == "both" else (kind,)
    total = iterations or settings.iterations
    with open_run(run_dir, seed, threads or _own_cores()) as run:
        with _iterating(total, run.rank) as show:
            train_students(run, preset, settings, kinds, teacher, total, show)
        if run.rank == 0:
            print("Wrote", " and ".join(str(run_dir / f"{name}.onnx") for name in kinds))


def _own_cores() -> int:
    return max(options.CORES // int(os.environ.get("LOCAL_WORLD_SIZE", "1")), 1)


def _iterating(total: int, rank: int) -> AbstractContextManager[Callable[[float], None]]:
    return progress("Training", total, "iterations") if rank == 0 else nullcontext(lambda _: None)


def require_modules(*modules: str) -> None:
    """Refuse to go on without these parts of the train extra."""
    for module in modules:
        if find_spec(module) is None:
            raise InputError(f"training needs {module}; in the checkout, run: pip install '.[train]'")
