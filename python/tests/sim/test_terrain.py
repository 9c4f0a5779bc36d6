"""The figures here are the benchmark's, written out so that the generator cannot drift from them."""

from itertools import combinations

import numpy as np
import pytest

from hazardctl.sim.course import make_course
from hazardctl.sim.terrain import ground_height_m

SEEDS = range(1_000_000, 1_000_030)
TERRAINS = ("uneven", "stairs", "stakes", "stonebridge")


def profile(course, y_m):
    """The level stretches along a line down the corridor, measured to 1 mm: their starts, lengths and heights."""
    xs_m = np.arange(0.0005, 9, 0.001)
    heights_m = ground_height_m(course.blocks, np.column_stack([xs_m, np.full_like(xs_m, y_m)]))
    starts = np.flatnonzero(np.diff(heights_m, prepend=np.inf))
    return starts / 1000, np.diff(starts, append=len(xs_m)) / 1000, heights_m[starts]


def edges_across_m(course, x_m):
    ys_m = np.arange(-0.9995, 1, 0.001)
    solid = ground_height_m(course.blocks, np.column_stack([np.full_like(ys_m, x_m), ys_m])) > -1
    return ys_m[np.flatnonzero(np.diff(solid))] + 0.0005


@pytest.mark.parametrize("terrain", TERRAINS)
def test_the_ends_are_plain_floor_and_blocks_do_not_overlap(terrain):
    ends_m = [(x_m, y_m) for x_m in (-0.99, 0, 0.99, 8, 8.99) for y_m in (-1, 0, 1)]
    for level, seed in zip((1, 2, 3) * 3, SEEDS, strict=False):
        course = make_course(terrain, level, seed)
        assert not ground_height_m(course.blocks, ends_m).any()
        for a, b in combinations(course.blocks.tolist(), 2):
            assert min(min(a[1], b[1]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[2], b[2])) < 1e-9
        assert len(course.hazards) == ({1: 8, 2: 12, 3: 16}[level] if terrain == "uneven" else 0)


@pytest.mark.parametrize(("level", "bump_m", "pits"), [(1, 0.01, 0), (2, 0.02, 1), (3, 0.03, 2)])
def test_uneven_ground(level, bump_m, pits):
    for seed in SEEDS:
        course = make_course("uneven", level, seed)
        deep = course.blocks[:, 4] < -0.1
        assert course.blocks[deep, 4].tolist() == [-0.3] * pits
        for near_m, far_m, right_m, left_m, _ in course.blocks[deep]:
            assert 0.2 <= far_m - near_m == pytest.approx(left_m - right_m)
            assert far_m - near_m <= 0.3
            assert max(abs(right_m), abs(left_m)) <= 1
        centres_m = np.mgrid[1.2:6.8:15j, -0.8:0.8:5j].reshape(2, -1).T
        points_m = centres_m + 0.199 * np.array([[[1, 1]], [[1, -1]], [[-1, 1]], [[-1, -1]]])  # Each cell's corners.
        heights_m = np.ma.masked_less(ground_height_m(course.blocks, points_m), -0.1)
        assert not heights_m.ptp(axis=0).any()
        assert len(set(heights_m.max(axis=0))) == 75
        assert 0.85 * bump_m < heights_m.max() <= bump_m
        assert 0.85 * bump_m < -heights_m.min() <= bump_m
        for hazard in course.hazards:
            assert ground_height_m(course.blocks, hazard.outline_xy_m).max() <= hazard.base_m <= bump_m


@pytest.mark.parametrize(("level", "rise_m"), [(1, 0.08), (2, 0.125), (3, 0.17)])
def test_stairs(level, rise_m):
    orders = set()
    for seed in SEEDS[:10]:
        _, lengths_m, heights_m = profile(make_course("stairs", level, seed), 0.99 * (-1) ** seed)
        orders.add(first := np.sign(heights_m[1]))
        assert np.diff(heights_m) == pytest.approx(first * rise_m * np.repeat([1, -1], 6))
        assert [*lengths_m[1:6], *lengths_m[7:12]] == pytest.approx([0.3] * 10, abs=0.0011)
        assert 0.6 <= lengths_m[6] <= 1.8
    assert orders == {-1, 1}


@pytest.mark.parametrize(("level", "side_m", "gap_m"), [(1, 0.36, 0.14), (2, 0.30, 0.20), (3, 0.24, 0.26)])
def test_stakes(level, side_m, gap_m):
    staggers_m = set()
    for seed in SEEDS[:8]:
        course, middles_m = make_course("stakes", level, seed), []
        for sign in (-1, 1):
            starts_m, lengths_m, heights_m = profile(course, sign * 0.06)
            gaps = np.flatnonzero(heights_m == -2)
            assert lengths_m[gaps[1:-1]] == pytest.approx(gap_m, abs=0.0011)
            assert lengths_m[gaps].max() < gap_m + 0.0011  # The floors may cut a staggered column's ends short.
            stakes = gaps[:-1] + 1
            assert lengths_m[stakes] == pytest.approx(side_m, abs=0.0011)
            assert 0.01 < abs(heights_m[stakes]).max() <= 0.03
            assert starts_m[1] == 1
            assert starts_m[-1] >= 7
            middles_m.append(starts_m[stakes[5]] + side_m / 2)
            edges_m = sign * edges_across_m(course, middles_m[-1])
            assert sorted(edges_m[edges_m > 0]) == pytest.approx([0.05, 0.05 + side_m], abs=0.0011)
        staggers_m.add(round(abs(middles_m[0] - middles_m[1]), 2))
    assert staggers_m == {0, 0.25}


@pytest.mark.parametrize(
    ("level", "along_m", "across_m", "gap_m"), [(1, 0.33, 0.92, 0.34), (2, 0.30, 0.80, 0.40), (3, 0.27, 0.68, 0.46)]
)
def test_stonebridge(level, along_m, across_m, gap_m):
    for seed in SEEDS[:5]:
        course = make_course("stonebridge", level, seed)
        starts_m, lengths_m, heights_m = profile(course, 0.0)
        assert (heights_m[1:-1:2] == -2).all()
        assert lengths_m[1:-1:2] == pytest.approx(gap_m, abs=0.0011)
        assert lengths_m[2:-1:2] == pytest.approx(along_m, abs=0.0011)
        assert 0.01 < abs(heights_m[::2]).max() <= 0.03
        assert starts_m[1] == 1
        assert starts_m[-1] >= 7
        for start_m in starts_m[2:-1:2]:
            assert edges_across_m(course, start_m + 0.1) == pytest.approx([-across_m / 2, across_m / 2], abs=0.0011)
