import heapq
import math
from types import SimpleNamespace

import numpy as np
import pytest

from hazardctl import _core
from hazardctl.navigation.shortest_paths import ShortestPaths
from hazardctl.navigation.stretch import Stretch
from hazardctl.navigation.way import plan_way

GRID = _core.Pose2((-1.0, -1.5), 0.0)
HERE_M = np.zeros(2)


def floor_with(*patches):
    """Each patch is a surface, a height, and the least and most x and y."""
    x_m, y_m = np.mgrid[:160, :121] * _core.CELL_M + GRID.to_parent((0, 0))[:, None, None]
    surface, top_m = np.full(x_m.shape, int(_core.Surface.SAFE), np.uint8), np.zeros(x_m.shape, np.float32)
    for kind, height_m, x0, x1, y0, y1 in patches:
        inside = (x_m >= x0) & (x_m <= x1) & (y_m >= y0) & (y_m <= y1)
        surface[inside], top_m[inside] = int(getattr(_core.Surface, kind)), height_m
    return _core.FloorSnapshot(_core.FloorGrid(surface, 0 * top_m, top_m), GRID, _core.Goal.stand(), 0.0)


def least_gap_m(way, x0, x1, y0, y1):
    points_m = way.line.at(np.linspace(0, way.line.length_m, 200))
    return np.linalg.norm(points_m - points_m.clip((x0, y0), (x1, y1)), axis=1).min()


@pytest.mark.parametrize("seed", range(3))
def test_the_cheapest_ways_agree_with_a_plain_search(seed):
    rng = np.random.default_rng(seed)
    cost = np.where(rng.random((14, 19)) < 0.35, 1e4, rng.uniform(1, 4, (14, 19)))
    moves = [(x, y) for x in range(-2, 3) for y in range(-2, 3) if math.gcd(x, y) == 1]
    expected, waiting = np.full(cost.shape, np.inf), [(0.0, (3, 4))]
    while waiting:
        total, cell = heapq.heappop(waiting)
        if total < expected[cell]:
            expected[cell] = total
            for move in moves:
                if 0 <= (x := cell[0] + move[0]) < 14 and 0 <= (y := cell[1] + move[1]) < 19:
                    heapq.heappush(waiting, (total + (cost[cell] + cost[x, y]) / 2 * math.hypot(*move), (x, y)))
    paths = ShortestPaths(cost, (3, 4))
    assert paths.total == pytest.approx(expected, abs=0.01)
    way = paths.way_to((13, 0))
    costs = cost[tuple(way.T)]
    assert (costs[1:] + costs[:-1]) / 2 @ np.hypot(*np.diff(way, axis=0).T) == pytest.approx(expected[13, 0], abs=0.01)
    assert way[0].tolist() == [3, 4]


def test_on_a_clear_floor_the_way_is_straight_and_ends_on_the_target():
    way = plan_way(floor_with(), HERE_M, np.array([0.74, 0.11]))
    assert (way.line.points_m.tolist(), way.shift_m) == ([[0, 0], [0.74, 0.11]], 0)


def test_a_target_on_a_stain_moves_off_it_by_the_shortest_side():
    stain = (0.5, 1.0, -0.4, 0.05)
    way = plan_way(floor_with(("HAZARD", 0.07, *stain)), HERE_M, np.array([0.75, 0.0]))
    assert way.line.points_m[-1] == pytest.approx([0.75, 0.32], abs=0.09)
    assert least_gap_m(way, *stain) > 0.18


def test_the_way_goes_round_a_crate_to_a_free_target():
    crate = (0.55, 0.85, -0.2, 0.2)
    way = plan_way(floor_with(("HAZARD", 0.2, *crate)), HERE_M, np.array([1.4, 0.0]))
    assert way.shift_m == 0
    assert least_gap_m(way, *crate) > 0.2


def test_the_way_takes_the_middle_of_a_door():
    jambs = [("HAZARD", 1.0, 0.5, 0.9, -2, -0.1), ("HAZARD", 1.0, 0.5, 0.9, 0.7, 2)]
    way = plan_way(floor_with(*jambs), HERE_M, np.array([1.4, 0.0]))
    assert way.shift_m == 0
    assert min(least_gap_m(way, *jamb[2:]) for jamb in jambs) > 0.33


@pytest.mark.parametrize("gap_m", [0.0, 0.5])
def test_a_wall_is_never_crossed_nor_a_gap_too_narrow_for_the_body(gap_m):
    wall = [("HAZARD", 1.0, 0.45, 0.6, -2, 0), ("HAZARD", 1.0, 0.45, 0.6, gap_m, 2)]
    way = plan_way(floor_with(*wall), HERE_M, np.array([0.9, gap_m / 2]))
    assert way.line.points_m[:, 0].max() < 0.35


def test_there_is_no_way_on_unseen_ground_or_without_a_map():
    assert plan_way(floor_with(("UNSEEN", 0, -2, 4, -2, 2)), HERE_M, np.array([0.5, 0.0])) is None
    assert plan_way(_core.FloorSnapshot(), HERE_M, np.array([0.5, 0.0])) is None


@pytest.mark.parametrize(("height_m", "crosses"), [(0.07, True), (0.24, False)])
def test_a_hazard_in_a_door_is_stepped_over_only_if_it_is_low(height_m, crosses):
    jambs = [("HAZARD", 1.0, 0.4, 0.5, -2, -0.42), ("HAZARD", 1.0, 0.4, 0.5, 0.42, 2)]
    way = plan_way(floor_with(*jambs, ("HAZARD", height_m, 0.4, 0.5, -0.12, 0.12)), HERE_M, np.array([0.8, 0]))
    assert (way.line.points_m[-1, 0] > 0.5) == crosses


def test_among_hazards_the_way_is_walked_in_a_stretch_that_outlasts_a_long_step():
    def robot(x_m, foot_x_m):
        pose = SimpleNamespace(pelvis_m=np.array([x_m, 0, 0.7]), yaw_rad=0.0)
        foot = SimpleNamespace(position_m=np.array([foot_x_m, 0.1]), yaw_rad=0.0)
        return SimpleNamespace(pose=pose, target=foot, stepping=True, stance_side=1)

    jambs = [("HAZARD", 1.0, 0.4, 0.5, -2, -0.42), ("HAZARD", 1.0, 0.4, 0.5, 0.42, 2)]
    floor, target_m = floor_with(*jambs, ("HAZARD", 0.07, 0.4, 0.5, -0.12, 0.12)), np.array([0.9, 0.0])
    assert Stretch.along(plan_way(floor_with(*jambs), HERE_M, target_m), robot(0, 0)) is None
    stretch = Stretch.along(plan_way(floor, HERE_M, target_m), robot(0, 0))
    assert stretch.goal(0.4).route_yaw_rad == pytest.approx(0, abs=0.1)
    assert not stretch.is_over(plan_way(floor, np.array([0.3, 0.0]), target_m), robot(0.3, 0.4))
    assert stretch.is_over(plan_way(floor, np.array([0.8, 0.0]), target_m), robot(0.8, 0.9))
    elsewhere = plan_way(floor, HERE_M, np.array([-0.6, 0.0]))
    assert stretch.is_over(elsewhere, robot(0, 0.1)) and not stretch.is_over(elsewhere, robot(0, 0.6))
