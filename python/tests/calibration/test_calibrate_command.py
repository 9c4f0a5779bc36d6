"""The command as a user runs it, the board as it is printed, and the lenses."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from hazardctl.calibration.board import CORNERS_M, Sighting, find_board
from hazardctl.calibration.file import load_calibration
from hazardctl.calibration.lenses import LensSurvey
from hazardctl.calibration.printing import PAPERS_MM, board_pdf
from hazardctl.calibration.projection import Projection
from hazardctl.errors import HazardctlError, InputError
from hazardctl.perception.camera import Intrinsics
from hazardctl.perception.mounts import NOMINAL_MOUNTS
from hazardctl.runtime import calibrate as on_robot
from hazardctl.runtime.settings import Settings
from hazardctl.sim.calibration_bench import Bench
from hazardctl.transforms import apply, camera_pose, gap, rigid

SHIPPED = Path(__file__).parents[3] / "calibration"


@pytest.fixture
def calibrate(tmp_path, monkeypatch):
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))

    def run(*arguments):
        command = [sys.executable, "-m", "hazardctl", "calibrate", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    return run


def test_a_rehearsal_finds_the_holder_and_leaves_the_real_calibration_alone(calibrate, tmp_path):
    done = calibrate("--sim", "--seed", 1_000_000, "--mount", "head", "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (report["verdict"], "Pose 16 of 16" in done.stderr) == ("good", True)
    assert report["true_error_mm"] < 3 < 10 < report["off_nominal_mm"]
    assert report["true_error_deg"] < 0.3 < 4 < report["off_nominal_deg"]
    assert report["true_error_ms"] < 3
    saved, truth = (load_calibration(Path(report[key])).mount.parent_from_camera for key in ("file", "true_holder"))
    assert gap(saved, truth)[0] * 1e3 == pytest.approx(report["true_error_mm"], abs=0.03)
    assert not (tmp_path / "XDG_CONFIG_HOME/hazardctl").exists()

    assert calibrate("export", "kalibr", report["file"]).returncode == 0
    assert calibrate("import", "camchain-imucam.yaml", "--mount", "head", "--serial", "007").returncode == 0
    real = shutil.copy(tmp_path / "XDG_CONFIG_HOME/hazardctl/calibration.yaml", tmp_path / "real.yaml")
    assert load_calibration(real).mount.parent_from_camera == pytest.approx(saved)
    refused = calibrate("--sim", "--out", real)
    assert (refused.returncode, load_calibration(real).camera_serial) == (2, "007")


def test_lenses_are_solved_from_rendered_images():
    bench = Bench("waist", stereo=True, seed=1_000_000)
    rig = bench.solve_lenses(lambda _: None)
    assert rig.left.fx == pytest.approx(bench.lenses[0].pinhole.fx, rel=0.003)
    assert rig.right.cy == pytest.approx(bench.lenses[1].pinhole.cy, abs=1.5)
    assert rig.baseline_m * bench.print_scale == pytest.approx(np.linalg.norm(bench.right_from_left[:3, 3]), rel=0.005)


def test_a_board_that_moves_is_not_kept_and_one_that_never_tilts_is_refused():
    lens, survey = Projection(Intrinsics(640, 480, 480, 480, 320, 240)), LensSurvey((640, 480))
    for x_m in np.linspace(-0.2, 0.2, 6):
        for y_m in np.linspace(-0.15, 0.15, 5):
            boards = (rigid(shift_m=(x_m - baseline_m, y_m, 0.5)) for baseline_m in (0, 0.06))
            pair = [Sighting(0, np.arange(len(CORNERS_M)), lens.pixels(apply(board, CORNERS_M))) for board in boards]
            assert [survey.add(*pair) for _ in range(3)] == [False, True, False]
    assert not survey.done
    with pytest.raises(HazardctlError, match=r"cannot determine the lenses.*tilt the board"):
        survey.solve()


def test_new_lenses_outlive_a_sweep_that_fails_but_do_not_pass_for_a_calibration(tmp_path, monkeypatch):
    lens, rng, opened = Projection(Intrinsics(640, 480, 480, 480, 320, 240)), np.random.default_rng(0), []

    def pairs():
        """Each "image" is the sighting in it."""
        while True:
            board = rigid(rng.uniform(-0.6, 0.6, 3), (*rng.uniform(-0.2, 0.2, 2), 0.5))
            points_m = (apply(board, CORNERS_M) - (baseline_m, 0, 0) for baseline_m in (0, 0.06))
            yield from [(0.0, *(Sighting(0, np.arange(len(CORNERS_M)), lens.pixels(p)) for p in points_m))] * 2

    def sweep(settings, link, mount, opener, screen):
        opened.append(opener.keywords["lenses"])
        raise HazardctlError("stopped")

    shown = pairs()
    pair = SimpleNamespace(size=(640, 480), model="m", serial="1", read_pair=lambda _: next(shown), close=lambda: None)
    monkeypatch.setattr(on_robot.devices, "open_stereo_pair", lambda _: pair)
    monkeypatch.setattr(on_robot, "find_board", lambda image, _: image)
    monkeypatch.setattr(on_robot, "resolve_link", lambda _: ("robot0", 0))
    monkeypatch.setattr(on_robot, "sweep", sweep)
    for _ in range(2):
        with pytest.raises(HazardctlError, match="stopped"):
            on_robot.calibrate(Settings(camera="stereo:0"), "waist", tmp_path / "calibration.yaml", False, 2)
        pair.read_pair = None
    assert [rig.baseline_m for rig in opened] == pytest.approx([0.06, 0.06], abs=1e-4)
    assert not (tmp_path / "calibration.yaml").exists()
    with pytest.raises(InputError, match="--mount head"):
        on_robot.calibrate(Settings(), None, tmp_path / "calibration.yaml", False, 2)


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="needs poppler-utils")
@pytest.mark.parametrize("paper", PAPERS_MM)
def test_the_printed_board_is_to_scale(paper):
    for pdf in (board_pdf(paper), (SHIPPED / f"board-{paper}.pdf").read_bytes()):
        page = subprocess.run(["pdftoppm", "-gray", "-r", "127"], input=pdf, capture_output=True, check=True).stdout
        image = cv2.imdecode(np.frombuffer(page, np.uint8), cv2.IMREAD_GRAYSCALE)
        assert np.divide(image.shape[::-1], 5) == pytest.approx(PAPERS_MM[paper], abs=0.3)
        sighting = find_board(image, 0.0)
        assert len(sighting.ids) == len(CORNERS_M)
        from_middle_mm = (sighting.pixels + 0.5) / 5 - np.divide(PAPERS_MM[paper], 2)
        assert from_middle_mm == pytest.approx(CORNERS_M[sighting.ids, :2] * 1e3, abs=0.15)


def test_the_holder_is_drawn_for_the_nominal_mount():
    source = (SHIPPED / "waist_holder.scad").read_text()
    position_mm, tilt_deg = (
        json.loads(re.search(f"{key} = (.*?);", source)[1]) for key in ("camera_position", "tilt_deg")
    )
    pose = camera_pose(np.divide(position_mm, 1e3), (0, np.radians(tilt_deg), 0))
    assert pose == pytest.approx(NOMINAL_MOUNTS["waist"].parent_from_camera)
