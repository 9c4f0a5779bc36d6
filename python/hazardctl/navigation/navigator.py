"""What a navigator is asked and what it answers (the paper's equation 1), and how to ask without waiting."""

from __future__ import annotations

import math
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from hazardctl.errors import InputError
from hazardctl.navigation.exchange import Background, BadReply, Deadline

MAX_STEP_M = 0.75
MAX_TURN_RAD = math.radians(45.0)
MAX_INSTRUCTION_CHARACTERS = 2000
DEFAULT_TIMEOUT_S = 10.0
_JPEG_QUALITY = 75  # Pillow's default, which NaVILA's benchmark uses.


@dataclass(frozen=True)
class Image:
    """A picture from the navigation camera, compressed once. Its time is the robot's."""

    capture_time_s: float
    width: int
    height: int
    jpeg: bytes = field(repr=False)

    @staticmethod
    def from_rgb(capture_time_s: float, rgb: NDArray[np.uint8]) -> Image:
        from hazardctl.images import encode_jpeg  # Slow to load, and scripted navigators never look.

        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise InputError(f"the image is {rgb.dtype} of shape {rgb.shape}; give uint8 RGB as (height, width, 3)")
        return Image(capture_time_s, rgb.shape[1], rgb.shape[0], encode_jpeg(rgb, _JPEG_QUALITY))

    def base64(self) -> str:
        return b64encode(self.jpeg).decode()


def checked_instruction(text: str) -> str:
    if not text.strip():
        raise InputError('the instruction is empty; say where to go, as in "stop at the kitchen door"')
    if len(text) > MAX_INSTRUCTION_CHARACTERS:
        raise InputError(f"the instruction has {len(text)} characters; shorten it to {MAX_INSTRUCTION_CHARACTERS}")
    if any("\ud800" <= character <= "\udfff" for character in text):
        raise InputError("the instruction holds bytes that are not UTF-8; retype it in a UTF-8 terminal")
    return text


@dataclass(frozen=True)
class Query:
    """`past` is oldest first, and leaves out `current`."""

    instruction: str
    current: Image
    past: tuple[Image, ...] = ()

    def __post_init__(self) -> None:
        checked_instruction(self.instruction)


@dataclass(frozen=True)
class Decision:
    """A target pose relative to the robot when the current image was taken, or `stop`: the route is finished.

    One beyond the limits cannot be made, so they hold for every navigator.
    """

    forward_m: float = 0.0
    left_m: float = 0.0
    turn_rad: float = 0.0
    """Positive to the left."""
    stop: bool = False
    text: str = field(default="", compare=False)
    """What the navigator said."""

    def __post_init__(self) -> None:
        distance_m = math.hypot(self.forward_m, self.left_m)
        max_m, max_rad = (0.0, 0.0) if self.stop else (MAX_STEP_M, MAX_TURN_RAD)
        if not (distance_m <= max_m + 1e-9 and abs(self.turn_rad) <= max_rad + 1e-9):
            raise BadReply(
                f"the navigator asked for {distance_m:g} m and {math.degrees(self.turn_rad):g} degrees; "
                f"{'a stop' if self.stop else 'one decision'} may move {max_m:g} m and turn {math.degrees(max_rad):g}"
            )


class Navigator(Protocol):
    def decide(self, query: Query, deadline: Deadline) -> Decision:
        """May block until the deadline. Raises a `NavigatorError` when it has no decision."""


@dataclass(frozen=True)
class Answer:
    """The decision starts from the robot's pose at `capture_time_s`."""

    decision: Decision
    capture_time_s: float


class BackgroundNavigator(Background[Answer]):
    """`ask`, then `poll` on every step of the walk."""

    def __init__(self, navigator: Navigator, timeout_s: float = DEFAULT_TIMEOUT_S) -> None:
        super().__init__(timeout_s)
        self._navigator = navigator

    def ask(self, query: Query) -> None:
        """Cancels the query before, if it is still open."""
        self.start(lambda deadline: Answer(self._navigator.decide(query, deadline), query.current.capture_time_s))
