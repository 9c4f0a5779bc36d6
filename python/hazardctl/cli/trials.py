"""`hazardctl trials`: marks what happened in each recorded trial, and makes the table."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hazardctl.cli import options
from hazardctl.cli.report import RUN_HELP, SettingsFile, recordings_folder
from hazardctl.errors import HazardctlError, InputError

if TYPE_CHECKING:
    from hazardctl.recording.trials import Mark

app = typer.Typer(help="Mark the outcomes of physical trials, and get their table.")

Runs = Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="By default, every marked run of yours.")]


@app.command()
def mark(
    run: Annotated[str, typer.Argument(help=RUN_HELP)],
    surface: Annotated[str | None, typer.Option(metavar="NAME", help="Such as plastic, boards or sheet.")] = None,
    disturbance: Annotated[str | None, typer.Option(metavar="NAME", help="Such as flashlight or payload.")] = None,
    method: Annotated[str | None, typer.Option(metavar="NAME", help="By default, from the recording.")] = None,
    clean: Annotated[bool, typer.Option("--clean", help="It reached the end, and nothing below happened.")] = False,
    touched: Annotated[
        list[str] | None,
        typer.Option(metavar="HAZARD", help="crate, box, bottle, phone, stain, or their class. Repeat for more."),
    ] = None,
    left_corridor: Annotated[bool, typer.Option("--left-corridor", help="A foot came down over the line.")] = False,
    fell: Annotated[bool, typer.Option("--fell", help="It fell, or the rope or a hand caught it.")] = False,
    unfinished: Annotated[bool, typer.Option("--unfinished", help="It stopped short, or ran out of time.")] = False,
    void: Annotated[str | None, typer.Option(metavar="REASON", help="The trial does not count.")] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Anything else.")] = None,
    trial: Annotated[int, typer.Option(min=1, help="Which trial, in a run that has several.")] = 1,
    correct: Annotated[bool, typer.Option("--correct", help="Replace this trial's outcome.")] = False,
    settings: SettingsFile = None,
    as_json: options.Json = False,
) -> None:
    """Say what happened in a trial. Its recording is then never evicted."""
    from hazardctl.recording.reader import Recording
    from hazardctl.recording.runs import find_run
    from hazardctl.recording.trials import add_mark

    outcome = {
        "touched": _classes(touched or []),
        "left_corridor": left_corridor,
        "fell": fell,
        "unfinished": unfinished,
    }
    if void is not None and not void.strip():
        raise InputError("--void is empty; give the reason")
    if clean + bool(void) + any(outcome.values()) != 1:
        raise InputError(
            "give one outcome: --clean; or --void REASON; or any of --touched, --left-corridor, --fell and --unfinished"
        )
    path = find_run(run, recordings_folder(settings))
    with Recording(path) as recording:
        defaults = _as_recorded(recording.header, path)
        falls_s = [event.t_s for event in recording.events if event.name in ("falling", "fall")]
    named = {"surface": surface, "disturbance": disturbance, "method": method, "void": void, "note": note}
    given = outcome | {key: value for key, value in named.items() if value is not None}
    marked = add_mark(path, trial, correct, defaults, given)
    if clean and falls_s:
        print(f"Warning: the recording has a fall at {falls_s[0]:.0f} s. Was it in another trial?", file=sys.stderr)
    print(json.dumps(_as_json(path, marked), indent=2) if as_json else _line(path, marked))


@app.command("list")
def list_marks(runs: Runs = None, settings: SettingsFile = None, as_json: options.Json = False) -> None:
    """Show each trial's mark."""
    marks = _marks(runs, settings)
    lines = "\n".join(_line(*pair) for pair in marks)
    print(json.dumps([_as_json(*pair) for pair in marks], indent=2) if as_json else lines)


@app.command()
def table(runs: Runs = None, settings: SettingsFile = None, as_json: options.Json = False) -> None:
    """Give the rates by surface, method and disturbance."""
    from hazardctl.benchmark.physical_trials import for_terminal, summarise

    cells = summarise(marked for _, marked in _marks(runs, settings))
    print(json.dumps(cells, indent=2) if as_json else for_terminal(cells))


def _classes(hazards: list[str]) -> list[str]:
    from hazardctl.sim.course import VISIBILITY

    classes = VISIBILITY | {kind: kind for kind in VISIBILITY.values()}
    names = [name.strip().lower() for hazard in hazards for name in hazard.split(",")]
    if unknown := [name for name in names if name not in classes]:
        raise InputError(f"--touched is {unknown[0]!r:.40}; give one of {', '.join(classes)}")
    return list(dict.fromkeys(classes[name] for name in names))


def _as_recorded(header: dict[str, Any], run: Path) -> dict[str, Any]:
    try:
        if header["dry_run"]:
            raise InputError(f"{run.name} is a dry run, in which the robot did not walk; name the trial's own run")
        policy, geometry_only = header["models"]["policy"], header["settings"].get("geometry_only")
        method = "blind" if header["blind"] else "geometry-only" if geometry_only else Path(policy["name"]).stem[:60]
        return {"method": method, "simulated": header["simulated"], "policy_sha256": policy["sha256"]}
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{run} has a malformed header ({error!r:.80}); copy it again") from None


def _marks(names: list[str] | None, settings: Path | None) -> list[tuple[Path, Mark]]:
    from hazardctl.recording.runs import all_runs, find_run, trial_file
    from hazardctl.recording.trials import read_marks

    folder = recordings_folder(settings)
    runs = [find_run(name, folder) for name in names] if names else all_runs(folder)
    marks = []
    for run in {trial_file(run).resolve(): run for run in runs}.values():  # One that is named twice counts once.
        found = read_marks(run)
        if names and not found:
            print(f"Warning: {run} has no mark, and is left out.", file=sys.stderr)
        marks += [(run, marked) for marked in found.values()]
    if not marks:
        where = "these runs" if names else folder
        raise HazardctlError(f"no trial in {where} is marked; see `hazardctl trials mark --help`")
    return marks


def _line(run: Path, marked: Mark) -> str:
    return f"{run.name}, trial {marked.trial}: {marked}" + f". {marked.note}" * bool(marked.note)


def _as_json(run: Path, marked: Mark) -> dict[str, Any]:
    return {"run": str(run), **marked.model_dump(mode="json"), "clean": not (marked.void or marked.mishaps)}
