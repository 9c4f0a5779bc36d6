"""Keeps the folder of recordings within its budget, by evicting the oldest of what nobody needs to explain a fault."""

import fcntl
import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hazardctl.errors import InputError
from hazardctl.recording import topics
from hazardctl.recording.contents import Event
from hazardctl.recording.messages import Message
from hazardctl.recording.part import Part, Piece
from hazardctl.recording.reader import Recording
from hazardctl.recording.runs import all_runs, parts_of, thinned, trial_file
from hazardctl.recording.writer import PartWriter, sync_folder
from hazardctl.whole_files import replacing

BEFORE_FAULT_S, AFTER_FAULT_S = 12.0, 3.0  # Ten seconds, and two in which replay finds a snapshot.
_ALWAYS_KEPT = (topics.RUN, topics.POLICY, topics.EVENTS, topics.LOG)
_CUT_OFF = Event.message("end", "cut_off", "The recording was cut off here.", fault=True)


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[bool]:
    """Whether this process now has the folder to itself. A recorder holds its run's until it ends or dies."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            yield False
        else:
            yield True
    finally:
        os.close(descriptor)


def make_room(
    folder: Path, budget_bytes: float, own_run: Path | None = None, gives_up: Callable[[], bool] = lambda: False
) -> float:
    """Returns by how much what is never evicted exceeds the budget. `own_run` is being written by this process."""
    with locked(folder) as alone:
        if not alone:  # Another recorder is at it.
            return 0
        runs = all_runs(folder)
        excess = sum(map(_size_of, runs)) - budget_bytes
        for run in runs:
            # A run that cannot be read is left for its user to judge.
            with suppress(InputError, OSError), locked(run) as ended:
                if excess > 0 and (ended or run == own_run):
                    for freed in _evict(run, ended):
                        if (excess := excess - freed) <= 0 or gives_up():
                            return 0
        return max(excess, 0)


def _size_of(run: Path) -> int:
    try:
        return sum(part.stat().st_size for part in parts_of(run))
    except OSError:  # Its user is removing it.
        return 0


def _evict(run: Path, ended: bool) -> Iterator[int]:
    """Part by part, yielding the bytes freed. A fault yet to come may need the last two parts of a live run."""
    paths = [path for path in parts_of(run)[: None if ended else -2] if path != thinned(path) and not path.is_symlink()]
    if not paths or trial_file(run).exists():
        return
    with Recording(run) as recording:
        faults_s = [event.t_s for event in recording.events if event.fault]
        if not recording.header.get("evictable") or recording.damaged_chunks:
            return
        last_words = b""
        if ended and recording.cut_off and recording.stretches:
            faults_s.append(recording.stretches[-1][1])
            end_ns = recording.began_ns + round(faults_s[-1] * 1e9)
            last_words = Message(topics.CHANNELS[topics.EVENTS], 0, end_ns, _CUT_OFF).record()
        needed = _needed(recording, faults_s)
        for part in (part for part in recording.parts if part.path in paths):
            if trial_file(run).exists() or not _belongs(part, recording):
                continue
            freed, is_last = part.path.stat().st_size, part is recording.parts[-1]
            explains = any(not needed.isdisjoint(pieces) for pieces in part.pieces.values())
            if explains or (faults_s and is_last):  # The last part says how the run ended.
                _thin(part, needed, last_words * is_last)
                freed -= thinned(part.path).stat().st_size
            part.path.unlink()
            with suppress(OSError):  # Unless something is left in it.
                run.rmdir()
            yield freed


def _belongs(part: Part, recording: Recording) -> bool:
    """False for another recording that a user has put among the parts."""
    return all(piece.first_ns == recording.began_ns for piece in part.pieces.get(topics.RUN, ()))


def _thin(part: Part, needed: set[Piece], last_words: bytes) -> None:
    with replacing(thinned(part.path)) as draft:
        writer = PartWriter(draft, [(part.schemas[topic], part.channels[topic]) for topic in part.pieces])
        try:
            kept = [
                (topic, piece)
                for topic, pieces in part.pieces.items()
                for piece in pieces
                if topic in _ALWAYS_KEPT or piece in needed
            ]
            kept.sort(key=lambda entry: entry[1].offset)
            writer.write((topic, part.records(piece)) for topic, piece in kept)
            writer.write([(topics.EVENTS, last_words)])
        finally:
            writer.close()
    sync_folder(part.path.parent)


def _needed(recording: Recording, faults_s: list[float]) -> set[Piece]:
    """What explains these faults, beside what is always kept."""
    needed = set()
    for topic in {topic for part in recording.parts for topic in part.pieces} - {*_ALWAYS_KEPT}:
        pieces = [piece for part in recording.parts for piece in part.pieces.get(topic, ())]
        for fault_s in faults_s:
            first = bisect_left(pieces, fault_s - BEFORE_FAULT_S, key=lambda piece: recording.t_s(piece.last_ns))
            end = bisect_right(pieces, fault_s + AFTER_FAULT_S, key=lambda piece: recording.t_s(piece.first_ns))
            # The map that was in force may be far older.
            needed.update(pieces[max(first - (topic in (topics.MAP, topics.MAP_DETAILS)), 0) : end])
    return needed
