"""The live page's own process. It yields the processor to the walk, which neither waits for it nor misses it."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from hazardctl.errors import HazardctlError
from hazardctl.runtime.client import open_board
from hazardctl.runtime.sessions import Session, all_sessions

_NICENESS = 5  # Not the lowest, or a busy computer would be slow to hear the stop button.


def serve_page(port: int, find: Callable[[], Session | None]) -> Iterator[tuple[str, int] | bool]:
    """Yields the link and its port, and True once a browser has opened it. Then it serves for ever."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, max(_NICENESS, os.getpriority(os.PRIO_PROCESS, 0)))
        if os.getsid(0) == os.getpid():  # Linux may share the cores out by session first.
            Path("/proc/self/autogroup").write_text(str(_NICENESS))
    from hazardctl.viewer.watch import LivePage

    with closing(LivePage(port, find)) as page:
        yield page.gate.url, page.gate.port
        yield page.opened.wait()
        threading.Event().wait()


def live_session(control_pid: int | None = None, wanted: Session | None = None) -> Session | None:
    """The run of this process, or the one in this place, while its control process lives."""
    for session in all_sessions():
        with suppress(HazardctlError):
            board = open_board(session)
            if board.control_alive and (board.control_pid == control_pid or session == wanted):
                return session
    return None
