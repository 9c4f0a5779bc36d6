"""The corridors that the footstep policy trains on."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.sim.course import LENGTH_M, WIDTH_M, Hazard, make_course, make_hazard
from hazardctl.sim.true_floor import GRID_ORIGIN_XY_M, GRID_SHAPE, floor_grid, hazard_tops_m

_FIRST_TRAINING_SEED = 2_000_000


def training_floor(rng: np.random.Generator) -> _core.TrainingFloor:
    """Mostly the benchmark's flat course; else hurdles, which call for high steps, or terraces at other heights."""
    kind = rng.choice(["flat", "hurdles", "terraces"], p=[0.82, 0.08, 0.10])
    level = int(rng.choice([1, 2, 3], p=[0.2, 0.3, 0.5]))
    hazards = (
        make_course("flat", level, int(rng.integers(_FIRST_TRAINING_SEED, 2**31))).hazards if kind == "flat" else ()
    )
    true_m, mapped_m = (hazard_tops_m(some) for some in (hazards, _as_mapped(hazards, rng)))
    ground_m = np.zeros(GRID_SHAPE, np.float32)
    if kind != "flat":
        mapped_m = true_m
        (_add_hurdles if kind == "hurdles" else _add_terraces)(true_m, ground_m, rng)
    start_m = -np.array(GRID_ORIGIN_XY_M)
    route = _core.Route(start_m, np.add(start_m, (LENGTH_M + 0.5, 0)), WIDTH_M, rng.choice([0.3, 0.5, 0.5, 0.5, 0.6]))
    return _core.TrainingFloor(floor_grid(true_m, ground_m), floor_grid(mapped_m, ground_m), route)


def _as_mapped(hazards: tuple[Hazard, ...], rng: np.random.Generator) -> list[Hazard]:
    """Outlines a little off, smeared or shrunken, heights wrong, and a few hazards that are not there."""
    mapped = []
    least_m = rng.choice([0.0, 0.07], p=[0.25, 0.75])  # The camera's map takes every hazard to be as tall as a bottle.
    for hazard in hazards:
        outward_m = hazard.outline_xy_m - hazard.centre_xy_m
        growth_m = rng.uniform(-0.01, 0.025) * outward_m / np.linalg.norm(outward_m, axis=1, keepdims=True)
        outline_xy_m = hazard.outline_xy_m + growth_m + rng.normal(0, 0.005, 2)
        mapped.append(
            replace(
                hazard, outline_xy_m=outline_xy_m, height_m=max(hazard.height_m + rng.uniform(-0.01, 0.025), least_m)
            )
        )
    places_m = rng.uniform((0, -WIDTH_M / 2), (LENGTH_M, WIDTH_M / 2), (rng.integers(3), 2))
    return mapped + [make_hazard("phone", (x_m, y_m), rng) for x_m, y_m in places_m]


def _lines(rng: np.random.Generator, gap_m: tuple[float, float]) -> list[int]:
    rows = ((1.8 + np.cumsum(rng.uniform(*gap_m, 20))) / _core.CELL_M).astype(int)
    return [int(row) for row in rows if row < GRID_SHAPE[0] - 40]


def _add_hurdles(tops_m: NDArray[np.float32], _ground_m: NDArray[np.float32], rng: np.random.Generator) -> None:
    for row in _lines(rng, (0.9, 1.6)):
        tops_m[row : row + rng.integers(1, 4)] = rng.uniform(0.0, 0.14)


def _add_terraces(tops_m: NDArray[np.float32], ground_m: NDArray[np.float32], rng: np.random.Generator) -> None:
    for row in _lines(rng, (0.6, 1.3)):
        rise_m = rng.uniform(-0.12, 0.12)
        ground_m[row:] += rise_m
        tops_m[row - (rise_m < 0)] = 0  # The upper edge is a line to keep off.
