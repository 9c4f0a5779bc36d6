"""`hazardctl replay`."""

import json
import math
from typing import Annotated, Any

import typer

from hazardctl.cli import options
from hazardctl.cli.progress import progress
from hazardctl.cli.report import RUN_HELP, SettingsFile, recordings_folder
from hazardctl.errors import InputError


def replay(
    run: Annotated[str, typer.Argument(help=RUN_HELP)] = "last",
    policy: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="In place of the recorded one.")] = None,
    max_speed: Annotated[float | None, typer.Option(metavar="M/S", help="In place of the recorded limit.")] = None,
    max_turn: Annotated[float | None, typer.Option(metavar="RAD/S", help="Likewise.")] = None,
    ground: Annotated[str | None, typer.Option(metavar="level|any", help="Likewise; the maps stay the same.")] = None,
    blind: Annotated[bool, typer.Option("--blind", help="As if the floor had been clear.")] = False,
    from_s: Annotated[float, typer.Option("--from", metavar="SECONDS", help="From the next snapshot.")] = 0.0,
    to_s: Annotated[float | None, typer.Option("--to", metavar="SECONDS", help="Both count from the start.")] = None,
    tolerance: Annotated[float | None, typer.Option(metavar="RAD", help="0.001 by default; 0 for exactly.")] = None,
    settings: SettingsFile = None,
    as_json: options.Json = False,
) -> None:
    """Feed a recorded run to the controller. Exit with 0 if the commands are the same, or show where they part."""
    from hazardctl.recording.reader import Recording
    from hazardctl.recording.runs import find_run
    from hazardctl.runtime.replay import TOLERANCE
    from hazardctl.runtime.replay import replay as compare

    tolerance, to_s = TOLERANCE if tolerance is None else tolerance, math.inf if to_s is None else to_s
    if not 0 <= tolerance <= 1:
        raise InputError(f"--tolerance is {tolerance:g}; give 0 to 1")
    if not 0 <= from_s < to_s:
        raise InputError(f"--from is {from_s:g} s and --to is {to_s:g} s; give 0 or more, and a later end")
    changes = {"max_speed_mps": max_speed, "max_turn_radps": max_turn, "ground": ground, "blind": blind or None}
    with Recording(find_run(run, recordings_folder(settings))) as recording:
        end_s = min(recording.stretches[-1][1] if recording.stretches else 0, to_s)
        with progress("Replaying", round(max(end_s - from_s, 1)), "s") as show:
            summary = compare(recording, policy, changes, tolerance, (from_s, to_s), lambda t_s: show(t_s - from_s))
    print(json.dumps(summary, indent=2) if as_json else "\n".join(_describe(summary)))
    raise typer.Exit(1 if summary["parting"] else 0)


def _describe(summary: dict[str, Any]) -> list[str]:
    ticks, parting = f"{summary['ticks']:,} ticks", summary["parting"]
    if parting:
        lines = _describe_parting(parting, ticks)
    elif summary["verdict"] == "identical":
        lines = [f"Identical: {ticks} gave the recorded commands."]
    else:
        lines = [
            f"Within {summary['tolerance']:g}: over {ticks}, commands differ by up to "
            f"{summary['max_command_difference']:.2g}, and the network's outputs by "
            f"{summary['max_network_difference']:.2g}."
        ]
    if parting and summary["same_policy"] and not summary["changes"]:
        origin = ", ".join(f"{summary[f'recorded_{key}']!r:.30}" for key in ("release", "machine", "backend"))
        lines.append(
            f"Policy and settings are the same, so the code or the processor differs. It was made by {origin}."
        )
    if summary["skipped_ticks"]:
        lines.append(f"Not checked: {summary['skipped_ticks']:,} ticks; {summary['skipped_because']}.")
    if summary["damaged_chunks"]:
        lines.append(f"Damaged: {summary['damaged_chunks']} chunks could not be read.")
    if summary["cut_off"]:
        lines.append("The recording is cut off, or still being written.")
    return [*lines, f"Run: {summary['run']}"]


def _describe_parting(parting: dict[str, Any], ticks: str) -> list[str]:
    quantity, unit = ("target", " rad") if parting["quantity"] == "target_rad" else (parting["quantity"], "")
    lines = [
        f"Parted at tick {parting['tick']:,}, {parting['t_s']:.3f} s into the run, after {ticks} that agree.",
        f"The {quantity} of {parting['joint']} differs by {parting['difference']:.3g}{unit}:",
    ]
    for side in ("recorded", "replayed"):
        hold = "" if parting[f"{side}_hold"] == "none" else f", held by {parting[f'{side}_hold']}"
        lines.append(f"  {side} {parting[side]:9.4f}  {parting[f'{side}_mode'].replace('_', ' ')}{hold}")
    return lines
