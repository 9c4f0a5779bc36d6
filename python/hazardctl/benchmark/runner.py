"""What the benchmarks share: run the episodes that a journal lacks, here or on Ray, and write reports beside it."""

import json
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, Generic

from hazardctl.benchmark.journal import FORMAT_VERSION, EpisodeT, Journal, TrialT, scratch_path
from hazardctl.benchmark.local_workers import Portable, run_locally
from hazardctl.benchmark.ray_workers import run_on_ray
from hazardctl.benchmark.setup import Parcel
from hazardctl.benchmark.walk import Summary
from hazardctl.errors import InputError
from hazardctl.whole_files import write_whole

_JOURNAL = "episodes.jsonl"


class Runner(Generic[TrialT, EpisodeT]):
    """Checks its inputs as it is made. An episode that two cells share is run once."""

    name: str
    episode_type: type[EpisodeT]
    parcel_type: type[Any] = Parcel
    reports: tuple[str, ...] = ("results.md", "results.png")
    """The files beside results.json."""

    def __init__(self, cells: list[Any], setup: Any, folder: Path | None = None) -> None:
        self._cells, self._setup, self._folder = cells, setup, folder
        self.trials: list[TrialT] = list(dict.fromkeys(trial for cell in cells for trial in cell.trials()))
        setup.check(self.trials)
        if folder and not (folder / _JOURNAL).exists():
            for name in ("results.json", *self.reports):
                if (folder / name).exists():
                    raise InputError(f"{folder / name} is not from this benchmark; give --out another folder")
        self._parcel: Portable = self.parcel_type(setup)
        self._fingerprint = self._parcel.fingerprint()
        path = folder / _JOURNAL if folder else scratch_path(self.name, self._fingerprint, cells)
        self.journal = Journal(path, self._fingerprint, type(self.trials[0]), self.episode_type)

    @property
    def pending(self) -> list[TrialT]:
        """The episodes still to run."""
        return [trial for trial in self.trials if trial not in self.journal.episodes]

    def walk(self, workers: int, on_ray: bool, on_progress: Callable[[int], None]) -> None:
        """Run what is pending. `on_progress` is told how many of those have ended."""
        if pending := self.pending:
            with closing((run_on_ray if on_ray else run_locally)(self._parcel, pending, workers)) as ended:
                for count, (trial, episode) in enumerate(ended, 1):
                    self.journal.add(trial, episode)
                    on_progress(count)

    def finish(self, command: str) -> list[Summary]:
        """Summarise each cell. A run with a folder writes its reports there; any other removes its journal."""
        cells = [self._summarise(cell) for cell in self._cells]
        if self._folder is None:
            self.journal.path.unlink(missing_ok=True)
            return cells
        results = {"format_version": FORMAT_VERSION, "command": command, "inputs": self._fingerprint, "cells": cells}
        contents = (json.dumps(results, indent=2).encode(), *self._write_up(cells, command))
        for name, content in zip(("results.json", *self.reports), contents, strict=True):
            write_whole(self._folder / name, content)
        return cells

    def _summarise(self, cell: Any) -> Summary:
        raise NotImplementedError

    def _write_up(self, cells: list[Summary], command: str) -> tuple[bytes, ...]:
        """The content of each of `reports`."""
        raise NotImplementedError
