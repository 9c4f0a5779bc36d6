"""Which camera the simulated robot carries, where it truly sits, and where the controller believes that it does."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hazardctl.calibration.file import load_calibration
from hazardctl.errors import InputError
from hazardctl.perception.camera import Intrinsics
from hazardctl.perception.mounts import NOMINAL_MOUNTS, mount_name
from hazardctl.perception.source import SIMULATED_SERIAL, WAIST_OPTICS, Mount, Optics
from hazardctl.transforms import camera_pose, rigid

STEREO_BASELINE_M = 0.06
_MAX_LATENCY_S = 0.5
_MAX_SHIFT_MM, _MAX_TURN_DEG = 100, 30


def d435i_optics(width: int = 424, height: int = 240) -> Optics:
    """By its data sheet: depth 87 degrees wide, and colour 69 degrees wide from 15 mm to the left."""

    def lens(view_deg: float) -> Intrinsics:
        focal_px = width / 2 / math.tan(math.radians(view_deg / 2))
        return Intrinsics(width, height, focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)

    return Optics("D435i", SIMULATED_SERIAL, lens(87), lens(69), colour_from_depth=rigid((0, 0, 0), (0.015, 0, 0)))


_D435I = d435i_optics()
_KINDS = {
    "default": (WAIST_OPTICS, "waist"),
    "d435i": (_D435I, "waist"),
    "d435i-head": (_D435I, "head"),
    "stereo": (Optics("stereo pair", SIMULATED_SERIAL, _D435I.depth, _D435I.depth), "waist"),
}


@dataclass(frozen=True)
class CameraSetup:
    """The benchmark's camera by default. A mount that is None is the nominal one."""

    kind: str = "default"
    latency_s: float | None = None
    """In place of the paper's 60-100 ms."""
    holder: Mount | None = None
    believed: Mount | None = None
    options: tuple[str, ...] = ()
    """The words that ask for it on the command line."""

    def __post_init__(self) -> None:
        if self.kind not in _KINDS:
            raise InputError(f"the simulator has no camera {self.kind!r:.40}; choose from {', '.join(_KINDS)}")
        if self.latency_s is not None and not 0 <= self.latency_s <= _MAX_LATENCY_S:
            raise InputError(
                f"the camera's latency is {self.latency_s:g} s; give 0 to {_MAX_LATENCY_S:g}, such as 0.2 for 200 ms"
            )

    @classmethod
    def parse(cls, kind: str, latency_s: float | None, holder: str | None, calibration: Path | None) -> "CameraSetup":
        """From the command line's options."""
        nominal = cls(kind).true_mount
        given = {"camera": None if kind == "default" else kind, "camera-latency": latency_s}
        given |= {"holder": holder, "calibration": str(calibration) if calibration else None}
        options = tuple(f"--{name}={value}" for name, value in given.items() if value is not None)
        true = None if holder is None else _holder(holder, nominal)
        return cls(kind, latency_s, true, load_calibration(calibration).mount if calibration else None, options)

    @property
    def optics(self) -> Optics:
        """What it says of itself."""
        return _KINDS[self.kind][0]

    @property
    def true_mount(self) -> Mount:
        """Before the perturbations move it further. For the simulator alone."""
        return self.holder or NOMINAL_MOUNTS[_KINDS[self.kind][1]]

    @property
    def believed_mount(self) -> Mount:
        """All that the controller is told."""
        return self.believed or NOMINAL_MOUNTS[mount_name(self.true_mount)]

    def summary(self) -> dict[str, Any]:
        """Everything about it, ready for JSON."""

        def plain(mount: Mount | None) -> dict[str, Any] | None:
            return {**vars(mount), "parent_from_camera": mount.parent_from_camera.tolist()} if mount else None

        timing = {"camera": self.kind, "camera_latency_s": self.latency_s}
        return {**timing, "holder": plain(self.holder), "calibration": plain(self.believed)}


def _holder(text: str, nominal: Mount) -> Mount:
    if "," not in text or Path(text[:200]).is_file():
        return load_calibration(Path(text)).mount
    try:
        values = np.array(text.split(","), float).reshape(2, 3)
    except ValueError:
        values = np.full((2, 3), np.nan)
    if not (np.abs(values) <= [[_MAX_SHIFT_MM], [_MAX_TURN_DEG]]).all():
        raise InputError(
            f"the holder is {text!r:.60}; give a calibration file, or X,Y,Z,ROLL,PITCH,YAW off its nominal pose, "
            f"within {_MAX_SHIFT_MM} mm and {_MAX_TURN_DEG} degrees"
        )
    turn = camera_pose((0, 0, 0), np.radians(values[1])) @ camera_pose((0, 0, 0), (0, 0, 0)).T
    pose = turn @ nominal.parent_from_camera
    pose[:3, 3] = nominal.parent_from_camera[:3, 3] + values[0] / 1000
    return Mount(nominal.parent_link, pose)
