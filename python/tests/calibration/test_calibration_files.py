"""The calibration file, as users save it, and other tools' files."""

import os
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml

from hazardctl.calibration.exchange import import_files, kalibr_files, ros_files
from hazardctl.calibration.file import Calibration, load_calibration, save_calibration
from hazardctl.calibration.lenses import rig_of
from hazardctl.calibration.projection import Projection
from hazardctl.errors import InputError
from hazardctl.perception.camera import Intrinsics
from hazardctl.perception.mounts import NOMINAL_MOUNTS
from hazardctl.perception.source import Mount
from hazardctl.transforms import apply, camera_angles_rad, camera_pose, gap, rigid

LEFT = Projection(Intrinsics(640, 480, 480.5, 481.0, 322.0, 236.5), (-0.12, 0.03, 0.001, -0.0005, 0.0))
RIGHT = Projection(Intrinsics(640, 480, 476.0, 476.5, 315.0, 244.0), (-0.13, 0.02, 0.0, 0.001, 0.0))
RIG = rig_of(LEFT, RIGHT, rigid((0.01, -0.02, 0.015), (-0.06, 0.001, 0.002)))
MOUNT = Mount("torso_link", camera_pose((0.06, 0.02, 0.42), (0.05, 0.8, -0.1)), -0.012)
STEREO, BLANK = Calibration("pair", "0012", MOUNT, RIG, 0.5), Calibration("", "", NOMINAL_MOUNTS["head"])
TYPED = """\
format_version: 1
camera_serial: 012300  # on its label
parent_link: pelvis
position_m: [1e-1, 0, -.01]
roll_pitch_yaw_deg:
  - 0
  - +47
  - 0
time_offset_s: 1e-3
"""


def written(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    return [folder / name for name in files]


def assert_same_rig(rig):
    assert (rig.left, rig.right, rig.right_distortion) == (RIG.left, RIG.right, RIG.right_distortion)
    assert rig.right_from_left == pytest.approx(RIG.right_from_left, abs=2e-6)


@pytest.mark.parametrize("angles_deg", [(3, 47, -8), (180, 40, 0), (10, 90, 30), (-170, -20, 179)])
def test_angles_give_the_pose_back_even_straight_down(angles_deg):
    pose = camera_pose((0, 0, 0), np.radians(angles_deg))
    assert camera_pose((0, 0, 0), camera_angles_rad(pose)) == pytest.approx(pose)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, encoding):
    (path := tmp_path / "c.yaml").write_bytes(TYPED.replace("\n", "\r\n").encode(encoding))
    calibration = load_calibration(path)
    assert (calibration.camera_serial, calibration.mount.time_offset_s) == ("012300", 0.001)
    assert calibration.mount.parent_from_camera == pytest.approx(NOMINAL_MOUNTS["waist"].parent_from_camera)
    with pytest.raises(InputError, match="'012300', but the camera is '12300'"):
        calibration.check_serial("12300")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("time_offset_s", "time_ofset", "line 9, 'time_ofset' is not a setting; did you mean time_offset_s"),
        ("time_offset_s: 1e-3", "", "time_offset_s is missing"),
        ("1e-3", "12", "time_offset_s is '12'; it must be a number from -0.3 to 0.3"),
        ("1e-1, 0, -.01", "100, 0, -10", r"line 4, position_m is a list, \[100, 0, -10\]; it must be three"),
        ("1e-1, 0, -.01", "0,1, 0, 0", "position_m is a list of 4"),
        ("1e-1, 0, -.01", "0.1, 0", "position_m is a list"),
        ("+47", "nan", "roll_pitch_yaw_deg"),
        ("version: 1", "version: 2\nnew_key: 1", "this release reads 1; upgrade"),
        ("1e-3", "0\nlenses: {left: {focal: 1}}", "'focal' is not a setting; did you mean focal_px"),
        ("1e-3", "&a [*a]", "nested too deeply"),
    ],
)
def test_a_wrong_file_is_refused_with_its_line_and_a_remedy(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load_calibration(*written(tmp_path, {"c.yaml": TYPED.replace(old, new)}))


def test_saving_keeps_the_previous_file_and_a_failure_loses_nothing(tmp_path, monkeypatch):
    (path,) = written(tmp_path, {"c.yaml": TYPED})
    previous = save_calibration(STEREO, path)
    assert save_calibration(STEREO, path) is None
    assert previous.read_text() == TYPED
    with pytest.raises(InputError, match="time_offset_s"):
        save_calibration(replace(STEREO, mount=replace(MOUNT, time_offset_s=2.0)), path)
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    with pytest.raises(OSError, match="Bad file"):
        save_calibration(BLANK, path)
    assert sorted(tmp_path.iterdir()) == [previous, path]
    loaded = load_calibration(path)
    assert_same_rig(loaded.lenses)
    assert (loaded.camera_serial, loaded.mount.parent_link, loaded.mount.time_offset_s) == (
        "0012",
        "torso_link",
        -0.012,
    )
    assert max(gap(loaded.mount.parent_from_camera, MOUNT.parent_from_camera)) < 2e-5


def test_camera_info_rectifies_as_ros_defines_it_and_reads_back_in_either_order(tmp_path):
    files, point_m = ros_files(STEREO), np.array([[0.2, -0.1, 1.0]])
    rectified_m = np.append(RIG.rotations[0] @ point_m[0], 1)
    for text, lens, pose in zip(files.values(), (LEFT, RIGHT), (np.eye(4), RIG.right_from_left), strict=True):
        info = yaml.safe_load(text)
        k, d, r, p = (np.reshape(m["data"], (m["rows"], m["cols"])) for m in info.values() if isinstance(m, dict))
        seen_px = cv2.undistortPoints(lens.pixels(apply(pose, point_m))[None], k, d, R=r, P=p)
        assert seen_px.ravel() == pytest.approx((p @ rectified_m)[:2] / rectified_m[2], abs=0.01)
    calibration, posed = import_files(written(tmp_path, files)[::-1], BLANK)
    assert_same_rig(calibration.lenses)
    assert not posed


def test_a_camchain_reads_back_with_its_pose(tmp_path):
    calibration, posed = import_files(written(tmp_path, kalibr_files(STEREO)), BLANK)
    assert_same_rig(calibration.lenses)
    assert posed
    assert calibration.mount.time_offset_s == MOUNT.time_offset_s
    assert calibration.mount.parent_from_camera == pytest.approx(MOUNT.parent_from_camera, abs=1e-6)


def test_t_cam_imu_takes_a_point_from_the_robots_imu_to_the_camera():
    level = Calibration("", "", Mount("pelvis", camera_pose((0.14525, 0, -0.08339), (0, 0, 0))), reported_lens=LEFT)
    (text,) = kalibr_files(level).values()
    ahead_and_left_of_imu_m = (1.0, 0.2, 0.0, 1.0)
    assert np.dot(yaml.safe_load(text)["cam0"]["T_cam_imu"], ahead_and_left_of_imu_m) == pytest.approx(
        (-0.2, 0, 0.9, 1)
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"T_cam_imu": np.eye(4).tolist()}, "not the camera's own"),
        ({"T_cam_imu": rigid(shift_m=(0.1, 0, 0)).T.tolist()}, "row by row"),
        ({"distortion_model": "equidistant"}, "fisheye"),
        ({"intrinsics": [1, 2, 3]}, "four numbers"),
    ],
)
def test_a_camchain_that_would_mislead_is_refused(tmp_path, changes, message):
    chain = yaml.safe_load(*kalibr_files(STEREO).values())
    chain["cam0"] |= changes
    with pytest.raises(InputError, match=message):
        import_files(written(tmp_path, {"chain.yaml": yaml.dump(chain)}), BLANK)


def test_half_a_pair_or_a_misspelt_key_is_refused(tmp_path):
    left, right = written(tmp_path, ros_files(STEREO))
    for paths, base, message in (
        ([right], BLANK, "give both"),
        ([left, left], BLANK, "both"),
        ([left], STEREO, "both"),
    ):
        with pytest.raises(InputError, match=message):
            import_files(paths, base)
    left.write_text(left.read_text().replace("camera_matrix", "camera_matix"))
    with pytest.raises(InputError, match="camera_matrix is missing; is 'camera_matix' meant"):
        import_files([left], BLANK)
