"""Keys from standard input, one at a time and without waiting."""

import os
import re
import select
import termios
import tty
from contextlib import suppress
from typing import Any

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:[\[O][0-?]*[@-~])?")


class Keyboard:
    """A terminal, a pipe or nothing at all; one that goes away only falls silent."""

    def __init__(self) -> None:
        self._saved: list[Any] | None = None
        self._open = True

    def __enter__(self) -> "Keyboard":
        with suppress(termios.error, OSError):
            # A background job must not take the terminal from the shell.
            if os.isatty(0) and os.tcgetpgrp(0) == os.getpgrp():
                self._saved = termios.tcgetattr(0)
                tty.setcbreak(0, termios.TCSANOW)
                termios.tcflush(0, termios.TCIFLUSH)  # What was typed ahead is no deliberate action.
        return self

    def __exit__(self, *_: object) -> None:
        if self._saved:
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSANOW, self._saved)

    def read(self) -> str:
        """What has been typed since the last call, less arrows and other keys that arrive as several letters."""
        try:
            if not self._open or not select.select([0], [], [], 0)[0]:
                return ""
            typed = os.read(0, 256)
        except OSError:
            return ""
        self._open = bool(typed)
        return _ESCAPE_SEQUENCE.sub("", typed.decode(errors="ignore"))
