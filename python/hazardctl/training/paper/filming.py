"""The waist cameras of a world's robots, with the benchmark's scenes, errors and delay."""

from collections import deque

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hazardctl import _core
from hazardctl.perception.camera import WAIST_INTRINSICS
from hazardctl.perception.dinov2 import Dinov2
from hazardctl.perception.mounts import NOMINAL_MOUNTS
from hazardctl.perception.percept import Perceiver
from hazardctl.perception.source import WAIST_OPTICS
from hazardctl.perception.student_sight import FEATURE_LIMIT, IMAGE_SHAPE, StudentCamera
from hazardctl.sim.robot import Scenario
from hazardctl.sim.shutter import FRAME_PERIOD_S, Darkroom
from hazardctl.sim.true_floor import GRID_ORIGIN_XY_M, hazard_tops_m
from hazardctl.training.paper.world import World

STEPS_PER_FRAME = round(FRAME_PERIOD_S / _core.POLICY_PERIOD_S)

_DELAY_STEPS = (6, 10)  # The camera's latency and hold, and the time that perception takes.
_FEATURE_STEP = FEATURE_LIMIT / 127
_RAYS = WAIST_INTRINSICS.rays()[::2, ::2]


class Cameras:
    """Each course has its own light, looks and mounting error, at a scale of up to `scale`."""

    def __init__(self, world: World, scale: float, rng: np.random.Generator, backbone: Dinov2 | None) -> None:
        self._world, self._perceive = world, Perceiver(None)
        self._look = StudentCamera(WAIST_OPTICS, NOMINAL_MOUNTS["waist"], backbone)
        self._scales = scale * np.clip(rng.uniform(-0.25, 1, len(world.courses)), 0, None)
        self._sets: dict[int, tuple[Darkroom, NDArray[np.uint8]]] = {}
        self.latest: dict[str, NDArray[np.generic]] = {}
        """The last robot's last frame, whole."""
        self._delays = rng.integers(*_DELAY_STEPS, len(world.robots.endings), endpoint=True)
        self._poses = deque([self._qpos() for _ in range(_DELAY_STEPS[1] + 1)], _DELAY_STEPS[1] + 1)

    def follow(self) -> None:
        """Call after each step."""
        self._poses.appendleft(self._qpos())
        restarted = self._world.robots.endings != int(_core.Ending.NONE)
        for qpos in self._poses:
            qpos[restarted] = self._poses[0][restarted]

    def frames(self) -> dict[str, Tensor]:
        """The `Images` that reach each robot now, packed small, and the true share of each pixel that is `hazard`."""
        courses = self._world.robots.next_floor_indices
        frames = [
            self._frame(course, self._poses[delay][robot])
            for robot, (course, delay) in enumerate(zip(courses, self._delays, strict=True))
        ]
        return {name: torch.from_numpy(np.stack([frame[name] for frame in frames])) for name in frames[0]}

    def close(self) -> None:
        """Free the renderers."""
        for darkroom, _ in self._sets.values():
            darkroom.close()

    def _qpos(self) -> NDArray[np.float64]:
        truth = self._world.truth()
        truth.base_pose[:, :2] += GRID_ORIGIN_XY_M
        return np.hstack([truth.base_pose, truth.q_rad])

    def _frame(self, index: int, qpos: NDArray[np.float64]) -> dict[str, NDArray[np.generic]]:
        if index not in self._sets:
            course = self._world.courses[index]
            scenario = Scenario(course.terrain, course.level, float(self._scales[index]), course.seed)
            hazards = cv2.dilate(np.isfinite(hazard_tops_m(course.hazards)).astype(np.uint8), np.ones((2, 2), np.uint8))
            self._sets[index] = Darkroom(scenario, scenario.model(visuals=True)), np.asarray(hazards, np.uint8)
        darkroom, hazards = self._sets[index]
        depth_m = self._perceive(darkroom.develop(0.0, qpos)).depth_m
        self.latest = {"depth": depth_m, "rgb": np.asarray(self._perceive.rgb)}
        images, pose = self._look(self._perceive.rgb, depth_m), darkroom.true_pose()
        cells = ((_RAYS * depth_m[::2, ::2, None]) @ pose[:2, :3].T + (pose[:2, 3] - GRID_ORIGIN_XY_M)) / _core.CELL_M
        on_hazard = cv2.remap(hazards, np.asarray(cells[..., ::-1] + 0.5, np.float32), None, cv2.INTER_NEAREST)
        cover = cv2.resize(on_hazard.astype(np.float32), IMAGE_SHAPE[::-1], interpolation=cv2.INTER_AREA)
        frame: dict[str, NDArray[np.generic]] = {
            "points": images.points.astype(np.float16),
            "hazard": cover.astype(np.float16),
        }
        if images.colour is not None and images.features is not None:
            frame |= {
                "colour": images.colour.astype(np.float16),
                "features": np.rint(images.features / _FEATURE_STEP).astype(np.int8),
            }
        return frame


def unpacked(frames: dict[str, Tensor], colour: bool) -> list[Tensor]:
    """As `Student.tokens` takes them."""
    images = [frames["points"].float()]
    return [*images, frames["colour"].float(), frames["features"] * _FEATURE_STEP] if colour else images
