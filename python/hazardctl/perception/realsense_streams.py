"""Chooses a RealSense's streams from those that it offers, and reads their calibration."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pyrealsense2 as rs
from numpy.typing import NDArray

from hazardctl.errors import InputError
from hazardctl.perception.camera import Intrinsics
from hazardctl.perception.source import Optics
from hazardctl.perception.stereo import StereoRig
from hazardctl.transforms import from_parts

RATE_HZ = 30
# Wide modes keep the whole field of view. USB 2 offers larger ones than these, but cannot carry two of them at once.
SIZES = {"depth": (848, 480), "colour": (848, 480), "calibration": (1280, 720)}
USB2_SIZES = {"depth": (480, 270), "colour": (424, 240), "calibration": (640, 480)}
# A camera offers the first; a recording has whichever was recorded.
TO_RGB = {
    rs.format.rgb8: None,
    rs.format.bgr8: cv2.COLOR_BGR2RGB,
    rs.format.rgba8: cv2.COLOR_RGBA2RGB,
    rs.format.bgra8: cv2.COLOR_BGRA2RGB,
    rs.format.yuyv: cv2.COLOR_YUV2RGB_YUYV,
}
# librealsense projects with all three as OpenCV does, whatever their names say. Two take the tangential terms after
# the radial ones, which on these lenses differs by a tenth of a pixel at most.
BROWN_CONRADY = (rs.distortion.brown_conrady, rs.distortion.inverse_brown_conrady, rs.distortion.modified_brown_conrady)


@dataclass(frozen=True)
class Stream:
    """A video stream's profile, and the sensor that has it."""

    name: str
    sensor: Any
    profile: Any


def info(device: Any, key: Any) -> str:
    return device.get_info(key) if device.supports(key) else ""


def choose_streams(device: Any, *, colour: bool, infrared: bool, high_resolution: bool) -> list[Stream]:
    """Depth, or the left and right infrared images; then colour. The IMU is never touched."""
    sizes = USB2_SIZES if info(device, rs.camera_info.usb_type_descriptor).startswith("2") else SIZES
    offered = [
        (sensor, profile.as_video_stream_profile())
        for sensor in device.query_sensors()
        for profile in sensor.get_stream_profiles()
        if profile.is_video_stream_profile()
    ]

    def nearest(
        name: str, kind: Any, index: int | None, formats: list[Any], size: tuple[int, int], hint: str
    ) -> Stream:
        streams = [
            Stream(name, sensor, profile)
            for sensor, profile in offered
            if profile.stream_type() == kind and index in (None, profile.stream_index()) and profile.format() in formats
        ]
        if not streams:
            raise InputError(f"{info(device, rs.camera_info.name) or 'the RealSense'} has no {name} stream; {hint}")
        return min(streams, key=lambda each: (_misfit(each.profile, size), formats.index(each.profile.format())))

    if infrared:
        # Only the 8-bit infrared images are rectified.
        remedy = "a stereo model needs both infrared images, so use USB 3 or go without the model"
        chosen = [
            nearest(name, rs.stream.infrared, index, [rs.format.y8], sizes["depth"], remedy)
            for index, name in ((1, "left infrared"), (2, "right infrared"))
        ]
    else:
        chosen = [nearest("depth", rs.stream.depth, None, [rs.format.z16], sizes["depth"], "use one that has")]
    if colour:
        size = sizes["calibration" if high_resolution else "colour"]
        remedy = "--geometry-only walks on depth alone, blind to flat hazards"
        chosen.append(nearest("colour", rs.stream.color, None, list(TO_RGB), size, remedy))
    return chosen


def read_optics(device: Any, depth: Stream, colour: Stream | None) -> Optics:
    """`depth` may be the left infrared stream, whose frame is the same."""
    model, serial = info(device, rs.camera_info.name), info(device, rs.camera_info.serial_number)
    if colour is None:
        return Optics(model, serial, _lens(depth)[0], None)
    return Optics(model, serial, _lens(depth)[0], *_lens(colour, BROWN_CONRADY), _transform(depth, colour))


def read_rig(left: Stream, right: Stream) -> StereoRig:
    (camera, _), (other, _) = _lens(left), _lens(right)
    return StereoRig.rectified(camera, -float(_transform(left, right)[0, 3]), other.cx - camera.cx)


def to_rgb(stream: Stream, pixels: NDArray) -> NDArray[np.uint8]:
    pixels = pixels.view(np.uint8).reshape(*pixels.shape[:2], -1)
    conversion = TO_RGB[stream.profile.format()]
    return pixels.copy() if conversion is None else np.asarray(cv2.cvtColor(pixels, conversion), np.uint8)


def _misfit(profile: Any, size: tuple[int, int]) -> float:
    """How far a mode is from the one wanted. Rate counts most, then shape, then size."""
    wide, high = math.log(profile.width() / size[0]), math.log(profile.height() / size[1])
    return 4 * abs(math.log(max(profile.fps(), 1) / RATE_HZ)) + 3 * abs(wide - high) + abs(wide)


def _lens(stream: Stream, models: tuple[Any, ...] = ()) -> tuple[Intrinsics, tuple[float, ...]]:
    lens = stream.profile.get_intrinsics()
    distortion = (0.0,) * 5 if lens.model == rs.distortion.none else tuple(lens.coeffs)
    if not (lens.fx > 0 and lens.fy > 0):
        raise InputError(f"the {stream.name} stream has no calibration; restore it with realsense-viewer")
    if any(distortion) and lens.model not in models:
        raise InputError(f"the {stream.name} stream has {lens.model.name} distortion; use a D400-series camera")
    return Intrinsics(lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy), distortion


def _transform(source: Stream, target: Stream) -> NDArray[np.float64]:
    extrinsics = source.profile.get_extrinsics_to(target.profile)
    return from_parts(np.reshape(extrinsics.rotation, (3, 3), order="F"), extrinsics.translation)
