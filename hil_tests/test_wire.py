"""`hazardctl hil` and `hazardctl sim` as a user runs them."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from hazardctl import _core
from hazardctl.runtime.channel import FRAME, Address, Channel
from hazardctl.runtime.libraries import dds_library


def wait_until(condition, timeout_s=120):
    give_up_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < give_up_s
        time.sleep(0.05)
    return result


class Command:
    """Marks the environment, by which every descendant can be found."""

    def __init__(self):
        self._mark = uuid.uuid4().hex

    def start(self, *arguments):
        environment = {**os.environ, "HAZARDCTL_TEST_MARK": self._mark, "DISPLAY": ""}
        command = [sys.executable, "-m", "hazardctl", *map(str, arguments)]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def processes(self):
        found = []
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if self._mark.encode() in environment.read_bytes():
                    found.append(int(environment.parent.name))
        return sorted(found)

    def workers(self):
        """The camera, perception and the simulator, once all three run."""
        found = []
        for process in self.processes():
            with suppress(OSError):
                if b"runtime.child import serve" in Path(f"/proc/{process}/cmdline").read_bytes():
                    found.append(process)
        return found if len(found) == 3 else None


@pytest.fixture
def command():
    yield (command := Command())
    for process in command.processes():
        os.kill(process, signal.SIGKILL)


def test_report_11_hil_leaves_its_timing_and_no_process(command):
    """test_readme.py has it cross the corridor, and film that."""
    process = command.start("hil", "--terrain", "empty", "--patrol", 2, "--json")
    result = json.loads(process.communicate(timeout=600)[0])
    assert (result["outcome"], process.returncode) == ("success", 0)
    assert result["tick_rate_hz"] == pytest.approx(500 * result["clock_rate"], rel=0.1)
    for times_ms in (result["wake_up_ms"], result["compute_ms"], result["policy_compute_ms"]):
        assert 0 < times_ms["p50"] <= times_ms["p99"]
    assert command.processes() == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_however_hil_is_ended_nothing_is_left(command, ending):
    process = command.start("hil")
    wait_until(command.workers)
    process.send_signal(ending)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    wait_until(lambda: command.processes() == [], 10)


def test_hil_names_a_process_that_dies(command):
    process = command.start("hil")
    os.kill(wait_until(command.workers)[0], signal.SIGKILL)
    assert "process ended with status -9" in process.communicate(timeout=60)[1]
    assert (process.returncode, command.processes()) == (1, [])


def test_sim_alone_obeys_another_program_and_films(command):
    process = command.start("sim", "--domain", 19)
    frames = Channel(Address(process.stdout.readline().split()[-1], FRAME))
    link = _core.RobotLink(_core.LinkConfig(dds_library(), domain=19))
    order = _core.JointCommand()
    order.q_rad, order.kp, order.kd = [0.0] * 18 + [-0.5] + [0.0] * 10, [0.0] * 18 + [60.0] + [0.0] * 10, [2.0] * 29

    def elbow_obeys():
        state = link.receive(time.monotonic_ns() + 10**8)
        return state and link.send(order) and abs(state.q_rad[18] + 0.5) < 0.1

    wait_until(elbow_obeys, 30)
    frame = wait_until(lambda: (record := frames.read()) is not None and [record])[0]
    assert frame["depth_m"][63, 112] == pytest.approx(1.0, abs=0.1)
    process.send_signal(signal.SIGINT)
    assert (process.wait(30), command.processes()) == (0, [])
