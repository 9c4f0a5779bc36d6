"""`hazardctl train`."""

import json
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from hazardctl.cli import options
from hazardctl.cli.progress import progress
from hazardctl.errors import InputError

app = typer.Typer(help="Train the shipped models again.")

RunDir = Annotated[Path, typer.Option(file_okay=False, help="Checkpoints and curves; a run here is resumed.")]
Out = Annotated[
    Path | None, typer.Option(dir_okay=False, help="The model to write. By default it goes in the run folder.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**32, help="Fixes everything that is drawn at random.")]


@app.command()
def footstep(
    run_dir: RunDir = Path("runs/footstep"),
    out: Out = None,
    samples: Annotated[int, typer.Option(min=1, help="In all, with those of the run resumed.")] = 123_000_000,
    robots: Annotated[int, typer.Option(min=8, max=65_536, help="Simulated at once.")] = 1024,
    seed: Seed = 0,
    threads: Annotated[int, typer.Option(min=1, max=256)] = options.CORES,
) -> None:
    """Train the footstep policy."""
    _require("torch", "rsl_rl")
    from hazardctl.training.footstep import FootstepSettings, train_footstep

    out = out or run_dir / "footstep.onnx"
    with progress("Training", samples, "samples") as show:
        train_footstep(out, run_dir, FootstepSettings(samples, seed, threads, robots), show)
    print(f"Wrote {out}")


@app.command()
def hazards(
    run_dir: RunDir = Path("runs/hazards"),
    out: Out = None,
    scenes: Annotated[int, typer.Option(min=1, help="Courses to render; each takes 3 MB of disk.")] = 1000,
    steps: Annotated[int, typer.Option(min=1, help="Updates of the head.")] = 8000,
    seed: Seed = 0,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes that render.")] = options.CORES,
    start_from: Annotated[Path | None, typer.Option(help="A hazard model to fine-tune.")] = None,
) -> None:
    """Train the hazard model on randomised renders, and score it on appearances that it has not seen."""
    _require("torch")
    from hazardctl.training.hazards import train_hazards

    out = out or run_dir / "hazards.onnx"
    with progress("Training", 100, "%") as show:
        results = train_hazards(
            out, run_dir, scenes, steps, seed, workers, start_from=start_from, on_progress=lambda done: show(100 * done)
        )
    for scores in results:
        print(json.dumps(asdict(scores)))
    print(f"Wrote {out}")


def _require(*modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise InputError(f"training needs {module}; in the checkout, run: pip install '.[train]'")
