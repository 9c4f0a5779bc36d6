"""The live page beside a running robot. python/tests/viewer has it in a browser."""

import json
import os
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from websockets.sync.client import connect

from hazardctl import _core
from hazardctl.benchmark.rig import Rig
from hazardctl.recording.reader import Recording
from hazardctl.recording.report.page import build_report


def links(rig):
    return re.findall(r"Live page: (\S+)\n", rig.log())


def is_closed(run):
    with Recording(run) as recording:
        return not recording.cut_off


def use_page(rig, url, headline, then=None):
    """As its script does, while the robot's time passes. Returns the rows once it has this headline."""

    def ask():
        with connect(url.replace("http", "ws", 1) + "panel", origin=url.rsplit("/", 2)[0], proxy=None) as socket:
            while True:
                socket.send("next")
                panel = json.loads(socket.recv(20))
                rows = {label: text for label, text, _ in panel["rows"]}
                if headline in panel["headline"]:
                    return socket.send(then) if then else rows
                if finished.wait(0.1):
                    return None

    finished = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(ask)
        try:
            rig.until(answer.done, 30)
        finally:
            finished.set()
    return answer.result()


def test_the_robot_outlives_its_page_another_page_settles_it_and_a_killed_run_reports():
    with Rig() as rig:
        rig.start("--blind", "--view")
        rig.hurries = True
        rig.arm()
        rig.hurries = False
        assert "Hz" in use_page(rig, links(rig)[0], "Balancing")["Loop"]

        pid = rig.process.pid
        children = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        (page,) = (child for child in children if b"runtime.child" in Path(f"/proc/{child}/cmdline").read_bytes())
        assert os.getpriority(os.PRIO_PROCESS, page) >= 5
        for number in (signal.SIGSTOP, signal.SIGKILL):
            os.kill(page, number)
            rig.wait(0.4)
            assert (rig.board.mode, rig.board.latched) == (_core.Mode.BALANCING, False)

        rig.spawn("view")
        rig.until(lambda: rig.robot.steps % 50 == 0 and len(links(rig)) == 2, 90)
        use_page(rig, links(rig)[1], "Balancing", then="stop")
        rig.until(lambda: rig.board.mode == _core.Mode.SETTLING)
        assert rig.board.hold == _core.Fault.STOP and not rig.damped

        rig.process.kill()
        assert use_page(rig, links(rig)[1], "controller lost")["Guard"] == "running"
        (run,) = rig.folder.glob("**/*Z-start")
        rig.until(lambda: rig.robot.steps % 100 == 0 and is_closed(run))
        with Recording(run) as recording:
            _, summary = build_report(recording)
        assert (summary["outcome"], summary["faults"]["stop"]) == ("controller_lost", 1)
