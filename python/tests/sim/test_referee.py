from dataclasses import replace

import cv2
import mujoco
import numpy as np
import pytest

from hazardctl.sim.course import make_hazard
from hazardctl.sim.referee import Referee
from hazardctl.sim.robot import Scenario, SimulatedRobot
from hazardctl.sim.robot_model import sole_position_m
from hazardctl.sim.soles import inside
from hazardctl.sim.terrain import ground_height_m


def released(scenario=None):
    robot = SimulatedRobot(scenario or Scenario("empty"))
    robot.released_s = 0.0
    robot.data.qpos[:7] = [0, 0, 0.736, 1, 0, 0, 0]
    mujoco.mj_forward(robot.model, robot.data)
    return robot


def outcome(robot, hazards=()):
    mujoco.mj_forward(robot.model, robot.data)
    verdict = Referee(robot, replace(robot.scenario.course(), hazards=tuple(hazards))).check()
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
    assert inside(points, outline).tolist() == expected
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


def put_left_sole(robot, point_m):
    """With the other leg drawn up out of the way."""
    robot.data.joint("right_hip_pitch_joint").qpos = -2.2
    robot.data.joint("right_knee_joint").qpos = 0.3
    mujoco.mj_forward(robot.model, robot.data)
    robot.data.qpos[:3] += point_m - sole_position_m(robot.data, 0)


@pytest.mark.parametrize(("depth_m", "expected"), [(0.24, None), (0.26, ("fall", None))])
@pytest.mark.parametrize("terrain", ["uneven", "stonebridge"])
def test_a_foot_25_cm_down_a_pit_or_a_gap_is_a_fall(terrain, depth_m, expected):
    robot = released(Scenario(terrain, 3, seed=1_000_000))
    robot.model.geom_contype[:] = 0  # Only the foot's depth is on trial, not the shin against the rim.
    robot.model.body_contype[:] = 0
    blocks = robot.scenario.course().blocks
    if terrain == "uneven":
        near_m, _, right_m, left_m, _ = blocks[blocks[:, 4].argmin()]
        rim_m = np.array([near_m, (right_m + left_m) / 2])
    else:
        rim_m = np.array([blocks[3, 1], 0.1])
    walkway_m = ground_height_m(blocks, rim_m - (0.001, 0))
    put_left_sole(robot, [rim_m[0] + 0.002, rim_m[1], walkway_m - depth_m])
    assert outcome(robot) == expected


@pytest.mark.parametrize("sign", [-1, 1])
def test_on_stairs_the_walkway_is_the_tread_and_only_feet_may_touch_it(sign):
    scenario = next(s for seed in range(50) if sign * (s := Scenario("stairs", 3, seed=seed)).course().blocks[6, 4] > 0)
    robot, (near_m, far_m, _, _, top_m) = released(scenario), scenario.course().blocks[6]
    assert top_m == pytest.approx(sign * 1.02)
    robot.data.qpos[:3] = [(near_m + far_m) / 2, 0, top_m + 0.735]
    assert outcome(robot) is None
    assert robot.data.ncon > 0
    robot.data.qpos[2:7] = [top_m + 0.45, 0, 1, 0, 0]  # Head first.
    assert outcome(robot) == ("fall", None)


@pytest.mark.parametrize(("base_m", "touched"), [(0.0, False), (0.03, True)])
def test_headroom_counts_from_the_ground_under_a_hazard(base_m, touched):
    robot = released()
    robot.data.qpos[2] += 0.05
    stain = replace(stain_ahead_of_the_toe(robot, -0.05), base_m=base_m)
    assert outcome(robot, [stain]) == (("hazard_contact", "stain") if touched else None)


def test_progress_is_the_farthest_point_reached():
    robot = released()
    referee = Referee(robot, robot.scenario.course())
    for x_m in (1.0, 3.0, 2.0):
        robot.data.qpos[0] = x_m
        assert referee.check() is None
    assert referee.verdict("fall").distance_m == 3.0
