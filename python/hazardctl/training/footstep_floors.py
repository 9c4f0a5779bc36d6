"""The corridors that the footstep policy trains on."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.sim.appearance import FIRST_TRAINING_SEED
from hazardctl.sim.course import LENGTH_M, WIDTH_M, Hazard, make_course, make_ground, make_hazard
from hazardctl.sim.terrain import DROP_M, Blocks, Sizes
from hazardctl.sim.true_floor import GRID_ORIGIN_XY_M, GRID_SHAPE, floor_grid, ground_heights_m, hazard_tops_m

KINDS = {"flat": 0.08, "hurdles": 0.03, "uneven": 0.25, "stairs": 0.19, "stakes": 0.19, "stonebridge": 0.26}
"""The share of floors of each kind."""

_LEVELS = (0.5, 3.0, 3.3)  # Least, likeliest and most.


def training_floor(kind: str, rng: np.random.Generator) -> _core.TrainingFloor:
    """One of the benchmark's terrains at any level, or a level floor with hurdles, which call for high steps."""
    level = rng.triangular(*_LEVELS)
    terrain = "empty" if kind == "hurdles" else kind
    course = make_course(terrain, min(max(round(level), 1), 3), int(rng.integers(FIRST_TRAINING_SEED, 2**31)))
    blocks, hazards = make_ground(terrain, Sizes.at(level), list(course.hazards), rng)
    blocks[:, :2] += rng.uniform(0, _core.CELL_M)  # Edges fall anywhere within a cell.
    ground_m, tops_m = ground_heights_m(blocks), hazard_tops_m(hazards)
    if kind == "hurdles":
        _add_hurdles(tops_m, rng)
    mapped_tops_m = hazard_tops_m(_as_mapped(hazards, rng)) if hazards else tops_m
    mapped = floor_grid(mapped_tops_m, _ground_as_mapped(ground_m, rng))
    return corridor(floor_grid(tops_m, ground_m), mapped, blocks, kind in ("flat", "hurdles", "uneven"), rng)


def corridor(
    truth: _core.FloorGrid, mapped: _core.FloorGrid, blocks: Blocks, roamable: bool, rng: np.random.Generator
) -> _core.TrainingFloor:
    """A floor in its grid's frame, with a route down it. One that is `roamable` is also walked in any direction."""
    start_m = -np.array(GRID_ORIGIN_XY_M)
    route = _core.Route(start_m, np.add(start_m, (LENGTH_M + 0.5, 0)), WIDTH_M, rng.choice([0.3, 0.5, 0.5, 0.5, 0.6]))
    offset_m = np.append(start_m, 0)
    corners_m = [
        (np.add(offset_m, (x0, y0, -DROP_M)), np.add(offset_m, (x1, y1, top))) for x0, x1, y0, y1, top in blocks
    ]
    return _core.TrainingFloor(truth, mapped, corners_m, route, roamable)


def _as_mapped(hazards: tuple[Hazard, ...], rng: np.random.Generator) -> list[Hazard]:
    """Outlines a little off, smeared or shrunken, heights wrong, and a few hazards that are not there."""
    mapped = []
    least_m = rng.choice([0.0, _core.LEAST_TOP_M], p=[0.25, 0.75])
    for hazard in hazards:
        outward_m = hazard.outline_xy_m - hazard.centre_xy_m
        growth_m = rng.uniform(-0.01, 0.025) * outward_m / np.linalg.norm(outward_m, axis=1, keepdims=True)
        outline_xy_m = hazard.outline_xy_m + growth_m + rng.normal(0, 0.005, 2)
        height_m = max(hazard.height_m + rng.uniform(-0.01, 0.025), least_m)
        mapped.append(replace(hazard, outline_xy_m=outline_xy_m, height_m=height_m))
    places_m = rng.uniform((0, -WIDTH_M / 2), (LENGTH_M, WIDTH_M / 2), (rng.integers(3), 2))
    return mapped + [make_hazard("phone", (x_m, y_m), rng) for x_m, y_m in places_m]


def _ground_as_mapped(ground_m: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    """Heights that wander, and a strip beyond each step down that the camera could not see."""
    knots_m = rng.normal(0, rng.uniform(0, 0.008), np.array(GRID_SHAPE) // 14).astype(np.float32)
    mapped_m = np.asarray(ground_m + cv2.resize(knots_m, GRID_SHAPE[::-1]), np.float32)
    for shift in range(1, rng.integers(1, 5)):
        mapped_m[shift:][ground_m[:-shift] - ground_m[shift:] > 0.025 * shift + 0.05] = np.nan
    return mapped_m


def _add_hurdles(tops_m: NDArray[np.float32], rng: np.random.Generator) -> None:
    for row in ((1.8 + np.cumsum(rng.uniform(0.9, 1.6, 20))) / _core.CELL_M).astype(int):
        if row < GRID_SHAPE[0] - 40:
            tops_m[row : row + rng.integers(1, 4)] = rng.uniform(0.0, 0.14)
