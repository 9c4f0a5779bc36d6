"""ROS 1's message encoding. It is packed and little-endian, so a message of fixed size is also a NumPy record."""

import re
import struct
from typing import Any

import numpy as np

_FIELD = re.compile(r"(bool|u?int(?:8|16|32|64)|float(?:32|64))(?:\[(\d{1,6})\])? (\w+)")
_LENGTH = struct.Struct("<I")


def definition_of(record: np.dtype[Any]) -> str:
    """The text of a schema, for a record of numbers and flat arrays."""
    fields = ((name, record[name]) for name in record.names or ())
    return "".join(f"{kind.base.name}{list(kind.shape) if kind.shape else ''} {name}\n" for name, kind in fields)


def record_of(definition: str) -> np.dtype[Any]:
    """The inverse. Raises ValueError for a message whose size varies."""
    fields = []
    for line in definition.splitlines():
        if not (match := _FIELD.fullmatch(line)):
            raise ValueError(f"{line[:40]!r} is no field of fixed size")
        kind, count, name = match.groups()
        fields.append((name, kind, int(count or 1)))
    return record_from(fields)


def record_from(fields: list[tuple[str, str, int]]) -> np.dtype[Any]:
    """From each field's name, element and count."""
    return np.dtype([(name, element, () if count == 1 else (count,)) for name, element, count in fields])


def time(time_ns: int) -> bytes:
    """A `time` field."""
    return struct.pack("<II", *divmod(time_ns, 10**9))


def sized(content: bytes | str) -> bytes:
    """A `string` or `uint8[]` field."""
    content = content.encode(errors="replace") if isinstance(content, str) else content
    return _LENGTH.pack(len(content)) + content


class Fields:
    """Takes a message apart, a field at a time."""

    def __init__(self, message: bytes) -> None:
        self._message, self._at = message, 0

    def numbers(self, layout: str) -> tuple[Any, ...]:
        """By `struct`'s letters."""
        values = struct.unpack_from(f"<{layout}", self._message, self._at)
        self._at += struct.calcsize(f"<{layout}")
        return values

    def sized(self) -> bytes:
        """A `string` or `uint8[]` field."""
        content: bytes = self.numbers(f"{self.numbers('I')[0]}s")[0]
        return content
