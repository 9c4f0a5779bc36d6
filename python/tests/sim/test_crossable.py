"""Every course can be crossed, by a search over sole placements that shares nothing with the planner.

Soles point down the corridor. The search asks where feet can stand, not how they swing.
"""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from hazardctl.sim.course import make_course, make_ground, make_hazard
from hazardctl.sim.terrain import Sizes

CELL_M = 0.02
XS_M, YS_M = np.arange(-0.5, 8.5, CELL_M) + CELL_M / 2, np.arange(-1, 1, CELL_M) + CELL_M / 2
SOLE_CELLS = (11, 5)
SUPPORTED_CELLS = (7, 5)  # Heel and toe may overhang by 4 cm.
LEVEL_WITHIN_M = 0.03
# From the middle of one sole to the other's.
AHEAD_M, ASIDE_M, UP_OR_DOWN_M = (-0.2, 0.62), (0.12, 0.4), 0.2
SEED = 1_000_000


def standing_heights_m(course):
    """The height of a sole that is centred on each cell, or NaN if it cannot stand there."""
    ground_m = np.full((len(XS_M), len(YS_M)), -2.0)
    for near_m, far_m, right_m, left_m, top_m in course.blocks:
        ground_m[slice(*XS_M.searchsorted([near_m, far_m])), slice(*YS_M.searchsorted([right_m, left_m]))] = top_m
    hazardous = np.zeros(ground_m.shape, np.uint8)
    for hazard in course.hazards:
        cells = np.rint((hazard.outline_xy_m - (XS_M[0], YS_M[0])) / CELL_M).astype(np.int32)
        cv2.fillPoly(hazardous, [cells[:, ::-1].copy()], 1)
    highest_m, lowest_m = cv2.dilate(ground_m, np.ones(SOLE_CELLS)), cv2.erode(ground_m, np.ones(SUPPORTED_CELLS))
    clear = cv2.dilate(hazardous, np.ones(np.add(SOLE_CELLS, 2))) == 0
    return np.where(clear & (highest_m - lowest_m <= LEVEL_WITHIN_M), highest_m, np.nan)


def within_a_step(soles, side):
    """The cells that the other foot can reach; `side` is 1 if that is the left."""
    (back, ahead), (near, far) = (np.rint(np.array(limits_m) / CELL_M).astype(int) for limits_m in (AHEAD_M, ASIDE_M))
    along = cv2.dilate(soles.astype(np.uint8), np.ones((ahead - back + 1, 1)), anchor=(0, int(ahead)))
    across = np.arange(far, -far - 1, -1) * side >= near
    return cv2.dilate(along, across[None].astype(np.uint8)) > 0


def can_be_crossed(course):
    heights_m = standing_heights_m(course)
    layers = np.rint(heights_m / 0.01)
    reached = {side: np.zeros(heights_m.shape, bool) for side in (1, -1)}
    soles, side = np.outer(abs(XS_M) < CELL_M, abs(YS_M + 0.12) < CELL_M), 1
    while soles.any() and XS_M[soles.any(axis=1)].max() < 8:
        landings = np.zeros_like(soles)
        for layer in np.unique(layers[soles]):
            landings |= within_a_step(soles & (layers == layer), side) & (abs(heights_m - layer * 0.01) <= UP_OR_DOWN_M)
        soles = landings & ~reached[side]
        reached[side] |= soles
        side = -side
    return bool(soles.any())


@pytest.mark.parametrize("level", [1, 2, 3])
@pytest.mark.parametrize("terrain", ["flat", "uneven", "stairs", "stakes", "stonebridge"])
def test_courses_can_be_crossed(terrain, level):
    assert [seed for seed in range(SEED, SEED + 10) if not can_be_crossed(make_course(terrain, level, seed))] == []


@pytest.mark.parametrize(
    ("terrain", "change"),
    [
        ("stonebridge", {"slab_gap_m": 0.52}),
        ("stonebridge", {"slab_along_m": 0.11}),
        ("stakes", {"stake_side_m": 0.11}),
        ("stairs", {"rise_m": 0.22}),
    ],
)
def test_the_search_fails_on_harder_ground(terrain, change):
    blocks, _ = make_ground(terrain, replace(Sizes.at(3), **change), [], np.random.default_rng(0))
    assert not can_be_crossed(replace(make_course(terrain, 3, SEED), blocks=blocks))


@pytest.mark.parametrize(("length_m", "crossed"), [(0.3, True), (0.45, False)])
def test_the_search_fails_on_a_long_stain_across_the_corridor(length_m, crossed):
    outline_m = np.array([[4, -1], [4 + length_m, -1], [4 + length_m, 1], [4, 1]])
    stain = replace(make_hazard("stain", (4, 0), np.random.default_rng(0)), outline_xy_m=outline_m)
    assert can_be_crossed(replace(make_course("empty", 1, SEED), hazards=(stain,))) == crossed
