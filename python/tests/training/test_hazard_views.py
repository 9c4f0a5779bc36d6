from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest

from hazardctl.sim.course import make_course, make_hazard
from hazardctl.sim.terrain import ground_height_m
from hazardctl.training.hazard_data import training_course
from hazardctl.training.hazard_scores import score_model
from hazardctl.training.hazard_views import GROUND, UNLABELLED, Rig


@pytest.mark.parametrize("terrain", ["flat", "stairs"])
def test_labels_match_what_the_camera_shows(tmp_path, terrain):
    cv2.imwrite(str(tmp_path / "grey.png"), np.full((4, 4, 3), 128, np.uint8))
    rng = np.random.default_rng(3)
    hazards = (make_hazard("stain", (7.9, 1.2), rng), make_hazard("bottle", (8.0, 0.3), rng))
    views = []
    for shown in (hazards, hazards[1:]):
        with closing(
            Rig(
                replace(make_course(terrain, 1, 1_000_000), hazards=shown),
                0,
                np.random.default_rng(0),
                tmp_path / "grey.png",
            )
        ) as rig:
            views.append(rig.view((7.0, 0.9, 0.73), (0.0, 0.0, 0.0)))
    stained, clean = views
    change = np.abs(stained.rgb.sum(axis=-1) / clean.rgb.sum(axis=-1) - 1)
    painted, labelled = change > np.median(change[stained.hazard == 0]) / 2, stained.hazard == 0
    assert (painted & labelled).sum() / (painted | labelled).sum() > 0.9
    assert np.linalg.norm(stained.world_xy_m[stained.hazard == 1].mean(axis=0) - (8.0, 0.3)) < 0.1


def test_legs_are_left_unlabelled():
    with closing(Rig(make_course("empty", 1, 1_000_000), 0, np.random.default_rng(0))) as rig:
        shares = [(rig.view((4, 0, 0.73), (0, 0, 0)).hazard == UNLABELLED).mean() for _ in range(10)]
    assert 0.02 < max(shares) < 0.5


def test_stakes_their_walls_and_the_floor_below_are_ground():
    course = make_course("stakes", 3, 1_000_000)
    with closing(Rig(course, 0, np.random.default_rng(0))) as rig:
        view = rig.view((3, 0, 0.73), (0, 0, 0))
    assert set(np.unique(view.hazard)) <= {GROUND, UNLABELLED}
    assert (view.hazard[:60] == GROUND).all()


def test_training_has_every_terrain_and_sets_hazards_on_the_walkway():
    courses = [training_course(seed, np.random.default_rng(seed)) for seed in range(2_000_000, 2_000_040)]
    assert {course.terrain for course in courses} == {"flat", "uneven", "stairs", "stakes", "stonebridge"}
    for course in courses:
        centres_m = [hazard.centre_xy_m for hazard in course.hazards]
        clearances_m = [hazard.base_m for hazard in course.hazards] - ground_height_m(course.blocks, centres_m)
        assert 0 <= clearances_m.min() <= clearances_m.max() <= 0.07


def test_scores_expose_a_blind_model_and_a_timid_one():
    blind = score_model(lambda rgb: np.zeros(rgb.shape[:2], np.float32), "flat", 0.0, courses=1)
    timid = score_model(lambda rgb: np.ones(rgb.shape[:2], np.float32), "flat", 0.0, courses=1)
    assert sum(blind.found.values()) == 0
    assert blind.false_area_m2 == [0.0]
    assert timid.found == timid.hazards
    assert 10 < timid.false_area_m2[0] < 16
