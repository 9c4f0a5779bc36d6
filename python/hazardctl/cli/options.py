"""Options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

CORES = len(os.sched_getaffinity(0))

TERRAIN_HELP = "flat or uneven, which carry hazards; stairs, stakes, stonebridge; or empty."
LEVEL_HELP = "1, 2 or 3: more hazards, higher bumps and stairs, smaller footholds and wider gaps."
PERTURB_HELP = "Scale of the noise, pushes and other perturbations, 0 to 2."

Sim = Annotated[str, typer.Option(metavar="mujoco|isaac", help="What plays the robot. Isaac Sim needs an RTX GPU.")]
Terrain = Annotated[str, typer.Option(help=TERRAIN_HELP)]
Level = Annotated[int, typer.Option(min=1, max=3, help=LEVEL_HELP)]
Perturb = Annotated[float, typer.Option(help=PERTURB_HELP)]
Seed = Annotated[int, typer.Option(min=0, max=2**32, help="Fixes the course, its look and the perturbations.")]
Policy = Annotated[
    str,
    typer.Option(
        metavar="NAME|FILE", help="footstep, student, elevation-only, teacher (bench walk only), or a policy file."
    ),
]
FloorTexture = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="An image to lay as the floor.")]
Model = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, metavar="G1.xml", help="Simulate this MJCF file of a G1.")
]
PhysicalHazards = Annotated[
    bool, typer.Option("--physical-hazards", help="Stains are slippery, bottles roll, and touching one is no failure.")
]
SimCamera = Annotated[
    str, typer.Option(help="default, the benchmark's; d435i at the waist; d435i-head, the G1's own; or stereo.")
]
CameraLatency = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="From exposure to delivery, in place of 0.06 to 0.1.")
]
Holder = Annotated[
    str | None,
    typer.Option(
        metavar="FILE|X,Y,Z,ROLL,PITCH,YAW",
        help="Where the camera truly sits: a calibration file, or mm and degrees off its nominal pose.",
    ),
]
BelievedCalibration = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Where the controller believes that the camera sits.")
]
HazardModel = Annotated[Path | None, typer.Option(metavar="FILE", help="From `teach`, in place of the shipped one.")]
Camera = Annotated[
    str | None,
    typer.Option(help="auto, simulator, realsense[:SERIAL], stereo:LEFT,RIGHT, stereo:DEVICE, or a recording."),
]
Calibration = Annotated[
    str | None, typer.Option(metavar="FILE|waist|head", help="A calibration in place of yours, or a nominal mount.")
]
StereoModel = Annotated[Path | None, typer.Option(metavar="FILE", help="Fast-FoundationStereo's ONNX export.")]
GeometryOnly = Annotated[
    bool, typer.Option("--geometry-only", help="Walk by depth alone, and so onto phones and spills.")
]
Instruction = Annotated[str | None, typer.Option(metavar="TEXT", help="A route in words, to walk once it balances.")]
NAVIGATOR_HELP = "navila://localhost:54321 by default, or an OpenAI-compatible http://HOST:PORT/v1."
NavigatorModel = Annotated[str | None, typer.Option(metavar="NAME", help="For an OpenAI-compatible navigator.")]
PastImages = Annotated[int | None, typer.Option(metavar="N", help="Sent with each query: 7 by default, or fewer.")]
NavigatorTimeout = Annotated[float | None, typer.Option(metavar="SECONDS", help="For each reply: 10 by default.")]
Localisation = Annotated[
    str | None, typer.Option(metavar="odometry|URL", help="The robot's own estimator, or a LingBot-Map server.")
]
Hazards = Annotated[int | None, typer.Option(metavar="N", help="In a flat: 5 by default, and up to 20.")]
Record = Annotated[
    Path | None, typer.Option(metavar="FILE.mcap", help="Record to this new file, which no budget touches.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value on standard output.")]
