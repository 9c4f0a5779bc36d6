"""MCAP's message records, back to back, as the loop's rings and a file's chunks both hold them."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from mcap.opcode import Opcode
from numpy.typing import NDArray

_HEAD = struct.Struct("<BQHIQQ")
_HEAD_FIELDS = [
    *(("opcode", "u1"), ("length", "<u8"), ("channel", "<u2")),
    *(("sequence", "<u4"), ("log_time", "<u8"), ("publish_time", "<u8")),
]
PREFIX = struct.Struct("<BQ")
"""Of any record: its opcode, and the length of the rest."""


class Message(NamedTuple):
    """`offset` is where its record begins."""

    channel: int
    sequence: int
    time_ns: int
    data: bytes
    offset: int = 0

    def record(self) -> bytes:
        """As it is stored."""
        length = _HEAD.size - PREFIX.size + len(self.data)
        head = _HEAD.pack(Opcode.MESSAGE, length, self.channel, self.sequence, self.time_ns, self.time_ns)
        return head + self.data


def split(records: bytes) -> Iterator[Message]:
    """Records of other kinds are passed over."""
    at = 0
    while at + _HEAD.size <= len(records):
        opcode, length, channel, sequence, time_ns, _ = _HEAD.unpack_from(records, at)
        end = at + PREFIX.size + length
        if opcode == Opcode.MESSAGE and end <= len(records):
            yield Message(channel, sequence, time_ns, records[at + _HEAD.size : end], at)
        at = end


def framed(record: np.dtype[Any]) -> np.dtype[Any]:
    """A whole message record, with the message itself as `data`."""
    return np.dtype([*_HEAD_FIELDS, ("data", record)])


def frame(channel: int, times_ns: NDArray[Any], rows: NDArray[Any]) -> bytes:
    """Many messages of one size at once."""
    records = np.zeros(len(rows), framed(rows.dtype))
    records["opcode"], records["length"], records["channel"] = Opcode.MESSAGE, records.itemsize - PREFIX.size, channel
    records["log_time"], records["publish_time"], records["data"] = times_ns, times_ns, rows
    return records.tobytes()


def uniform(records: bytes, channel: int) -> NDArray[Any] | None:
    """The records as an array with an opaque `data`, if all are this channel's messages and of one size."""
    size = PREFIX.size + PREFIX.unpack_from(records)[1] if len(records) > _HEAD.size else 0
    if size <= _HEAD.size or len(records) % size:
        return None
    rows = np.frombuffer(records, framed(np.dtype(f"V{size - _HEAD.size}")))
    alike = (rows["opcode"] == Opcode.MESSAGE) & (rows["length"] == size - PREFIX.size) & (rows["channel"] == channel)
    return rows if alike.all() else None


def times_and_offsets(records: bytes, channel: int) -> NDArray[np.uint64]:
    """A row for each of one channel's messages."""
    if (rows := uniform(records, channel)) is None:
        return np.array([(message.time_ns, message.offset) for message in split(records)], np.uint64)
    return np.stack([rows["log_time"], np.arange(len(rows), dtype=np.uint64) * np.uint64(rows.itemsize)], axis=1)


def as_array(pieces: list[bytes], record: np.dtype[Any], began_ns: int) -> NDArray[Any]:
    """Messages of this record, each with its fields and `t_s`, the seconds since the run began."""
    whole, memory = framed(record), bytearray().join(pieces)
    assert whole.fields and record.fields
    # `t_s` takes the place of the publishing time, so that nothing is copied again.
    fields: dict[str, tuple[Any, int]] = {"t_s": ("<f8", whole.fields["publish_time"][1])}
    fields |= {name: (field[0], _HEAD.size + field[1]) for name, field in record.fields.items()}
    formats, offsets = zip(*fields.values(), strict=True)
    rows = np.frombuffer(memory, np.dtype({"names": [*fields], "formats": formats, "offsets": offsets}))
    rows["t_s"] = (np.frombuffer(memory, whole)["log_time"].astype(np.int64) - began_ns) * 1e-9
    return rows
