"""`hazardctl doctor` against a robot played on loopback, and its judgement of what only a real one would report."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from hazardctl import _core
from hazardctl.doctor import computer, examination, listening, robot, sight
from hazardctl.errors import HazardctlError
from hazardctl.runtime.channel import FRAME, Channel
from hazardctl.runtime.domains import claim_domain
from hazardctl.runtime.libraries import dds_library
from hazardctl.runtime.sessions import Session, camera_link
from hazardctl.runtime.settings import Settings


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    for variable in ("HAZARDCTL_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    monkeypatch.delenv("HAZARDCTL_DINOV2_DIR", raising=False)


@pytest.fixture
def config():
    with claim_domain() as domain:
        yield _core.LinkConfig(dds_library(), domain, "lo")


def healthy(**changes):
    state = _core.RobotState()
    state.accelerometer_mps2, state.battery_percent, state.remote = (0, 0, 9.81), 90, _core.Remote()
    for name, value in changes.items():
        setattr(state, name, value)
    return state


def at_joint(index, value):
    return [value * (joint == index) for joint in range(29)]


@contextmanager
def playing(config, state, mode="", commanded=False, corrupt_every=None):
    link, service, done = _core.SimulatorLink(config), _core.MotionService(config), threading.Event()
    service.mode = mode
    commander = _core.RobotLink(config) if commanded else None

    def play():
        began_s, sent = time.monotonic(), 0
        while not done.wait(0.002):
            state.time_s, sent = time.monotonic() - began_s, sent + 1
            link.publish(state, wrong_crc=bool(corrupt_every) and sent % corrupt_every == 0)
            service.serve()
            if commander and commander.receive(0):
                commander.send(_core.JointCommand())

    thread = threading.Thread(target=play)
    thread.start()
    try:
        yield link, service
    finally:
        done.set()
        thread.join()


def by_name(findings):
    assert all(finding.remedy for finding in findings if finding.status != "ok")
    return {finding.name: finding for finding in findings}


def test_report_19_the_doctor_names_what_is_wrong_and_touches_nothing(config, tmp_path):
    state = healthy(mode_machine=4, winding_c=at_joint(0, 115), motor_faults=at_joint(6, 1 << 9 | 1 << 25))
    command = [
        sys.executable,
        "-m",
        "hazardctl",
        "doctor",
        "--interface",
        "lo",
        "--domain",
        str(config.domain),
        "--json",
    ]
    with playing(config, state, mode="ai", corrupt_every=10) as (link, service):
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (1, "")
    assert (link.counts.accepted, link.counts.wrong_mode, service.mode) == (0, 0, "ai")
    report = json.loads(result.stdout)
    lines = {check["name"]: f"{check['status']}: {check['detail']} -> {check['remedy']}" for check in report["checks"]}
    assert not report["ok"]
    for name, status, words in [
        ("temperatures", "fail", "left_hip_pitch_joint (casing 0 C, winding 115 C)"),
        ("motors", "fail", "right_hip_pitch_joint (winding hot, unknown bit 25)"),
        ("variant", "ok", "23 joints, revision 1.0"),
        ("policy", "fail", "train footstep --model"),
        ("motion service", "warn", "'ai'"),
        ("crc", "warn", "bad CRC"),
        ("libraries", "ok", str(dds_library())),
        ("battery", "ok", "90 %"),
        ("imu", "ok", ""),
        ("remote", "ok", "heard"),
        ("rivals", "ok", "nobody"),
        ("camera", "warn", "only stand"),
        ("hazard model", "warn", "not on this computer"),
    ]:
        assert lines[name].startswith(status) and words in lines[name], lines[name]
    assert not list(tmp_path.rglob("*.safetensors"))


def test_report_1_a_rival_is_named_but_this_users_hazardctl_is_none(config, tmp_path):
    session = Session("lo", config.domain)
    with playing(config, healthy(), commanded=True):
        hearing = listening.listen(_core.LinkConfig(dds_library(), config.domain, "lo", read_only=True))
    rivals = by_name(robot.judge(hearing, session, True))["rivals"]
    assert rivals.status == "fail" and f"process {os.getpid()} " in rivals.detail
    board = _core.BoardFile.create(str(session.board), config, False, str(tmp_path))
    assert by_name(robot.judge(hearing, session, True))["rivals"].status == "ok"
    # The guard is known by the board that it holds open.
    with session.board.open() as held:
        guard = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=held)
    for host, status in [(socket.gethostname(), "ok"), ("another-computer", "fail")]:
        hearing.writers[f"hazardctl-guard (process {guard.pid} on {host})"] = 1
        assert by_name(robot.judge(hearing, session, True))["rivals"].status == status
    guard.communicate()
    board.remove()


def test_report_6_a_silent_robot_times_out_with_the_places_tried(config, monkeypatch):
    monkeypatch.setattr(listening, "FIRST_STATE_WITHIN_S", 0.1)
    findings, mode_machine = next(robot.examine_robot("lo", config.domain))
    assert (mode_machine, tuple(by_name(findings))) == (None, robot.LINES)
    assert f"on lo, domain {config.domain}; this computer has lo (127.0.0.1" in findings[0].detail
    assert [finding.status for finding in findings] == ["fail"] + ["warn"] * (len(findings) - 1)


def troubles_of_a_real_robot(state=None, **heard):
    states = [healthy(**{"gyro_radps": (0, 0, noise), **(state or {})}) for noise in (0.001, 0.002)]
    hearing = replace(listening.Hearing(states, 500, 1.0, 0.003, 0, 0, Counter(), ""), **heard)
    findings = by_name(robot.judge(hearing, Session("lo", 1), simulated=False))
    assert tuple(findings) == robot.LINES
    return {name: finding.status for name, finding in findings.items() if finding.status != "ok"}


@pytest.mark.parametrize(
    ("changes", "troubles"),
    [
        ({}, {}),
        ({"rate_hz": 100}, {"robot": "warn"}),
        ({"longest_gap_s": 0.12}, {"robot": "fail"}),
        ({"clock_rate": 0.5}, {"clock": "fail"}),
        ({"motion_mode": None}, {"motion service": "fail"}),
        ({"motion_mode": "ai", "writers": Counter("a")}, {"motion service": "warn", "rivals": "warn"}),
        ({"motion_mode": "ai", "writers": Counter("ab")}, {"motion service": "warn", "rivals": "fail"}),
        ({"state": {"battery_percent": 22}}, {"battery": "fail"}),
        ({"state": {"battery_percent": 23}}, {"battery": "warn"}),
        ({"state": {"battery_percent": None}}, {"battery": "warn"}),
        ({"state": {"remote": _core.Remote(heard=False)}}, {"remote": "warn"}),
        ({"state": {"casing_c": at_joint(5, 70)}}, {"temperatures": "warn"}),
        ({"state": {"q_rad": at_joint(3, -1.0)}}, {"motors": "fail"}),
        ({"state": {"mode_machine": 6, "motor_faults": at_joint(13, 1)}}, {}),
        ({"state": {"mode_machine": 77}}, {"variant": "warn"}),
        ({"state": {"gyro_radps": (0, 0, 0)}}, {"imu": "fail"}),
    ],
)
def test_each_trouble_shows_on_its_own_line(changes, troubles):
    assert troubles_of_a_real_robot(**changes) == troubles


def test_report_15_a_quaternion_in_the_wrong_order_is_caught():
    pitch, yaw = 0.3, 2.5
    (cp, cy), (sp, sy) = np.cos([pitch / 2, yaw / 2]), np.sin([pitch / 2, yaw / 2])
    wxyz = np.array([cp * cy, -sp * sy, sp * cy, cp * sy])
    leaning = {"accelerometer_mps2": 9.81 * np.array([-np.sin(pitch), 0, np.cos(pitch)]), "roll_pitch_rad": (0, pitch)}
    assert troubles_of_a_real_robot({**leaning, "imu_wxyz": wxyz}) == {}
    assert troubles_of_a_real_robot({**leaning, "imu_wxyz": np.roll(wxyz, -1)}) == {"imu": "fail"}
    assert troubles_of_a_real_robot({**leaning, "imu_wxyz": wxyz, "roll_pitch_rad": (pitch, 0)}) == {"imu": "fail"}


def test_report_7_a_dds_library_from_ros_is_pointed_out(tmp_path, monkeypatch):
    (tmp_path / "libddsc.so").touch()
    monkeypatch.setenv("HAZARDCTL_DDS_LIBRARY", str(tmp_path / "libddsc.so"))
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    finding = computer.check_libraries()
    assert finding.status == "warn" and str(tmp_path / "libddsc.so") in finding.detail


def test_report_8_dds_is_opened_in_a_process_of_its_own_and_its_crash_is_a_line(monkeypatch, tmp_path):
    def crash(name, *_):
        raise HazardctlError(f"the {name} process ended with status -6")

    with pytest.raises(HazardctlError, match="the DDS process ended with status 3"):
        examination._apart("DDS", os._exit, 3)
    monkeypatch.setattr(examination, "_apart", crash)
    monkeypatch.setattr(computer, "_measure_lateness", lambda: [0.0])
    (tmp_path / "bad.yaml").write_text("blnd: true")
    findings = by_name(list(examination.examine(tmp_path / "bad.yaml", interface="lo")))
    failures = [name for name, finding in findings.items() if finding.status == "fail"]
    assert failures == ["settings", "robot", "policy", "hazard model"]
    assert findings["settings"].remedy == "did you mean blind?"


def test_report_22_offline_cores_and_a_slow_governor_are_pointed_out(tmp_path):
    def write(**files):
        for name, text in files.items():
            (tmp_path / "cpu0/cpufreq" / f"scaling_{name}").write_text(text)

    (tmp_path / "cpu0/cpufreq").mkdir(parents=True)
    (tmp_path / "cpu1").mkdir()
    (tmp_path / "cpu1/online").write_text("0\n")
    cores = computer.check_cores(tmp_path)
    assert cores.status == "warn" and "1 of 2" in cores.detail and "nvpmodel" in cores.remedy
    write(governor="schedutil\n", min_freq="115200\n", max_freq="1984000\n")
    assert computer.check_governor(tmp_path).status == "warn"
    write(min_freq="1984000\n")
    assert computer.check_governor(tmp_path).status == "ok"


@pytest.mark.parametrize("key", ["stops_folder", "recordings_folder"])
def test_a_folder_that_cannot_be_written_is_named(tmp_path, key):
    (tmp_path / "file").touch()
    finding = examination._check_settings(Settings(**{key: tmp_path / "file/folder"}), None)
    assert (finding.status, key in finding.remedy) == ("warn", True)


def test_report_10_late_ticks_and_a_refused_priority_are_judged():
    for late_s, count, status in [(0.0005, 100, "ok"), (0.003, 10, "warn"), (0.005, 60, "fail")]:
        assert computer.judge_jitter([0.0001] * 300 + [late_s] * count).status == status
    assert [computer.judge_priority(False, needed).status for needed in (True, False)] == ["fail", "warn"]


def test_a_simulators_camera_must_send_new_frames(monkeypatch):
    monkeypatch.setattr(sight, "_FRAME_WITHIN_S", 0.05)
    channel = Channel.create(FRAME)
    camera_link(1).symlink_to(channel.address.path)
    channel.write(0.0, 0, 0)
    assert sight.check_camera(1, blind=False)[0].status == "fail"
    monkeypatch.setattr(sight, "_FRAME_WITHIN_S", 30)
    for depth_m, status in ((1.0, "ok"), (0.0, "fail")):
        monkeypatch.setattr(sight.time, "sleep", lambda _, depth_m=depth_m: channel.write(0.1, 128, depth_m))
        assert sight.check_camera(1, blind=False)[0].status == status
