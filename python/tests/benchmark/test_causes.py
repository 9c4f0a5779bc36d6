import pytest

from hazardctl import _core
from hazardctl.benchmark.episode import run_episode
from hazardctl.runtime.policy_file import policy_path
from hazardctl.sim import perturbation
from hazardctl.sim.robot import Scenario
from hazardctl.sim.true_floor import floor_grid, hazard_tops_m

POLICY = policy_path("footstep")
BRIDGE = Scenario("stonebridge", 3, 0.0, 1_000_000)


def test_a_gap_that_the_map_lacks_was_not_seen():
    assert run_episode("blind", BRIDGE, POLICY).cause == "not_seen"


def test_a_gap_that_the_map_shows_further_off_was_mapped_in_the_wrong_place():
    def cause(error_m):
        def shift(_robot, _telemetry, source):
            grid = source.floor.grid_in_odom
            source.floor.grid_in_odom = _core.Pose2(grid.to_parent((error_m, 0)), grid.yaw_rad)

        return run_episode("true-map", BRIDGE, POLICY, shift).cause

    # A long stumble can push the misplaced foothold out of the record.
    assert "mapped_in_wrong_place" in map(cause, (0.14, 0.13, 0.15, 0.17))


def test_a_robot_that_waits_for_a_way_on_has_no_plan():
    tops_m = hazard_tops_m([])
    tops_m[90:] = 0

    def block(robot, _telemetry, source):
        if robot.steps == 0:
            source.floor = _core.FloorSnapshot(floor_grid(tops_m), source.floor.grid_in_odom, source.goal, 0.0)

    assert run_episode("true-map", Scenario("empty", seed=1_000_000), POLICY, block).cause == "no_plan"


@pytest.mark.parametrize(("push_mps", "cause"), [(500.0, "fell_after_push"), (0.0, "foot_off_target")])
def test_a_fall_on_sound_ground_is_put_down_to_a_push_only_if_there_was_one(monkeypatch, push_mps, cause):
    monkeypatch.setattr(perturbation, "_PUSH_MPS", push_mps)

    def weaken(robot, _telemetry, _source):
        if robot.time_s > 10:
            robot.model.actuator_forcerange[:] = (-1, 1)

    assert run_episode("true-map", Scenario("empty", 1, 0.01, 1_000_000), POLICY, weaken).cause == cause
