"""The benchmark's methods. They share the controller, and differ in where its floor comes from, or in the policy."""

from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from hazardctl import _core
from hazardctl.errors import InputError
from hazardctl.perception.hazard_model import HazardModel
from hazardctl.perception.percept import Perceiver, new_floor_map
from hazardctl.perception.student_sight import StudentCamera
from hazardctl.policies.sighted import PAPER_POLICIES, STUDENTS
from hazardctl.runtime.policy_file import policy_path
from hazardctl.runtime.student_file import load_image_encoder
from hazardctl.sim.course import WIDTH_M
from hazardctl.sim.robot import GOAL_XY_M, SPEED_MPS, Scenario, SimulatedRobot
from hazardctl.sim.shutter import Darkroom, Shutter
from hazardctl.sim.true_floor import GRID_ORIGIN_XY_M, floor_grid, hazard_tops_m, true_grid

METHODS = ("default", "true-map", "geometry-only", "blind", *PAPER_POLICIES)
CAMERA_METHODS = ("default", "geometry-only", *STUDENTS)
_PERCEPTION_DELAY_S = 0.05  # Stands in for the time that perception and mapping take on the robot.


class FloorSource(Protocol):
    """Gives the controller its goal and its floor."""

    goal: _core.Goal
    floor: _core.FloorSnapshot

    def update(self, telemetry: _core.Telemetry) -> None:
        """Call every 10 ms."""

    def close(self) -> None:
        """Free what it holds."""


def check_method(method: str) -> None:
    """Refuse a name that is no method."""
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")


@cache
def hazard_model(path: Path | None = None) -> HazardModel:
    """This model or else the shipped one, loaded once a process."""
    return HazardModel(path)


def floor_source(method: str, scenario: Scenario, robot: SimulatedRobot, policy: Path | None = None) -> FloorSource:
    """The source for one of `METHODS`. A student's depends on its `policy`, which is by default the shipped one."""
    if method == "teacher":
        return _TrueScan(scenario, robot)
    if method in STUDENTS:
        return _FromImages(scenario, robot, policy or policy_path(method))
    if method in CAMERA_METHODS:
        return _FromCamera(scenario, robot, hazard_model(scenario.hazard_model) if method == "default" else None)
    return _TrueMap(scenario, robot) if method == "true-map" else _Blind(scenario, robot)


def odom_in_world(robot: SimulatedRobot, pose: _core.BodyPose) -> _core.Pose2:
    """Where the odometry frame lies, given that the pelvis is estimated at `pose` now."""
    w, x, y, z = robot.data.qpos[3:7]
    turn = _core.Pose2((0.0, 0.0), np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)) - pose.yaw_rad)
    return _core.Pose2(robot.data.qpos[:2] - turn.rotate(pose.pelvis_m[:2]), turn.yaw_rad)


class _FromCamera:
    def __init__(self, scenario: Scenario, robot: SimulatedRobot, model: HazardModel | None) -> None:
        self.goal, self.floor = scenario.goal(), _core.FloorSnapshot()
        optics, self._mount = scenario.camera.optics, scenario.camera.believed_mount
        self._robot, self._perceive, self._map = robot, Perceiver(model, optics), new_floor_map(optics, self._mount)
        self._shutter = Shutter(scenario, _PERCEPTION_DELAY_S)
        self._darkroom = Darkroom(scenario, robot.model)

    def update(self, telemetry: _core.Telemetry) -> None:
        exposure = self._shutter.poll(self._robot.time_s, self._robot.data.qpos)
        if not telemetry.balancing:
            return
        self._map.add_pose(telemetry.pose)
        if exposure:
            percept = self._perceive(self._darkroom.develop(*exposure))
            if percept.fuse_into(self._map, self._mount.time_offset_s, self.goal.piloted):
                self.floor = self._map.snapshot(self.goal)

    def close(self) -> None:
        self._darkroom.close()


class _FromImages:
    """No map: a student has only its latest frame."""

    def __init__(self, scenario: Scenario, robot: SimulatedRobot, policy: Path) -> None:
        self.goal, self.floor = scenario.goal(), _core.FloorSnapshot()
        optics, self._mount = scenario.camera.optics, scenario.camera.believed_mount
        self._robot, self._perceive, self._encode = robot, Perceiver(None, optics), load_image_encoder(policy)
        self._look = StudentCamera(optics, self._mount, self._encode.backbone)
        self._shutter = Shutter(scenario, _PERCEPTION_DELAY_S)
        self._darkroom = Darkroom(scenario, robot.model)

    def update(self, telemetry: _core.Telemetry) -> None:
        exposure = self._shutter.poll(self._robot.time_s, self._robot.data.qpos)
        if exposure and telemetry.balancing:
            percept = self._perceive(self._darkroom.develop(*exposure))
            self.floor.sight = self._encode(self._look(self._perceive.rgb, percept.depth_m))
            self.floor.time_s = percept.capture_time_s + self._mount.time_offset_s

    def close(self) -> None:
        self._darkroom.close()


class _TrueScan:
    """The teacher's two maps, from the true pose."""

    def __init__(self, scenario: Scenario, robot: SimulatedRobot) -> None:
        self.goal, self.floor = scenario.goal(), _core.FloorSnapshot()
        self._robot, self._grid = robot, true_grid(scenario.course())

    def update(self, telemetry: _core.Telemetry) -> None:
        pelvis_m, wxyz, q_rad, _ = np.split(self._robot.data.qpos, [3, 7, 7 + len(_core.JOINTS)])
        self.floor.sight = _core.scan_maps(self._grid, pelvis_m - (*GRID_ORIGIN_XY_M, 0), wxyz, q_rad)
        self.floor.time_s, self.goal = self._robot.time_s, _goal_in(_world_in_odom(self._robot, telemetry.pose))

    def close(self) -> None:
        pass


def _world_in_odom(robot: SimulatedRobot, pose: _core.BodyPose) -> _core.Pose2:
    odom = odom_in_world(robot, pose)
    return _core.Pose2(odom.to_local((0.0, 0.0)), -odom.yaw_rad)


def _goal_in(world: _core.Pose2) -> _core.Goal:
    return _core.Goal.follow(_core.Route(world.to_parent((0, 0)), world.to_parent(GOAL_XY_M), WIDTH_M, SPEED_MPS))


class _GivenMap:
    """One grid of the whole corridor, laid along the route."""

    def __init__(self, robot: SimulatedRobot, grid: _core.FloorGrid, goal: _core.Goal, corridor: _core.Pose2) -> None:
        self._robot, self.goal = robot, goal
        self.floor = _core.FloorSnapshot(grid, self._grid_in(corridor), goal, 0.0)

    @staticmethod
    def _grid_in(corridor: _core.Pose2) -> _core.Pose2:
        return _core.Pose2(corridor.to_parent(GRID_ORIGIN_XY_M), corridor.yaw_rad)

    def update(self, telemetry: _core.Telemetry) -> None:
        self.floor.time_s = self._robot.time_s

    def close(self) -> None:
        pass


class _Blind(_GivenMap):
    def __init__(self, scenario: Scenario, robot: SimulatedRobot) -> None:
        ahead_m, left_m = scenario.start_pose().to_local(GOAL_XY_M)
        super().__init__(
            robot, floor_grid(hazard_tops_m([])), scenario.goal(), _core.Pose2((0.0, 0.0), np.arctan2(left_m, ahead_m))
        )


class _TrueMap(_GivenMap):
    def __init__(self, scenario: Scenario, robot: SimulatedRobot) -> None:
        world = _core.Pose2((0.0, 0.0), 0.0)
        super().__init__(robot, true_grid(scenario.course()), _goal_in(world), world)

    def update(self, telemetry: _core.Telemetry) -> None:
        super().update(telemetry)
        world = _world_in_odom(self._robot, telemetry.pose)
        self.floor.grid_in_odom, self.goal = self._grid_in(world), _goal_in(world)
