"""Records the sweep and tells the user how it is going. The robot and the rehearsal both run this."""

from collections.abc import Callable

import numpy as np

from hazardctl import _core
from hazardctl.calibration.board import CORNERS_M, Sighting
from hazardctl.calibration.coverage import Coverage
from hazardctl.calibration.file import Calibration
from hazardctl.calibration.hand_eye import Recording, solve
from hazardctl.calibration.lenses import rescaled
from hazardctl.calibration.poses import LEG_POSES_RAD
from hazardctl.calibration.projection import Projection
from hazardctl.calibration.sweep import Sweep
from hazardctl.calibration.verdict import Result, judge
from hazardctl.errors import HazardctlError
from hazardctl.perception.mounts import NOMINAL_MOUNTS
from hazardctl.perception.source import Mount, Optics
from hazardctl.perception.stereo import StereoRig
from hazardctl.transforms import Floats

LOOK_EVERY_S = 0.5
_MAX_BLIND_POSES = 4
_MARGIN_S = 0.3  # The time offset's limit: a sighting needs joint angles on both sides of it.


class Wizard:
    """Touches no clock, camera or robot. All times are the robot's."""

    def __init__(self, mount: str, optics: Optics, rest_rad: Floats, say: Callable[[str], None]) -> None:
        if optics.colour is None:
            raise HazardctlError(f"the {optics.model} gives no colour image to find the board in; check its cable")
        self.sweep = Sweep(LEG_POSES_RAD[mount], rest_rad)
        self._mount, self._optics, self._say = mount, optics, say
        self._projection = Projection(optics.colour, optics.colour_distortion)
        self._coverage = Coverage((optics.colour.width, optics.colour.height))
        self._times_s: list[float] = []
        self._q_rad: list[Floats] = []
        self._sightings: list[Sighting] = []
        self._poses: list[int] = []
        self._corners = self._blind_poses = 0

    def follow(self, telemetry: _core.Telemetry) -> Floats | None:
        """Call with every telemetry, and pass the leg's target on if there is one."""
        pose = self.sweep.pose
        target_rad = self.sweep.update(telemetry)
        if self.sweep.started and (not self._times_s or telemetry.state.time_s > self._times_s[-1]):
            self._times_s.append(telemetry.state.time_s)
            self._q_rad.append(telemetry.state.q_rad.copy())
        if self.sweep.pose != pose and not self.sweep.done:
            self._report(pose)
        return target_rad

    def see(self, sighting: Sighting) -> None:
        """Before the sweep the board may still be adjusted, and in a pause a hand may be on it."""
        if self.sweep.moving and self._times_s and sighting.time_s > self._times_s[0] + _MARGIN_S:
            self._sightings.append(sighting)
            self._poses.append(min(self.sweep.pose, len(LEG_POSES_RAD[self._mount]) - 1))
            self._corners = max(self._corners, len(sighting.ids))
            self._coverage.add(sighting.pixels)

    def next_step(self) -> str:
        """What the operator can do while the robot holds its pose."""
        sweep = self.sweep
        if sweep.moving:
            return "Keep clear of the left leg."
        if sweep.started:
            return f"Paused. {sweep.trouble}. Do not move the board on the foot. Press A or g to go on."
        if sweep.trouble:
            return f"{sweep.trouble}."
        return (
            f"The left leg will swing up to 1.2 m ahead and 0.7 m to each side, for {sweep.duration_s:.0f} s, and then "
            "go limp. When that space is clear, press A or g."
        )

    def finish(self, lenses: StereoRig | None = None, same_print: bool = True) -> Result:
        """Solve and judge. Raises `HazardctlError` if what was seen cannot determine the answer.

        Lenses that were solved with the `same_print` took it to be of the right size, so their baseline is corrected.
        """
        optics, link = self._optics, NOMINAL_MOUNTS[self._mount].parent_link
        recording = Recording(np.array(self._times_s), np.array(self._q_rad), self._sightings, self._poses)
        solution = solve(recording, self._projection, link)
        calibration = Calibration(
            optics.model,
            optics.serial,
            Mount(link, solution.parent_from_camera @ optics.colour_from_depth, solution.time_offset_s),
            lenses=rescaled(lenses, solution.print_scale) if lenses and same_print else lenses,
            held_out_error_mm=solution.held_out_error_m * 1e3,
            reported_lens=None if lenses else Projection(optics.depth),
        )
        return judge(calibration, solution, self._projection.pinhole)

    def _report(self, pose: int) -> None:
        seen = f"{self._corners:2d} of {len(CORNERS_M)} corners" if self._corners else "board not seen  "
        self._say(
            f"Pose {pose + 1:2d} of {len(LEG_POSES_RAD[self._mount])}: {seen}  image [{self._coverage}]  "
            f"{self.sweep.left_s:.0f} s left"
        )
        self._blind_poses, self._corners = 0 if self._corners else self._blind_poses + 1, 0
        if self._blind_poses == _MAX_BLIND_POSES:
            self.sweep.pause(f"The board was not seen in {_MAX_BLIND_POSES} poses; check the light, and --mount")
