"""The finished episodes of a run, kept on disk so that an interrupted run can go on."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from pydantic import TypeAdapter

from hazardctl.benchmark.cells import Cell, Trial
from hazardctl.benchmark.episode import Episode
from hazardctl.errors import InputError

FORMAT_VERSION = 1
_HEADER_START = b'{"format_version"'
_EPISODE = TypeAdapter(Episode)


class Journal:
    """JSON lines: the run's fingerprint, then an episode a line. Lines are only ever added."""

    def __init__(self, path: Path, fingerprint: dict[str, Any]) -> None:
        self.path = path
        self.episodes: dict[Trial, Episode] = {}
        self._header = {"format_version": FORMAT_VERSION, **fingerprint}
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a+b") as file:
                file.seek(0)
                content = file.read()
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}; give --out a folder that is yours") from None
        header, *lines = content.split(b"\n")
        # A header with no episode after it, whole or torn, is all that may be written over.
        if any(lines) or not _HEADER_START.startswith(header[: len(_HEADER_START)]):
            self._check(header)
            for line in lines:
                with suppress(ValueError, KeyError, TypeError):  # A torn line: its episode is run again.
                    record = json.loads(line)
                    trial = Trial(*(record[name] for name in Trial._fields))
                    self.episodes[trial] = _EPISODE.validate_python(record)
        else:
            path.write_text(json.dumps(self._header) + "\n")
        self._torn = any(lines) and not content.endswith(b"\n")

    def add(self, trial: Trial, episode: Episode) -> None:
        """Keep an episode."""
        line = json.dumps({**trial._asdict(), **asdict(episode)}, default=np.generic.item)
        with self.path.open("a") as file:
            file.write("\n" * self._torn + line + "\n")
        self.episodes[trial], self._torn = episode, False

    def _check(self, line: bytes) -> None:
        remedy = "give --out another folder, or delete this file"
        try:
            header = dict(json.loads(line))
            version = header["format_version"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self.path} is damaged or not a benchmark's episodes; {remedy}") from None
        if version != FORMAT_VERSION:
            raise InputError(f"{self.path} has format {version}, and this release reads {FORMAT_VERSION}; {remedy}")
        if changed := [name for name, value in self._header.items() if header.get(name) != value]:
            raise InputError(f"{self.path} holds a run that differs in {', '.join(changed)}; {remedy}")


def scratch_path(fingerprint: dict[str, Any], cells: list[Cell]) -> Path:
    """Where a run without a folder keeps its journal. Only the same command on the same code finds it again."""
    key = hashlib.sha256(repr((FORMAT_VERSION, fingerprint, cells)).encode()).hexdigest()[:16]
    return platformdirs.user_cache_path("hazardctl") / f"walk-{key}.jsonl"
