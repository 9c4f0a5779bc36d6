"""`hazardctl bench`."""

from __future__ import annotations

import json
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from hazardctl.cli import options
from hazardctl.cli.progress import progress, run_pending
from hazardctl.errors import InputError

app = typer.Typer(help="Measure the controller.")

_METHOD_HELP = "default, true-map, geometry-only or blind; or the paper's teacher, student or elevation-only."


def _several(metavar: str, default: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=f"{metavar},...", show_default=default, help=text)


@app.command()
def walk(
    method: Annotated[list[str] | None, _several("M", "default", _METHOD_HELP)] = None,
    terrain: Annotated[
        list[str] | None, _several("T", "flat", f"{options.TERRAIN_HELP} suite pools the paper's four in one cell.")
    ] = None,
    level: Annotated[list[str] | None, _several("L", "1", f"{options.LEVEL_HELP} all pools them in one cell.")] = None,
    perturb: Annotated[list[str] | None, _several("S", "0", options.PERTURB_HELP)] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Run the ten cells of the paper's two tables.")] = False,
    episodes: Annotated[int, typer.Option(min=1, max=100_000, help="In each cell; each takes the next seed.")] = 100,
    seed: options.Seed = 0,
    policy: options.Policy = "footstep",
    model: options.Model = None,
    floor_texture: options.FloorTexture = None,
    physical_hazards: options.PhysicalHazards = False,
    camera: options.SimCamera = "default",
    camera_latency: options.CameraLatency = None,
    holder: options.Holder = None,
    calibration: options.BelievedCalibration = None,
    hazard_model: options.HazardModel = None,
    sim: options.Sim = "mujoco",
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=256, show_default="every core; 1 for isaac", help="Processes; the result is the same."),
    ] = None,
    ray: Annotated[bool, typer.Option("--ray", help="Use the Ray cluster at RAY_ADDRESS, or a local one.")] = False,
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="Keep the episodes, JSON, tables and a plot in this folder.")
    ] = None,
    video: Annotated[
        Path | None, typer.Option(help="Film the one episode of --episodes 1 to an .mp4, or a .webp.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Score methods on the walking benchmark, in lock-step.

    Each combination of method, terrain, level and scale is a cell. After an interruption, the same command goes on.
    """
    from hazardctl.benchmark.cells import make_cells, parse_conditions
    from hazardctl.benchmark.film import film_episode
    from hazardctl.benchmark.paper import FIGURES
    from hazardctl.benchmark.run import Run
    from hazardctl.benchmark.setup import Setup
    from hazardctl.benchmark.tables import for_terminal
    from hazardctl.runtime.policy_file import policy_path
    from hazardctl.runtime.video import Video
    from hazardctl.sim.camera_setup import CameraSetup

    if paper and (terrain or level or perturb):
        raise InputError("--paper sets the terrains, levels and scales itself; leave out either it or them")
    if ray and find_spec("ray") is None:
        raise InputError("--ray needs Ray; in the checkout, run: pip install '.[ray]'")
    conditions = FIGURES if paper else parse_conditions(terrain or ["flat"], level or ["1"], perturb or ["0"])
    mounted = CameraSetup.parse(camera, camera_latency, holder, calibration)
    setup = Setup(policy_path(policy), floor_texture, model, physical_hazards, mounted, hazard_model, sim)
    setup = setup.with_own_method()
    cells = make_cells(method or [setup.own_method or "default"], conditions, seed, episodes)
    if video and (count := len(cells) * episodes) > 1:
        raise InputError(f"--video films one episode, not {count}; give one cell, --episodes 1 and its --seed")
    film = Video(video) if video else None
    run = Run(cells, setup, out)
    if film is None:
        run_pending(run, workers or (1 if sim == "isaac" else options.CORES), ray)
    else:
        print(f"Filming {video}", file=sys.stderr)
        run.journal.add(run.trials[0], film_episode(setup, run.trials[0], film))
    summaries = run.finish(shlex.join(["hazardctl", *sys.argv[1:]]))
    print(json.dumps(summaries, indent=2) if as_json else for_terminal(summaries))
    if out:
        print(f"Wrote results.json, results.md and results.png in {out}", file=sys.stderr)


@app.command()
def latency(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="Another runner, on lo. {domain} becomes its DDS domain."),
    ] = None,
    policy: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", show_default="a generated one", help="For hazardctl to run.")
    ] = None,
    press: Annotated[
        str, typer.Option(metavar="CHORD|SECONDS,...", help="What starts COMMAND's policy, such as L2+up,3,R1+X.")
    ] = "",
    joint: Annotated[str, typer.Option(help="The joint whose angle marks each state.")] = "waist_yaw",
    seconds: Annotated[float, typer.Option(min=0.5, max=3600, help="Of the runner; the echo takes half.")] = 10,
    stops: Annotated[int, typer.Option(min=0, max=1000, help="Of each kind; each takes about 3 s.")] = 5,
    as_json: options.Json = False,
) -> None:
    """Time a policy runner from the wire: hazardctl itself, or any other command.

    A probe plays a motionless G1 on loopback. Another runner's network needs `bench skip` first.
    """
    from hazardctl.benchmark.latency import Plan, for_terminal, measure
    from hazardctl.runtime.policy_file import policy_path

    if command and policy:
        raise InputError("--policy is for hazardctl itself; give COMMAND its network by its own options")
    if press and not command:
        raise InputError("--press is for another runner; leave it out, or give that runner's command after --")
    plan = Plan(command or [], press, policy_path(policy) if policy else None, joint, seconds, stops)
    figures = measure(plan, progress)
    print(json.dumps(figures, indent=2) if as_json else for_terminal(figures))


@app.command()
def skip(
    network: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="Another runner's ONNX file.")],
    input_index: Annotated[int, typer.Option("--input", help="Where it sees the marked joint's newest angle.")],
    output_index: Annotated[int, typer.Option("--output", help="Where it drives that joint.")],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The copy to write.")],
) -> None:
    """Copy a network and add the skip connection that `bench latency` reads. The copy cannot balance a robot."""
    from hazardctl.benchmark.latency_policy import write_with_skip

    write_with_skip(network, out, input_index, output_index)
    print(f"Wrote {out}. It is for `hazardctl bench latency` only, and cannot balance a robot.", file=sys.stderr)
