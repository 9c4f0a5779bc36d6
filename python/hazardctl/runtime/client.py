"""How another process reaches a run: by the server's socket, or by the memory that it shares with its guard."""

from __future__ import annotations

import json
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from hazardctl.errors import HazardctlError, InputError
from hazardctl.runtime.sessions import Session

if TYPE_CHECKING:
    from hazardctl import _core

_ANSWER_WITHIN_S = 2.0


class Client:
    """One connection, for any number of threads."""

    def __init__(self, session: Session) -> None:
        try:
            with session.connect(_ANSWER_WITHIN_S) as connection:
                self._stream = connection.makefile("rwb")
        except OSError as error:
            raise HazardctlError(f"hazardctl does not answer ({error}); see `hazardctl status`") from None
        self._lock = threading.Lock()
        self._unanswered = 0

    def call(self, name: str, **arguments: Any) -> Any:
        """Raises InputError for wrong arguments, and HazardctlError where the robot cannot obey."""
        try:
            request = json.dumps({"call": name, **arguments}, default=float).encode() + b"\n"
        except (TypeError, ValueError) as error:
            raise InputError(f"give numbers: {error}") from None
        try:
            with self._lock:
                self._unanswered += 1
                self._stream.write(request)
                self._stream.flush()
                while self._unanswered:  # More than one after Ctrl-C in an earlier call.
                    reply = json.loads(self._stream.readline())
                    self._unanswered -= 1
        except (OSError, ValueError):
            raise HazardctlError("the connection to hazardctl is closed or stuck; see `hazardctl status`") from None
        if "result" not in reply:
            raise InputError(reply["invalid"]) if "invalid" in reply else HazardctlError(reply["error"])
        return reply["result"]

    def close(self) -> None:
        """Hang up."""
        with suppress(OSError):  # What was left unsent has nowhere to go.
            self._stream.close()


def open_board(session: Session) -> _core.BoardFile:
    """It serves even when the control process does not answer."""
    from hazardctl import _core

    try:
        return _core.BoardFile(bytes(session.board))
    except RuntimeError as error:
        raise HazardctlError(str(error)) from None
