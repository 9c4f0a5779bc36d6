import fcntl
import os
import pickle
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from hazardctl.errors import HazardctlError, InputError
from hazardctl.runtime.camera_choice import CameraChoice
from hazardctl.runtime.channel import Channel
from hazardctl.runtime.child import Child
from hazardctl.runtime.perception_process import perceive_forever
from hazardctl.runtime.settings import Settings

RECORD = np.dtype([("time_s", "f8"), ("values", "f4", 3)])


def test_a_channel_gives_the_latest_record_once():
    writer = Channel.create(RECORD)
    reader = Channel(writer.address)
    assert reader.read() is None
    writer.write(1.0, [1, 2, 3])
    writer.write(2.0, [4, 5, 6])
    record = reader.read()
    writer.write(3.0, [7, 8, 9])
    assert (record["time_s"], record["values"].tolist()) == (2.0, [4, 5, 6])
    assert reader.read()["time_s"] == 3.0
    assert reader.read() is None


def test_a_stuck_reader_does_not_hold_up_a_writer_in_a_hurry():
    channel = Channel.create(RECORD)
    with open(channel.address.path) as stuck:
        fcntl.flock(stuck, fcntl.LOCK_SH)
        assert not channel.write(1.0, [1, 2, 3], wait=False)
    assert channel.write(1.0, [1, 2, 3], wait=False)


def test_a_child_passes_messages_and_its_end_is_an_error():
    with closing(Child("counting", range, 7, 9)) as child:
        assert [child.receive(), child.receive()] == [7, 8]
        with pytest.raises(HazardctlError, match="the counting process ended with status 0"):
            child.receive()


def test_a_childs_input_error_reaches_the_parent(tmp_path, monkeypatch):
    monkeypatch.setenv("HAZARDCTL_DINOV2_DIR", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    percepts = Channel.create(RECORD)
    child = Child("perception", perceive_forever, CameraChoice(Settings()), "cpu", percepts.address)
    with closing(child), pytest.raises(InputError, match="DINOv2's weights"):
        child.receive()


def test_a_child_that_crashes_is_named():
    with closing(Child("camera", os._exit, 3)) as child, pytest.raises(HazardctlError, match=r"camera .* status 3"):
        child.receive()


@pytest.mark.parametrize("sent", [b"", pickle.dumps((print, ("text",)))[:20]])
def test_a_child_whose_parent_stops_before_sending_its_work_ends_quietly(sent):
    command = [sys.executable, "-c", "from hazardctl.runtime.child import serve; serve()"]
    child = subprocess.run(command, input=sent, capture_output=True, timeout=60)
    assert (child.returncode, child.stderr) == (0, b"")
