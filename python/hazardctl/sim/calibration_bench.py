"""All that a rehearsal hides from the wizard: the true holder, lenses, board, clock and joints, drawn from a seed."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.calibration.board import find_board
from hazardctl.calibration.hand_eye import FOOT
from hazardctl.calibration.lenses import LensSurvey
from hazardctl.calibration.projection import Projection
from hazardctl.errors import HazardctlError
from hazardctl.perception.camera import Intrinsics
from hazardctl.perception.mounts import LINK_INDEX, NOMINAL_MOUNTS
from hazardctl.perception.source import Mount, Optics
from hazardctl.perception.stereo import Rectifier, StereoRig
from hazardctl.sim.calibration_camera import BoardCamera
from hazardctl.sim.camera_setup import STEREO_BASELINE_M, d435i_optics
from hazardctl.transforms import Floats, rigid

HOLDER_ERROR_M, HOLDER_ERROR_DEG = 0.03, 10.0
TIME_OFFSET_S, STAMP_JITTER_S = 0.06, 0.002
BOARD_ERROR_M, BOARD_ERROR_DEG, PRINT_ERROR = 0.03, 8.0, 0.02
JOINT_ZERO_DEG, JOINT_PLAY_DEG = 0.5, 0.03

# Face up on a strip under the sole, with its long side along the foot.
NOMINAL_FOOT_FROM_BOARD = rigid((np.pi, 0, 0), (0.29, 0, _core.SOLE_IN_FOOT_M[2]))

_STREAM = 301
_STEREO_SIZE = (640, 480)
_MAX_SHOWINGS = 150


class Bench:
    """A D435i, or a stereo pair whose lenses must be solved first."""

    def __init__(self, mount: str, stereo: bool, seed: int) -> None:
        self._rng = rng = np.random.default_rng([seed, _STREAM])
        nominal = NOMINAL_MOUNTS[mount]
        holder = nominal.parent_from_camera @ self._error(HOLDER_ERROR_DEG, HOLDER_ERROR_M)
        self.true_mount = Mount(nominal.parent_link, holder, rng.uniform(-TIME_OFFSET_S, TIME_OFFSET_S))
        self.foot_from_board = NOMINAL_FOOT_FROM_BOARD @ self._error(BOARD_ERROR_DEG, BOARD_ERROR_M)
        self.print_scale = 1 + rng.uniform(-PRINT_ERROR, PRINT_ERROR)
        # The hip pitch's zero is what "the pelvis" means to a leg, so no calibration can find an error in it.
        self._zeros_rad = np.radians([0, *rng.uniform(-JOINT_ZERO_DEG, JOINT_ZERO_DEG, 5)])
        self.optics = d435i_optics(1280, 720)
        self._parent_from_lens = holder if stereo else holder @ np.linalg.inv(self.optics.colour_from_depth)
        assert self.optics.colour
        self.lenses = [self._lens(), self._lens()] if stereo else [Projection(self.optics.colour)]
        self._cameras = [BoardCamera(lens, self.print_scale, rng) for lens in self.lenses]
        self.right_from_left = rigid(shift_m=(-STEREO_BASELINE_M, 0, 0)) @ self._error(1.0, 0.001)
        self._rectify: Rectifier | None = None

    def solve_lenses(self, say: Callable[[str], None]) -> StereoRig:
        """Hold the board where the survey asks. From then on images are rectified by its answer, right or wrong."""
        survey, rng = LensSurvey(_STEREO_SIZE), self._rng
        for _ in range(_MAX_SHOWINGS):
            towards = (survey.coverage.emptiest()[1] / _STEREO_SIZE - 0.5 + rng.uniform(-0.08, 0.08, 2)) * (1.1, 0.8)
            board = rigid(rng.uniform(-0.55, 0.55, 3), np.append(towards, 1) * rng.uniform(0.35, 0.55))
            left, right = (
                find_board(camera.photograph(lambda _, pose=pose: pose), 0.0)  # type: ignore[misc]
                for camera, pose in zip(self._cameras, (board, self.right_from_left @ board), strict=True)
            )
            if survey.add(left, right) or survey.add(left, right):  # It is held still for two looks.
                say(survey.progress())
            if survey.done:
                break
        else:
            raise HazardctlError(f"the rehearsal is stuck: {survey.progress()}")
        rig, error_px = survey.solve()
        say(f"Lenses solved, with a held-out error of {error_px:.2f} px.")
        self._rectify = Rectifier(rig)
        self.optics = Optics("stereo pair", self.optics.serial, rig.intrinsics, rig.intrinsics)
        raw_from_rectified = np.eye(4)
        raw_from_rectified[:3, :3] = rig.rotations[0].T
        self.true_mount = replace(self.true_mount, parent_from_camera=self._parent_from_lens @ raw_from_rectified)
        return rig

    def photograph(self, joints_at: Callable[[float], Floats], time_s: float) -> tuple[NDArray[np.uint8], float]:
        """The image at this time of the robot's, and the time that the camera stamps it with."""
        slip_rad = self._zeros_rad + np.radians(self._rng.uniform(-JOINT_PLAY_DEG, JOINT_PLAY_DEG, 6))

        def links_at(later_s: float) -> Floats:
            q_rad = joints_at(time_s + later_s).copy()
            q_rad[:6] += slip_rad
            links = np.array(_core.link_poses(q_rad))
            lens = links[LINK_INDEX[self.true_mount.parent_link]] @ self._parent_from_lens
            return np.asarray(np.linalg.inv(lens) @ links)

        image = self._cameras[0].photograph(lambda later_s: links_at(later_s)[FOOT] @ self.foot_from_board, links_at(0))
        stamp_s = time_s - self.true_mount.time_offset_s + self._rng.normal(0, STAMP_JITTER_S)
        return self._rectify(image, image)[0] if self._rectify else image, stamp_s

    def _error(self, limit_deg: float, limit_m: float) -> Floats:
        """In any direction, by between half of each limit and all of it."""
        directions = self._rng.standard_normal((2, 3))
        turn, shift = directions / np.linalg.norm(directions, axis=1, keepdims=True) * self._rng.uniform(0.5, 1, (2, 1))
        return rigid(turn * np.radians(limit_deg), shift * limit_m)

    def _lens(self) -> Projection:
        (width, height), within = _STEREO_SIZE, self._rng.uniform
        focal_px = within(470, 490)
        pinhole = Intrinsics(width, height, focal_px, focal_px, width / 2 + within(-8, 8), height / 2 + within(-8, 8))
        return Projection(pinhole, (within(-0.15, -0.1), within(0.02, 0.04), *within(-0.001, 0.001, 2), 0.0))
