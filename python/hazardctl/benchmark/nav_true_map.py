"""The `true-map` method in a flat: the true walls, furniture and hazards round the robot, placed by its true pose."""

import numpy as np

from hazardctl import _core
from hazardctl.benchmark.methods import odom_in_world
from hazardctl.sim.flat import FlatScenario
from hazardctl.sim.flat_plan import HEADROOM_M, fill
from hazardctl.sim.robot import SimulatedRobot
from hazardctl.sim.shutter import FRAME_PERIOD_S
from hazardctl.sim.true_floor import floor_grid

_SHAPE, _ROBOT_CELL = (112, 97), np.array([40, 48])


class TrueFlat:
    """A `FloorSource`."""

    def __init__(self, scenario: FlatScenario, robot: SimulatedRobot) -> None:
        self.goal, self.floor = scenario.goal(), _core.FloorSnapshot()
        self._robot, self._hazards = robot, scenario.course().hazards
        self._outlines_m = np.reshape([box.outline_xy_m for box in scenario.plan.boxes], (-1, 4, 2))

    def update(self, telemetry: _core.Telemetry) -> None:
        """Call every 10 ms."""
        if not telemetry.balancing or self._robot.time_s - self.floor.time_s < FRAME_PERIOD_S - 1e-6:
            return
        pose, odom = telemetry.pose, odom_in_world(self._robot, telemetry.pose)
        grid_rad = pose.yaw_rad if self.goal.route_yaw_rad is None else self.goal.route_yaw_rad
        corner_m = _core.Pose2(pose.pelvis_m[:2], grid_rad).to_parent(-_ROBOT_CELL * _core.CELL_M)
        origin_m, yaw_rad = odom.to_parent(corner_m), odom.yaw_rad + grid_rad
        to_cells = np.array([[np.cos(yaw_rad), -np.sin(yaw_rad)], [np.sin(yaw_rad), np.cos(yaw_rad)]]) / _core.CELL_M
        tall, tops_m = np.zeros(_SHAPE, np.uint8), np.full(_SHAPE, np.nan, np.float32)
        outlines = (self._outlines_m - origin_m) @ to_cells
        for outline in outlines[((outlines.max(axis=1) >= 0) & (outlines.min(axis=1) < _SHAPE)).all(axis=1)]:
            fill(tall, outline, 1)
        for hazard in sorted(self._hazards, key=lambda hazard: hazard.top_m):
            fill(tops_m, (hazard.outline_xy_m - origin_m) @ to_cells, hazard.top_m)
        tops_m[tall > 0] = HEADROOM_M
        grid = _core.Pose2(corner_m, grid_rad)
        self.floor = _core.FloorSnapshot(floor_grid(tops_m), grid, self.goal, self._robot.time_s)

    def close(self) -> None:
        """It holds nothing."""
