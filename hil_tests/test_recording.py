import json
import os
import signal
import subprocess
import sys
import time

import onnx

from hazardctl import _core
from hazardctl.benchmark.faults_rig import FaultRig
from hazardctl.recording import topics
from hazardctl.recording.reader import Recording
from hazardctl.runtime.policy_file import policy_path


def hazardctl(rig, *arguments):
    command = [sys.executable, "-m", "hazardctl", *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, env=rig.environment, cwd=rig.folder, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_a_walk_outlasts_a_frozen_recorder_and_when_both_are_killed_it_reports_and_replays():
    with FaultRig() as rig:
        # Any policy but the shipped file answers from a thread, in whichever tick it can.
        onnx.save(onnx.load(policy_path("footstep")), rig.folder / "own.onnx")
        rig.start("--blind", "--policy", rig.folder / "own.onnx")
        recorder, rig.hurries = rig.child(b"recording.recorder"), True
        rig.arm()
        rig.operator.obey("sticks 1 0 0")
        os.kill(recorder, signal.SIGSTOP)
        try:
            rig.hurries = False
            rig.until(lambda: "the recorder has written nothing" in rig.log(), 10)
        finally:
            os.kill(recorder, signal.SIGCONT)
        rig.until(lambda: "writing again" in rig.log(), 10)
        rig.wait(1)
        assert (rig.board.mode, rig.board.hold) == (_core.Mode.BALANCING, _core.Fault.NONE)
        killed_ns = time.time_ns()
        os.kill(recorder, signal.SIGKILL)
        rig.process.kill()
        (rig.folder / "own.onnx").unlink()

        whole = hazardctl(rig, "replay", "--tolerance", 0)
        (run,) = (rig.folder / "hazardctl" / "runs").iterdir()
        with Recording(run) as recording:
            ticks, end_s = recording.array(topics.TICK), recording.stretches[-1][1]
            assert recording.t_s(killed_ns) - end_s < 1 and recording.array(topics.ESTIMATE)["steps_taken"].max() > 5
        assert (whole["verdict"], whole["cut_off"]) == ("identical", True)
        assert whole["ticks"] + whole["skipped_ticks"] == len(ticks) > whole["skipped_ticks"] * 4
        later = hazardctl(rig, "replay", "--from", end_s - 3.5)
        assert (later["verdict"], later["resumptions"]) == ("identical", 1)
        assert os.path.getsize(hazardctl(rig, "report")["report"]) > 10_000


def test_the_recorder_writes_the_last_tick_of_a_controller_that_is_killed():
    with FaultRig() as rig:
        rig.start("--blind", "--record", rig.folder / "named.mcap")
        rig.wait(0.3)
        recorder = rig.child(b"recording.recorder")
        rig.process.kill()
        rig.process.wait()
        beats = rig.board.control_beats
        rig.until(lambda: not os.path.exists(f"/proc/{recorder}/exe"), 20)
        with Recording(rig.folder / "named.mcap") as recording:
            assert not recording.cut_off and len(recording.array(topics.TICK)) in (beats - 1, beats)
            assert (recording.events[-1].name, recording.events[-1].fault) == ("controller_lost", True)
        assert not (rig.folder / "hazardctl" / "runs").exists()
