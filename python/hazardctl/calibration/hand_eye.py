"""Solves for the camera's pose and time offset from sightings of a board that is fixed somewhere on the left foot.

The camera and the board are both on the robot, so the encoders alone relate them. Neither the IMU nor the swinging of
the hanging body enters.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hazardctl import _core
from hazardctl.calibration.board import CORNERS_M, Sighting
from hazardctl.calibration.projection import Projection
from hazardctl.errors import HazardctlError
from hazardctl.perception.mounts import LINK_INDEX
from hazardctl.transforms import Floats, apply, rigid, turn_of

MIN_POSES = 8
MIN_TURN_RAD = float(np.radians(5.0))
FOOT = LINK_INDEX["left_ankle_roll_link"]

# The unknowns. The hip pitch's zero cannot be told from the camera's pose, nor the ankle roll's from the board's.
_CAMERA, _BOARD, _OFFSET, _READOUT, _SCALE, _ZEROS = slice(0, 6), slice(6, 12), 12, 13, 14, slice(15, 19)
_ZEROED_JOINTS = slice(1, 5)
# Standard deviations: what is known beforehand of each, and then what differs from one image to the next.
_PRIOR = np.array([*[10.0] * 12, 1.0, 0.03, 0.03, *[np.radians(0.5)] * 4])
_CORNER_PX, _JOINT_RAD, _STAMP_S = 0.15, 0.0007, 0.003
_STEP, _ITERATIONS = 1e-6, 25
_MAX_BEND_PX = 2.0


@dataclass(frozen=True)
class Recording:
    """Times are the robot's. `poses` says which pose the leg was at, or on its way to, in each sighting."""

    times_s: Floats
    q_rad: Floats
    sightings: Sequence[Sighting]
    poses: Sequence[int]


@dataclass(frozen=True)
class Solution:
    """Each doubt is a standard deviation. A pose's held-out error is by a solution that has not seen that pose."""

    parent_from_camera: Floats
    foot_from_board: Floats
    time_offset_s: float
    print_scale: float
    joint_zeros_rad: Floats
    doubt_m: float
    doubt_rad: float
    doubt_s: float
    held_out_m: dict[int, float]
    pixels: Floats
    held_out_px: Floats

    @property
    def held_out_error_m(self) -> float:
        """The root mean square over the poses."""
        return float(np.sqrt(np.mean(np.square(list(self.held_out_m.values())))))


def solve(recording: Recording, projection: Projection, parent_link: str) -> Solution:
    """Needs no first guess. Raises `HazardctlError` if the poses cannot determine the answer."""
    problem = _Problem(recording, projection, LINK_INDEX[parent_link])
    x = np.zeros(len(_PRIOR))
    for _ in range(_ITERATIONS):
        information, pull = problem.normal_equations(x)
        step = _step(information.sum(axis=0), pull.sum(axis=0), x)
        x += step
        if np.abs(step[:_READOUT]).max() < 2e-5:
            break

    information, pull = problem.normal_equations(x)
    held_out_px, held_out_m, steps = np.zeros_like(problem.pixels), {}, []
    for pose in np.unique(problem.poses).tolist():
        own = problem.poses == pose
        steps.append(_step(information[~own].sum(axis=0), pull[~own].sum(axis=0), x))
        held_out_px[own] = problem.errors_px(x + steps[-1], own)
        across_m = np.linalg.norm(held_out_px[own], axis=2) * problem.ranges_m[own, None] / projection.pinhole.fx
        held_out_m[pose] = float(np.sqrt(np.mean(across_m[problem.seen[own]] ** 2)))
    # The jackknife knows of errors that the noise model does not, such as play in the joints.
    modelled = np.diag(np.linalg.inv(information.sum(axis=0) + np.diag(_PRIOR**-2)))
    variance = np.maximum(modelled, (len(steps) - 1) * np.var(steps, axis=0))
    return Solution(
        *problem.poses_at(x),
        time_offset_s=float(x[_OFFSET]),
        print_scale=float(1 + x[_SCALE]),
        joint_zeros_rad=x[_ZEROS],
        doubt_m=float(np.sqrt(variance[3:6].sum())),
        doubt_rad=float(np.sqrt(variance[:3].sum())),
        doubt_s=float(np.sqrt(variance[_OFFSET])),
        held_out_m=held_out_m,
        pixels=problem.pixels[problem.seen],
        held_out_px=held_out_px[problem.seen],
    )


def turns_rad(poses: Floats) -> Floats:
    """How widely these poses turn about each of three axes, as standard deviations, the widest first."""
    turns = np.array([turn_of(pose @ np.linalg.inv(poses[0])) for pose in poses])
    return np.asarray(np.sqrt(np.linalg.eigvalsh(np.cov(turns.T, bias=True)).clip(0))[::-1])


def _step(information: Floats, pull: Floats, x: Floats) -> Floats:
    return np.asarray(-np.linalg.solve(information + np.diag(_PRIOR**-2), pull + x / _PRIOR**2))


class _Problem:
    """Arrays have a row for each image and a column for each of the board's corners, seen or not."""

    def __init__(self, recording: Recording, projection: Projection, parent: int) -> None:
        self._recording, self._projection, self._parent = recording, projection, parent
        views = []
        for sighting, pose in zip(recording.sightings, recording.poses, strict=True):
            board = sighting.camera_from_board(projection)
            bend_px = projection.pixels(apply(board, CORNERS_M[sighting.ids])) - sighting.pixels
            if np.abs(bend_px).max() < _MAX_BEND_PX:  # Or a corner is misread.
                views.append((sighting, pose, board))
        self.poses = np.array([pose for _, pose, _ in views])
        if (count := len(set(self.poses))) < MIN_POSES:
            raise HazardctlError(
                f"the board was seen clearly in {count} poses, and {MIN_POSES} are needed; fix it flat and face up "
                "ahead of the left toes, light it without glare, and check the choice of --mount"
            )
        self._times_s = np.array([sighting.time_s for sighting, _, _ in views])
        self.pixels = np.zeros((len(views), len(CORNERS_M), 2))
        self.seen = np.zeros(self.pixels.shape[:2], bool)
        for row, (sighting, _, _) in enumerate(views):
            self.pixels[row, sighting.ids], self.seen[row, sighting.ids] = sighting.pixels, True
        boards = np.array([board for _, _, board in views])
        self.ranges_m = boards[:, 2, 3]
        feet = self._feet(self._times_s, np.zeros(6))
        for what, poses, remedy in (
            ("the foot", feet, "let the leg go through all of its poses with the board in view"),
            ("the board", boards, "fix it to the left foot, so that it moves with it"),
        ):
            if (turn_rad := turns_rad(poses)[1]) < MIN_TURN_RAD:
                raise HazardctlError(
                    f"these poses cannot determine the camera's: {what} must turn about two axes, and about the second "
                    f"it turned by {np.degrees(turn_rad):.1f} degrees of {np.degrees(MIN_TURN_RAD):g}; {remedy}"
                )
        self._camera, self._board = _first_guess(feet, boards)

    def poses_at(self, x: Floats) -> tuple[Floats, Floats]:
        """The camera on its parent link, and the board on the foot."""
        return self._camera @ rigid(*x[_CAMERA].reshape(2, 3)), self._board @ rigid(*x[_BOARD].reshape(2, 3))

    def errors_px(self, x: Floats, rows: np.ndarray) -> Floats:
        """Predicted less seen."""
        predicted_px, flow_px_per_s = self._predict(x, self._feet_at(x, rows)), self._flow_px_per_s(x, rows)
        return np.asarray(predicted_px + x[_READOUT] * self._row_share(rows) * flow_px_per_s - self.pixels[rows])

    def normal_equations(self, x: Floats) -> tuple[Floats, Floats]:
        """Each image's share of the information and of the gradient."""
        rows = np.arange(len(self.poses))
        feet, flow_px_per_s = self._feet_at(x, rows), self._flow_px_per_s(x, rows)
        predicted_px = self._predict(x, feet)
        slopes = np.zeros((len(x), *self.pixels.shape))
        for index in (*range(_OFFSET), _SCALE):
            slopes[index] = (self._predict(x + _STEP * (np.arange(len(x)) == index), feet) - predicted_px) / _STEP
        by_joint = np.array(
            [(self._predict(x, self._feet_at(x, rows, _STEP * nudge)) - predicted_px) / _STEP for nudge in np.eye(6)]
        )
        slopes[_ZEROS] = by_joint[_ZEROED_JOINTS]
        # A rolling shutter takes the lower rows later.
        slopes[_OFFSET], slopes[_READOUT] = flow_px_per_s, self._row_share(rows) * flow_px_per_s
        errors_px = predicted_px + x[_READOUT] * slopes[_READOUT] - self.pixels

        def columns(values: Floats) -> Floats:
            return np.moveaxis((values * self.seen[..., None]).reshape(len(values), len(rows), -1), 0, 2)

        # An encoder's error or a late stamp moves all of an image's corners together, so they count as one error.
        shared = columns(np.array([*_JOINT_RAD * by_joint, _STAMP_S * flow_px_per_s]))
        covariance = _CORNER_PX**2 * np.eye(shared.shape[1]) + shared @ shared.swapaxes(1, 2)
        both = columns(np.array([*slopes, errors_px]))
        products = both.swapaxes(1, 2) @ np.linalg.solve(covariance, both)
        misfits = products[:, -1, -1] / self.seen.sum(axis=1)
        products /= np.maximum(1, misfits / (3 * np.median(misfits) + 1e-9))[:, None, None]
        return products[:, :-1, :-1], products[:, :-1, -1]

    def _row_share(self, rows: np.ndarray) -> Floats:
        return np.asarray(self.pixels[rows, :, 1:] / self._projection.pinhole.height - 0.5)

    def _flow_px_per_s(self, x: Floats, rows: np.ndarray) -> Floats:
        before, after = (self._predict(x, self._feet_at(x, rows, later_s=later_s)) for later_s in (-0.05, 0.05))
        return (after - before) / 0.1

    def _predict(self, x: Floats, feet: Floats) -> Floats:
        camera, board = self.poses_at(x)
        return self._projection.pixels(apply(np.linalg.inv(camera) @ feet @ board, CORNERS_M * (1 + x[_SCALE])))

    def _feet_at(self, x: Floats, rows: np.ndarray, nudge_rad: Floats | float = 0.0, later_s: float = 0.0) -> Floats:
        leg_rad = np.zeros(6) + nudge_rad
        leg_rad[_ZEROED_JOINTS] += x[_ZEROS]
        return self._feet(self._times_s[rows] + x[_OFFSET] + later_s, leg_rad)

    def _feet(self, times_s: Floats, leg_rad: Floats) -> Floats:
        """The foot in the parent link's frame, with `leg_rad` added to the encoders' readings."""
        q_rad = np.column_stack([np.interp(times_s, self._recording.times_s, q) for q in self._recording.q_rad.T])
        q_rad[:, :6] += leg_rad
        links = np.array([(poses[self._parent], poses[FOOT]) for poses in map(_core.link_poses, q_rad)])
        return np.asarray(np.linalg.inv(links[:, 0]) @ links[:, 1])


def _first_guess(feet: Floats, boards: Floats) -> tuple[Floats, Floats]:
    """camera @ board = foot @ fixture is linear in the two rotations, and then in the two translations."""
    turns = zip(feet[:, :3, :3], boards[:, :3, :3], strict=True)
    left, _, right = np.linalg.svd(sum(np.kron(foot, board) for foot, board in turns))
    camera, fixture = np.eye(4), np.eye(4)
    for pose, vector in ((camera, left[:, 0]), (fixture, right[0])):
        u, _, vt = np.linalg.svd(vector.reshape(3, 3))
        pose[:3, :3] = u @ vt * np.linalg.det(u @ vt)
    matrix = np.concatenate([np.broadcast_to(np.eye(3), (len(feet), 3, 3)), -feet[:, :3, :3]], axis=2)
    wanted_m = feet[:, :3, 3] - boards[:, :3, 3] @ camera[:3, :3].T
    camera[:3, 3], fixture[:3, 3] = np.linalg.lstsq(matrix.reshape(-1, 6), wanted_m.ravel(), rcond=None)[0].reshape(
        2, 3
    )
    return camera, fixture
