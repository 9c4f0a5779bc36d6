"""Opens a real camera, or a recording of one, by the name that its user gives."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from importlib import import_module
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hazardctl.errors import InputError
from hazardctl.perception.source import CameraError, CameraSource
from hazardctl.perception.stereo import StereoDepth, StereoRig
from hazardctl.perception.stereo_camera import StereoCamera, StereoPair
from hazardctl.perception.video import ColourCamera, is_video_file

RECORDING_SUFFIXES = (".bag", ".db3")
NAMES = "realsense, realsense:SERIAL, a RealSense recording (.bag or .db3), stereo:LEFT,RIGHT or stereo:DEVICE"
_FRAME_WITHIN_S = 3.0


def open_camera(
    name: str,
    *,
    colour: bool = True,
    stereo_model: Path | None = None,
    lenses: StereoRig | None = None,
    high_resolution: bool = False,
    emitter: bool = True,
) -> CameraSource:
    """Start a depth camera and wait for its first images. Raises `InputError` or `CameraError`.

    `lenses` is for a stereo pair, which always runs at their size. `high_resolution`, which is for calibration, and
    `emitter` are for a RealSense.
    """
    if needs_lenses(name):
        devices = _stereo_devices(name)
        if lenses is None:
            raise InputError(f"the lenses of {name} are not known; run `hazardctl calibrate` first")
        depth = StereoDepth(lenses, stereo_model)
        return StereoCamera(StereoPair(devices, (lenses.left.width, lenses.left.height)), depth, colour=colour)

    kind, _, serial = name.partition(":")
    recorded = is_recording(name)
    if kind != "realsense" and not recorded:
        raise InputError(f"{name!r} is not a camera; give {NAMES}")
    try:
        import_module("pyrealsense2")
    except ImportError as error:
        remedy = "sudo apt install libusb-1.0-0" if "libusb" in str(error) else "pip install pyrealsense2"
        raise InputError(f"{name} needs pyrealsense2 ({error}); run `{remedy}`") from error
    from hazardctl.perception import realsense

    device = realsense.load_recording(Path(name).expanduser()) if recorded else realsense.find_device(serial.strip())
    return realsense.RealSense(
        device, colour=colour, stereo_model=stereo_model, high_resolution=high_resolution, emitter=emitter
    )


def open_stereo_pair(name: str) -> StereoPair:
    """Start a `stereo:` camera whose lenses are not known yet, for its raw images."""
    return StereoPair(_stereo_devices(name))


def open_colour_camera(name: str) -> ColourCamera:
    """Start a plain camera, named by its number or its path, or play a video file."""
    return ColourCamera(name)


def colour_frames(name: str) -> Generator[NDArray[np.uint8], None, None]:
    """The colour images of any camera that a user can name. Ends when a recording does."""
    try:
        if needs_lenses(name):
            with closing(open_stereo_pair(name)) as pair:
                while True:
                    yield pair.read_pair(_FRAME_WITHIN_S).left
        has_depth = name.partition(":")[0] == "realsense" or is_recording(name)
        with closing(open_camera(name) if has_depth else open_colour_camera(name)) as camera:
            while (rgb := camera.read(_FRAME_WITHIN_S).rgb) is not None:
                yield rgb
        raise InputError(f"{name} gives no colour, which is all that the hazard model sees; choose another camera")
    except CameraError as error:
        if error.trouble != "ended":
            raise


def needs_lenses(name: str) -> bool:
    """Whether the camera cannot tell its own intrinsics."""
    return name.partition(":")[0] == "stereo"


def is_recording(name: str) -> bool:
    """Whether the images come from a file, and so say nothing of where the robot is now."""
    if needs_lenses(name):
        return any(map(is_video_file, _stereo_devices(name)))
    return Path(name).suffix.lower() in RECORDING_SUFFIXES


def _stereo_devices(name: str) -> list[str]:
    kind, _, listed = name.partition(":")
    devices = [device.strip() for device in listed.split(",")]
    if kind != "stereo" or len(devices) > 2 or not all(devices) or len(set(devices)) < len(devices):
        raise InputError(
            f"{name!r} is not a stereo camera; give stereo:LEFT,RIGHT with two different devices, "
            "or stereo:DEVICE for images side by side"
        )
    return devices
