"""Films a lock-step episode from outside."""

from contextlib import closing
from functools import partial

import mujoco
import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.benchmark.cells import Trial
from hazardctl.benchmark.episode import Episode, run_episode
from hazardctl.benchmark.methods import FloorSource
from hazardctl.benchmark.setup import Setup
from hazardctl.recording.pictures import Image
from hazardctl.runtime.video import FRAMES_PER_S, VIEW_SIZE_PX, Video
from hazardctl.sim.camera import open_gl_context
from hazardctl.sim.robot import Scenario, SimulatedRobot

_LAST_FRAME_S = 2.0
_DISTANCE_M, _AZIMUTH_DEG, _ELEVATION_DEG = 2.7, 60.0, -25.0
_AIM_FROM_PELVIS_M = (0.3, 0.0, -0.25)


def film_episode(setup: Setup, trial: Trial, video: Video) -> Episode:
    """Run the episode and write its video. Nothing is rendered until it has ended, so filming cannot change it."""
    scenario = setup.scenario(trial)
    title = f"{trial.method}, {trial.terrain} L{trial.level}, scale {trial.perturb:g}, seed {trial.seed}"
    with closing(_OutsideView(scenario)) as view:
        latest: tuple[SimulatedRobot, _core.Telemetry, FloorSource]

        def keep(caption: str) -> None:
            robot, telemetry, source = latest
            video.add_view(caption, partial(view.render, robot.data.qpos.copy()), source.floor, telemetry)

        def watch(robot: SimulatedRobot, telemetry: _core.Telemetry, source: FloorSource) -> None:
            nonlocal latest
            latest = robot, telemetry, source
            if robot.time_s * FRAMES_PER_S >= video.frames - 1e-6:
                keep(title)

        episode = run_episode(trial.method, scenario, setup.policy_for(trial.method), watch)
        ending = filter(None, (episode.verdict.outcome, episode.verdict.hazard, episode.cause))
        keep(", ".join(ending).replace("_", " "))
        video.write(_LAST_FRAME_S)
    return episode


class _OutsideView:
    """Follows the robot in a model of its own, which has the scene's looks whatever the method."""

    def __init__(self, scenario: Scenario) -> None:
        self._model = model = scenario.model(visuals=True)
        self._data, self._scene = mujoco.MjData(model), mujoco.MjvScene(model, model.ngeom + 16)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
        self._camera = camera = mujoco.MjvCamera()
        camera.distance, camera.azimuth, camera.elevation = _DISTANCE_M, _AZIMUTH_DEG, _ELEVATION_DEG
        model.vis.headlight.active = 1  # Some scenes are too dim to follow.
        model.vis.headlight.ambient, model.vis.headlight.diffuse, model.vis.headlight.specular = 0.1, 0.5, 0.0
        # Software renders these, and would take minutes at MuJoCo's usual quality.
        quality = model.vis.quality
        quality.offsamples, quality.shadowsize, quality.numslices, quality.numstacks, quality.numquads = 0, 0, 12, 6, 1
        self._gl = open_gl_context(*VIEW_SIZE_PX)
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_resizeOffscreen(*VIEW_SIZE_PX, self._context)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def render(self, qpos: NDArray[np.float64]) -> Image:
        self._data.qpos[:] = qpos
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            stage(self._model, self._data)
        self._camera.lookat[:] = qpos[:3] + _AIM_FROM_PELVIS_M
        everything, viewport = mujoco.mjtCatBit.mjCAT_ALL, mujoco.MjrRect(0, 0, *VIEW_SIZE_PX)
        mujoco.mjv_updateScene(self._model, self._data, mujoco.MjvOption(), None, self._camera, everything, self._scene)
        rgb = np.empty((viewport.height, viewport.width, 3), np.uint8)
        self._gl.make_current()
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(rgb, None, viewport, self._context)
        return rgb[::-1]

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()
