import json
import shutil

import numpy as np
import pytest

from hazardctl.recording import schemas, topics
from hazardctl.recording.budget import locked, make_room
from hazardctl.recording.contents import Event
from hazardctl.recording.messages import frame
from hazardctl.recording.narration import records_of
from hazardctl.recording.reader import Recording
from hazardctl.recording.runs import new_run, part_path, parts_of, trial_file
from hazardctl.recording.writer import PartWriter

PART_S = 30


def write_run(folder, day, parts=3, faults_s=(), cut_off=False, evictable=True):
    """Ten ticks and a chunk to each second, and one map, in the first."""
    began_ns, random = day * 86_400 * 10**9, np.random.default_rng(day)
    header = json.dumps({"format_version": 1, "began_ns": began_ns, "evictable": evictable}).encode()
    run = new_run(folder, "start", began_ns)
    run.mkdir()
    for number in range(parts):
        path = part_path(run, number + 1)
        chunks = [(topics.RUN, records_of(topics.RUN, [(began_ns, header)]))]
        chunks += [(topics.MAP, records_of(topics.MAP, [(began_ns, b"map")]))] * (number == 0)
        for second in range(number * PART_S, (number + 1) * PART_S):
            times_ns, ticks = began_ns + second * 10**9 + np.arange(10) * 10**8, np.zeros(10, schemas.TICK)
            ticks["q_rad"] = random.random((10, 29))
            events = [(int(times_ns[0]), Event.message("hold", "falling", "", True))] * (second in faults_s)
            chunks += [(topics.TICK, frame(1, times_ns, ticks)), (topics.EVENTS, records_of(topics.EVENTS, events))]
        writer = PartWriter(path, schemas.described())
        writer.write(chunks)
        size = writer.size
        writer.close()
        if cut_off and number == parts - 1:
            path.write_bytes(path.read_bytes()[:size])
    return run


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.mcap"))


def seconds_in(run):
    with Recording(run) as recording:
        return {int(t_s + 0.01) for t_s in recording.array(topics.TICK)["t_s"]}


def test_the_oldest_parts_go_first_and_no_more_than_need_be(tmp_path):
    runs = [write_run(tmp_path, day) for day in range(3)]
    assert make_room(tmp_path, size_of(tmp_path)) == 0 and len(parts_of(runs[0])) == 3
    budget = size_of(tmp_path) * 5.5 / 9
    assert make_room(tmp_path, budget) == 0 and size_of(tmp_path) <= budget
    assert not runs[0].exists() and seconds_in(runs[1]) == {*range(30, 90)} and len(parts_of(runs[2])) == 3


@pytest.mark.parametrize("fault_s", [2, 28, 33, 89])
def test_the_seconds_round_a_fault_outlast_any_budget(tmp_path, fault_s):
    run = write_run(tmp_path, 0, faults_s=[fault_s])
    for _ in range(2):
        assert make_room(tmp_path, 0) == size_of(tmp_path) > 0
        kept = seconds_in(run)
        assert {*range(max(fault_s - 12, 0), min(fault_s + 3, 90))} <= kept and len(kept) <= 17
    with Recording(run) as recording:
        assert [event.t_s for event in recording.events] == [pytest.approx(fault_s)]
        assert len([*recording.messages(topics.MAP)]) == 1  # However stale.
    assert all(part.stat().st_mode & 0o777 == 0o600 for part in parts_of(run))


def test_the_end_of_a_run_that_was_cut_off_counts_as_a_fault(tmp_path):
    run = write_run(tmp_path, 0, cut_off=True)
    make_room(tmp_path, 0)
    assert seconds_in(run) == {*range(77, 90)}
    with Recording(run) as recording:
        assert [(event.name, event.fault) for event in recording.events] == [("cut_off", True)]


def test_trials_live_runs_and_a_users_own_files_are_left_alone(tmp_path):
    trial, live, plain, foreign = (write_run(tmp_path, day) for day in range(4))
    named = write_run(tmp_path, 4, evictable=False)
    renamed = write_run(tmp_path, 5).rename(tmp_path / "the good one")
    trial_file(trial).write_text("{}")
    (plain / "report.html").write_text("mine")
    shutil.copy(part_path(named, 1), part_path(plain, 7))
    part_path(foreign, 2).write_text("mine")
    shutil.copy(part_path(trial, 1), tmp_path / "0001.mcap")
    before = {*tmp_path.rglob("*")}
    with locked(live):
        assert make_room(tmp_path, 0) > 0
        assert before - {*tmp_path.rglob("*")} == {part_path(plain, number) for number in (1, 2, 3)}
        make_room(tmp_path, 0, own_run=live)
    assert seconds_in(live) == {*range(30, 90)} and len(parts_of(renamed)) == 3
