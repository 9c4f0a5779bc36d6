"""Hands the latest record from one process to others, through shared memory that vanishes with its owner."""

import fcntl
import mmap
import os
import tempfile
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardctl.perception.camera import WAIST_INTRINSICS, Intrinsics

POLL_S = 0.004


def frame_record(lens: Intrinsics) -> np.dtype[Any]:
    """For a camera whose colour and depth both have this lens's size."""
    image = lens.height, lens.width
    return np.dtype([("capture_time_s", "f8"), ("rgb", "u1", (*image, 3)), ("depth_m", "f4", image)])


FRAME = frame_record(WAIST_INTRINSICS)
_LAYERS = [(name, FRAME["depth_m"]) for name in ("hazard_in_colour", "hazard", "brightness")]
PERCEPT = np.dtype([*FRAME.descr, *_LAYERS, ("judged", "?")])
"""`rgb` and the last `hazard_in_colour` are in the colour camera's view. `hazard` counts only if it was `judged`."""


def with_sight(size: int) -> np.dtype[Any]:
    """A percept that also has a student's image tokens."""
    return np.dtype([*PERCEPT.descr, ("sight", "f2", (size,))])


@dataclass(frozen=True)
class Address:
    """What another process of the same user needs to open a channel."""

    path: str
    record: np.dtype[Any]


class Channel:
    """One writer, and readers that each see a record at most once. The latest wins.

    The lock is the kernel's, so a process that dies while it holds it blocks nobody.
    """

    def __init__(self, address: Address) -> None:
        self.address = address
        self._file = open(address.path, "r+b", buffering=0)  # noqa: SIM115 - lives as long as the channel.
        memory = mmap.mmap(self._file.fileno(), 0)
        self._written: NDArray[np.uint64] = np.ndarray((), np.uint64, memory)
        self._record: NDArray[Any] = np.ndarray((), address.record, memory, offset=self._written.nbytes)
        self._read = 0

    @classmethod
    def create(cls, record: np.dtype[Any]) -> "Channel":
        """A new channel, which others can open while this object lives."""
        with tempfile.TemporaryFile(dir="/dev/shm") as memory:  # Conda's Python has no `os.memfd_create`.
            memory.truncate(8 + record.itemsize)
            channel = cls(Address(f"/proc/self/fd/{memory.fileno()}", record))
        channel.address = Address(f"/proc/{os.getpid()}/fd/{channel._file.fileno()}", record)
        return channel

    def write(self, *fields: Any, wait: bool = True) -> bool:
        """Replace the record. Without `wait`, gives up and returns False if a reader is copying it."""
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return False
        try:
            self._record[()] = fields
            self._written += 1
        finally:
            fcntl.flock(self._file, fcntl.LOCK_UN)
        return True

    def read(self) -> NDArray[Any] | None:
        """A copy of the record, unless it has been read before or is being written. Never waits."""
        if self._written == self._read:
            return None
        try:
            fcntl.flock(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return None
        try:
            self._read = int(self._written)
            return self._record.copy()
        finally:
            fcntl.flock(self._file, fcntl.LOCK_UN)

    def close(self) -> None:
        """The memory goes with the last process that has it."""
        self._file.close()
