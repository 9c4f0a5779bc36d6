"""ROS `camera_info` and Kalibr camchain files, in and out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from hazardctl import _core
from hazardctl.calibration.file import Calibration, as_yaml
from hazardctl.calibration.lenses import projections, rig_of
from hazardctl.calibration.projection import Projection
from hazardctl.errors import InputError
from hazardctl.perception.camera import Intrinsics
from hazardctl.perception.mounts import mount_name
from hazardctl.perception.source import Mount
from hazardctl.perception.stereo import StereoRig
from hazardctl.transforms import Floats, from_parts, rigid
from hazardctl.yaml_file import YamlFile

# Kalibr places a camera against an IMU: here the robot's own, on the same link. The torso's is from Unitree's URDF.
_IMU_IN_LINK_M = {"pelvis": _core.IMU_IN_PELVIS_M, "torso_link": (-0.03959, -0.00224, 0.14792)}
_SIDE = "a whole number from 16 to 16384"
_ALLOWED = {
    "image_width": _SIDE,
    "image_height": _SIDE,
    "camera_matrix": "a mapping whose data has 9 numbers",
    "distortion_coefficients": "a mapping whose data has k1, k2, p1, p2 and k3",
    "rectification_matrix": "a mapping whose data has 9 numbers",
    "projection_matrix": "a mapping whose data has 12 numbers",
    "data": "a list of rows times cols numbers",
    "distortion_model": "plumb_bob for ROS, and radtan or none for Kalibr; a fisheye lens cannot be used",
    "cam0": "a mapping that describes the left or only camera",
    "cam1": "a mapping that describes the right camera",
    "camera_model": "pinhole",
    "intrinsics": "four numbers: fx, fy, cx and cy",
    "distortion_coeffs": "four numbers, or none",
    "resolution": "a width and a height, from 16 to 16384",
    "T_cam_imu": "four rows of four numbers",
    "T_cn_cnm1": "four rows of four numbers",
    "timeshift_cam_imu": "a number from -0.3 to 0.3",
}

_Side = Annotated[int, Field(ge=16, le=16384)]
_Row = tuple[float, float, float, float]


class _Foreign(BaseModel, allow_inf_nan=False):
    """Other tools add keys of their own, which are passed over."""


class _Numbers(_Foreign):
    data: list[float]


class _Nine(_Foreign):
    data: Annotated[list[float], Field(min_length=9, max_length=9)]


class _Twelve(_Foreign):
    data: Annotated[list[float], Field(min_length=12, max_length=12)]


class _CameraInfo(_Foreign):
    image_width: _Side
    image_height: _Side
    camera_matrix: _Nine
    distortion_model: Literal["plumb_bob", "rational_polynomial"] = "plumb_bob"
    distortion_coefficients: _Numbers
    rectification_matrix: _Nine
    projection_matrix: _Twelve


class _Camera(_Foreign):
    camera_model: Literal["pinhole"]
    intrinsics: _Row
    distortion_model: Literal["radtan", "none"]
    distortion_coeffs: Annotated[list[float], Field(max_length=4)]
    resolution: tuple[_Side, _Side]
    T_cam_imu: tuple[_Row, _Row, _Row, _Row] | None = None
    timeshift_cam_imu: Annotated[float, Field(ge=-0.3, le=0.3)] = 0.0

    def projection(self) -> Projection:
        return Projection(Intrinsics(*self.resolution, *self.intrinsics), (*self.distortion_coeffs, *[0.0] * 5)[:5])


class _NextCamera(_Camera):
    T_cn_cnm1: tuple[_Row, _Row, _Row, _Row]


class _Chain(_Foreign):
    cam0: _Camera
    cam1: _NextCamera | None = None


def import_files(paths: Sequence[Path], base: Calibration) -> tuple[Calibration, bool]:
    """`base` with what one camchain, or one or two `camera_info` files, hold; and whether that includes the pose."""
    files = [YamlFile(path, "camera_info or Kalibr") for path in paths]
    is_chain = [any(name.lower().startswith("cam") and name[-1].isdigit() for name in file.values) for file in files]
    if len(files) > (1 if any(is_chain) else 2):
        raise InputError(f"{len(files)} files are given; give one Kalibr camchain, or a left and a right camera_info")
    chain = files[0].read(_Chain, _ALLOWED) if is_chain[0] else None
    lens = _chain_lenses(chain, files[0]) if chain else _ros_lenses(files)
    rig = lens if isinstance(lens, StereoRig) else None
    if not rig and base.lenses:
        raise InputError(f"{paths[0]} has one lens, but the calibration is of a stereo pair; give both lenses")
    reported = lens if isinstance(lens, Projection) else None
    result = replace(base, lenses=rig, reported_lens=reported, held_out_error_mm=None)
    if chain is None or chain.cam0.T_cam_imu is None:
        return result, False

    link, camera_from_imu = base.mount.parent_link, _rigid(chain.cam0.T_cam_imu, files[0].places["cam0.T_cam_imu"])
    pose = rigid(shift_m=_IMU_IN_LINK_M[link]) @ np.linalg.inv(_rectified_from_raw(rig) @ camera_from_imu)
    if pose[2, 2] > -0.15 or pose[0, 2] < -0.15:
        raise InputError(
            f"{files[0].places['cam0.T_cam_imu']}, the camera would not look down and ahead; T_cam_imu must be against "
            f"the robot's IMU in its {link}, and not the camera's own. Delete it to import the lenses alone"
        )
    return replace(result, mount=Mount(link, pose, chain.cam0.timeshift_cam_imu)), True


def ros_files(calibration: Calibration) -> dict[str, str]:
    """The text of each `camera_info` file, by its name. They have no place for the pose."""
    rig, lenses = calibration.lenses, _lenses(calibration)
    files = {}
    for side, lens in enumerate(lenses):
        name = ("left", "right")[side] if rig else "depth"
        projection = np.hstack([Projection(rig.intrinsics if rig else lens.pinhole).matrix, np.zeros((3, 1))])
        if rig and side:
            projection[0, 2:] += rig.offset_px, -rig.intrinsics.fx * rig.baseline_m
        values = {
            "image_width": lens.pinhole.width,
            "image_height": lens.pinhole.height,
            "camera_name": f"{mount_name(calibration.mount)}_{name}",
            "camera_matrix": _matrix(lens.matrix),
            "distortion_model": "plumb_bob",
            "distortion_coefficients": _matrix(np.array([lens.distortion])),
            "rectification_matrix": _matrix(rig.rotations[side] if rig else np.eye(3)),
            "projection_matrix": _matrix(projection),
        }
        files[f"{name}.yaml"] = as_yaml(values)
    return files


def kalibr_files(calibration: Calibration) -> dict[str, str]:
    """The text of the camchain, by its name."""
    rig, mount = calibration.lenses, calibration.mount
    raw_in_link = mount.parent_from_camera @ _rectified_from_raw(rig)
    camera_from_imu = np.linalg.inv(raw_in_link) @ rigid(shift_m=_IMU_IN_LINK_M[mount.parent_link])
    chain: dict[str, Any] = {}
    for index, lens in enumerate(_lenses(calibration)):
        if lens.distortion[4]:
            raise InputError(f"a lens has k3 = {lens.distortion[4]:g}, which Kalibr cannot hold; export it for ROS")
        pinhole, camera = lens.pinhole, {}
        if rig and index:
            camera_from_imu = rig.right_from_left @ camera_from_imu
            camera["T_cn_cnm1"] = _listed(rig.right_from_left)
        chain[f"cam{index}"] = camera | {
            "T_cam_imu": _listed(camera_from_imu),
            "cam_overlaps": [1 - index] if rig else [],
            "camera_model": "pinhole",
            "distortion_coeffs": _listed(lens.distortion[:4]),
            "distortion_model": "radtan",
            "intrinsics": _listed((pinhole.fx, pinhole.fy, pinhole.cx, pinhole.cy)),
            "resolution": [pinhole.width, pinhole.height],
            "rostopic": f"/cam{index}/image_raw",
            "timeshift_cam_imu": mount.time_offset_s,
        }
    return {"camchain-imucam.yaml": f"# The IMU is the robot's, in its {mount.parent_link}.\n{as_yaml(chain)}"}


def _chain_lenses(chain: _Chain, file: YamlFile) -> Projection | StereoRig:
    if chain.cam1 is None:
        return chain.cam0.projection()
    right_from_left = _rigid(chain.cam1.T_cn_cnm1, file.places["cam1.T_cn_cnm1"])
    return rig_of(chain.cam0.projection(), chain.cam1.projection(), right_from_left)


def _ros_lenses(files: Sequence[YamlFile]) -> Projection | StereoRig:
    # Only the right camera's projection holds the baseline, which tells the two apart.
    read = sorted(
        ((f.read(_CameraInfo, _ALLOWED), f) for f in files), key=lambda one: -one[0].projection_matrix.data[3]
    )
    lenses, rotations = [], []
    for info, file in read:
        distortion = info.distortion_coefficients.data
        if any(distortion[5:]):
            raise InputError(f"{file.path} has more than five distortion terms; calibrate it again as plumb_bob")
        size = info.image_width, info.image_height
        lenses.append(Projection.from_matrix(size, info.camera_matrix.data, distortion))
        rotation = np.eye(4)
        rotation[:3, :3] = np.reshape(info.rectification_matrix.data, (3, 3))
        rotations.append(_rigid(rotation, file.places["rectification_matrix"]))
    focal_px, _, _, shift_px = read[-1][0].projection_matrix.data[:4]
    if len(read) == 1 and not shift_px:
        return lenses[0]
    if len(read) == 1 or read[0][0].projection_matrix.data[3] or not shift_px or focal_px <= 0:
        raise InputError(
            f"{' and '.join(str(file.path) for file in files)}: a stereo pair needs the left camera's file, whose "
            "projection_matrix has a fourth number of 0, and the right's, where it is negative; give both"
        )
    return rig_of(lenses[0], lenses[1], rotations[1].T @ rigid(shift_m=(shift_px / focal_px, 0, 0)) @ rotations[0])


def _lenses(calibration: Calibration) -> Sequence[Projection]:
    if calibration.lenses:
        return projections(calibration.lenses)
    if calibration.reported_lens is None:
        raise InputError("the calibration holds no lens, which both formats need; run `hazardctl calibrate`")
    return [calibration.reported_lens]


def _rectified_from_raw(rig: StereoRig | None) -> Floats:
    return from_parts(rig.rotations[0]) if rig else np.eye(4)


def _rigid(rows: Any, place: str) -> Floats:
    """Rounding is forgiven and removed."""
    transform = np.array(rows, float)
    u, stretches, vt = np.linalg.svd(transform[:3, :3])
    if np.abs(stretches - 1).max() > 0.01 or np.linalg.det(u @ vt) < 0 or transform[3].tolist() != [0, 0, 0, 1]:
        raise InputError(f"{place}, the matrix is not that of a rotation or a rigid motion; write it row by row")
    transform[:3, :3] = u @ vt
    return transform


def _matrix(matrix: Floats) -> dict[str, Any]:
    return {"rows": matrix.shape[0], "cols": matrix.shape[1], "data": _listed(matrix.ravel())}


def _listed(values: Any) -> Any:
    return (np.round(values, 10) + 0.0).tolist()
