"""Turns a camera frame into what the floor map takes: depth, hazard probability and brightness."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.perception.camera import WAIST_INTRINSICS, Frame, pelvis_from_camera
from hazardctl.perception.hazard_model import HazardModel

_MEDIAN_PX = 5  # Takes out dropouts and most noise, and keeps edges where they are.
_SMOOTH_PX = 1.2
_COLOUR_EVERY_S = 0.18  # The model is most of the work, and a cell is in view for seconds.
_BLACK_LEVEL = 10.0  # Keeps the noise in dark pixels from looking like pattern.


@dataclass(frozen=True)
class Percept:
    """Images are (height, width). There is no `hazard` where the colour was not judged."""

    capture_time_s: float
    depth_m: NDArray[np.float32]
    hazard: NDArray[np.float32] | None
    brightness: NDArray[np.float32]

    def fuse_into(self, floor_map: _core.FloorMap) -> bool:
        """False where the map could not use it."""
        hazard = np.empty((0, 0), np.float32) if self.hazard is None else self.hazard
        return bool(floor_map.fuse(self.capture_time_s, self.depth_m, hazard, self.brightness))


class Perceiver:
    """Uses the depth of every frame, and the colour of a few a second. Without a model, colour finds nothing."""

    def __init__(self, model: HazardModel | None) -> None:
        self._model, self._coloured_s = model, -np.inf

    def __call__(self, frame: Frame) -> Percept:
        """Frames must come in order."""
        hazard = None
        if abs(frame.capture_time_s - self._coloured_s) >= _COLOUR_EVERY_S:
            self._coloured_s = frame.capture_time_s
            hazard = np.zeros_like(frame.depth_m) if self._model is None else self._model(frame.rgb)
        depth_m = np.asarray(cv2.medianBlur(frame.depth_m, _MEDIAN_PX), np.float32)
        grey = cv2.GaussianBlur(cv2.cvtColor(frame.rgb.astype(np.float32), cv2.COLOR_RGB2GRAY), (0, 0), _SMOOTH_PX)
        return Percept(frame.capture_time_s, depth_m, hazard, np.log(grey + _BLACK_LEVEL, dtype=np.float32))


def new_floor_map() -> _core.FloorMap:
    """An empty map for the waist camera at its nominal mount."""
    lens = WAIST_INTRINSICS
    return _core.FloorMap(lens.width, lens.height, (lens.fx, lens.fy), (lens.cx, lens.cy), pelvis_from_camera())
