"""A video of what the robot saw and chose: the camera image, the floor map and the footholds."""

import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.errors import HazardctlError, InputError

Image = NDArray[np.uint8]

_FRAMES_PER_S = 10
_CAMERA_ZOOM, _CELL_PX = 3, 3
_HEIGHT_PX, _MARGIN_PX = 560, 24
_BACKGROUND, _TEXT = (24, 26, 30), (235, 235, 235)
_UNSEEN, _SAFE, _HAZARD, _OBSTACLE = (58, 61, 68), (214, 218, 212), (226, 76, 60), (140, 36, 30)
_DOUBTFUL = (240, 200, 110)
_TARGET, _NEXT, _TRODDEN, _PELVIS = (20, 150, 70), (40, 110, 220), (130, 134, 140), (20, 20, 20)
_LEGEND = [
    ("unseen", _UNSEEN),
    ("safe", _SAFE),
    ("doubtful", _DOUBTFUL),
    ("hazard", _HAZARD),
    ("over 10 cm", _OBSTACLE),
]
_FOOT_LEGEND = [("this step", _TARGET), ("next step", _NEXT), ("taken", _TRODDEN)]


@dataclass(frozen=True)
class _Moment:
    rgb: Image
    hazard: NDArray[np.bool_]
    surface: Image
    tall: NDArray[np.bool_]
    grid_in_odom: _core.Pose2
    telemetry: _core.Telemetry


class Video:
    """Keeps each moment, and draws them only at the end so that the walk loses no time to it."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".mp4":
            raise InputError(f"the video {path} does not end in .mp4, the one format written; rename it")
        if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise InputError(f"cannot write the video {path}; name a file in a folder that exists and is yours")
        self.path = path
        self._moments: list[_Moment] = []

    def add(
        self, rgb: Image, hazard: NDArray[np.float32], floor: _core.FloorSnapshot, telemetry: _core.Telemetry
    ) -> None:
        """Keep one frame and the state that it led to."""
        grid = floor.grid
        pose = _core.Pose2(floor.grid_in_odom.to_parent((0, 0)), floor.grid_in_odom.yaw_rad)
        self._moments.append(_Moment(rgb.copy(), hazard > 0.5, grid.surface.copy(), grid.top_m > 0.1, pose, telemetry))

    def write(self) -> bool:
        """Write the file, unless there is nothing to show. An older one stays until the new one is whole."""
        if not self._moments:
            return False
        partial = self.path.absolute().with_name(f".{os.getpid()}.partial.mp4")
        height_px, width_px = _draw(self._moments[0], []).shape[:2]
        writer = cv2.VideoWriter(str(partial), cv2.VideoWriter.fourcc(*"mp4v"), _FRAMES_PER_S, (width_px, height_px))
        if not writer.isOpened():
            raise HazardctlError(f"cannot write the video {self.path}; check the folder and the free space")
        taken: dict[int, _core.Foothold] = {}
        for moment in self._moments:
            if moment.telemetry.steps_taken:
                taken[moment.telemetry.steps_taken] = moment.telemetry.landed_plan
            writer.write(cv2.cvtColor(_draw(moment, list(taken.values())[-12:]), cv2.COLOR_RGB2BGR))
        writer.release()
        partial.replace(self.path)
        return True


def _draw(moment: _Moment, taken: list[_core.Foothold]) -> Image:
    camera, floor = _draw_camera(moment), _draw_floor(moment, taken)
    top_px, floor_px = 2 * _MARGIN_PX, camera.shape[1] + 2 * _MARGIN_PX
    canvas = np.full((_HEIGHT_PX, (floor_px + floor.shape[1] + _MARGIN_PX) // 2 * 2, 3), _BACKGROUND, np.uint8)
    for title, panel, left_px in (
        ("Waist camera, hazards outlined", camera, _MARGIN_PX),
        ("Floor map", floor, floor_px),
    ):
        canvas[top_px : top_px + panel.shape[0], left_px : left_px + panel.shape[1]] = panel
        _write(canvas, title, left_px, top_px - 12)

    telemetry, row_px = moment.telemetry, top_px + camera.shape[0] + 32
    state = (telemetry.mode if telemetry.hold == _core.Hold.NONE else telemetry.hold).name.lower().replace("_", " ")
    _write(canvas, f"{telemetry.pose.pelvis_m[0]:.1f} m   {telemetry.steps_taken} steps   {state}", _MARGIN_PX, row_px)
    for legend, y_px in ((_LEGEND, row_px + 36), (_FOOT_LEGEND, row_px + 68)):
        for column, (name, colour) in enumerate(legend):
            x_px = _MARGIN_PX + 136 * column
            cv2.rectangle(canvas, (x_px, y_px - 14), (x_px + 16, y_px + 2), colour, cv2.FILLED)
            _write(canvas, name, x_px + 24, y_px)
    return canvas


def _write(canvas: Image, text: str, x_px: int, y_px: int) -> None:
    cv2.putText(canvas, text, (x_px, y_px), cv2.FONT_HERSHEY_SIMPLEX, 0.6, _TEXT, 1, cv2.LINE_AA)


def _draw_camera(moment: _Moment) -> Image:
    image = np.asarray(cv2.resize(moment.rgb, None, fx=_CAMERA_ZOOM, fy=_CAMERA_ZOOM), np.uint8)
    mask = cv2.resize(moment.hazard.astype(np.uint8), None, fx=_CAMERA_ZOOM, fy=_CAMERA_ZOOM)
    cv2.drawContours(image, cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, _HAZARD, 2)
    return image


def _draw_floor(moment: _Moment, taken: list[_core.Foothold]) -> Image:
    """Seen from above, with the way ahead at the top."""
    cells = np.array([_UNSEEN, _SAFE, _HAZARD, _DOUBTFUL], np.uint8)[moment.surface]
    cells[moment.tall] = _OBSTACLE
    image = cells[::-1, ::-1].repeat(_CELL_PX, axis=0).repeat(_CELL_PX, axis=1)

    def pixel(point_m: NDArray[np.float64]) -> tuple[int, int]:
        row, column = (moment.surface.shape - moment.grid_in_odom.to_local(point_m) / _core.CELL_M - 0.5) * _CELL_PX
        return round(column), round(row)

    telemetry = moment.telemetry
    corners_m = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)]) * _core.SOLE_HALF_SIZE_M
    planned = [(telemetry.next_target, _NEXT), (telemetry.target, _TARGET)]
    for foothold, colour in [(step, _TRODDEN) for step in taken] + planned:
        sole = _core.Pose2(foothold.position_m, foothold.yaw_rad)
        cv2.fillConvexPoly(
            image, np.array([pixel(sole.to_parent(corner)) for corner in corners_m]), colour, cv2.LINE_AA
        )
    cv2.circle(image, pixel(telemetry.pose.pelvis_m[:2]), 5, _PELVIS, cv2.FILLED, cv2.LINE_AA)
    return image
