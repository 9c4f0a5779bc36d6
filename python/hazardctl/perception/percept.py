"""Turns a camera frame into what the floor map takes: clean depth, and a hazard probability for each pixel."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.perception.camera import WAIST_INTRINSICS, Frame, pelvis_from_camera
from hazardctl.perception.hazard_model import HazardModel

_MEDIAN_PX = 5  # Takes out dropouts and most noise, and keeps edges where they are.


@dataclass(frozen=True)
class Percept:
    """Images are (height, width)."""

    capture_time_s: float
    depth_m: NDArray[np.float32]
    hazard: NDArray[np.float32]


def perceive(frame: Frame, model: HazardModel | None) -> Percept:
    """Without a model, only depth speaks against the floor."""
    hazard = np.zeros_like(frame.depth_m) if model is None else model(frame.rgb)
    return Percept(frame.capture_time_s, np.asarray(cv2.medianBlur(frame.depth_m, _MEDIAN_PX), np.float32), hazard)


def new_floor_map() -> _core.FloorMap:
    """An empty map for the waist camera at its nominal mount."""
    lens = WAIST_INTRINSICS
    return _core.FloorMap(lens.width, lens.height, (lens.fx, lens.fy), (lens.cx, lens.cy), pelvis_from_camera())
