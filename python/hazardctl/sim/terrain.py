"""The ground of a course, as upright blocks that share the world's axes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Blocks = NDArray[np.float64]
"""A row for each block: least and most x, least and most y, and the height of its top. Blocks do not overlap."""

DROP_M = 2.0
"""Where no block stands, the ground is this far down."""
SPAN_X_M = (1.0, 7.0)
"""The terrain covers at least this; the floor before and after it is plain."""
FLOOR_X_M, FLOOR_Y_M = (-3.0, 13.0), (-4.0, 4.0)

BUMP_CELL_M = 0.4
PIT_SIDE_M, PIT_DEPTH_M = (0.2, 0.3), 0.3
STAIR_COUNT, TREAD_M = 6, 0.3
STAKE_COLUMN_GAP_M = 0.1
TOP_SPREAD_M = 0.03
_LANDING_M = (0.6, 1.8)
_BUMPS_ACROSS = 7  # One more than the corridor's five on each side, so that its edge offers no level path.


@dataclass(frozen=True)
class Sizes:
    """What a level changes, from the benchmark's table."""

    bump_m: float
    pits: int
    rise_m: float
    stake_side_m: float
    stake_gap_m: float
    slab_along_m: float
    slab_across_m: float
    slab_gap_m: float

    @classmethod
    def at(cls, level: float) -> "Sizes":
        """The table is linear in the level, so training can draw levels between and beyond the three."""
        up = level - 1
        return cls(
            bump_m=0.01 * level,
            pits=max(round(up), 0),
            rise_m=0.08 + 0.045 * up,
            stake_side_m=0.36 - 0.06 * up,
            stake_gap_m=0.14 + 0.06 * up,
            slab_along_m=0.33 - 0.03 * up,
            slab_across_m=0.92 - 0.12 * up,
            slab_gap_m=0.34 + 0.06 * up,
        )


def ground_height_m(blocks: Blocks, points_xy_m: ArrayLike) -> NDArray[np.float64]:
    """The height of the ground under each point of an (..., 2) array."""
    x_m, y_m = np.moveaxis(np.asarray(points_xy_m, float), -1, 0)[..., None]
    inside = (x_m >= blocks[:, 0]) & (x_m < blocks[:, 1]) & (y_m >= blocks[:, 2]) & (y_m < blocks[:, 3])
    return np.asarray(np.where(inside, blocks[:, 4], -DROP_M).max(axis=-1))


def walkway(blocks: Blocks) -> Blocks:
    """All blocks but the bottoms of pits. A tread may lie as deep, but is wider."""
    return np.asarray(blocks[(blocks[:, 4] != -PIT_DEPTH_M) | (blocks[:, 3] - blocks[:, 2] > 2 * PIT_SIDE_M[1])])


def nearest_top_m(blocks: Blocks, point_xy_m: NDArray[np.float64]) -> float:
    """The top of the block under a point, or else of the block nearest to it."""
    outside_m = np.maximum(np.maximum(blocks[:, 0:4:2] - point_xy_m, point_xy_m - blocks[:, 1:4:2]), 0)
    return float(blocks[np.hypot(*outside_m.T).argmin(), 4])


def level_floor(_sizes: Sizes, _rng: np.random.Generator) -> Blocks:
    """One block."""
    return np.array([[*FLOOR_X_M, *FLOOR_Y_M, 0.0]])


def bumps(sizes: Sizes, rng: np.random.Generator) -> Blocks:
    """Square cells, each at its own height."""
    side_m = _BUMPS_ACROSS * BUMP_CELL_M / 2
    xs_m = np.linspace(*SPAN_X_M, round((SPAN_X_M[1] - SPAN_X_M[0]) / BUMP_CELL_M) + 1)
    ys_m = np.linspace(-side_m, side_m, _BUMPS_ACROSS + 1)
    cells = [
        [*xs_m[row : row + 2], *ys_m[column : column + 2], rng.uniform(-sizes.bump_m, sizes.bump_m)]
        for row in range(len(xs_m) - 1)
        for column in range(_BUMPS_ACROSS)
    ]
    margins = [[*SPAN_X_M, FLOOR_Y_M[0], -side_m, 0.0], [*SPAN_X_M, side_m, FLOOR_Y_M[1], 0.0]]
    return _between_floors(cells + margins, *SPAN_X_M)


def dig_pit(blocks: Blocks, centre_xy_m: ArrayLike, side_m: float) -> Blocks:
    """Cut a square out of the blocks, and give it a bottom."""
    (x0, y0), (x1, y1) = np.subtract(centre_xy_m, side_m / 2), np.add(centre_xy_m, side_m / 2)
    pieces = [[x0, x1, y0, y1, -PIT_DEPTH_M]]
    for near, far, right, left, top in blocks:
        if x1 <= near or x0 >= far or y1 <= right or y0 >= left:
            pieces.append([near, far, right, left, top])
            continue
        beside = max(near, x0), min(far, x1)
        pieces += [[near, x0, right, left, top], [x1, far, right, left, top]]
        pieces += [[*beside, right, y0, top], [*beside, y1, left, top]]
    return np.array([piece for piece in pieces if piece[0] < piece[1] and piece[2] < piece[3]])


def stairs(sizes: Sizes, rng: np.random.Generator) -> Blocks:
    """Two flights with a landing between them, somewhere in the span."""
    lengths_m = np.full(2 * STAIR_COUNT - 1, TREAD_M)
    lengths_m[STAIR_COUNT - 1] = rng.uniform(*_LANDING_M)
    edges_m = rng.uniform(SPAN_X_M[0], SPAN_X_M[1] - lengths_m.sum()) + np.cumsum([0, *lengths_m])
    rise_m = rng.choice([-1, 1]) * sizes.rise_m
    treads = [
        [*edges_m[index : index + 2], *FLOOR_Y_M, rise_m * min(index + 1, len(lengths_m) - index)]
        for index in range(len(lengths_m))
    ]
    return _between_floors(treads, edges_m[0], edges_m[-1])


def stakes(sizes: Sizes, rng: np.random.Generator) -> Blocks:
    """Two columns, side by side or with one half a pitch ahead."""
    side_m, pitch_m = sizes.stake_side_m, sizes.stake_side_m + sizes.stake_gap_m
    starts_m, end_m = _rows_m(side_m, sizes.stake_gap_m)
    shifts_m = rng.permutation([0.0, pitch_m / 2 * rng.integers(2)])
    blocks = []
    for least_y_m, shift_m in zip((STAKE_COLUMN_GAP_M / 2, -STAKE_COLUMN_GAP_M / 2 - side_m), shifts_m, strict=True):
        # The shifted column has one more stake, and the floors cut its first and last short.
        for start_m in np.append(starts_m, end_m) - shift_m if shift_m else starts_m:
            x_m = np.clip([start_m, start_m + side_m], SPAN_X_M[0], end_m)
            blocks.append([*x_m, least_y_m, least_y_m + side_m, rng.uniform(-TOP_SPREAD_M, TOP_SPREAD_M)])
    return _between_floors(blocks, SPAN_X_M[0], end_m)


def stonebridge(sizes: Sizes, rng: np.random.Generator) -> Blocks:
    """One row of slabs."""
    starts_m, end_m = _rows_m(sizes.slab_along_m, sizes.slab_gap_m)
    half_m = sizes.slab_across_m / 2
    slabs = [
        [x_m, x_m + sizes.slab_along_m, -half_m, half_m, rng.uniform(-TOP_SPREAD_M, TOP_SPREAD_M)] for x_m in starts_m
    ]
    return _between_floors(slabs, SPAN_X_M[0], end_m)


def _rows_m(length_m: float, gap_m: float) -> tuple[NDArray[np.float64], float]:
    """Where each row starts, and where the far floor does: there is a whole gap at either end."""
    count = int(np.ceil((SPAN_X_M[1] - SPAN_X_M[0] - gap_m) / (length_m + gap_m)))
    starts_m = SPAN_X_M[0] + gap_m + (length_m + gap_m) * np.arange(count + 1)
    return starts_m[:-1], float(starts_m[-1])


def _between_floors(blocks: list[list[float]], start_m: float, end_m: float) -> Blocks:
    return np.array([[FLOOR_X_M[0], start_m, *FLOOR_Y_M, 0.0], *blocks, [end_m, FLOOR_X_M[1], *FLOOR_Y_M, 0.0]])


BUILDERS: dict[str, Callable[[Sizes, np.random.Generator], Blocks]] = {
    "flat": level_floor,
    "uneven": bumps,
    "stairs": stairs,
    "stakes": stakes,
    "stonebridge": stonebridge,
    "empty": level_floor,
}
