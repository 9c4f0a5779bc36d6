"""Where a run's work stands among a user's other work."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from hazardctl import _core

LOOP_PRIORITY = 80
_NICENESS = -10


def loop_gets_realtime() -> bool:
    """Asks on a thread that then ends."""
    with ThreadPoolExecutor(1) as thread:
        return bool(thread.submit(_core.request_realtime, LOOP_PRIORITY).result())


def get_ahead() -> None:
    """For the work that feeds the map, since a late map stops the walk. As far as the system allows it."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, _NICENESS)
        # Linux may share the cores out by session, and niceness then counts only within one. A shell's is left alone.
        if os.getsid(0) == os.getpid():
            Path("/proc/self/autogroup").write_text(str(_NICENESS))
