"""A video of what the robot saw and chose: a view of the walk, the floor map and the footholds."""

import itertools
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.errors import HazardctlError, InputError
from hazardctl.recording.pictures import HEIGHTS, STEPS, SURFACES, Image, colour_cells, outline_hazards, sole_corners_m
from hazardctl.whole_files import replacing

FRAMES_PER_S = 10
VIEW_SIZE_PX = (672, 378)

_CELL_PX = 3
_MAP_CELLS, _ROBOT_CELL = np.array([160, 121]), (44, 60)
_HEIGHT_PX, _MARGIN_PX = 560, 24
_BACKGROUND, _TEXT = (24, 26, 30), (235, 235, 235)
_PELVIS = (20, 20, 20)
_ANIMATION_FRAMES, _ANIMATION_WIDTH_PX = 240, 840  # Pillow holds them all in memory.


@dataclass(frozen=True)
class _Moment:
    caption: str
    draw_view: Callable[[], Image]
    cells: Image
    grid_in_odom: _core.Pose2
    telemetry: _core.Telemetry


class Video:
    """Keeps each moment, and draws them only at the end so that the walk loses no time to it."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".mp4", ".webp"):
            raise InputError(f"the video {path} must end in .mp4, or in .webp for a web page; rename it")
        if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise InputError(f"cannot write the video {path}; name a file in a folder that exists and is yours")
        self.path = path
        self._moments: list[_Moment] = []

    @property
    def frames(self) -> int:
        """How many it has kept."""
        return len(self._moments)

    def add(
        self, rgb: Image, hazard: NDArray[np.float32], floor: _core.FloorSnapshot, telemetry: _core.Telemetry
    ) -> None:
        """Keep one frame of the robot's camera and the state that it led to."""
        draw = partial(outline_hazards, rgb.copy(), hazard > 0.5, VIEW_SIZE_PX)
        self.add_view("Camera, hazards outlined", draw, floor, telemetry)

    def add_view(
        self, caption: str, draw: Callable[[], Image], floor: _core.FloorSnapshot, telemetry: _core.Telemetry
    ) -> None:
        """Keep the state, and the map round the robot. `draw` is called at the end, for a picture of `VIEW_SIZE_PX`."""
        grid, frame = floor.grid, floor.grid_in_odom
        robot_cell = np.nan_to_num(frame.to_local(telemetry.pose.pelvis_m[:2])) / _core.CELL_M
        first = np.clip(robot_cell - _ROBOT_CELL, 0, np.maximum(grid.surface.shape - _MAP_CELLS, 0)).astype(int)
        window = tuple(map(slice, first, first + _MAP_CELLS))
        cells = colour_cells(grid.surface[window], grid.ground_m[window], grid.top_m[window])
        window_in_odom = _core.Pose2(frame.to_parent(first * _core.CELL_M), frame.yaw_rad)
        self._moments.append(_Moment(caption, draw, cells, window_in_odom, telemetry))

    def write(self, hold_last_s: float = 0.0) -> bool:
        """Write the file, unless there is nothing to show. An older one stays until the new one is whole."""
        if not self._moments:
            return False
        with replacing(self.path) as draft:
            if self.path.suffix.lower() == ".webp":
                _write_animation(draft, self._images(), self.frames, hold_last_s)
            elif not _write_mp4(draft, self._images(), hold_last_s):
                raise HazardctlError(f"cannot write the video {self.path}; check the folder and the free space")
        return True

    def _images(self) -> Iterator[Callable[[], Image]]:
        taken: dict[int, _core.Foothold] = {}
        for moment in self._moments:
            if moment.telemetry.steps_taken:
                taken[moment.telemetry.steps_taken] = moment.telemetry.landed_plan
            yield partial(_draw, moment, list(taken.values())[-12:])


def _write_mp4(path: Path, images: Iterator[Callable[[], Image]], hold_last_s: float) -> bool:
    frames = (cv2.cvtColor(draw(), cv2.COLOR_RGB2BGR) for draw in images)
    frame = next(frames)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), FRAMES_PER_S, frame.shape[1::-1])
    if not writer.isOpened():
        return False
    writer.write(frame)
    for frame in frames:
        writer.write(frame)
    for _ in range(round(hold_last_s * FRAMES_PER_S)):
        writer.write(frame)
    writer.release()
    return True


def _write_animation(path: Path, images: Iterator[Callable[[], Image]], count: int, hold_last_s: float) -> None:
    """A long walk keeps its pace and its last frame, and has fewer frames a second."""
    import PIL.Image

    stride, frames = math.ceil(count / _ANIMATION_FRAMES), []
    for draw in itertools.islice(images, (count - 1) % stride, None, stride):
        frames.append(PIL.Image.fromarray(draw()))
        frames[-1].thumbnail((_ANIMATION_WIDTH_PX, _HEIGHT_PX))
    durations_ms = [1000 * stride // FRAMES_PER_S] * len(frames)
    durations_ms[-1] += round(1000 * hold_last_s)
    frames[0].save(path, "WEBP", save_all=True, append_images=frames[1:], duration=durations_ms, quality=40, method=2)


def _draw(moment: _Moment, taken: list[_core.Foothold]) -> Image:
    view, floor = moment.draw_view(), _draw_floor(moment, taken)
    top_px, floor_px = 2 * _MARGIN_PX, view.shape[1] + 2 * _MARGIN_PX
    canvas = np.full((_HEIGHT_PX, (floor_px + floor.shape[1] + _MARGIN_PX) // 2 * 2, 3), _BACKGROUND, np.uint8)
    for title, panel, left_px in ((moment.caption, view, _MARGIN_PX), ("Floor map", floor, floor_px)):
        canvas[top_px : top_px + panel.shape[0], left_px : left_px + panel.shape[1]] = panel
        _write(canvas, title, left_px, top_px - 12)

    telemetry, row_px = moment.telemetry, top_px + view.shape[0] + 32
    doing = "walking" if telemetry.stepping else "standing"
    state = doing if telemetry.hold == _core.Fault.NONE else telemetry.hold.name.lower().replace("_", " ")
    _write(canvas, f"{telemetry.pose.pelvis_m[0]:.1f} m   step {telemetry.steps_taken}   {state}", _MARGIN_PX, row_px)
    for row, legend in enumerate((SURFACES, HEIGHTS, STEPS), 1):
        for column, (name, colour) in enumerate(legend.items()):
            x_px, y_px = _MARGIN_PX + 136 * column, row_px + 28 * row
            cv2.rectangle(canvas, (x_px, y_px - 14), (x_px + 16, y_px + 2), colour, cv2.FILLED)
            _write(canvas, name, x_px + 24, y_px)
    return canvas


def _write(canvas: Image, text: str, x_px: int, y_px: int) -> None:
    cv2.putText(canvas, text, (x_px, y_px), cv2.FONT_HERSHEY_SIMPLEX, 0.6, _TEXT, 1, cv2.LINE_AA)


def _draw_floor(moment: _Moment, taken: list[_core.Foothold]) -> Image:
    """Seen from above, with the way ahead at the top."""
    cells = np.full((*_MAP_CELLS, 3), SURFACES["unseen"], np.uint8)  # The grid may be smaller.
    cells[: moment.cells.shape[0], : moment.cells.shape[1]] = moment.cells
    image = cells[::-1, ::-1].repeat(_CELL_PX, axis=0).repeat(_CELL_PX, axis=1)

    def pixel(point_m: NDArray[np.float64]) -> tuple[int, int]:
        row, column = (_MAP_CELLS - moment.grid_in_odom.to_local(point_m) / _core.CELL_M - 0.5) * _CELL_PX
        return round(column), round(row)

    telemetry = moment.telemetry
    planned = [(telemetry.next_target, "next step"), (telemetry.target, "this step")]
    for foothold, kind in [(step, "taken") for step in taken] + planned:
        corners_px = [pixel(corner_m) for corner_m in sole_corners_m(foothold.position_m, foothold.yaw_rad)]
        cv2.fillConvexPoly(image, np.array(corners_px), STEPS[kind], cv2.LINE_AA)
    cv2.circle(image, pixel(telemetry.pose.pelvis_m[:2]), 5, _PELVIS, cv2.FILLED, cv2.LINE_AA)
    return image
