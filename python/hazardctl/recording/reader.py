"""Reads a recording by topic and time, in bounded memory. It may be cut off, have gaps, or still be growing."""

import json
import math
import struct
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hazardctl.errors import InputError
from hazardctl.recording import foxglove, ros1, topics
from hazardctl.recording.contents import Event, Map, Picture
from hazardctl.recording.messages import Message, as_array, framed, split
from hazardctl.recording.part import Part, Piece
from hazardctl.recording.runs import parts_of

_BATCH_BYTES = 1 << 23
_JOINED_WITHIN_S = 0.25
_MALFORMED = (ValueError, LookupError, TypeError, struct.error, RecursionError)
_Content = TypeVar("_Content")


class Recording:
    """Times are seconds since the run began, by the computer's steady clock. Errors are InputError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.parts: list[Part] = []
        try:
            self.parts.extend(map(Part, parts_of(path)))
            self.header = self._read_header()
            """What was fixed at the start: settings, models, and the names behind the numbers."""
        except BaseException:
            self.close()
            raise
        self.began_ns: int = self.header["began_ns"]

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the files."""
        for part in self.parts:
            part.close()

    @property
    def damaged_chunks(self) -> int:
        """Among those read so far. Their messages are left out."""
        return sum(len(part.damaged) for part in self.parts)

    @cached_property
    def events(self) -> list[Event]:
        """All of them, in order."""
        found = (self._decoded(Event.of, self.t_s(m.time_ns), m.data) for m in self.messages(topics.EVENTS))
        return sorted(found, key=lambda event: event.t_s)

    @property
    def cut_off(self) -> bool:
        """Whether the recorder never closed it: it was killed, lost its disk or its power, or is still at work."""
        return not self.parts[-1].whole

    @cached_property
    def stretches(self) -> list[tuple[float, float]]:
        """From when to when there are ticks. Between two, they were evicted or dropped."""
        spans: list[tuple[float, float]] = []
        for _, piece in self._pieces(topics.TICK):
            first_s, last_s = self.t_s(piece.first_ns), self.t_s(piece.last_ns)
            joined = spans and first_s - spans[-1][1] < _JOINED_WITHIN_S
            spans.append((spans.pop()[0] if joined else first_s, last_s))
        return spans

    def t_s(self, time_ns: int) -> float:
        """Of a message's own time."""
        return (time_ns - self.began_ns) * 1e-9

    def record(self, topic: str) -> np.dtype[Any]:
        """The fields that this recording has for a topic of fixed size."""
        return self._decoded(lambda: ros1.record_of(self._described.schemas[topic].data.decode()))

    def batches(self, topic: str, from_s: float = -math.inf, to_s: float = math.inf) -> Iterator[NDArray[Any]]:
        """A topic of fixed size as structured arrays of some 8 MB, none empty, with `t_s` beside its own fields."""
        record = self.record(topic)
        for group in self._groups(topic, from_s, to_s, framed(record).itemsize):
            rows = as_array(group, record, self.began_ns)
            rows = rows[np.searchsorted(rows["t_s"], from_s) : np.searchsorted(rows["t_s"], to_s, "right")]
            if len(rows):
                yield rows

    def array(self, topic: str, from_s: float = -math.inf, to_s: float = math.inf) -> NDArray[Any]:
        """The same in one piece, which may be empty. A minute of ticks takes 40 MB."""
        return np.concatenate([as_array([], self.record(topic), 0), *self.batches(topic, from_s, to_s)])

    def messages(
        self, topic: str, from_s: float = -math.inf, to_s: float = math.inf, every_s: float = 0.0
    ) -> Iterator[Message]:
        """Undecoded, and at least `every_s` apart. What lies between is not even read."""
        for part, piece in self._pieces(topic, from_s, to_s):
            if self.t_s(piece.last_ns) < from_s:
                continue
            for message in split(part.records(piece)):
                if from_s <= (t_s := self.t_s(message.time_ns)) <= to_s:
                    from_s = t_s + every_s if every_s else from_s
                    yield message

    def pictures(
        self, topic: str, from_s: float = -math.inf, to_s: float = math.inf, every_s: float = 0.0
    ) -> Iterator[Picture]:
        """A hazard mask has the `t_s` of its camera image."""
        for message in self.messages(topic, from_s, to_s, every_s):
            yield Picture(self.t_s(message.time_ns), *self._decoded(foxglove.content_of, message.data))

    def maps(self, from_s: float = -math.inf, to_s: float = math.inf, every_s: float = 0.0) -> Iterator[Map]:
        """Each that the loop was given."""
        details = (row for rows in self.batches(topics.MAP_DETAILS, from_s, to_s) for row in rows)
        row = next(details, None)
        for message in self.messages(topics.MAP, from_s, to_s, every_s):
            while row is not None and row["number"] < message.sequence:
                row = next(details, None)
            if row is not None and row["number"] == message.sequence:
                yield self._decoded(Map.of, message.data, row)

    def _pieces(self, topic: str, from_s: float = -math.inf, to_s: float = math.inf) -> Iterator[tuple[Part, Piece]]:
        first_ns, last_ns = from_s * 1e9 - 1e3, to_s * 1e9 + 1e3
        for part in self.parts:
            for piece in part.pieces.get(topic, ()):
                if piece.last_ns - self.began_ns >= first_ns and piece.first_ns - self.began_ns <= last_ns:
                    yield part, piece

    def _groups(self, topic: str, from_s: float, to_s: float, record_bytes: int) -> Iterator[list[bytes]]:
        group, size = [], 0
        for part, piece in self._pieces(topic, from_s, to_s):
            records = part.records(piece)
            if len(records) % record_bytes:
                part.damaged.add(piece.offset)
                continue
            group.append(records)
            if (size := size + len(records)) >= _BATCH_BYTES:
                yield group
                group, size = [], 0
        yield group

    def _read_header(self) -> dict[str, Any]:
        for part in self.parts:
            for piece in part.pieces.get(topics.RUN, ()):
                for message in split(part.records(piece)):
                    self._described, header = part, self._decoded(json.loads, message.data)
                    version = self._decoded(lambda header=header: int(header["format_version"]))
                    if version > topics.FORMAT_VERSION:
                        raise InputError(
                            f"{self.path} has format {version}, and this release reads up to "
                            f"{topics.FORMAT_VERSION}; install a newer hazardctl"
                        )
                    return self._decoded(lambda header=header: header | {"began_ns": int(header["began_ns"])})
        raise InputError(f"{self.path} holds no run: it is another program's file, or was cut off at its very start")

    def _decoded(self, decode: Callable[..., _Content], *arguments: Any) -> _Content:
        try:
            return decode(*arguments)
        except _MALFORMED as error:
            raise InputError(f"{self.path} holds a malformed message ({error!r:.80}); copy it again") from None
