"""Where recordings lie. A run is a folder of numbered parts, or the one file that `--record` named."""

import re
from datetime import datetime, timezone
from pathlib import Path

from hazardctl.errors import InputError

_RUN = re.compile(r"\d{8}T\d{6}\.\d{3}Z-(start|hil)")
_PART = re.compile(r"(\d{4,})(-faults)?\.mcap")


def new_run(folder: Path, command: str, began_ns: int) -> Path:
    """Its path. Names sort by time."""
    began = datetime.fromtimestamp(began_ns // 10**9, timezone.utc)
    return folder.absolute() / f"{began:%Y%m%dT%H%M%S}.{began_ns // 10**6 % 1000:03}Z-{command}"


def part_path(run: Path, number: int) -> Path:
    """Numbers begin at 1."""
    return run / f"{number:04}.mcap"


def thinned(part: Path) -> Path:
    """What the part is called once only its faults are left."""
    return part.with_name(f"{part.stem.removesuffix('-faults')}-faults.mcap")


def all_runs(folder: Path) -> list[Path]:
    """In the folder of recordings, from the oldest."""
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted(path for path in entries if _RUN.fullmatch(path.name) and path.is_dir() and not path.is_symlink())


def parts_of(run: Path) -> list[Path]:
    """In order. Of a part and its thinned copy, which a crash may leave side by side, only the whole one."""
    if not run.is_dir():
        return [run]
    matches = (_PART.fullmatch(path.name) for path in sorted(run.iterdir()) if path.is_file())
    by_number = {int(match[1]): run / match[0] for match in matches if match}
    return [by_number[number] for number in sorted(by_number)]


def trial_file(run: Path) -> Path:
    """A run for which this file exists is a trial, and nothing of it is ever evicted."""
    if not run.is_dir() and _PART.fullmatch(run.name) and _RUN.fullmatch(run.absolute().parent.name):
        run = run.parent
    return run / "trial.json" if run.is_dir() else run.with_name(f"{run.name}.trial.json")


def find_run(name: str, folder: Path) -> Path:
    """From a path, `last`, or the beginning of the name of one run in the folder of recordings."""
    path = Path(name).expanduser()
    if name and path.exists():
        if not (path.is_dir() or path.is_file()) or not parts_of(path):
            raise InputError(f"{path} holds no recording; name a run's folder, an MCAP file, or last")
        return path
    runs = [run for run in all_runs(folder) if parts_of(run)]
    found = runs[-1:] if name == "last" else [run for run in runs if name and run.name.startswith(name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{len(found)} runs begin with {name}, up to {found[-1].name}; give more of the name")
    remedy = f"give a path, last, or a name such as {runs[-1].name}" if runs else "`start` and `hil` make them"
    raise InputError(f"there is no recording {name!r}, here or in {folder}; {remedy}")
