"""A bumped holder is noticed, and a floor with things on it is not taken for one."""

import numpy as np
import pytest

from hazardctl import _core
from hazardctl.calibration.floor_check import judge_floor, read_floor
from hazardctl.calibration.hand_eye import FOOT
from hazardctl.perception.camera import WAIST_INTRINSICS
from hazardctl.perception.mounts import NOMINAL_MOUNTS, pelvis_from_camera
from hazardctl.transforms import rigid

Q_RAD = _core.FootstepSpec().default_pose_rad
FLOOR_M = (_core.link_poses(Q_RAD)[FOOT] @ (*_core.SOLE_IN_FOOT_M, 1))[2]


def check(mount="waist", turn_deg=(0, 0, 0), lower_m=0.0, spoil=lambda depth_m: None, imu_pitch_deg=0.0, noise=0.0):
    mount, rng = NOMINAL_MOUNTS[mount], np.random.default_rng(0)
    camera = pelvis_from_camera(mount, Q_RAD) @ rigid(np.radians(turn_deg))
    exact_m = (FLOOR_M + lower_m - camera[2, 3]) / (WAIST_INTRINSICS.rays() @ camera[2, :3])
    readings = []
    for _ in range(6):
        depth_m = (exact_m + rng.normal(0, 0.02, exact_m.shape)) * (rng.random(exact_m.shape) > 0.02)
        spoil(depth_m)
        tilt_rad = np.radians((0, imu_pitch_deg)) + noise * rng.uniform(-0.05, 0.05, 2)
        q_rad = Q_RAD + noise * rng.uniform(-0.05, 0.05, len(Q_RAD))
        readings.append(read_floor(depth_m, WAIST_INTRINSICS, mount, q_rad, np.array([1, *tilt_rad / 2, 0])))
    return judge_floor(readings)


@pytest.mark.parametrize("mount", NOMINAL_MOUNTS)
def test_a_turned_or_slipped_holder_is_noticed_and_measured(mount):
    assert check(mount).verdict == "ok"
    pitched, slipped = check(mount, (3, 0, 0)), check(mount, lower_m=0.05)
    assert (pitched.verdict, slipped.verdict, check(mount, (0, 0, 4)).verdict) == ("bumped",) * 3
    assert np.degrees(pitched.tilt_rad) == pytest.approx(3, abs=0.2)
    assert slipped.height_m == pytest.approx(-0.05, abs=0.005)
    assert "hazardctl calibrate" in pitched.message


def test_a_box_a_puddle_a_slope_or_noisy_sensors_raise_no_alarm():
    def clutter(depth_m):
        depth_m[:70, :90] *= 0.8
        depth_m[80:, 120:190] = 0

    assert check(spoil=clutter).verdict == "ok"
    assert check(spoil=clutter, turn_deg=(4, 0, 0)).verdict == "bumped"
    assert check(imu_pitch_deg=5).verdict == "ok"
    assert check(noise=1).verdict == "ok"


@pytest.mark.parametrize("depth_m", [0.0, 0.3, np.nan])
def test_without_a_floor_it_says_so(depth_m):
    assert check(spoil=lambda image: image.fill(depth_m)).verdict == "unseen"
