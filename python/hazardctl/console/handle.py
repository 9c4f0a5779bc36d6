"""The dead-man's handle: keys in, heartbeats and stops out, and a line that says what the robot does."""

import fcntl
import os
import select
import termios
import time
from contextlib import suppress
from typing import Protocol

from hazardctl.console.protocol import STOPS, Status, Wish
from hazardctl.errors import HazardctlError
from hazardctl.keyboard import Keyboard

_KEYS_HELP = "SPACE: emergency stop (the robot sinks)   s: settle   q: sign off"
_KEYS = {" ": Wish.ESTOP, "s": Wish.SETTLE, "q": Wish.SIGN_OFF}
_PERIOD_S = 0.025
_PARTING_S = 2.0
_BEAT_COUNTS_S = 0.3
_RED, _YELLOW, _GREEN, _PLAIN = 31, 33, 32, 39
_LAST_RESORT = "use L2+B or the hoist, or cut the power"


class Line(Protocol):
    """The way to the robot."""

    def exchange(self, wishes: Wish) -> Wish: ...
    def status(self) -> Status | None: ...


def hold_handle(line: Line) -> None:
    """Beat until the operator signs off. Any other ending is silence, so the robot stands."""
    pending, beat_s, shown = Wish.NOTHING, -_BEAT_COUNTS_S, ""
    try:
        with Keyboard() as keyboard:
            _show(_KEYS_HELP, _PLAIN)  # Only now, since what was typed before is discarded.
            connecting_until_s = time.monotonic() + _BEAT_COUNTS_S
            while Wish.SIGN_OFF not in pending:
                if not _wait_for_keys():
                    raise HazardctlError(
                        "the console cannot read keys, so it is silent; run it in a terminal, in the foreground"
                    )
                for key in keyboard.read().lower():
                    pending |= _KEYS.get(key, Wish.NOTHING)
                granted = line.exchange(pending & STOPS | Wish.BEAT)
                pending &= ~granted
                if Wish.BEAT in granted:
                    beat_s = time.monotonic()
                beating = time.monotonic() - beat_s < _BEAT_COUNTS_S
                text, colour = describe(line.status(), pending, beating)
                if text != shown and (beating or time.monotonic() > connecting_until_s) and _show(text, colour):
                    shown = text
    finally:
        # A stop that was typed just before Ctrl-C must still arrive.
        pending = _repeat(line, pending)
        if pending & STOPS:
            raise HazardctlError(f"THE STOP WAS NOT CONFIRMED by the robot; {_LAST_RESORT}")
    if pending:
        raise HazardctlError("the robot did not confirm the sign-off; if it had heard this console, it now stands")
    _show("Signed off.", _GREEN)


def describe(status: Status | None, pending: Wish, beating: bool) -> tuple[str, int]:
    """The status line and its colour."""
    if status is None:
        if pending & STOPS:
            return f"NO LINK | STOP NOT CONFIRMED, repeating it; {_LAST_RESORT}", _RED
        return "NO LINK | check the Wi-Fi, the pairing, and that `hazardctl start` runs with console_listen", _RED
    parts = ["link up" if beating else "link up, heartbeat not accepted"]
    parts.append(f"mode {status.mode}" if status.control_alive else "control process ended")
    parts.append(f"hold {status.hold or 'none'}")
    if pending & STOPS:
        parts.append("sending the stop")
    if status.latched:
        parts.append("emergency stop latched")
    undamped = status.latched and not status.damped and not status.dry_run
    if status.dry_run:
        parts.append("dry run, nothing is sent")
    elif status.damped or status.latched:
        parts.append(f"NO DAMPING SEEN; if this lasts, {_LAST_RESORT}" if undamped else "damping seen")
    calm = beating and status.control_alive and not (status.hold or status.latched or pending & STOPS)
    return " | ".join(parts), _RED if undamped else _GREEN if calm else _YELLOW


def _repeat(line: Line, pending: Wish) -> Wish:
    """Ask for a while longer, and return what was never granted."""
    deadline_s = time.monotonic() + _PARTING_S
    while pending and time.monotonic() < deadline_s:
        # Until a stop has arrived, silence is better than leaving.
        pending &= ~line.exchange(pending & STOPS or pending)
        with suppress(KeyboardInterrupt):
            time.sleep(_PERIOD_S)
    return pending


def _wait_for_keys() -> bool:
    """Sleep until a key or the next beat. False if a space would not arrive, for then no beat may be sent."""
    try:
        # After Ctrl-Z, a shell hands the terminal back waiting for whole lines.
        if os.isatty(0) and (os.tcgetpgrp(0) != os.getpgrp() or termios.tcgetattr(0)[3] & termios.ICANON):
            return False
        ready = select.select([0], [], [], _PERIOD_S)[0]
        return not ready or any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))  # Ready yet empty is the input's end.
    except (OSError, termios.error):
        return False


def _show(text: str, colour: int) -> bool:
    """Print a line unless that would block, as after Ctrl-S: the keys must go on working."""
    try:
        if not select.select([], [1], [], 0)[1]:
            return False
        if os.isatty(1) and not os.environ.get("NO_COLOR"):
            text = f"\x1b[1;{colour}m{text}\x1b[0m"
        os.write(1, f"{time.strftime('%H:%M:%S')} {text}\n".encode())
    except OSError:
        return False
    return True
