"""Which camera a run sees with, and where that camera is believed to sit."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

from hazardctl.calibration.file import Calibration, default_calibration_path, load_calibration
from hazardctl.errors import InputError
from hazardctl.perception.mounts import NOMINAL_MOUNTS
from hazardctl.perception.source import SIMULATED_SERIAL, CameraError, CameraSource, Optics
from hazardctl.runtime.camera_feed import Feed, Placement, find_feed
from hazardctl.runtime.settings import Settings

_NOMINAL_SLACK_RAD, _NOMINAL_SLACK_M = math.radians(2.0), 0.015


@dataclass(frozen=True)
class CameraChoice:
    """A simulator's `feed`, or else the device that the settings name."""

    settings: Settings
    feed: Feed | None = None
    calibration: Calibration | None = None

    def open(self) -> CameraSource:
        """Raises `CameraError` for what may pass, and `InputError` for what the user must correct."""
        if self.feed:
            return self.feed.open()
        from hazardctl.perception.devices import open_camera

        settings, lenses = self.settings, self.calibration.lenses if self.calibration else None
        name = settings.camera_device
        try:
            return open_camera(
                name,
                colour=not settings.geometry_only,
                stereo_model=settings.stereo_model,
                lenses=lenses,
                emitter=settings.emitter,
            )
        except InputError as error:
            if settings.camera != "auto" or settings.stereo_model:
                raise
            # Nobody asked for this camera, so a missing driver must not keep the robot from standing.
            raise CameraError("unplugged", str(error)) from None

    def check_colour(self, optics: Optics) -> None:
        """Refuse a camera that would show spills and phones as floor, unless the operator accepts that."""
        if optics.colour is None and not self.settings.geometry_only:
            raise CameraError(
                "colourless",
                f"the {optics.model} gives no colour, so phones and spills would pass for floor; "
                "use another camera, or accept that with --geometry-only",
            )

    def placement(self, optics: Optics) -> Placement:
        """Raises `CameraError` where nothing says where this very camera sits. A guess would misplace hazards."""
        name, calibration = self.settings.calibration, self.calibration
        if calibration:
            try:
                calibration.check_serial(optics.serial)
            except InputError as error:
                raise CameraError("uncalibrated", str(error)) from None
            return Placement(calibration.mount, name or str(default_calibration_path()))
        if self.feed:
            return self.feed.placement
        if name is not None:
            return Placement(NOMINAL_MOUNTS[name], f"the nominal {name} mount", _NOMINAL_SLACK_RAD, _NOMINAL_SLACK_M)
        raise CameraError(
            "uncalibrated",
            f"there is no {default_calibration_path()}, so the camera's place is unknown; "
            f"run `hazardctl calibrate`, or trust a nominal mount with --calibration {' or '.join(NOMINAL_MOUNTS)}",
        )


def choose_camera(settings: Settings, simulator_domain: int | None, moves: bool) -> CameraChoice | None:
    """None for a simulator that offers no camera. A robot that `moves` is never shown a recording."""
    named = None if settings.calibration in (None, *NOMINAL_MOUNTS) else Path(str(settings.calibration))
    if settings.camera == "simulator" and simulator_domain is None:
        raise InputError("the camera is a simulator's, but the robot is real; leave out --camera, or name a real one")
    if settings.camera in ("auto", "simulator") and simulator_domain is not None:
        feed, calibration = find_feed(simulator_domain), load_calibration(named) if named else None
        # A rehearsal runs with the real robot's settings, whose calibration is not this camera's.
        own = calibration if calibration and calibration.camera_serial == SIMULATED_SERIAL else None
        return CameraChoice(settings, feed, own) if feed else None

    from hazardctl.perception.devices import is_recording

    if moves and is_recording(settings.camera):
        raise InputError(
            f"{settings.camera} is a recording, and does not show what lies before the robot; "
            "add --dry-run, or name a live camera"
        )
    if settings.calibration is None and os.path.lexists(default_calibration_path()):
        named = default_calibration_path()
    return CameraChoice(settings, None, load_calibration(named) if named else None)
