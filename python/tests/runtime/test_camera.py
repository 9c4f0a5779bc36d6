"""Choosing a real camera, and what a run does when it ails. A stand-in plays the device."""

import re
import time
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hazardctl import _core
from hazardctl.calibration.file import Calibration, default_calibration_path, save_calibration
from hazardctl.errors import InputError
from hazardctl.perception.mounts import NOMINAL_MOUNTS
from hazardctl.perception.robot_clock import RobotClock
from hazardctl.perception.source import WAIST_OPTICS, CameraError, Capture
from hazardctl.runtime import camera_watch
from hazardctl.runtime.camera_choice import CameraChoice, choose_camera
from hazardctl.runtime.camera_feed import Feed, offering
from hazardctl.runtime.camera_watch import Condition, Opened, watch
from hazardctl.runtime.channel import FRAME, Channel
from hazardctl.runtime.mapper import Mapper
from hazardctl.runtime.settings import Settings, load_settings
from hazardctl.transforms import rigid

OPTICS = replace(WAIST_OPTICS, model="D435i", serial="123")
WAIST = NOMINAL_MOUNTS["waist"]
STANDING_RAD = _core.FootstepSpec().default_pose_rad
HEIGHT_M = -(_core.link_poses(STANDING_RAD)[6] @ (*_core.SOLE_IN_FOOT_M, 1))[2]
ROBOT_AHEAD_S = 1234.5


def floor(pitch_deg=0.0, time_s=0.0):
    pose = WAIST.parent_from_camera @ rigid((np.radians(pitch_deg), 0, 0))
    depth_m = -(HEIGHT_M + pose[2, 3]) / (OPTICS.depth.rays() @ pose[2, :3])
    return Capture(time_s, np.full((*depth_m.shape, 3), 128, np.uint8), depth_m.astype(np.float32))


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("HAZARDCTL_RUNTIME_DIR", str(tmp_path / "run"))


def news_of(monkeypatch, script, optics=OPTICS, **settings):
    """Each opening and each reading takes the script's next entry, and raises it if it is a trouble's name."""
    entries = iter(script)

    def take(*_):
        entry = next(entries, "the end")
        if isinstance(entry, str):
            raise EOFError if entry == "the end" else CameraError(entry, entry)
        return entry

    def open_camera(_):
        take()
        return SimpleNamespace(optics=optics, read=take, close=lambda: news.append("closed"))

    monkeypatch.setattr(CameraChoice, "open", open_camera)
    monkeypatch.setattr(camera_watch.time, "sleep", lambda _: None)
    news = []
    with pytest.raises(EOFError):
        for event in watch(CameraChoice(Settings(**{"calibration": "waist", **settings}))):
            if isinstance(event, Condition):
                news.append(event.error.fault_name if event.error else "well")
            else:
                news.append("opened" if isinstance(event, Opened) else "image" if event.depth_m.any() else "blank")
    return " ".join(news)


def test_a_camera_that_is_busy_or_unplugged_is_named_once_and_opened_again(monkeypatch):
    news = news_of(monkeypatch, ["busy", "busy", None, floor(), "unplugged", "unplugged", None, floor()])
    assert news == "camera_busy opened well image closed camera_unplugged opened well image closed"


def test_a_frozen_camera_is_waited_for_and_then_restarted(monkeypatch):
    news = news_of(monkeypatch, [None, "frozen", floor(), *["frozen"] * 12, None, floor()])
    assert news == "opened camera_frozen well image camera_frozen closed opened well image closed"


@pytest.mark.parametrize("image", ["depth_m", "rgb"])
def test_either_lens_covered_shows_the_map_nothing_and_stops_the_walk_if_it_lasts(monkeypatch, image):
    covered = replace(floor(), **{image: np.zeros_like(getattr(floor(), image))})
    news = news_of(monkeypatch, [None, covered, floor(), covered, covered, floor()])
    assert news == "opened blank image blank camera_covered blank well image closed"


def test_no_image_is_used_without_colour_or_a_mount_unless_the_operator_accepts_that(monkeypatch):
    script, colourless = [None, replace(floor(), rgb=None)], replace(OPTICS, colour=None)
    assert news_of(monkeypatch, script, colourless) == "camera_colourless closed"
    assert news_of(monkeypatch, script, colourless, geometry_only=True) == "opened image closed"
    assert news_of(monkeypatch, script, calibration=None) == "camera_uncalibrated closed"


def test_the_users_calibration_places_only_its_own_camera():
    save_calibration(Calibration("D435i", "123", NOMINAL_MOUNTS["head"]), default_calibration_path())
    choice = choose_camera(Settings(), None, moves=True)
    assert choice.placement(OPTICS).mount.parent_link == "torso_link"
    with pytest.raises(CameraError, match=r"'123'.*'456'.*calibrate"):
        choice.placement(replace(OPTICS, serial="456"))
    nominal = choose_camera(Settings(calibration="waist"), None, moves=True).placement(OPTICS)
    assert nominal.mount is WAIST and nominal.slack_rad > choice.placement(OPTICS).slack_rad


def test_a_rehearsal_takes_the_simulators_camera_and_not_the_real_ones_calibration(tmp_path):
    settings = Settings(calibration=str(tmp_path / "real.yaml"))
    save_calibration(Calibration("D435i", "123", NOMINAL_MOUNTS["head"]), tmp_path / "real.yaml")
    frames = Channel.create(FRAME)
    with offering(Feed(frames.address, replace(WAIST_OPTICS, model="offered")), 7):
        choice = choose_camera(settings, 7, moves=True)
        with closing(choice.open()) as camera:
            assert camera.optics.model == "offered"
            assert choice.placement(camera.optics).mount.parent_link == "pelvis"
    assert choose_camera(settings, 7, moves=True) is None


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"camera": "walk.bag"}, "--dry-run"),
        ({"camera": "simulator"}, "the robot is real"),
        ({"calibration": "lost.yaml"}, "cannot read"),
    ],
)
def test_a_real_robot_refuses(settings, words):
    with pytest.raises(InputError, match=words):
        choose_camera(Settings(**settings), None, moves=True)


def test_paths_in_the_settings_start_at_the_file_and_names_stay_names(tmp_path):
    path = tmp_path / "settings.yaml"
    path.write_text("camera: realsense.bag\ncalibration: head\nhazard_model: mine.onnx\n")
    settings = load_settings(path, stereo_model=Path("here.onnx"))
    assert (settings.camera, settings.calibration) == (str(tmp_path / "realsense.bag"), "head")
    assert (settings.hazard_model, settings.stereo_model) == (tmp_path / "mine.onnx", Path("here.onnx"))
    path.write_text("camera: realsense:0123\ncalibration: head.yaml\n")
    settings = load_settings(path)
    assert (settings.camera, settings.calibration) == ("realsense:0123", str(tmp_path / "head.yaml"))


@dataclass(frozen=True)
class StandIn(CameraChoice):
    """Stamps its images as a real camera does, and takes its pitch from a file."""

    pitch_file: Path | None = None

    def open(self):
        def read(_):
            return floor(float(self.pitch_file.read_text() or 4), time.monotonic() - 0.05)

        return SimpleNamespace(optics=OPTICS, read=read, close=lambda: None)


def test_a_bumped_holder_keeps_the_map_from_the_robot_until_it_is_put_right(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3])  # The perception process imports `StandIn`.
    pitch_file, clock = tmp_path / "pitch", RobotClock()
    calibration = Calibration("D435i", "123", replace(WAIST, time_offset_s=-0.0305))

    def balance_until(done, epoch=1):
        give_up_s = time.monotonic() + 30
        while not done():
            assert time.monotonic() < give_up_s, mapper.trouble
            time.sleep(0.005)
            now_s = time.monotonic()
            clock.observe(now_s + ROBOT_AHEAD_S, now_s)
            pose = _core.BodyPose(now_s + ROBOT_AHEAD_S, (0, 0, HEIGHT_M), np.eye(3), STANDING_RAD)
            mapper.follow(SimpleNamespace(odometry_epoch=epoch, balancing=True, stepping=False, pose=pose))
            record = mapper.fuse(_core.Goal.stand())
            if record is not None:
                assert mapper.floor.time_s == pytest.approx(record["capture_time_s"] + ROBOT_AHEAD_S - 0.0305, abs=1e-4)

    pitch_file.write_text("4")
    with closing(Mapper(StandIn(Settings(geometry_only=True), None, calibration, pitch_file), clock)) as mapper:
        balance_until(lambda: mapper.trouble and mapper.trouble.trouble == "moved")
        assert re.search(r"seen (3.9|4.0) degrees", str(mapper.trouble)) and not mapper.trusted
        pitch_file.write_text("0")
        balance_until(lambda: mapper.trusted)
        assert mapper.trouble is None
        balance_until(lambda: not mapper.trusted, epoch=2)
