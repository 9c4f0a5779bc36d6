"""The safe place nearest to a target, and a way there on the floor map with room for the whole body."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.navigation.polyline import Floats, Polyline
from hazardctl.navigation.shortest_paths import ShortestPaths

MOST_SHIFT_M = 1.0
"""A target is never moved further."""

_STRIDE = 2  # Ways are planned on every second cell of the map.
_CELL_M = _STRIDE * _core.CELL_M
_TALL_M = 0.33
_STEPPABLE_HEIGHT_M, _STEPPABLE_WIDTH_M = 0.19, 0.4
_GUESSED_M = 0.2  # A way may cross this much of unseen ground, such as a crate's shadow. A wall could be anywhere else.
# From the pelvis's axis to a tall thing and to any hazard: the least room to pass, to stand, to stand calmly,
# and plenty. They are for arms that are tucked in; for any other pose, the map itself grows tall things.
_PASS_M, _STAND_M, _CALM_M, _ROOMY_M = np.array([[0.28, 0.15], [0.32, 0.19], [0.53, 0.3], [0.65, 0.45]])
_TIGHT_M = np.array([0.45, 0.24])  # To step over a bottle is safer than to squeeze between it and a wall.
_BARRED = 1e4
# What else counts against a place, in metres of the target's shift: the root of the way's extra cost, the room that it
# lacks to be calm, and the square of how far it is short of the target, where the same hazard would only be met again.
_SHIFT_PER_DETOUR, _SHIFT_PER_CRAMP, _SHIFT_PER_SHORTFALL = 0.15, 2.2, 1.2
_KEPT_END_M = 0.15  # And as much again for each jump, so that the robot does not go to and fro between two places.
_JUMP_M = 0.2
_PART_OF_TALL_M = 0.08


@dataclass(frozen=True)
class Way:
    """In the odometry frame, from the robot to where it should stand."""

    line: Polyline
    shift_m: float = 0.0
    """How far its end lies from the target."""
    moves: int = 0
    """How often its end has jumped, since the first way to this target."""
    to_hazard_m: Floats | None = None
    """From each point to the nearest hazard that is not tall. None for a way through the open."""


def clearance_m(marked: NDArray[np.bool_], cell_m: float) -> NDArray[np.float32]:
    """From each cell to the edge of the nearest marked one, up to 10 m."""
    cells = cv2.distanceTransform((~marked).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.asarray(np.clip(cells - 0.5, 0, 10 / cell_m) * cell_m, np.float32)


def plan_way(floor: _core.FloorSnapshot, here_m: Floats, target_m: Floats, last: Way | None = None) -> Way | None:
    """None if no safe place near the target can be reached. The `last` way's end is kept while it is as good."""
    grid = floor.grid_in_odom
    shape = -(-np.array(floor.grid.surface.shape) // _STRIDE)
    here, target = grid.to_local(here_m) / _CELL_M, grid.to_local(target_m) / _CELL_M
    start = tuple(np.rint(here).astype(int))
    if not ((here >= 0) & (here <= shape - 1)).all():
        return None
    room, moves = _Room(floor.grid, floor.grid.ground_m[::_STRIDE, ::_STRIDE][start]), last.moves if last else 0
    straight = tuple(np.rint(np.linspace(here, target, 30)).astype(int).clip(0, shape - 1).T)
    if room.cost[straight].max() < 1.3 and room.standable[straight][-1] and not room.cramp_m[straight][-1]:
        return Way(Polyline([here_m, target_m]), moves=moves)

    paths = ShortestPaths(room.cost, start)
    cells = np.moveaxis(np.indices(shape), 0, -1)
    shift_m = np.linalg.norm(cells - target, axis=-1) * _CELL_M
    detour_m = (paths.total - np.linalg.norm(cells - here, axis=-1)) * _CELL_M
    short_m = ((target - cells) @ (target - here) / max(math.dist(here, target), 4)).clip(0) * _CELL_M
    score = shift_m + _SHIFT_PER_DETOUR * np.sqrt(detour_m.clip(0)) + _SHIFT_PER_CRAMP * room.cramp_m
    score += _SHIFT_PER_SHORTFALL * short_m**2
    if last:
        last_end = grid.to_local(last.line.points_m[-1]) / _CELL_M
        score -= _KEPT_END_M * (1 + moves) * (np.linalg.norm(cells - last_end, axis=-1) < 0.75)
    # A robot that was pushed into a barred place may leave it by the cheapest way, and enter no other.
    reachable = paths.total < paths.total[room.cost < _BARRED].min(initial=np.inf) + _BARRED / 2
    score[~(room.standable & reachable) | (shift_m > MOST_SHIFT_M)] = np.inf
    x, y = np.unravel_index(score.argmin(), score.shape)
    if np.isinf(score[x, y]):
        return None
    way = paths.way_to((int(x), int(y)))
    way = way[[0, *range(1, len(way) - 1), -1]]  # Of two points at least.
    end_m = target_m if shift_m[x, y] < _CELL_M else grid.to_parent(way[-1] * _CELL_M)
    line = Polyline([here_m, *(grid.to_parent(cell * _CELL_M) for cell in way[1:-1]), end_m])
    moves += bool(last and math.dist(last.line.points_m[-1], end_m) > _JUMP_M)
    return Way(line, math.dist(end_m, target_m), moves, room.to_low_m[tuple(way.T)])


class _Room:
    """How much room the robot has on each cell, and what walking there costs."""

    def __init__(self, grid: _core.FloorGrid, walkway_m: float) -> None:
        hazard, unseen = (grid.surface == int(kind) for kind in (_core.Surface.HAZARD, _core.Surface.UNSEEN))
        height_m = np.where(hazard, grid.top_m - walkway_m, 0)
        to_hazard_m = clearance_m(hazard | (grid.surface == int(_core.Surface.DROP)), _core.CELL_M)
        # Anything smaller may be stepped over, where there is no way round.
        wide = clearance_m(to_hazard_m > 0, _core.CELL_M) > _STEPPABLE_WIDTH_M / 2
        tall, big = height_m > _TALL_M, wide | (height_m > _STEPPABLE_HEIGHT_M)
        to_tall_m, to_big_m, to_unseen_m = (clearance_m(marked, _core.CELL_M) for marked in (tall, big, unseen))
        to_big_m, to_unseen_m = to_big_m[::_STRIDE, ::_STRIDE], to_unseen_m[::_STRIDE, ::_STRIDE]
        self.to_low_m = clearance_m(hazard & (to_tall_m > _PART_OF_TALL_M), _core.CELL_M)[::_STRIDE, ::_STRIDE]
        room_m = np.dstack([to_tall_m, to_hazard_m])[::_STRIDE, ::_STRIDE]
        self.cramp_m = (_CALM_M - room_m).max(axis=-1).clip(0)
        self.standable = (room_m >= _STAND_M).all(axis=-1) & (to_unseen_m > 0)

        def within(reach_m: float | Floats, distance_m: NDArray[np.float32]) -> Floats:
            return np.asarray(np.maximum(1 - distance_m / reach_m, 0) ** 2)

        too_near_m = np.maximum(_PASS_M[0] - room_m[..., 0], _PASS_M[1] - to_big_m)
        unknown = clearance_m(~unseen, _core.CELL_M)[::_STRIDE, ::_STRIDE] > _GUESSED_M / 2
        self.cost = (
            1
            + within(_ROOMY_M, room_m) @ (14, 8)
            + within(_TIGHT_M, room_m) @ (200, 8)
            + 3 * within(_STAND_M[1], to_unseen_m)
            + np.where(too_near_m > 0, _BARRED * (1 + 20 * too_near_m), _BARRED * unknown)
        )
