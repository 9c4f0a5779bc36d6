"""Records the few steps that test_replay.py replays. Run it when the controller's commands change on purpose.

Never replace data/format-1.mcap: it shows that the first format still opens.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from hazardctl import _core
from hazardctl.errors import HazardctlError
from hazardctl.recording.live import Follower
from hazardctl.runtime.sessions import find_session

STEPS = 2


def record(file: Path) -> None:
    with subprocess.Popen([sys.executable, "-m", "hazardctl", "hil", "--seed", "1000001", "--record", file]) as hil:
        follower = None
        while not (follower and (follower.poll().estimates["steps_taken"] >= STEPS).any()):
            assert hil.poll() is None, "hil ended too soon"
            time.sleep(0.02)
            with suppress(HazardctlError):
                follower = follower or Follower(find_session().feed)
        _core.BoardFile(str(find_session().board)).estop(_core.Fault.ESTOP)


if __name__ == "__main__":
    walk = Path(__file__).parent / "data" / "walk.mcap"
    walk.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as folder:  # So that the stop can reach no other robot.
        os.environ.update(dict.fromkeys(("HAZARDCTL_RUNTIME_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME"), folder))
        record(walk)
