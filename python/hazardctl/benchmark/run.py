"""A run of the walking benchmark: runs the episodes that its journal lacks, and keeps the results."""

import json
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from hazardctl.benchmark.cells import Cell, Trial
from hazardctl.benchmark.journal import FORMAT_VERSION, Journal, scratch_path
from hazardctl.benchmark.local_workers import run_locally
from hazardctl.benchmark.ray_workers import run_on_ray
from hazardctl.benchmark.setup import Parcel, Setup
from hazardctl.benchmark.tables import as_markdown
from hazardctl.benchmark.walk import Summary, summarise
from hazardctl.errors import InputError

_JOURNAL = "episodes.jsonl"
_REPORTS = ("results.json", "results.md", "results.png")


class Run:
    """Checks its inputs as it is made. An episode that two cells share is run once."""

    def __init__(self, cells: list[Cell], setup: Setup, folder: Path | None = None) -> None:
        self._cells, self._setup, self._folder = cells, setup, folder
        self.trials = list(dict.fromkeys(trial for cell in cells for trial in cell.trials()))
        setup.check(self.trials)
        if folder and not (folder / _JOURNAL).exists():
            for name in _REPORTS:
                if (folder / name).exists():
                    raise InputError(f"{folder / name} is not from this benchmark; give --out another folder")
        self._parcel = Parcel(setup)
        self._fingerprint = self._parcel.fingerprint()
        path = folder / _JOURNAL if folder else scratch_path(self._fingerprint, cells)
        self.journal = Journal(path, self._fingerprint)

    @property
    def pending(self) -> list[Trial]:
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
        cells = [summarise(cell, self._setup, self.journal.episodes) for cell in self._cells]
        if self._folder is None:
            self.journal.path.unlink(missing_ok=True)
            return cells
        from hazardctl.benchmark.plot import as_png  # Matplotlib is slow to load.

        results = {"format_version": FORMAT_VERSION, "command": command, "inputs": self._fingerprint, "cells": cells}
        contents = (json.dumps(results, indent=2).encode(), as_markdown(cells, command).encode(), as_png(cells))
        for name, content in zip(_REPORTS, contents, strict=True):
            draft = self._folder / f".{name}.partial"
            draft.write_bytes(content)
            draft.replace(self._folder / name)
        return cells
