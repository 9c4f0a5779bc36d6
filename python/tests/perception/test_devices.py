"""Cameras through OpenCV: real video files, and a stand-in for V4L2 on a pseudo-terminal's device file."""

import os
import queue
import signal
import subprocess
import sys
import time
from contextlib import closing

import cv2
import numpy as np
import pytest

from hazardctl.errors import InputError
from hazardctl.perception.camera import Intrinsics
from hazardctl.perception.devices import is_recording, open_camera, open_colour_camera, open_stereo_pair
from hazardctl.perception.frame_sets import FrameSets
from hazardctl.perception.source import CameraError
from hazardctl.perception.stereo import StereoRig

RIG = StereoRig.rectified(Intrinsics(160, 96, 100.0, 100.0, 79.5, 47.5), 0.06)


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """Eight frames of a reddish wall 1 m away, which slides by, so that only frames of one moment match."""
    folder = tmp_path_factory.mktemp("films")
    grey = cv2.GaussianBlur(np.random.default_rng(0).uniform(0, 200, (96, 240)), (0, 0), 1).astype(np.uint8)
    wall = np.dstack([grey, grey, grey + 50])
    for name, starts in {"left": [0], "right": [6], "both": [0, 6]}.items():
        size = 160 * len(starts), 96
        writer = cv2.VideoWriter(str(folder / f"{name}.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, size)
        for moved in range(0, 32, 4):
            writer.write(np.hstack([wall[:, start + moved :][:, :160] for start in starts]))
        writer.release()
    return folder


@pytest.mark.parametrize("name", ["stereo:{0}/left.avi, {0}/right.avi", "stereo:{0}/both.avi"])
def test_stereo_films_give_depth_until_they_end(films, name):
    name, captures, opened_s = name.format(films), [], time.monotonic()
    assert is_recording(name)
    with closing(open_camera(name, lenses=RIG)) as camera, pytest.raises(CameraError, match="has ended"):
        while True:
            captures.append(camera.read(5))
    assert camera.optics.colour == camera.optics.depth == RIG.intrinsics
    times_s = [capture.capture_time_s for capture in captures]
    assert times_s == sorted(set(times_s))
    assert opened_s + 7 / 30 <= times_s[-1] <= time.monotonic()
    for capture in captures:
        assert np.median(capture.depth_m) == pytest.approx(1.0, abs=0.01)
        assert capture.rgb[..., 0].mean() > capture.rgb[..., 2].mean() + 40


def test_a_pair_without_lenses_gives_raw_images_only(films):
    name = f"stereo:{films}/both.avi"
    with pytest.raises(InputError, match="hazardctl calibrate"):
        open_camera(name)
    with closing(open_stereo_pair(name)) as pair:
        _, left, right = pair.read_pair(1)
    assert pair.size == (160, 96)
    assert abs(left[:, 6:].astype(int) - right[:, :-6]).mean() < 6


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("realsens", "is not a camera; give realsense"),
        ("", "is not a camera"),
        ("stereo", "is not a stereo camera"),
        ("stereo:0,", "is not a stereo camera"),
        ("stereo:0,0", "two different devices"),
        ("stereo:0,1,2", "is not a stereo camera"),
        ("stereo:{0}", "neither a camera nor a video file"),
        ("stereo:{0}/left.avi,{0}/absent.avi", "neither a camera nor a video file"),
        ("stereo:{0}/left.avi", "gives 160x96 images, not 320x96"),
        ("stereo:{0}/notes.md", "not a video that OpenCV can read"),
    ],
)
def test_a_wrong_name_is_refused(films, name, words):
    (films / "notes.md").write_text("notes")
    with pytest.raises(InputError, match=words):
        open_camera(name.format(films), lenses=RIG)


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyrealsense2", None)
    with pytest.raises(InputError, match="pip install pyrealsense2"):
        open_camera("realsense")


def test_a_missing_device_is_unplugged():
    with pytest.raises(CameraError, match="/dev/video9999 is unplugged") as caught:
        open_colour_camera("9999")
    assert caught.value.trouble == "unplugged"


@pytest.fixture
def device(tmp_path):
    """A link to a device file of our own, like those under /dev/v4l/by-id."""
    ours, theirs = os.openpty()
    (tmp_path / "camera").symlink_to(os.ttyname(theirs))
    yield tmp_path / "camera"
    # If pytest leads a session with no terminal, OpenCV's open has made this one its own, and closing it hangs up.
    handler = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.close(ours)
    os.close(theirs)
    signal.signal(signal.SIGHUP, handler)


def test_a_device_that_will_not_stream_names_its_holder(device):
    descriptor = os.open(device, os.O_RDONLY | os.O_NOCTTY)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[descriptor]) as holder:
        os.close(descriptor)
        with pytest.raises(CameraError, match=rf"held by cat \(process {holder.pid}\)") as caught:
            open_colour_camera(str(device))
    assert caught.value.trouble == "busy"


class Driver:
    """Stands in for `cv2.VideoCapture` on V4L2, handing out queued frames oldest first."""

    def __init__(self):
        self.frames = queue.Queue()

    def send(self, stamp_s, value):
        self.frames.put((stamp_s, np.arange(value, value + 12, dtype=np.uint8).reshape(2, 2, 3)))

    def grab(self):
        self.frame = self.frames.get()
        return self.frame is not None

    def retrieve(self):
        return True, self.frame[1]

    def get(self, key):
        return self.frame[0] * 1000 if key == cv2.CAP_PROP_POS_MSEC else 2

    def isOpened(self):
        return True

    def set(self, *_):
        return True

    release = set


def test_a_live_camera_gives_its_newest_frame_at_the_drivers_time(device, monkeypatch):
    driver, now_s = Driver(), time.monotonic()
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: driver)
    for index in range(8):
        driver.send(now_s - 0.8 + 0.1 * index, index)
    with closing(open_colour_camera(str(device))) as camera:
        driver.send(now_s, 7)
        while not driver.frames.empty():
            time.sleep(0.005)
        time_s, rgb = camera.read(1)
        assert time_s == pytest.approx(now_s - 0.1, abs=1e-6)
        assert rgb[0, 0].tolist() == [9, 8, 7]
        with pytest.raises(CameraError, match="gave no new image"):
            camera.read(0.05)

        driver.send(time.time(), 20)
        assert now_s < camera.read(1).capture_time_s <= time.monotonic(), "a stamp on another clock is not believed"

        device.unlink()
        driver.frames.put(None)
        with pytest.raises(CameraError, match="is unplugged"):
            camera.read(5)


def test_streams_are_paired_by_time_however_they_arrive():
    sets = FrameSets(2, apart_s=0.018)
    for index in range(4):
        sets.put(0, index / 30, f"left {index}")
    assert (sets.take(0), sets.silent()) == ([], [1])
    for index in range(2):
        sets.put(1, index / 30 + 0.005, f"right {index}")
    assert [image for _, image in sets.take(0)] == ["left 1", "right 1"]
    assert sets.take(0) == []
    sets.put(1, 1.0, "far later")
    assert (sets.take(0), sets.silent()) == ([], [])
