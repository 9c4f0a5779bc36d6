"""The solver, on corners that OpenCV projects from a known truth."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from hazardctl import _core
from hazardctl.calibration.board import CORNERS_M, Sighting
from hazardctl.calibration.file import Calibration
from hazardctl.calibration.hand_eye import FOOT, Recording, solve
from hazardctl.calibration.poses import LEG_POSES_RAD
from hazardctl.calibration.projection import Projection
from hazardctl.calibration.verdict import judge
from hazardctl.errors import HazardctlError
from hazardctl.perception.camera import Intrinsics
from hazardctl.perception.mounts import NOMINAL_MOUNTS, pelvis_from_camera
from hazardctl.perception.source import Mount
from hazardctl.transforms import apply, gap, rigid

LENS = Projection(Intrinsics(1280, 720, 915, 920, 631, 366), (0.1, -0.2, 0.002, -0.001, 0.05))
BOARD = rigid((np.pi, 0, 0), (0.3, 0.02, -0.04)) @ rigid((0.05, -0.1, 1.4))


def holder(name, turn_rad=(0.1, -0.12, 0.07), offset_s=0.045):
    nominal = NOMINAL_MOUNTS[name]
    return Mount(nominal.parent_link, nominal.parent_from_camera @ rigid(turn_rad, (0.02, -0.015, 0.015)), offset_s)


def record(mount, poses_rad, board_at=lambda links, time_s: links[FOOT] @ BOARD, zeros_deg=(0,) * 6, scale=1.0):
    """The leg takes a second from each pose to the next."""
    rng, times_s = np.random.default_rng(0), np.arange(0, len(poses_rad) - 1, 0.01)
    q_rad = np.tile(_core.FootstepSpec().default_pose_rad, (len(times_s), 1))
    eased = times_s - np.sin(2 * np.pi * times_s) / (2 * np.pi)
    q_rad[:, :6] = np.transpose([np.interp(eased, range(len(poses_rad)), joint) for joint in np.transpose(poses_rad)])
    sightings = []
    for time_s, measured_rad in zip(times_s[50:-30:50], q_rad[50:-30:50], strict=True):
        true_rad = measured_rad + np.pad(np.radians(zeros_deg), (0, 23))
        board = np.linalg.inv(pelvis_from_camera(mount, true_rad)) @ board_at(_core.link_poses(true_rad), time_s)
        points_m = apply(board, CORNERS_M * scale)
        pixels = cv2.projectPoints(points_m, np.zeros(3), np.zeros(3), LENS.matrix, np.array(LENS.distortion))[0]
        pixels = pixels.reshape(-1, 2) + rng.normal(0, 0.1, (len(CORNERS_M), 2))
        sightings.append(Sighting(time_s - mount.time_offset_s, np.arange(len(CORNERS_M)), pixels))
    return Recording(times_s, q_rad, sightings, [index // 2 for index in range(len(sightings))])


def result_of(recording, link):
    solution = solve(recording, LENS, link)
    return judge(Calibration("", "", Mount(link, solution.parent_from_camera)), solution, LENS.pinhole)


@pytest.mark.parametrize(
    ("name", "mount"),
    [("waist", holder("waist")), ("head", holder("head", offset_s=-0.15)), ("waist", holder("waist", (0, 0, 3.1)))],
    ids=["waist", "head", "upside down"],
)
def test_it_finds_the_pose_and_the_clock_despite_a_shrunken_print_and_wrong_joint_zeros(name, mount):
    recording = record(mount, LEG_POSES_RAD[name], zeros_deg=(0, 0.6, -0.5, 0.8, -0.4, 0.5), scale=0.96)
    result = result_of(recording, mount.parent_link)
    error_m, error_rad = gap(result.solution.parent_from_camera, mount.parent_from_camera)
    assert error_m < 2 * result.solution.doubt_m < 0.003
    assert error_rad < 2 * result.solution.doubt_rad < np.radians(0.3)
    assert result.solution.time_offset_s == pytest.approx(mount.time_offset_s, abs=0.001)
    assert result.verdict == "good"
    assert "printed at 96%" in result.advice[0]


def test_an_error_in_the_hip_pitch_zero_passes_unnoticed_into_the_pitch():
    mount = holder("waist")
    result = result_of(record(mount, LEG_POSES_RAD["waist"], zeros_deg=(1, 0, 0, 0, 0, 0)), "pelvis")
    assert result.verdict == "good"
    assert np.degrees(gap(result.solution.parent_from_camera, mount.parent_from_camera)[1]) == pytest.approx(
        1, abs=0.05
    )


def test_a_misread_corner_does_no_harm():
    mount = holder("waist")
    recording = record(mount, LEG_POSES_RAD["waist"])
    recording.sightings[7].pixels[3] += 30
    assert gap(solve(recording, LENS, "pelvis").parent_from_camera, mount.parent_from_camera)[0] < 0.001


def test_a_board_that_slips_is_poor_and_leaves_the_saved_file_alone(tmp_path):
    def slipping(links, time_s):
        return links[FOOT] @ BOARD @ rigid(shift_m=(0.025 * (time_s > 7), 0, 0))

    result = result_of(record(holder("waist"), LEG_POSES_RAD["waist"], slipping), "pelvis")
    (path := tmp_path / "calibration.yaml").write_text("the old one")
    assert (result.verdict, result.store(path)["file"], path.read_text()) == ("poor", None, "the old one")
    assert cv2.imread(str(tmp_path / "calibration.rejected.png")).std() > 10


def test_the_head_camera_taken_for_a_waist_one_is_named():
    result = result_of(record(holder("head"), LEG_POSES_RAD["head"]), "pelvis")
    assert result.verdict == "poor"
    assert "--mount head" in result.advice[0]


def test_poses_that_cannot_determine_the_answer_are_refused():
    mount, poses_rad = holder("waist"), np.array(LEG_POSES_RAD["waist"])
    with pytest.raises(HazardctlError, match="the foot must turn about two axes"):
        solve(record(mount, poses_rad * (1, 0, 0, 1, 1, 0)), LENS, "pelvis")
    with pytest.raises(HazardctlError, match=r"the board must turn .* fix it to the left foot"):
        solve(record(mount, poses_rad, lambda links, _: links[FOOT + 6] @ BOARD), LENS, "pelvis")
    with pytest.raises(HazardctlError, match="in 5 poses, and 8 are needed"):
        solve(record(mount, poses_rad[:6]), LENS, "pelvis")
    with pytest.raises(HazardctlError, match="in 0 poses"):
        solve(replace(record(mount, poses_rad), sightings=[], poses=[]), LENS, "pelvis")
