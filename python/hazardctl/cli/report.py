"""`hazardctl report`."""

import json
import re
from pathlib import Path
from typing import Annotated

import typer

from hazardctl.cli import options
from hazardctl.errors import InputError

RUN_HELP = "last, the beginning of a run's name, or its folder or file."

SettingsFile = Annotated[Path | None, typer.Option(help="A settings file, which says where the recordings are.")]


def report(
    run: Annotated[str, typer.Argument(help=RUN_HELP)] = "last",
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="By default, the run's name, here.")] = None,
    at: Annotated[list[str] | None, typer.Option(metavar="M:SS", help="Also show the seconds before this.")] = None,
    settings: SettingsFile = None,
    as_json: options.Json = False,
) -> None:
    """Write one page on what happened in a recorded run, and why."""
    from hazardctl.recording.reader import Recording
    from hazardctl.recording.report.page import build_report
    from hazardctl.recording.runs import find_run
    from hazardctl.whole_files import replacing

    path = find_run(run, recordings_folder(settings))
    out = out or Path(f"{path.resolve().name.removesuffix('.mcap')}.html")
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report {out} does not end in .html; rename it")
    try:
        with replacing(out) as draft, Recording(path) as recording:
            page, summary = build_report(recording, [*map(_seconds, at or ())])
            draft.write_text(page, "utf-8", "replace")
    except OSError as error:
        raise InputError(f"cannot write the report {out}: {error.strerror}; choose a place with --out") from None
    lines = [summary["headline"], *summary["gaps"], f"Report: {out.absolute()}"]
    print(json.dumps({"report": str(out.absolute()), **summary}, indent=2) if as_json else "\n".join(lines))


def recordings_folder(settings: Path | None) -> Path:
    """By this settings file, or else the user's own."""
    from hazardctl.runtime.settings import load_settings

    return load_settings(settings).recordings_folder


def _seconds(time: str) -> float:
    if not (match := re.fullmatch(r"(?:(\d{1,6}):)?(\d{1,8}(?:\.\d*)?)", time)):
        raise InputError(f"--at is {time!r:.40}; give seconds, or minutes and seconds as in 2:05.5")
    return 60 * int(match[1] or 0) + float(match[2])
