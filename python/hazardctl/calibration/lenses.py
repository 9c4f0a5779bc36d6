"""Solves for the lenses of a stereo pair that does not know its own, from a board that the user holds."""

from dataclasses import replace

import cv2
import numpy as np

from hazardctl.calibration.board import CORNERS_M, Sighting
from hazardctl.calibration.coverage import Coverage
from hazardctl.calibration.projection import Projection
from hazardctl.errors import HazardctlError
from hazardctl.perception.camera import Intrinsics
from hazardctl.perception.stereo import StereoRig
from hazardctl.transforms import Floats, apply, from_parts

MIN_VIEWS = 24
MAX_HELD_OUT_PX = 1.0
_MAX_VIEWS = 60
_MIN_CORNERS = 12
_STILL_PX, _NEW_PX = 2.0, 25.0
_MIN_TILT = 0.2  # The standard deviation of the board's normal, each way.
_HELD_OUT_EVERY = 4


class LensSurvey:
    """Keeps each view that is still and new, and says what is wanting."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.coverage = Coverage(size)
        self._size = size
        self._views: list[tuple[Sighting, Sighting]] = []
        self._normals: list[Floats] = []
        self._last: Sighting | None = None

    def add(self, left: Sighting | None, right: Sighting | None) -> bool:
        """Whether it is kept. Two cameras do not expose together, so the board must not have moved since the last."""
        last, self._last = self._last, left
        if left is None or right is None or last is None or _moved_px(left, last) > _STILL_PX:
            return False
        left, right = _common(left, right)
        if len(left.ids) < _MIN_CORNERS or any(_moved_px(left, kept) < _NEW_PX for kept, _ in self._views):
            return False
        width, height = self._size
        rough = Projection(Intrinsics(width, height, 0.8 * width, 0.8 * width, width / 2, height / 2))
        self._views.append((left, right))
        self._normals.append(left.camera_from_board(rough)[:2, 2])
        self.coverage.add(left.pixels)
        return True

    @property
    def done(self) -> bool:
        """Whether there is enough to solve, or no hope of it."""
        return self._wanting() is None or len(self._views) >= _MAX_VIEWS

    def progress(self) -> str:
        """One line."""
        return f"View {len(self._views):2d}: image [{self.coverage}]  {self._wanting() or 'that is enough'}"

    def solve(self) -> tuple[StereoRig, float]:
        """The lenses, and their error in pixels on views that were left out. Raises `HazardctlError` if it is poor."""
        if wanting := self._wanting():
            raise HazardctlError(f"these views cannot determine the lenses; calibrate again, and {wanting}")
        held_out = self._views[::_HELD_OUT_EVERY]
        trial = self._fit([view for index, view in enumerate(self._views) if index % _HELD_OUT_EVERY])
        left_lens, right_lens = projections(trial)
        errors_px = []
        for left, right in held_out:
            board = trial.right_from_left @ left.camera_from_board(left_lens)
            errors_px.append(right_lens.pixels(apply(board, CORNERS_M[right.ids])) - right.pixels)
        error_px = float(np.sqrt(np.square(np.vstack(errors_px)).sum(axis=1).mean()))
        if not error_px <= MAX_HELD_OUT_PX:
            raise HazardctlError(
                f"the lenses' held-out error is {error_px:.1f} px, over {MAX_HELD_OUT_PX:g}; keep the board flat and "
                "the focus fixed, and calibrate again. A fisheye lens cannot be used"
            )
        return self._fit(self._views), error_px

    def _wanting(self) -> str | None:
        if not self.coverage.complete:
            return f"show the board at the {self.coverage.emptiest()[0]} of the image"
        tilts = np.std(self._normals, axis=0)
        if tilts.min() < _MIN_TILT:
            return f"tilt the board further {('left and right', 'up and down')[tilts.argmin()]}"
        return None if len(self._views) >= MIN_VIEWS else "show the board nearer and further, at new tilts"

    def _fit(self, views: list[tuple[Sighting, Sighting]]) -> StereoRig:
        corners_m = [CORNERS_M[left.ids].astype(np.float32) for left, _ in views]
        left_px, right_px = ([view[side].pixels.astype(np.float32) for view in views] for side in (0, 1))
        flags = cv2.CALIB_FIX_K3  # A small board cannot tell it from k2.
        guesses = [
            value
            for pixels in (left_px, right_px)
            for value in cv2.calibrateCamera(corners_m, pixels, self._size, np.eye(3), np.zeros(5), flags=flags)[1:3]
        ]
        _, left, left_distortion, right, right_distortion, turn, shift_m, *_ = cv2.stereoCalibrate(
            *(corners_m, left_px, right_px, guesses[0], guesses[1], guesses[2], guesses[3], self._size),
            flags=flags | cv2.CALIB_USE_INTRINSIC_GUESS,
        )
        right_from_left = from_parts(turn, shift_m.ravel())
        return rig_of(
            Projection.from_matrix(self._size, left, left_distortion),
            Projection.from_matrix(self._size, right, right_distortion),
            right_from_left,
        )


def rig_of(left: Projection, right: Projection, right_from_left: Floats) -> StereoRig:
    """Raises `InputError` if the right lens is not to the right."""
    return StereoRig(left.pinhole, right.pinhole, left.distortion, right.distortion, right_from_left)


def projections(rig: StereoRig) -> tuple[Projection, Projection]:
    """The raw left and right lenses."""
    return Projection(rig.left, rig.left_distortion), Projection(rig.right, rig.right_distortion)


def rescaled(rig: StereoRig, scale: float) -> StereoRig:
    """With its baseline multiplied."""
    right_from_left = rig.right_from_left.copy()
    right_from_left[:3, 3] *= scale
    return replace(rig, right_from_left=right_from_left)


def _common(first: Sighting, second: Sighting) -> tuple[Sighting, Sighting]:
    ids, in_first, in_second = np.intersect1d(first.ids, second.ids, return_indices=True)
    return Sighting(first.time_s, ids, first.pixels[in_first]), Sighting(second.time_s, ids, second.pixels[in_second])


def _moved_px(first: Sighting, second: Sighting) -> float:
    first, second = _common(first, second)
    return float(np.linalg.norm(first.pixels - second.pixels, axis=1).mean()) if len(first.ids) else np.inf
