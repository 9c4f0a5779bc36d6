"""When the simulated camera takes its frames, and how late they come."""

from collections import deque
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from hazardctl.perception.source import Capture
from hazardctl.perception.stereo import StereoRig
from hazardctl.sim.appearance import draw_scaled
from hazardctl.sim.camera import SimCamera, world_from_camera
from hazardctl.sim.camera_setup import STEREO_BASELINE_M
from hazardctl.sim.robot import Scenario
from hazardctl.sim.simulators import open_renderer
from hazardctl.sim.two_lenses import OffsetColourCamera, StereoPairCamera

FRAME_PERIOD_S = 0.1
_LATENCY_S = (0.06, 0.1)
_HOLD_S = (0.02, 0.04)
_TIMING_STREAM = 3


class Shutter:
    """Keeps the robot's pose at each exposure until that frame is due to be delivered."""

    def __init__(self, scenario: Scenario, extra_delay_s: float = 0.0) -> None:
        self._rng = np.random.default_rng([scenario.seed, _TIMING_STREAM])
        self._scale, self._extra_delay_s = scenario.perturb, extra_delay_s
        latency_s = scenario.camera.latency_s
        self._latency_s = _LATENCY_S if latency_s is None else (latency_s, latency_s)
        self._frames = 0
        self._waiting: deque[tuple[float, float, NDArray[np.float64]]] = deque()

    def poll(self, time_s: float, qpos: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]] | None:
        """Call at every step. Gives the capture time and the pose of a frame that is now due."""
        if time_s >= self._frames * FRAME_PERIOD_S - 1e-6:
            self._frames += 1
            delay_s = sum(draw_scaled(self._rng, *limits, self._scale) for limits in (self._latency_s, _HOLD_S))
            self._waiting.append((time_s + delay_s + self._extra_delay_s, time_s, qpos.copy()))
        return self._waiting.popleft()[1:] if self._waiting and self._waiting[0][0] <= time_s else None


class Darkroom:
    """Renders frames from stored poses, apart from the physics."""

    def __init__(self, scenario: Scenario, model: mujoco.MjModel, **other_camera: Any) -> None:
        """`other_camera` is `SimCamera`'s name and intrinsics, for one that is not the scenario's."""
        self._model, self._data = model, mujoco.MjData(model)
        setup, common = scenario.camera, (model, scenario.seed, scenario.perturb)
        self._time_offset_s = 0.0 if other_camera else setup.true_mount.time_offset_s
        renderer = open_renderer(scenario.sim, model, scenario.backdrop())
        if other_camera or setup.kind == "default":
            self._camera = SimCamera(*common, **other_camera, renderer=renderer)
        elif setup.kind == "stereo":
            rig = StereoRig.rectified(setup.optics.depth, STEREO_BASELINE_M)
            self._camera = StereoPairCamera(*common, rig, renderer=renderer)
        else:
            self._camera = OffsetColourCamera(*common, setup.optics, renderer=renderer)

    def develop(self, capture_time_s: float, qpos: NDArray[np.float64]) -> Capture:
        """The frame that the camera took in this pose."""
        self._data.qpos[:] = qpos
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            stage(self._model, self._data)
        frame = self._camera.capture(self._data, capture_time_s - self._time_offset_s)
        return Capture(frame.capture_time_s, frame.rgb, frame.depth_m)

    def true_pose(self) -> NDArray[np.float64]:
        """The camera's in the world, for the frame developed last: for training, never for the controller."""
        return world_from_camera(self._data)

    def close(self) -> None:
        """Free the renderer."""
        self._camera.close()
