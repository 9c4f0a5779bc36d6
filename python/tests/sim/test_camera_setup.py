"""The simulator's cameras, as the options choose and misplace them."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from hazardctl.benchmark.cells import Trial
from hazardctl.benchmark.setup import Parcel, Setup
from hazardctl.calibration.file import Calibration, save_calibration
from hazardctl.calibration.floor_check import read_floor
from hazardctl.errors import InputError
from hazardctl.perception.mounts import NOMINAL_MOUNTS
from hazardctl.runtime.policy_file import policy_path
from hazardctl.sim.camera_setup import CameraSetup
from hazardctl.sim.robot import Scenario, SimulatedRobot
from hazardctl.sim.shutter import Darkroom, Shutter
from hazardctl.transforms import camera_angles_rad


@pytest.mark.parametrize("kind", ["d435i-head", "stereo"])
def test_the_holder_moves_the_images_and_only_a_calibration_tells_the_controller(kind, tmp_path):
    askew = CameraSetup.parse(kind, None, "0,0,20,0,5,0", None)
    late = replace(askew.true_mount, time_offset_s=0.03)
    save_calibration(Calibration("", "", late), tmp_path / "true.yaml")
    known = CameraSetup.parse(kind, None, str(tmp_path / "true.yaml"), tmp_path / "true.yaml")
    robot = SimulatedRobot(Scenario("empty", seed=1_000_000, camera=known), visuals=True)
    with closing(Darkroom(robot.scenario, robot.model)) as darkroom:
        capture = darkroom.develop(1.0, robot.data.qpos)
    assert capture.capture_time_s + known.believed_mount.time_offset_s == pytest.approx(1.0) != capture.capture_time_s
    floors = [
        read_floor(capture.depth_m, setup.optics.depth, setup.believed_mount, robot.data.qpos[7:], (1, 0, 0, 0))
        for setup in (askew, known)
    ]
    assert [np.degrees(np.linalg.norm(floor.tilt_rad[0])) for floor in floors] == pytest.approx([5, 0], abs=0.5)
    assert floors[0].height_m[0] - floors[1].height_m[0] == pytest.approx(0.02, abs=0.002)


def test_a_positive_pitch_looks_further_down():
    turned = CameraSetup.parse("default", None, "0,0,0,0,5,0", None)
    assert np.degrees(camera_angles_rad(turned.true_mount.parent_from_camera)) == pytest.approx([0, 52, 0])
    assert turned.believed_mount is NOMINAL_MOUNTS["waist"]


def test_latency_delays_each_frame():
    shutter, times_s = Shutter(Scenario(camera=CameraSetup(latency_s=0.2))), np.arange(0, 1, 0.002)
    ages_s = [time_s - due[0] for time_s in times_s if (due := shutter.poll(time_s, np.zeros(1)))]
    assert ages_s == pytest.approx([0.23] * 8, abs=0.003)


def test_a_run_with_another_camera_is_another_run():
    cameras = [("default", None, None), ("d435i", None, None), ("d435i", 0.2, None), ("d435i", 0.2, "-5,0,0,0,0,0")]
    setups = [Setup(policy_path("footstep"), camera=CameraSetup.parse(*camera, None)) for camera in cameras]
    assert len({repr(Parcel(setup).fingerprint()) for setup in setups}) == 4
    command = setups[-1].watch_command(Trial("default", "flat", 1, 0.0, 7))
    assert "--camera=d435i --camera-latency=0.2 --holder=-5,0,0,0,0,0" in command


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("d455", None, None), "choose from"),
        (("default", 200, None), "0.2 for 200 ms"),
        (("default", float("nan"), None), "0 to 0.5"),
        (("default", None, "1,2,3"), "X,Y,Z,ROLL,PITCH,YAW"),
        (("default", None, "0,0,0,0,nan,0"), "30 degrees"),
        (("default", None, "lost.yaml"), "cannot read"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        CameraSetup.parse(*options, None)
