"""Smooth random fields that repeat without a seam, the raw material of procedural floors."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

TILE_PX = 512

Field = NDArray[np.float32]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """Draw a size or strength for which every doubling is equally likely."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def white(rng: np.random.Generator, rows: int, columns: int) -> Field:
    """Independent values of mean 0 and variance 1."""
    return (rng.random((rows, columns), dtype=np.float32) - np.float32(0.5)) * np.float32(12**0.5)


def smooth(rng: np.random.Generator, rows: int, columns: int) -> Field:
    """A tile with the given number of features down and across; both are powers of two."""
    return _enlarge(white(rng, rows, columns), TILE_PX, TILE_PX)


def fractal(rng: np.random.Generator, coarsest: int, roughness: float) -> Field:
    """A tile of variance 1 with features of all sizes; each octave is `roughness` times as strong as the last."""
    field, strength = white(rng, coarsest, coarsest), 1.0
    while (size := 2 * len(field)) <= TILE_PX:
        strength *= roughness
        field = _enlarge(field, size, size) + np.float32(strength) * white(rng, size, size)
    return np.asarray(field / field[::4, ::4].std(), np.float32)


def _enlarge(field: Field, rows: int, columns: int) -> Field:
    zoom_y, zoom_x = rows // field.shape[0], columns // field.shape[1]
    padded = np.pad(field, 2, mode="wrap")
    large = cv2.resize(padded, None, fx=zoom_x, fy=zoom_y, interpolation=cv2.INTER_CUBIC)
    return np.asarray(large[2 * zoom_y : -2 * zoom_y, 2 * zoom_x : -2 * zoom_x], np.float32)
