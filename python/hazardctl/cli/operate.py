"""`hazardctl start`, and the commands that act on a running one."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from hazardctl.cli import console, entry, options, viewing
from hazardctl.cli.status import show_status
from hazardctl.errors import HazardctlError, InputError
from hazardctl.runtime.client import open_board
from hazardctl.runtime.sessions import all_sessions, find_session

_SETTLES_WITHIN_S, _RESETS_WITHIN_S = 8.0, 1.0

Domain = Annotated[int | None, typer.Option(min=0, max=232, help="Chooses among several running robots.")]

estop = typer.Typer()
estop.command()(console.console)
estop.command()(console.pair)


def start(
    interface: Annotated[str | None, typer.Option(help="The robot's network interface, or lo for a simulator.")] = None,
    domain: Annotated[int | None, typer.Option(help="DDS domain: by default 0, and 1 on lo.")] = None,
    policy: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="footstep, or a policy file.")] = None,
    max_speed: Annotated[float | None, typer.Option(metavar="M/S", help="0.3 by default; up to 0.7.")] = None,
    ground: Annotated[str | None, typer.Option(metavar="level|any", help="any allows steps, gaps and slopes.")] = None,
    blind: Annotated[bool, typer.Option("--blind", help="Walk without a camera, as if the floor were clear.")] = False,
    camera: options.Camera = None,
    calibration: options.Calibration = None,
    stereo_model: options.StereoModel = None,
    hazard_model: options.HazardModel = None,
    geometry_only: options.GeometryOnly = False,
    backend: Annotated[str | None, typer.Option(metavar="auto|cpu|tensorrt", help="Where the networks run.")] = None,
    instruction: options.Instruction = None,
    navigator: Annotated[str | None, typer.Option(metavar="URL", help=options.NAVIGATOR_HELP)] = None,
    navigator_model: options.NavigatorModel = None,
    navigator_past_images: options.PastImages = None,
    navigator_timeout: options.NavigatorTimeout = None,
    navigation_camera: Annotated[
        str | None, typer.Option(metavar="N|DEVICE", help="A colour camera that looks ahead, for the navigator.")
    ] = None,
    localisation: options.Localisation = None,
    settings: Annotated[Path | None, typer.Option(help="A settings file, in place of your own.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Compute everything and send nothing.")] = False,
    rehearse: Annotated[bool, typer.Option("--rehearse", help="Hold a simulator to a real robot's rules.")] = False,
    record: options.Record = None,
    view: viewing.View = False,
) -> None:
    """Drive a G1. Nothing moves until the operator asks for each step, by the remote or the keyboard."""
    from hazardctl.runtime.settings import load_settings
    from hazardctl.runtime.start import start as run

    chosen = {"interface": interface, "domain": domain, "policy": policy, "max_speed_mps": max_speed, "ground": ground}
    sight = {"camera": camera, "calibration": calibration, "stereo_model": stereo_model, "hazard_model": hazard_model}
    flags = {"blind": blind or None, "geometry_only": geometry_only or None}
    navigation = {
        "navigator": navigator,
        "navigator_model": navigator_model,
        "navigator_past_images": navigator_past_images,
        "navigator_timeout_s": navigator_timeout,
        "navigation_camera": navigation_camera,
        "localisation": localisation,
    }
    loaded = load_settings(settings, backend=backend, **chosen, **sight, **flags, **navigation)
    with viewing.live_page(view):
        run(loaded, dry_run, rehearse, instruction, record)


def go(
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="The route in words, in quotes.")] = None,
    cancel: Annotated[bool, typer.Option("--cancel", help="End the instruction, and stand.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Exit on arrival, or with 1. Ctrl-C then cancels.")] = False,
    domain: Domain = None,
    as_json: options.Json = False,
) -> None:
    """Give a balancing robot an instruction, in place of any other. The sticks cancel it."""
    from hazardctl.navigation.navigator import checked_instruction
    from hazardctl.robot import connect

    if cancel == (text is not None) or (cancel and wait):
        raise InputError('give either an instruction, as in `hazardctl go "stop at the door"`, or --cancel alone')
    if text is not None:
        checked_instruction(text)
    with connect(domain) as robot:
        if text is None:
            journey = robot.cancel()
        else:
            journey = robot.go(text, wait, lambda news: print(news.message, file=sys.stderr))
    if as_json:
        print(json.dumps(asdict(journey) if journey else None, indent=2))
    else:
        print(journey.message if journey else "There is no instruction to cancel.")


@estop.callback(invoke_without_command=True)
def _estop(context: typer.Context) -> None:
    """Damp at once, and latch: the robot sinks. Exits with 0 only when damping is seen on the wire."""
    if context.invoked_subcommand is None:
        entry.estop()


@estop.command()
def reset(domain: Domain = None) -> None:
    """Clear a latched stop. The robot stays limp until the operator arms it again."""
    from hazardctl import _core

    board = open_board(find_session(domain))
    if not board.control_alive:
        raise HazardctlError("the control process is gone, so the guard keeps damping; run `hazardctl start` again")
    if board.mode == _core.Mode.SETTLING:
        raise HazardctlError("the robot is still settling; hang it or let it finish, then reset")
    if board.mode != _core.Mode.DAMPED:
        return print("Nothing is latched.")
    board.reset()
    time.sleep(0.05)  # A stop that is still held latches again at the next tick.
    if not _wait(lambda: not board.latched and board.hold == _core.Fault.NONE, _RESETS_WITHIN_S):
        raise HazardctlError(f"the stop ({board.hold.name.lower()}) is still being given; let go of it, then reset")
    print("Reset. The robot stays limp until it is armed again.")


def stop(domain: Domain = None) -> None:
    """Settle, and latch: the robot stands, crouches and goes limp."""
    from hazardctl import _core

    sessions = (all_sessions() if domain is None else None) or [find_session(domain)]
    boards = [open_board(session) for session in sessions]
    for board in boards:
        board.stop()
    if not _wait(lambda: all(b.mode in (_core.Mode.PASSIVE, _core.Mode.DAMPED) for b in boards), _SETTLES_WITHIN_S):
        raise HazardctlError(
            "the robot has not gone limp: it stands where there is no room to crouch; lift it on the hoist, "
            "or use `hazardctl estop`"
        )
    for board in boards:
        if not board.control_alive and board.damped:
            board.dismiss_guard()
    print("Settled.")


def status(domain: Domain = None, as_json: options.Json = False) -> None:
    """Say what the robot is doing, why, and what to do next."""
    raise typer.Exit(show_status(domain, as_json))


def _wait(done: Callable[[], bool], within_s: float) -> bool:
    give_up_s = time.monotonic() + within_s
    while not done() and time.monotonic() < give_up_s:
        time.sleep(0.01)
    return done()
