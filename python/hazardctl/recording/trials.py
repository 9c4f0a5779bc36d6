"""What a person saw happen in each trial of a run. A correction is added to the file, and nothing is taken out."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from hazardctl.errors import InputError
from hazardctl.recording.runs import trial_file
from hazardctl.whole_files import write_whole

FORMAT_VERSION = 1
UNDISTURBED = "none"
_MAX_FILE_BYTES = 1 << 20


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    if not text.isprintable():
        raise ValueError("it should have no control characters")
    return text


_Words = Annotated[str, Field(max_length=1000), AfterValidator(_one_line)]
# In lower case, so that two spellings do not make two rows.
_Name = Annotated[str, Field(max_length=60, pattern=r"\S"), AfterValidator(lambda name: _one_line(name).lower())]


class Mark(BaseModel, frozen=True, extra="forbid"):
    """As in the paper, a contact does not end a trial, so several things may go wrong in one."""

    trial: int = Field(ge=1)
    method: _Name
    surface: _Name
    disturbance: _Name = UNDISTURBED
    fell: bool = False
    left_corridor: bool = False
    unfinished: bool = False
    touched: list[Literal["visible", "ambiguous", "invisible"]] = []
    void: _Words = ""
    """Why it does not count, if it does not."""
    note: _Words = ""
    simulated: bool
    policy_sha256: _Words
    marked_at: datetime = Field(default_factory=lambda: datetime.now(timezone.utc).replace(microsecond=0))

    @property
    def mishaps(self) -> list[str]:
        """In words. A clean trial has none."""
        flags = {"fell": self.fell, "left the corridor": self.left_corridor, "did not finish": self.unfinished}
        return [words for words, flag in flags.items() if flag] + [f"touched {kind}" for kind in self.touched]

    @property
    def outcome(self) -> str:
        """In words."""
        return f"void: {self.void}" if self.void else ", ".join(self.mishaps) or "clean"

    def __str__(self) -> str:
        conditions = self.surface if self.disturbance == UNDISTURBED else f"{self.surface}, with {self.disturbance}"
        return f"{self.method} on {conditions}{' (simulated)' * self.simulated}: {self.outcome}"


def read_marks(run: Path) -> dict[int, Mark]:
    """The latest of each trial, by its number."""
    return dict(sorted({mark.trial: mark for mark in _history(trial_file(run))}.items()))


def add_mark(run: Path, trial: int, correct: bool, defaults: dict[str, Any], given: dict[str, Any]) -> Mark:
    """A correction keeps the conditions and the note that it does not give, and states the whole outcome again."""
    path = trial_file(run)
    with _locked(path.parent):
        history = _history(path)
        earlier = next((mark for mark in reversed(history) if mark.trial == trial), None)
        if earlier and not correct:
            raise InputError(
                f"trial {trial} of {run.name} is marked already ({earlier}); add --correct to change it, or "
                f"--trial {max(mark.trial for mark in history) + 1} for the next trial in this run"
            )
        if correct and not earlier:
            raise InputError(f"trial {trial} of {run.name} has no mark to correct; leave out --correct")
        kept = earlier.model_dump(include={"method", "surface", "disturbance", "note"}) if earlier else {}
        mark = _checked(defaults | kept | given | {"trial": trial}, "--")
        marks = [each.model_dump(mode="json") for each in (*history, mark)]
        content = json.dumps({"format_version": FORMAT_VERSION, "marks": marks}, indent=2).encode() + b"\n"
        if len(content) > _MAX_FILE_BYTES:
            raise InputError(f"{path} would be over {_MAX_FILE_BYTES:,} bytes; record further trials in a new run")
        write_whole(path, content)
    return mark


def _history(path: Path) -> list[Mark]:
    if not path.exists():
        return []
    if not path.is_file() or path.stat().st_size > _MAX_FILE_BYTES:
        raise InputError(f"{path} is no file of at most {_MAX_FILE_BYTES:,} bytes, so it holds no marks; move it away")
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}; install a newer hazardctl"
            )
        return [_checked(dict(fields), f"in {path}, ") for fields in stored["marks"]]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}); mend it, or remove it and mark the run again") from None


def _checked(fields: dict[str, Any], where: str) -> Mark:
    try:
        return Mark(**fields)
    except ValidationError as error:
        first = error.errors()[0]
        missing = first["type"] in ("missing", "string_pattern_mismatch")
        problem = "is missing; give it" if missing else f"is {first['input']!r:.40}: {first['msg']}"
        raise InputError(f"{where}{first['loc'][0]} {problem}") from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Two people may mark one run at once."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
