"""The calibration file: versioned YAML beside the settings, which a user can read and correct."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import platformdirs
import yaml
from pydantic import BaseModel, Field

from hazardctl.calibration.projection import Projection
from hazardctl.errors import InputError
from hazardctl.perception.camera import Intrinsics
from hazardctl.perception.source import Mount
from hazardctl.transforms import camera_angles_rad, camera_pose, rigid, turn_of
from hazardctl.whole_files import replace_keeping
from hazardctl.yaml_file import YamlFile, validate

if TYPE_CHECKING:
    from hazardctl.perception.stereo import StereoRig

_FORMAT_VERSION = 1
_HEADER = """\
# Where the depth camera (of a stereo pair, the rectified left one) sits on parent_link: x forward, y left, z up.
# At zero angles it looks straight ahead, and pitch tilts it down. time_offset_s is added to its capture times.
"""
_ALLOWED = {
    "format_version": "1",
    "camera_serial": "the camera's serial number, or '' for any camera",
    "camera_model": "a name, such as D435i",
    "parent_link": "pelvis or torso_link",
    "position_m": "three numbers from -1 to 1, such as [0.1, 0.0, -0.01]",
    "roll_pitch_yaw_deg": "three numbers from -180 to 180, such as [0, 47, 0]",
    "time_offset_s": "a number from -0.3 to 0.3, with a decimal point and no unit",
    "held_out_error_mm": "a number from 0, with a decimal point and no unit",
    "lenses": "a mapping with size_px, left, right, right_position_m and right_turn_deg",
    "reported_lens": "a mapping with size_px, focal_px, centre_px and distortion",
    "size_px": "a width and a height, from 16 to 16384",
    "left": "a mapping with focal_px, centre_px and distortion",
    "right": "a mapping with focal_px, centre_px and distortion",
    "focal_px": "two numbers from 10 to 100000",
    "centre_px": "two numbers from 0 to 16384",
    "distortion": "five numbers: k1, k2, p1, p2 and k3",
    "right_position_m": "three numbers in the left camera's frame, the first from 0.01 to 1, such as [0.06, 0, 0]",
    "right_turn_deg": "a rotation vector: three numbers from -30 to 30",
}


@dataclass(frozen=True)
class Calibration:
    """What is known of one camera on one robot. `lenses` are for a camera that does not know its own."""

    camera_model: str
    camera_serial: str
    mount: Mount
    lenses: StereoRig | None = None
    held_out_error_mm: float | None = None
    reported_lens: Projection | None = None
    """The depth camera's, where it knows its own. It is kept only for export."""

    def check_serial(self, serial: str) -> None:
        """Refuse another camera. Where either serial is empty, nothing can be told."""
        if serial and self.camera_serial and serial != self.camera_serial:
            raise InputError(
                f"the calibration is of camera {self.camera_serial!r:.40}, but the camera is {serial!r:.40}; "
                "run `hazardctl calibrate`"
            )


_Metres = Annotated[float, Field(ge=-1, le=1)]
_Degrees = Annotated[float, Field(ge=-180, le=180)]
_FewDegrees = Annotated[float, Field(ge=-30, le=30)]
_Side = Annotated[int, Field(ge=16, le=16384)]
_Focal = Annotated[float, Field(ge=10, le=100_000)]
_Centre = Annotated[float, Field(ge=0, le=16384)]


class _Strict(BaseModel, extra="forbid", allow_inf_nan=False):
    pass


class _Lens(_Strict):
    focal_px: tuple[_Focal, _Focal]
    centre_px: tuple[_Centre, _Centre]
    distortion: tuple[float, float, float, float, float]


class _SizedLens(_Lens):
    size_px: tuple[_Side, _Side]


class _Lenses(_Strict):
    size_px: tuple[_Side, _Side]
    left: _Lens
    right: _Lens
    right_position_m: tuple[Annotated[float, Field(ge=0.01, le=1)], _Metres, _Metres]
    right_turn_deg: tuple[_FewDegrees, _FewDegrees, _FewDegrees]


class _Stored(_Strict):
    format_version: Annotated[int, Field(ge=1, le=_FORMAT_VERSION)] = _FORMAT_VERSION
    camera_serial: str
    camera_model: str = ""
    parent_link: Literal["pelvis", "torso_link"]
    position_m: tuple[_Metres, _Metres, _Metres]
    roll_pitch_yaw_deg: tuple[_Degrees, _Degrees, _Degrees]
    time_offset_s: Annotated[float, Field(ge=-0.3, le=0.3)]
    held_out_error_mm: Annotated[float, Field(ge=0)] | None = None
    lenses: _Lenses | None = None
    reported_lens: _SizedLens | None = None


def default_calibration_path() -> Path:
    """Beside the settings."""
    return platformdirs.user_config_path("hazardctl") / "calibration.yaml"


def load_calibration(path: Path) -> Calibration:
    """Raises `InputError` for anything but a whole and plausible calibration."""
    stored = YamlFile(path, "calibration").read(_Stored, _ALLOWED)
    pose = camera_pose(stored.position_m, np.radians(stored.roll_pitch_yaw_deg))
    mount = Mount(stored.parent_link, pose, stored.time_offset_s)
    lenses = _rig(stored.lenses) if stored.lenses else None
    reported = _projection(stored.reported_lens.size_px, stored.reported_lens) if stored.reported_lens else None
    return Calibration(stored.camera_model, stored.camera_serial, mount, lenses, stored.held_out_error_mm, reported)


def save_calibration(calibration: Calibration, path: Path) -> Path | None:
    """Returns where the file that was there has been kept. What could not be read back is refused."""
    mount, error_mm = calibration.mount, calibration.held_out_error_mm
    values = {
        "camera_serial": calibration.camera_serial,
        "camera_model": calibration.camera_model,
        "parent_link": mount.parent_link,
        "position_m": _rounded(mount.parent_from_camera[:3, 3], 5),
        "roll_pitch_yaw_deg": _rounded(np.degrees(camera_angles_rad(mount.parent_from_camera)), 3),
        "time_offset_s": _rounded(mount.time_offset_s, 4),
        "held_out_error_mm": None if error_mm is None else _rounded(error_mm, 2),
        "lenses": _rig_values(calibration.lenses) if calibration.lenses else None,
    }
    if lens := calibration.reported_lens:
        size_px = [lens.pinhole.width, lens.pinhole.height]
        values["reported_lens"] = {"size_px": size_px, **_lens_values(lens.pinhole, lens.distortion)}
    stored = validate(_Stored, values, {"": "in the new calibration"}, _ALLOWED)
    return replace_keeping(path, (_HEADER + as_yaml(stored.model_dump(mode="json", exclude_none=True))).encode())


def as_yaml(values: dict[str, Any]) -> str:
    """In the order given, with each list of numbers on a line."""
    return yaml.safe_dump(values, sort_keys=False, default_flow_style=None, allow_unicode=True, width=200)


def _rounded(values: Any, digits: int) -> Any:
    return (np.round(values, digits) + 0.0).tolist()  # Without minus zero.


def _projection(size_px: tuple[int, int], lens: _Lens) -> Projection:
    return Projection(Intrinsics(*size_px, *lens.focal_px, *lens.centre_px), lens.distortion)


def _rig(lenses: _Lenses) -> StereoRig:
    from hazardctl.calibration.lenses import rig_of  # It loads OpenCV, which the control process does without.

    left_from_right = rigid(np.radians(lenses.right_turn_deg), lenses.right_position_m)
    left, right = _projection(lenses.size_px, lenses.left), _projection(lenses.size_px, lenses.right)
    return rig_of(left, right, np.linalg.inv(left_from_right).astype(np.float64))


def _lens_values(pinhole: Intrinsics, distortion: tuple[float, ...]) -> dict[str, Any]:
    return {
        "focal_px": _rounded((pinhole.fx, pinhole.fy), 3),
        "centre_px": _rounded((pinhole.cx, pinhole.cy), 3),
        "distortion": _rounded(distortion, 7),
    }


def _rig_values(rig: StereoRig) -> dict[str, Any]:
    left_from_right = np.linalg.inv(rig.right_from_left).astype(np.float64)
    return {
        "size_px": [rig.left.width, rig.left.height],
        "left": _lens_values(rig.left, rig.left_distortion),
        "right": _lens_values(rig.right, rig.right_distortion),
        "right_position_m": _rounded(left_from_right[:3, 3], 6),
        "right_turn_deg": _rounded(np.degrees(turn_of(left_from_right)), 4),
    }
