from dataclasses import replace

import cv2
import mujoco
import numpy as np
import pytest

from hazardctl.sim.course import Course, make_hazard
from hazardctl.sim.referee import Referee, any_inside
from hazardctl.sim.robot import Scenario, SimulatedRobot
from hazardctl.sim.robot_model import sole_position_m


def released(scenario=None):
    robot = SimulatedRobot(scenario or Scenario("empty"))
    robot.released_s = 0.0
    robot.data.qpos[:7] = [0, 0, 0.736, 1, 0, 0, 0]
    mujoco.mj_forward(robot.model, robot.data)
    return robot


def outcome(robot, hazards=()):
    mujoco.mj_forward(robot.model, robot.data)
    verdict = Referee(robot, Course("flat", 1, 0, tuple(hazards))).check()
    return verdict and (verdict.outcome, verdict.hazard)


def stain_ahead_of_the_toe(robot, gap_m):
    toe_m = sole_position_m(robot.data, 0)[:2] + np.array([0.103, 0])
    square_m = np.array([[0, -0.05], [0.1, -0.05], [0.1, 0.05], [0, 0.05]]) + toe_m + (gap_m, 0)
    return replace(make_hazard("stain", tuple(square_m.mean(axis=0)), np.random.default_rng(0)), outline_xy_m=square_m)


def test_the_polygon_test_agrees_with_opencv():
    rng = np.random.default_rng(1)
    outline = make_hazard("stain", (0, 0), rng).outline_xy_m
    points = rng.uniform(-0.2, 0.2, (300, 2))
    expected = [cv2.pointPolygonTest(outline.astype(np.float32), tuple(point), False) > 0 for point in points]
    assert [any_inside(point[None], outline) for point in points] == expected
    assert 20 < sum(expected) < 280


@pytest.mark.parametrize(
    ("gap_m", "lift_m", "touched"), [(-0.003, 0, True), (0.003, 0, False), (-0.05, 0.028, True), (-0.05, 0.032, False)]
)
def test_a_sole_fails_within_3_cm_above_a_stain(gap_m, lift_m, touched):
    robot = released()
    robot.data.qpos[2] += lift_m
    assert outcome(robot, [stain_ahead_of_the_toe(robot, gap_m)]) == (("hazard_contact", "stain") if touched else None)


def test_any_part_touching_a_solid_hazard_fails():
    scenario = next(s for seed in range(50) if (s := Scenario(seed=seed)).course().hazards[3].kind == "crate")
    robot, crate = released(scenario), scenario.course().hazards[3]
    robot.data.qpos[:7] = [*crate.centre_xy_m, crate.height_m + 0.48, 0, 1, 0, 0]  # Head first.
    assert outcome(robot, scenario.course().hazards) == ("hazard_contact", "crate")


@pytest.mark.parametrize(
    ("pose", "expected"),
    [
        ([8.01, 0, 0.736, 1, 0, 0, 0], "success"),
        ([3, -1.01, 0.736, 1, 0, 0, 0], "out_of_corridor"),
        ([3, 0, 0.05, 0.707, 0, 0.707, 0], "fall"),
    ],
)
def test_the_other_endings(pose, expected):
    robot = released()
    robot.data.qpos[:7] = pose
    assert outcome(robot) == (expected, None)


def test_standing_for_32_seconds_is_a_timeout():
    robot = released()
    robot.steps = 15_999
    assert outcome(robot) is None
    robot.steps += 1
    assert outcome(robot) == ("timeout", None)
