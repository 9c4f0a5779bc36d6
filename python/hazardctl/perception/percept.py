"""Turns any camera's images into what the floor map takes: depth, hazard probability and brightness."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.perception.camera import WAIST_INTRINSICS, Intrinsics
from hazardctl.perception.hazard_model import HazardModel
from hazardctl.perception.mounts import LINK_INDEX, NOMINAL_MOUNTS
from hazardctl.perception.registration import Registration
from hazardctl.perception.source import WAIST_OPTICS, Capture, Mount, Optics

_SIZE_PX = WAIST_INTRINSICS.width, WAIST_INTRINSICS.height
_MEDIAN_PX = 5  # Takes out dropouts and most noise, and keeps edges where they are.
_SMOOTH_PX = 1.2
_COLOUR_EVERY_S = 0.18  # The model is most of the work, and a cell is in view for seconds.
_BLACK_LEVEL = 10.0  # Keeps the noise in dark pixels from looking like pattern.


@dataclass(frozen=True)
class Percept:
    """Images are in the `working_lens`, and NaN where colour does not reach. Not every frame has a `hazard`."""

    capture_time_s: float
    depth_m: NDArray[np.float32]
    hazard: NDArray[np.float32] | None
    brightness: NDArray[np.float32]

    def fuse_into(self, floor_map: _core.FloorMap, clock_offset_s: float = 0.0, among_walls: bool = False) -> bool:
        """False where the map could not use it. The offset puts the capture time on the robot's clock."""
        hazard = np.empty((0, 0), np.float32) if self.hazard is None else self.hazard
        time_s = self.capture_time_s + clock_offset_s
        return bool(floor_map.fuse(time_s, self.depth_m, hazard, self.brightness, among_walls))


class Perceiver:
    """Uses the depth of every frame, and the colour of a few a second. Without a model, colour finds nothing."""

    def __init__(self, model: HazardModel | None, optics: Optics = WAIST_OPTICS) -> None:
        self._model, self._coloured_s = model, -np.inf
        self._registration = (
            None if optics.colour is None or optics.aligned else Registration(optics, working_lens(optics))
        )
        self.rgb: NDArray[np.uint8] | None = None
        """The last colour image, whole, at the working size."""
        self.hazard_in_colour = np.zeros(_SIZE_PX[::-1], np.float32)
        """The model's last verdict, as the colour camera sees it."""

    def __call__(self, capture: Capture) -> Percept:
        """Captures must come in order."""
        depth_m, hazard = _reduced_depth_m(capture.depth_m), None
        rgb = self.rgb = None if capture.rgb is None else _reduced(capture.rgb)
        brightness = np.full_like(depth_m, np.nan)
        if rgb is not None:
            if self._registration:
                self._registration.aim(depth_m)
            grey = cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2GRAY)
            smooth = cv2.GaussianBlur(grey, (0, 0), _SMOOTH_PX)
            brightness = self._in_depth(np.log(smooth + _BLACK_LEVEL, dtype=np.float32))
        if abs(capture.capture_time_s - self._coloured_s) >= _COLOUR_EVERY_S:
            if self._model is None:
                self._coloured_s, hazard = capture.capture_time_s, np.zeros_like(depth_m)
            elif rgb is not None:
                self._coloured_s, self.hazard_in_colour = capture.capture_time_s, self._model(rgb)
                hazard = self._in_depth(self.hazard_in_colour)
        return Percept(capture.capture_time_s, depth_m, hazard, brightness)

    def _in_depth(self, image: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._registration.sample(image) if self._registration else image


def working_lens(optics: Optics) -> Intrinsics:
    """The depth camera's whole view, at the one size at which the map takes images."""
    return optics.depth.resized(*_SIZE_PX)


def _reduced(image: NDArray) -> NDArray:
    # Halving is many times faster than any other ratio.
    while image.shape[1] >= 2 * _SIZE_PX[0] and image.shape[0] >= 2 * _SIZE_PX[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)
    return cv2.resize(image, _SIZE_PX, interpolation=cv2.INTER_AREA)


def new_floor_map(optics: Optics = WAIST_OPTICS, mount: Mount = NOMINAL_MOUNTS["waist"]) -> _core.FloorMap:
    """An empty map for this camera."""
    lens, link = working_lens(optics), LINK_INDEX[mount.parent_link]
    return _core.FloorMap(*_SIZE_PX, (lens.fx, lens.fy), (lens.cx, lens.cy), mount.parent_from_camera, link)


def _reduced_depth_m(depth_m: NDArray[np.float32]) -> NDArray[np.float32]:
    # Sampled, since a mean across an edge would float in the air.
    sampled_m = cv2.resize(depth_m, _SIZE_PX, interpolation=cv2.INTER_NEAREST_EXACT)
    median_m = np.asarray(cv2.medianBlur(np.nan_to_num(sampled_m, posinf=0, neginf=0), _MEDIAN_PX), np.float32)
    if depth_m.size > 2 * median_m.size:
        # The median would pave over a far phone. Several readings to a pixel tell such a hole from a dropout.
        median_m[_reduced(np.asarray(depth_m > 0, np.uint8) * np.uint8(255)) < 64] = 0
    return median_m
