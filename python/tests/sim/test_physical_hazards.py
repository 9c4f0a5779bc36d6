from dataclasses import replace

import mujoco
import numpy as np
import pytest

from hazardctl.sim.course import make_course, make_hazard
from hazardctl.sim.referee import Referee
from hazardctl.sim.robot import Scenario, SimulatedRobot
from hazardctl.sim.robot_model import FOOT_LINKS
from hazardctl.sim.shutter import Darkroom

LIMP = np.zeros((5, 29))


@pytest.fixture
def robot_among(monkeypatch):
    def build(*hazards, physical=True):
        monkeypatch.setattr(Scenario, "course", lambda _: replace(make_course("empty", 1, 0), hazards=hazards))
        robot = SimulatedRobot(Scenario(physical_hazards=physical))
        robot.data.eq_active[:] = 0
        robot.released_s = 0.0
        robot.data.qpos[:7] = [0, 0, 0.735, 1, 0, 0, 0]
        mujoco.mj_forward(robot.model, robot.data)
        return robot

    return build


def hazard(kind, centre_xy_m):
    return make_hazard(kind, centre_xy_m, np.random.default_rng(0))


def stain(right_m, left_m):
    outline_m = np.array([[-1, right_m], [1, right_m], [1, left_m], [-1, left_m]], float)
    return replace(hazard("stain", tuple(outline_m.mean(axis=0))), outline_xy_m=outline_m)


def frictions(robot):
    """Of each foot's contacts in the next steps."""
    for _ in range(6):
        robot.step(LIMP)
    bodies = robot.model.geom_bodyid[robot.data.contact.geom].max(axis=1)
    return [robot.data.contact.friction[bodies == robot.model.body(foot).id, 0].mean() for foot in FOOT_LINKS]


def test_only_a_sole_on_a_stain_slips_and_only_while_it_is_there(robot_among):
    robot = robot_among(stain(0, 0.3))
    assert frictions(robot) == pytest.approx([0.1, 0.7])
    robot.data.qpos[0] = 2
    assert frictions(robot) == pytest.approx([0.7, 0.7])
    assert frictions(robot_among(stain(0, 0.3), physical=False)) == pytest.approx([0.7, 0.7])


def test_half_a_sole_on_a_stain_has_half_the_grip(robot_among):
    assert frictions(robot_among(stain(0.119, 0.3)))[0] == pytest.approx(0.4, abs=0.06)


def test_a_bottle_lies_still_until_it_is_knocked_and_then_rolls(robot_among):
    robot = robot_among(replace(hazard("bottle", (3.0, 0.0)), yaw_rad=np.pi / 2), hazard("crate", (3.0, 0.1)))
    assert robot.model.nq == robot.scenario.qpos_size() == 43
    for _ in range(100):
        robot.step(LIMP)
    assert robot.data.qpos[36:39] == pytest.approx([3, 0, 0.0355], abs=0.001)
    robot.data.qvel[35] = 1.0
    for _ in range(200):
        robot.step(LIMP)
    speed_mps, spin_radps = robot.data.qvel[35], abs(robot.data.qvel[38])
    assert speed_mps > 0.4
    assert spin_radps * 0.0355 == pytest.approx(speed_mps, rel=0.1)
    assert robot.sense().q_rad == pytest.approx(robot.data.qpos[7:36], abs=1e-6)


def test_the_camera_sees_a_bottle_where_it_has_rolled(robot_among):
    scenario = robot_among(hazard("bottle", (0.9, 0.0))).scenario
    model = scenario.model(visuals=True)
    darkroom, rolled = Darkroom(scenario, model), model.qpos0.copy()
    rolled[37] += 0.3
    changed = (darkroom.develop(0, model.qpos0).rgb != darkroom.develop(0, rolled).rgb).any(axis=-1)
    darkroom.close()
    assert 100 < changed.sum() < 1500


def test_contacts_are_counted_once_each_and_only_a_fall_ends_the_walk(robot_among):
    crate = hazard("crate", (4.0, 0.0))
    robot = robot_among(stain(0, 0.3), crate, hazard("bottle", (6.0, 0.0)), hazard("box", (7.0, 0.8)))
    referee = Referee(robot, robot.scenario.course())

    def touched_at(*pose):
        robot.data.qpos[:7] = pose
        mujoco.mj_forward(robot.model, robot.data)
        assert referee.check() is None
        return referee.verdict("stopped").hazards_touched

    assert touched_at(0, 0, 0.735, 1, 0, 0, 0) == touched_at(0.1, 0, 0.735, 1, 0, 0, 0) == 1
    assert touched_at(4, 0, crate.top_m + 0.48, 0, 1, 0, 0) == 2  # Its head is on the crate.
    robot.data.qpos[36] = 5.0
    assert touched_at(6, -0.12, 0.735, 1, 0, 0, 0) == 2  # Where the bottle was.
    assert touched_at(5, -0.12, 0.8, 1, 0, 0, 0) == 3
    robot.data.qpos[:7] = [2, 0, 0.05, 0.707, 0, 0.707, 0]
    mujoco.mj_forward(robot.model, robot.data)
    assert (referee.check().outcome, referee.check().hazards_touched) == ("fall", 3)
