"""Options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

CORES = len(os.sched_getaffinity(0))

Terrain = Annotated[str, typer.Option(help="flat (with hazards) or empty.")]
Level = Annotated[int, typer.Option(min=1, max=3, help="8, 12 or 16 hazards.")]
Perturb = Annotated[float, typer.Option(help="Scale of the noise, pushes and other perturbations, 0 to 2.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32, help="Fixes the course, its look and the perturbations.")]
Policy = Annotated[str, typer.Option(metavar="NAME|FILE", help="footstep, the shipped policy, or a policy file.")]
FloorTexture = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="An image to lay as the floor.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value on standard output.")]
