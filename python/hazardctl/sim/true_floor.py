"""A course's true geometry on the planner's grid: for training, and for the `true-map` method."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.sim.course import LENGTH_M, Course, Hazard
from hazardctl.sim.terrain import PIT_DEPTH_M, Blocks

GRID_ORIGIN_XY_M = (-1.2, -1.4)
"""The centre of cell (0, 0), in the world."""
GRID_SHAPE = (round((LENGTH_M + 2.4) / _core.CELL_M), round(2.8 / _core.CELL_M))

_FINE = 5  # Outlines are drawn on sub-cells, so that a cell's cover is known.
_MIN_COVER = 0.3


def hazard_tops_m(hazards: Iterable[Hazard]) -> NDArray[np.float32]:
    """The height of the top of the hazard on each cell, or NaN."""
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
        window[covered] = np.fmax(window[covered], hazard.top_m)
    return tops_m


def ground_heights_m(blocks: Blocks) -> NDArray[np.float32]:
    """The height of the ground at the centre of each cell, or NaN over a drop."""
    ground_m = np.full(GRID_SHAPE, np.nan, np.float32)
    bounds = np.ceil((blocks[:, :4] - np.repeat(GRID_ORIGIN_XY_M, 2)) / _core.CELL_M - 1e-6).clip(0).astype(int)
    for (x0, x1, y0, y1), (near_m, far_m, right_m, left_m, top_m) in zip(bounds, blocks, strict=True):
        is_pit = top_m == -PIT_DEPTH_M and max(far_m - near_m, left_m - right_m) < 1
        ground_m[x0:x1, y0:y1] = np.nan if is_pit else top_m
    return ground_m


def true_grid(course: Course) -> _core.FloorGrid:
    """The whole course."""
    return floor_grid(hazard_tops_m(course.hazards), ground_heights_m(course.blocks))


def floor_grid(tops_m: NDArray[np.float32], ground_m: NDArray[np.float32] | None = None) -> _core.FloorGrid:
    """A grid on which everything has been seen. The ground is level unless given."""
    ground_m = np.zeros_like(tops_m) if ground_m is None else ground_m
    kinds = [int(kind) for kind in (_core.Surface.HAZARD, _core.Surface.DROP)]
    surface = np.select([~np.isnan(tops_m), np.isnan(ground_m)], kinds, int(_core.Surface.SAFE)).astype(np.uint8)
    return _core.FloorGrid(surface, np.nan_to_num(ground_m), np.nan_to_num(tops_m))
