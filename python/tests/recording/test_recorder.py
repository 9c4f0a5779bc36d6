import errno
import json
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from hazardctl import _core
from hazardctl.errors import HazardctlError, InputError
from hazardctl.recording import recorder, schemas, topics
from hazardctl.recording.feed import Feed
from hazardctl.recording.live import Follower
from hazardctl.recording.reader import Recording
from hazardctl.recording.recorder import Job, Recorder
from hazardctl.recording.recorder_process import RecorderProcess, check_destination
from hazardctl.recording.replay import rebuilt_floor
from hazardctl.recording.runs import new_run, parts_of
from hazardctl.runtime.settings import load_settings

KEY = 'sk-"secret"-123'


@pytest.fixture
def feed():
    return Feed({"sight_size": 3, "settings": {"navigator_model": KEY}}, (KEY, "x"))


def recorder_of(feed, path, budget_bytes=0):
    rings, header = [f"/proc/self/fd/{ring.descriptor}" for ring in feed.rings], feed.header | {"evictable": True}
    return Recorder(Job(path, bool(budget_bytes), budget_bytes, header, [], rings, feed.unix_offset_ns))


def add_ticks(feed, count, **fields):
    rows = np.zeros(count, schemas.TICK)
    for name, value in {"hold": int(_core.Fault.NONE), "q_rad": np.random.rand(count, 29), **fields}.items():
        rows[name] = value
    for row in rows:
        feed.loop_ring.push(topics.CHANNELS[topics.TICK], time.monotonic_ns(), row.tobytes())


def finish(feed, writer):
    feed.add_event("end", "closed", "")
    writer.work(last=True)
    writer.close()


def a_floor():
    random = np.random.default_rng(0)
    surface = np.where(random.random((80, 60)) < 0.01, 2, 1).astype(np.uint8)
    grid = _core.FloorGrid(surface, *random.random((2, 80, 60), np.float32) * 0.01)
    floor = _core.FloorSnapshot(
        grid, _core.Pose2((-1, -0.7), 0.1), _core.Goal.follow(_core.Route((0, 0), (3, 0), 1, 0.4)).as_piloted(), 7
    )
    floor.intruder_s, floor.sight = 6.5, [1, 2, 3]
    return floor


def test_a_floor_comes_back_exactly_from_the_file_and_from_the_live_feed(feed, tmp_path):
    floor, writer = a_floor(), recorder_of(feed, tmp_path / "run.mcap")
    with pytest.raises(HazardctlError, match="no run"):
        Follower(tmp_path / "feed")
    with feed.offered(tmp_path / "feed"):
        follower = Follower(tmp_path / "feed")
        assert [feed.add_map(each, 4) for each in (_core.FloorSnapshot(), floor)] == [1, 2]
        add_ticks(feed, 5)
        news = follower.poll()
        assert len(news.ticks) == 5 and follower.poll().map is None and not follower.ended
    assert follower.ended
    finish(feed, writer)
    with Recording(tmp_path / "run.mcap") as recording:
        empty, stored = recording.maps()
    assert rebuilt_floor(empty).sight.size == 0 and rebuilt_floor(empty).intruder_s is None
    for again in map(rebuilt_floor, (stored, news.map)):
        assert (again.time_s, again.intruder_s, again.sight.tolist()) == (7, 6.5, [1, 2, 3])
        members = [name for name in dir(floor.lane) if not name.startswith("_")]
        assert [getattr(again.lane, name) for name in members] == [getattr(floor.lane, name) for name in members]
        assert again.lane.end_x_m > 3
        assert np.array_equal(again.grid.ground_m, floor.grid.ground_m)
        assert again.sole_clearance_m((0.2, 0.1), (1, 0)) == floor.sole_clearance_m((0.2, 0.1), (1, 0))


def test_words_stay_as_they_are_but_for_a_key_and_the_file_is_private(feed, tmp_path):
    file, words = tmp_path / "run.mcap", "<script>exit()</script> \x1b[2J naïve \udc80"
    file.touch(0o644)
    writer = recorder_of(feed, file)
    feed.add_event("reply", "decision", f"{words} {KEY}")
    finish(feed, writer)
    with Recording(file) as recording:
        assert recording.events[0].text == f"{words} [key]"
        assert not any(b"secret" in message.data for topic in topics.TOPICS for message in recording.messages(topic))
    assert file.stat().st_mode & 0o777 == 0o600


def test_only_a_stop_that_anyone_could_wonder_about_is_a_fault(feed, tmp_path):
    writer, mode, fault = recorder_of(feed, tmp_path / "run.mcap"), _core.Mode, _core.Fault
    story = [(mode.DAMPED, fault.ESTOP), (mode.BALANCING, fault.NO_SAFE_STEP), (mode.BALANCING, fault.MAP_STALE)]
    for now, hold in [*story, (mode.DAMPED, fault.FALLING)]:
        add_ticks(feed, 3, mode=int(now), hold=int(hold))
        writer.work()
    writer.work(last=True)
    writer.close()
    with Recording(tmp_path / "run.mcap") as recording:
        assert [event.name for event in recording.events if event.fault] == ["map_stale", "falling", "controller_lost"]


def test_a_full_disk_and_a_stalled_one_lose_counted_ticks_but_no_event(feed, tmp_path, monkeypatch):
    writer, write = recorder_of(feed, tmp_path / "run.mcap"), os.pwrite

    def fill_up(descriptor, content, at):
        write(descriptor, content[:100], at)
        raise OSError(errno.ENOSPC, "No space left on device")

    for full in (True, False, True, False):
        monkeypatch.setattr(os, "pwrite", fill_up if full else write)
        add_ticks(feed, 100)
        feed.add_event("instruction", "given", str(full))
        writer.work()
        assert writer.trouble == ("No space left on device" if full else None)
    add_ticks(feed, 7000)  # More than the ring holds.
    finish(feed, writer)
    with Recording(tmp_path / "run.mcap") as recording:
        dropped = [event.details["counts"][topics.TICK] for event in recording.events if event.kind == "dropped"]
        assert dropped[:2] == [100, 100] and dropped[2] > 0
        assert sum(dropped) + len(recording.array(topics.TICK)) == 7400
        assert sum(event.kind == "instruction" for event in recording.events) == 4
        assert not recording.cut_off and not recording.damaged_chunks


def test_all_that_is_written_is_synced_before_the_next_wait(feed, tmp_path, monkeypatch):
    synced, writer = [], recorder_of(feed, tmp_path / "run.mcap")
    monkeypatch.setattr(os, "fdatasync", lambda descriptor: synced.append(os.fstat(descriptor).st_size))
    for _ in range(3):
        add_ticks(feed, 10)
        writer.work()
        assert synced[-1] == (tmp_path / "run.mcap").stat().st_size
    assert len({*synced}) == 3
    writer.close()


def test_a_long_run_keeps_to_its_budget(feed, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "BEFORE_FAULT_S", 0)
    run = new_run(tmp_path / "runs", "start", feed.header["began_ns"])
    writer = recorder_of(feed, run, 300_000)
    for number in range(60):
        add_ticks(feed, 80, number=number)
        writer.work()
        time.sleep(0.005)
    finish(feed, writer)
    assert 150_000 < sum(part.stat().st_size for part in parts_of(run)) <= 330_000 and writer.budget_trouble is None
    assert run.stat().st_mode & 0o777 == 0o700
    with Recording(parts_of(run)[-2]) as alone, Recording(run) as recording:
        assert len(alone.array(topics.TICK)) and recording.array(topics.TICK)["number"][-1] == 59


def test_the_operator_hears_of_a_folder_that_cannot_be_written_and_of_the_recorders_death(feed, tmp_path):
    (tmp_path / "runs").touch()
    process = RecorderProcess(feed, [], tmp_path / "runs" / "run", 1e9)

    def hear(words):
        give_up_s = time.monotonic() + 20
        while not any(words in line for line in process.take_news()):
            assert time.monotonic() < give_up_s
            time.sleep(0.02)

    hear("cannot record to")
    (tmp_path / "runs").unlink()
    hear("writing again")
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    (pid,) = (pid for pid in children if b"recording.recorder" in Path(f"/proc/{pid}/cmdline").read_bytes())
    os.kill(int(pid), signal.SIGKILL)
    hear("the rest of this run is not recorded")
    process.close()


def test_a_named_file_is_checked_first_and_replaces_nothing(tmp_path):
    (tmp_path / "old.mcap").write_text("mine")
    for name, cause in (("old.mcap", "exists"), (".", "exists"), ("no/such.mcap", "No such"), ("x" * 300, "too long")):
        with pytest.raises(InputError, match=cause):
            check_destination(tmp_path / name)
    check_destination(tmp_path / "new.mcap")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("budget", [0.01, -1, True, "5 GB"])
def test_a_budget_that_cannot_be_kept_is_refused(tmp_path, budget):
    (tmp_path / "settings.yaml").write_text(f"recordings_budget_gb: {json.dumps(budget)}")
    with pytest.raises(InputError, match=r"from 0\.1 up"):
        load_settings(tmp_path / "settings.yaml")
