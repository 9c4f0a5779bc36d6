"""The ChArUco board: its figures, its pattern, and finding it in an image."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl.calibration.projection import Projection
from hazardctl.transforms import Floats, rigid

# Fits A4 and Letter. With an odd number of rows, every release of OpenCV lays it out alike.
SQUARES = (7, 5)
SQUARE_M = 0.035
SIZE_M = (SQUARES[0] * SQUARE_M, SQUARES[1] * SQUARE_M)
CELLS_PER_SQUARE = 8  # A marker is six of them wide.
MIN_CORNERS = 8  # More than lie on any one line.

_ZOOMED_UP_TO_PX = 1280
_BOARD = cv2.aruco.CharucoBoard(
    SQUARES, SQUARE_M, SQUARE_M * 6 / CELLS_PER_SQUARE, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
)
CORNERS_M: Floats = np.array(_BOARD.getChessboardCorners(), float).reshape(-1, 3) - (*np.divide(SIZE_M, 2), 0)
"""From the board's middle: x right and y down as it is printed, and z into the paper."""


@dataclass(frozen=True)
class Sighting:
    """Which of `CORNERS_M` an image shows, and where."""

    time_s: float
    ids: NDArray[np.int64]
    pixels: Floats

    def camera_from_board(self, lens: Projection) -> Floats:
        """From this one image."""
        _, turn_rad, shift_m = cv2.solvePnP(CORNERS_M[self.ids], self.pixels, lens.matrix, np.array(lens.distortion))
        return rigid(turn_rad.ravel(), shift_m.ravel())


def pattern(pixels_per_cell: int = 1) -> NDArray[np.uint8]:
    """The board in black and white, without a margin."""
    size = [squares * CELLS_PER_SQUARE * 10 for squares in SQUARES]  # OpenCV rounds a small image's markers badly.
    cells = np.asarray(_BOARD.generateImage(size), np.uint8)[5::10, 5::10]
    return cells.repeat(pixels_per_cell, axis=0).repeat(pixels_per_cell, axis=1)


def find_board(image: NDArray[np.uint8], time_s: float) -> Sighting | None:
    """In an RGB or a grey image. None unless it shows enough corners to place the board."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
    # Without the blur, a sensor's grain makes thousands of outlines. Without the zoom, far markers are too small.
    zoom = 2 if grey.shape[1] <= _ZOOMED_UP_TO_PX else 1
    grey = cv2.resize(cv2.GaussianBlur(grey, (0, 0), 0.6), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    corners, markers = cv2.aruco.CharucoParameters(), cv2.aruco.DetectorParameters()
    corners.tryRefineMarkers = True
    markers.perspectiveRemovePixelPerCell, markers.perspectiveRemoveIgnoredMarginPerCell = 8, 0.25
    pixels, ids, _, _ = cv2.aruco.CharucoDetector(_BOARD, corners, markers).detectBoard(grey)
    if ids is None or len(ids) < MIN_CORNERS:
        return None
    return Sighting(
        time_s, np.asarray(ids, np.int64).ravel(), (np.reshape(pixels, (-1, 2)).astype(float) + 0.5) / zoom - 0.5
    )
