"""The recorder's process: it moves the rings to the disk, and outlives the control process to write its end."""

import json
import os
import pickle
import select
import signal
import sys
import threading
import time
from collections import Counter, deque
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hazardctl import _core
from hazardctl.recording import narration, ros1, schemas, topics
from hazardctl.recording.budget import BEFORE_FAULT_S, locked, make_room
from hazardctl.recording.contents import Event
from hazardctl.recording.messages import split, times_and_offsets
from hazardctl.recording.runs import part_path
from hazardctl.recording.writer import PartWriter, sync_folder

_WRITE_EVERY_S = 0.4  # Leaves the disk the rest of a second.
_EVICTS_ON_FOR_S = 2.0  # After the run. The next one does the rest.
_MAX_PART_BYTES = 100e6
_MAX_UNWRITTEN_EVENTS = 1000
_LOST = Event.message("end", "controller_lost", "The control process died.", fault=True)


@dataclass(frozen=True)
class Job:
    """`path` is one file, or with `in_parts` a run's folder among those that share `budget_bytes`."""

    path: Path
    in_parts: bool
    budget_bytes: float
    header: dict[str, Any]
    policies: list[bytes]
    rings: list[str]
    """The loop's comes first, so that every map that a tick names has been read with it."""
    unix_offset_ns: int


class Recorder:
    """`trouble` says what keeps data from the disk, and `budget_trouble` why the budget is not kept."""

    def __init__(self, job: Job) -> None:
        self._job, self._rings = job, [_core.RingReader(path) for path in job.rings]
        self._narrator, self._closers = narration.Narrator(), ExitStack()
        self._events: deque[tuple[int, bytes]] = deque(maxlen=_MAX_UNWRITTEN_EVENTS)
        self._writer: PartWriter | None = None
        self._evictor: threading.Thread | None = None
        self._part_bytes = min(job.budget_bytes / 10, _MAX_PART_BYTES)
        self._parts, self._part_began_s, self._ended = 0, 0.0, False
        self._unwritten, self._told_dropped = Counter[str](), Counter[str]()
        self.trouble: str | None = None
        self.budget_trouble: str | None = None
        self._hurried = threading.Event()

    @property
    def dropped(self) -> Counter[str]:
        """Messages that were overwritten before they were read, or that the disk would not take, by topic."""
        overwritten = (ring.dropped.items() for ring in self._rings)
        return self._unwritten + Counter({topics.TOPICS[c - 1]: count for ring in overwritten for c, count in ring})

    def work(self, last: bool = False) -> None:
        """Write all that has come. `last` says that the control process has finished or died."""
        taken = {topics.TOPICS[c - 1]: records for ring in self._rings for c, records in ring.read().items()}
        now_ns = time.monotonic_ns() + self._job.unix_offset_ns
        for message in split(taken.pop(topics.EVENTS, b"")):
            self._events.append((message.time_ns, message.data))
            self._ended |= Event.of(0, message.data).kind == "end"
        self._events.extend(self._narrator.events(taken.get(topics.TICK, b"")))
        if last and not self._ended:
            self._events.append((now_ns, _LOST))
        dropped, events = self.dropped, [*self._events]
        if lost := dropped - self._told_dropped:
            text = f"{lost.total()} messages were dropped, as the disk did not take them in time."
            events.append((now_ns, Event.message("dropped", "messages", text, counts=lost)))
        # Ticks go last: where the file is cut, those that are left have all that they refer to.
        added = narration.told(events) | narration.drawings(taken.get(topics.ESTIMATE, b""))
        try:
            self._write([*added.items(), *sorted(taken.items(), key=lambda chunk: chunk[0] == topics.TICK)])
        except OSError as error:
            self.trouble = error.strerror or str(error)
            self._unwritten.update({t: len(times_and_offsets(r, topics.CHANNELS[t])) for t, r in taken.items()})
        else:
            self.trouble, self._told_dropped = None, dropped
            self._events.clear()

    def close(self) -> None:
        """Finish the file, and any eviction."""
        with self._closers:
            self._close_part()
            if self._evictor:
                self._evictor.join(_EVICTS_ON_FOR_S)
                self._hurried.set()
                self._evictor.join()

    def _write(self, chunks: list[tuple[str, bytes]]) -> None:
        job = self._job
        # No part is so short that the seconds before a fault reach back past the one before it.
        aged = job.in_parts and time.monotonic() - self._part_began_s > BEFORE_FAULT_S
        if self._writer and aged and self._writer.size >= self._part_bytes:
            self._close_part()
        self._writer = self._writer or self._open_part()
        if not self._writer.size:  # Each part stands by itself.
            began_ns = job.header["began_ns"]
            header = narration.records_of(topics.RUN, [(began_ns, json.dumps(job.header).encode())])
            policies = narration.records_of(topics.POLICY, [(began_ns, ros1.sized(onnx)) for onnx in job.policies])
            chunks = [(topics.RUN, header), (topics.POLICY, policies), *chunks]
        self._writer.write(chunks)

    def _open_part(self) -> PartWriter:
        job, described = self._job, schemas.described(self._job.header["sight_size"])
        if not job.in_parts:
            return PartWriter(job.path, described)
        if not job.path.is_dir():
            job.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            job.path.mkdir(0o700)
            sync_folder(job.path.parent)
            self._closers.enter_context(locked(job.path, wait=True))
        if not (self._evictor and self._evictor.is_alive()):
            self._evictor = threading.Thread(target=self._evict)
            self._evictor.start()
        writer = PartWriter(part_path(job.path, self._parts + 1), described)
        self._parts, self._part_began_s = self._parts + 1, time.monotonic()
        return writer

    def _close_part(self) -> None:
        writer, self._writer = self._writer, None
        with suppress(OSError):  # It opens without its summary.
            if writer:
                writer.close()

    def _evict(self) -> None:
        """Makes room for the part that has just begun, too."""
        run, budget_bytes = self._job.path, self._job.budget_bytes
        try:
            excess = make_room(run.parent, budget_bytes - self._part_bytes, run, self._hurried.is_set)
        except OSError as error:
            self.budget_trouble = (
                f"nothing can be evicted from {run.parent}: {error.strerror}; remove old runs yourself"
            )
            return
        self.budget_trouble = (
            f"faults and trials, which are never evicted, fill the {budget_bytes / 1e9:g} GB budget of {run.parent}, "
            "so of the rest only the last minutes are kept; remove some runs, or raise recordings_budget_gb"
            if excess
            else None
        )


def serve() -> None:
    """Standard input closes when the control process ends. Standard output takes a line of news after each write."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_IGN)
    os.setpriority(os.PRIO_PROCESS, 0, max(os.getpriority(os.PRIO_PROCESS, 0), 0))  # It has the map's, by birth.
    os.set_blocking(1, False)
    with open(int(sys.argv[1]), "rb") as file:
        recorder = Recorder(pickle.load(file))

    def tell() -> None:
        news = {"trouble": recorder.trouble, "dropped": recorder.dropped.total(), "budget": recorder.budget_trouble}
        with suppress(OSError):
            os.write(1, json.dumps(news).encode() + b"\n")

    last, due_s = False, 0.0
    while not last:
        last = bool(select.select([0], [], [], max(due_s - time.monotonic(), 0))[0])
        due_s = time.monotonic() + _WRITE_EVERY_S
        recorder.work(last)
        tell()
    recorder.close()
    tell()
