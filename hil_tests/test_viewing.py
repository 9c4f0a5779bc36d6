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


def links(rig):
    return re.findall(r"Live page: (\S+)\n", rig.log())


def use_page(rig, url, headline, then=None):
    """As its script does, while the robot's time passes. Returns the panel once it has this headline and a status."""

    def ask():
        with connect(url.replace("http", "ws", 1) + "panel", origin=url.rsplit("/", 2)[0], proxy=None) as socket:
            while True:
                socket.send("next")
                panel = json.loads(socket.recv(20))
                rows = {label: text for label, text, _ in panel["rows"]}
                if panel["headline"] == headline and "Blind" in rows:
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


def test_the_robot_outlives_a_page_that_freezes_and_dies_and_another_page_settles_it():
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
