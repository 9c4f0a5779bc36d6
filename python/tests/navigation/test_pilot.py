import math
from types import SimpleNamespace

import numpy as np
import pytest

from hazardctl import _core
from hazardctl.navigation import phrases
from hazardctl.navigation.anti_deviation import Pace
from hazardctl.navigation.localisation import Odometry
from hazardctl.navigation.navigator import Answer, Decision
from hazardctl.navigation.pilot import Pilot, Status

STEP_S = 0.02


class Cart:
    """Moves at the velocity that the pilot asks for, plus a drift."""

    def __init__(self, monkeypatch, open_loop=False, drift=(0.0, 0.0, 0.0), wall_x_m=9.0):
        self.state, self.time_s, self.drift, self.stuck = np.zeros(3), 0.0, np.array(drift), False
        self.odometry, self.flags, self.asked = Odometry(), {}, []
        self.pilot = Pilot(self.odometry.pose_at, Pace(0.3, 0.5), open_loop)
        velocity = _core.Goal.velocity
        monkeypatch.setattr(_core.Goal, "velocity", lambda *parts: self.asked.append(parts) or velocity(*parts))
        wall = np.broadcast_to(np.arange(120)[:, None] * _core.CELL_M - 1 > wall_x_m, (120, 120))
        surface = np.where(wall, int(_core.Surface.HAZARD), int(_core.Surface.SAFE)).astype(np.uint8)
        grid = _core.FloorGrid(surface, np.zeros(wall.shape, np.float32), wall.astype(np.float32))
        self.floor = _core.FloorSnapshot(grid, _core.Pose2((-1, -1.5), 0), _core.Goal.stand(), 0.0)
        self.step()

    def step(self):
        pose = _core.Pose2(self.state[:2], self.state[2])
        self.odometry.add_odometry(self.time_s, pose)
        body = SimpleNamespace(time_s=self.time_s, pelvis_m=np.append(self.state[:2], 0.7), yaw_rad=self.state[2])
        usual = {"mode": _core.Mode.BALANCING, "paused": False, "odometry_epoch": 1, "hold": _core.Fault.NONE}
        goal = self.pilot.goal(SimpleNamespace(pose=body, stepping=False, **usual | self.flags), self.floor)
        if goal.moves and not self.stuck:
            forward_mps, left_mps, turn_radps = self.asked[-1] + self.drift
            self.state += STEP_S * np.append(pose.rotate((forward_mps, left_mps)), turn_radps)
        self.time_s += STEP_S
        return goal.moves

    def walk(self, decision, capture_time_s=0.0):
        self.pilot.follow(Answer(decision, capture_time_s))
        while self.step():
            assert self.time_s < 30
        return self.pilot.status


@pytest.mark.parametrize("open_loop", [False, True])
def test_feedback_removes_a_drift_that_the_open_loop_keeps(monkeypatch, open_loop):
    cart = Cart(monkeypatch, open_loop, drift=(0.0, 0.08, 0.03))
    assert cart.walk(phrases.FORWARD[2]) == Status.WAITING
    error_m = math.dist(cart.state[:2], (0.75, 0))
    assert error_m > 0.2 if open_loop else error_m < 0.07
    assert max(math.hypot(*asked[:2]) for asked in cart.asked) == pytest.approx(0.3)
    assert (len(set(cart.asked)) == 1) == open_loop


def test_the_target_is_anchored_where_the_image_was_taken(monkeypatch):
    cart = Cart(monkeypatch)
    cart.state += (0.3, -0.2, 0.3)  # It was pushed while the navigator thought.
    cart.step()
    assert cart.walk(Decision(forward_m=0.5, turn_rad=-0.5), capture_time_s=0.0) == Status.WAITING
    assert cart.state == pytest.approx([0.5, 0, -0.5], abs=0.04)
    assert max(abs(asked[2]) for asked in cart.asked) == 0.5


def test_it_stands_without_a_decision_and_on_arrival(monkeypatch):
    cart = Cart(monkeypatch)
    assert not cart.step() and cart.pilot.wants_decision
    assert cart.walk(phrases.STOP) == Status.ARRIVED
    assert not cart.step() and not cart.pilot.wants_decision


@pytest.mark.parametrize("change", [{"paused": True}, {"odometry_epoch": 2}, {"mode": _core.Mode.SETTLING}])
def test_a_decision_does_not_outlive_a_pause_or_a_restart(monkeypatch, change):
    cart = Cart(monkeypatch)
    cart.pilot.follow(Answer(phrases.FORWARD[2], 0.0))
    assert cart.step()
    cart.flags = change
    assert not cart.step()
    cart.flags = {}
    assert not cart.step() and cart.pilot.wants_decision


def test_it_stops_short_of_a_wall_and_then_says_that_it_is_blocked(monkeypatch):
    cart = Cart(monkeypatch, wall_x_m=0.85)
    assert cart.walk(phrases.FORWARD[2]) == Status.WAITING
    assert cart.walk(phrases.FORWARD[1], cart.time_s - STEP_S) == Status.BLOCKED
    assert 0.25 < cart.state[0] < 0.55


def test_it_gives_up_when_it_gets_nowhere_or_has_no_pose_for_the_image(monkeypatch):
    cart = Cart(monkeypatch)
    assert cart.walk(phrases.FORWARD[0], capture_time_s=-50.0) == Status.BLOCKED
    assert not cart.asked
    cart.stuck = True
    assert cart.walk(phrases.FORWARD[0]) == Status.BLOCKED
    assert cart.time_s < 6
