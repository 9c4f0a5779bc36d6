"""Photographs the calibration board as a real camera would: distorted, blurred, noisy, and row by row.

The board is traced ray by ray: OpenGL has no distortion or rolling shutter, and its jagged edges would move corners.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.calibration.board import CELLS_PER_SQUARE, SIZE_M, SQUARE_M, pattern
from hazardctl.calibration.projection import Projection
from hazardctl.transforms import Floats, apply

EXPOSURE_S, READOUT_S = 0.015, 0.025
BLUR_PX, NOISE_LEVELS = (0.6, 1.1), (2.0, 5.0)

_TEXELS_PER_CELL, _MARGIN_TEXELS = 8, 32
_TEXEL_M = SQUARE_M / CELLS_PER_SQUARE / _TEXELS_PER_CELL
_BAND_ROWS = 24
# Within a pixel and within the exposure.
_SAMPLES = ((-0.125, -0.375, -0.125), (0.375, -0.125, 0.375), (0.125, 0.375, 0.125), (-0.375, 0.125, -0.375))
_INK, _PAPER, _ROBOT = 35, 215, 110


class BoardCamera:
    """Gives grey images. `print_scale` is the board's true size over its nominal one."""

    def __init__(self, projection: Projection, print_scale: float, rng: np.random.Generator) -> None:
        self._projection, self._rng = projection, rng
        pinhole = projection.pinhole
        size = pinhole.width, pinhole.height
        self._blur_px, noise = rng.uniform(*BLUR_PX), rng.uniform(*NOISE_LEVELS)
        self._rays = _rays(projection)
        sheet = np.pad(pattern(_TEXELS_PER_CELL), _MARGIN_TEXELS, constant_values=255)
        self._sheet = np.where(sheet, _PAPER, _INK).astype(np.uint8)
        right, down = (np.array(sheet.shape[::-1]) - 1) / 2
        texel_m = _TEXEL_M * print_scale
        self._board_from_texel = np.array(
            [[texel_m, 0, -right * texel_m], [0, texel_m, -down * texel_m], [0, 0, 0], [0, 0, 1]]
        )
        half_m = (np.divide(SIZE_M, 2) + _MARGIN_TEXELS * _TEXEL_M) * print_scale
        self._outline_m = np.array([(x * half_m[0], y * half_m[1], 0) for x in (-1, 0, 1) for y in (-1, 0, 1)])
        self._floor = cv2.resize(rng.integers(70, 150, (9, 16), dtype=np.uint8), size, interpolation=cv2.INTER_NEAREST)
        self._light = cv2.resize(rng.uniform(0.6, 1.1, (2, 3)).astype(np.float32), size)
        # Each image takes a different window of it, which costs far less than drawing it anew.
        self._noise = noise * rng.standard_normal(2 * size[0] * size[1], dtype=np.float32)

    def photograph(self, board_at: Callable[[float], Floats], links: Floats | None = None) -> NDArray[np.uint8]:
        """`board_at` is the board's pose in the optical frame, so many seconds after the middle row's exposure.

        `links` are the robot's, in the same frame. They hide what lies behind them.
        """
        image, board = np.array(self._floor, np.uint8), board_at(0.0)
        self._draw_board(image, board, board_at(READOUT_S) - board_at(-READOUT_S))
        if links is not None:
            self._draw_robot(image, links, board)
        lit = cv2.GaussianBlur(image * self._light, (0, 0), self._blur_px)
        start = self._rng.integers(image.size)
        return np.asarray((lit + self._noise[start : start + image.size].reshape(image.shape)).clip(0, 255), np.uint8)

    def _draw_board(self, image: NDArray[np.uint8], board: Floats, change: Floats) -> None:
        outline_m, pinhole = apply(board, self._outline_m), self._projection.pinhole
        if outline_m[:, 2].min() < 0.05 or board[:3, 2] @ board[:3, 3] < 0:
            return
        # Far outside the image a distortion polynomial folds back.
        rays = (outline_m / outline_m[:, 2:]).clip((*self._rays[0, 0], 1), (*self._rays[-1, -1], 1))
        outline_px = self._projection.pixels(rays)
        left, top = np.maximum(outline_px.min(axis=0) - 20, 0).astype(int)
        right, bottom = np.minimum(outline_px.max(axis=0) + 20, image.shape[::-1]).astype(int)
        for row in range(top, bottom if right > left else top, _BAND_ROWS):
            band = np.s_[row : row + _BAND_ROWS, left:right]
            total: NDArray[Any] = np.zeros(image[band].shape, np.uint16)
            for across, down, during in _SAMPLES:
                time_s = READOUT_S * ((row + _BAND_ROWS / 2) / pinhole.height - 0.5) + during * EXPOSURE_S
                ray_from_texel = (board + change * time_s / (2 * READOUT_S))[:3] @ self._board_from_texel
                nudge = np.array([[1, 0, across / pinhole.fx], [0, 1, down / pinhole.fy], [0, 0, 1]])
                texels = cv2.perspectiveTransform(self._rays[band], np.linalg.solve(ray_from_texel, nudge))
                sample = image[band].copy()
                total += cv2.remap(self._sheet, texels, None, cv2.INTER_LINEAR, sample, cv2.BORDER_TRANSPARENT)
            image[band] = total // len(_SAMPLES)

    def _draw_robot(self, image: NDArray[np.uint8], links: Floats, board: Floats) -> None:
        matrix = self._projection.matrix
        for capsule in _core.CAPSULES:
            ends_m = apply(links[capsule.link], np.array([capsule.from_m, capsule.to_m]))
            in_front = ((ends_m - board[:3, 3]) @ board[:3, 2]).min() < 0
            if in_front and ends_m[:, 2].min() > 0.15:
                first, second = ((ends_m / ends_m[:, 2:]) @ matrix[:2].T).round().astype(int).tolist()
                width_px = round(2 * capsule.radius_m * matrix[0, 0] / ends_m[:, 2].mean())
                cv2.line(image, first, second, (_ROBOT,), max(width_px, 1))


def _rays(projection: Projection) -> NDArray[np.float32]:
    """Each pixel's x and y at a depth of 1 m."""
    pinhole = projection.pinhole
    rays = pinhole.rays()[..., :2]
    if any(projection.distortion):
        flat = cv2.undistortPoints(rays.reshape(-1, 1, 2), np.eye(3), np.array(projection.distortion))
        rays = np.asarray(flat, np.float32).reshape(rays.shape)
    return np.ascontiguousarray(rays)
