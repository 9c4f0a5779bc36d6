"""Progress and time left, on standard error: a bar on a terminal, and a plain line now and then in a log."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hazardctl.benchmark.runner import Runner

_LINE_EVERY_S = 10.0


@contextmanager
def progress(title: str, total: float, unit: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the amount done."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console,
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=120,
        disable=not sys.stderr.isatty(),
    ) as bar:
        task, printed_s = bar.add_task(title, total=total), time.monotonic()

        def update(done: float) -> None:
            nonlocal printed_s
            bar.update(task, completed=done)
            if bar.disable and time.monotonic() - printed_s > _LINE_EVERY_S:
                printed_s, left_s = time.monotonic(), bar.tasks[task].time_remaining
                left = "" if left_s is None else f", {timedelta(seconds=round(left_s))} left"
                print(f"{title}: {round(done, 1):,} of {total:,} {unit}{left}", file=sys.stderr)

        yield update


def run_pending(run: Runner[Any, Any], workers: int, ray: bool) -> None:
    """Run the episodes that a benchmark lacks, and say how to go on after an interruption."""
    total, pending = len(run.trials), len(run.pending)
    if pending < total:
        print(f"Resuming: {total - pending} of {total} episodes are in {run.journal.path}", file=sys.stderr)
    try:
        with progress("Walking", pending, "episodes") as show:
            run.walk(workers, ray, show)
    except KeyboardInterrupt:
        print(f"Stopped with {len(run.pending)} of {total} episodes left; the same command goes on.", file=sys.stderr)
        raise
