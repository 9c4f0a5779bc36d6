"""A course's true geometry on the planner's grid: for training, and for the `true-map` method."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.sim.course import LENGTH_M, Hazard

GRID_ORIGIN_XY_M = (-1.2, -1.4)
"""The centre of cell (0, 0), in the world."""
GRID_SHAPE = (round((LENGTH_M + 2.4) / _core.CELL_M), round(2.8 / _core.CELL_M))

_FINE = 5  # Outlines are drawn on sub-cells, so that a cell's cover is known.
_MIN_COVER = 0.3


def hazard_tops_m(hazards: Iterable[Hazard]) -> NDArray[np.float32]:
    """The height of the hazard on each cell, or NaN."""
    tops_m = np.full(GRID_SHAPE, np.nan, np.float32)
    for hazard in hazards:
        cells = (hazard.outline_xy_m - GRID_ORIGIN_XY_M) / _core.CELL_M + 0.5
        low = np.clip(np.floor(cells.min(axis=0)).astype(int), 0, GRID_SHAPE)
        high = np.clip(np.ceil(cells.max(axis=0)).astype(int), 0, GRID_SHAPE)
        nx, ny = high - low
        if nx == 0 or ny == 0:
            continue
        fine = np.zeros((nx * _FINE, ny * _FINE), np.uint8)
        cv2.fillPoly(fine, [np.floor((cells - low) * _FINE).astype(np.int32)[:, ::-1].copy()], (1,))
        covered = fine.reshape(nx, _FINE, ny, _FINE).mean(axis=(1, 3)) > _MIN_COVER
        window = tops_m[low[0] : high[0], low[1] : high[1]]
        window[covered] = np.fmax(window[covered], hazard.height_m)
    return tops_m


def floor_grid(tops_m: NDArray[np.float32], ground_m: NDArray[np.float32] | None = None) -> _core.FloorGrid:
    """A grid on which everything has been seen. Tops count from the ground, which is level unless given."""
    ground_m = np.zeros_like(tops_m) if ground_m is None else ground_m
    surface = np.where(np.isnan(tops_m), int(_core.Surface.SAFE), int(_core.Surface.HAZARD)).astype(np.uint8)
    return _core.FloorGrid(surface, ground_m, ground_m + np.nan_to_num(tops_m))
