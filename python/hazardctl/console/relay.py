"""The robot's end of a remote console: a process of its own, so that a stuck control process cannot hold it up."""

import secrets
import select
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hazardctl.console.address import split_address
from hazardctl.console.pairing import load_key
from hazardctl.console.protocol import (
    FRESH_NS,
    NAME_BYTES,
    STOPS,
    TO_CONSOLE,
    TO_RELAY,
    Message,
    Wish,
    seal,
    unseal,
    waiting_datagrams,
)
from hazardctl.console.switchboard import Switchboard
from hazardctl.errors import HazardctlError, InputError

# A link too slow for heartbeats is when a stop is wanted most. It counts once, and only as its console's latest word.
_STOP_FRESH_NS = 2_000_000_000


class Relay:
    """Turns datagrams into wishes at a switchboard."""

    def __init__(self, switchboard: Switchboard, key: bytes) -> None:
        self._switchboard, self._key = switchboard, key
        self._name = secrets.token_bytes(NAME_BYTES)
        self._latest: dict[bytes, tuple[int, int]] = {}  # By console: its newest stamp, and when that was taken up.

    def answer(self, datagram: bytes, now_ns: int) -> bytes | None:
        """Act on a datagram, and return the reply if it has earned one."""
        request = unseal(datagram, self._key, TO_RELAY)
        if request is None:
            return None
        # A console is forgotten only when every message taken from it has grown too old to act.
        self._latest = {name: last for name, last in self._latest.items() if now_ns - last[1] <= _STOP_FRESH_NS}
        if request.console in self._latest and request.console_ns <= self._latest[request.console][0]:
            return None
        granted = Wish.NOTHING
        age_ns = now_ns - request.relay_ns
        if request.relay == self._name and 0 <= age_ns <= _STOP_FRESH_NS:
            self._latest[request.console] = request.console_ns, now_ns
            wishes = request.wishes if age_ns <= FRESH_NS else request.wishes & STOPS
            # The beat is dated by the challenge, so holding a message back gains no time.
            granted = self._switchboard.grant(request.console, wishes, request.relay_ns)
        reply = Message(request.console, self._name, request.console_ns, now_ns, granted, self._switchboard.status())
        return seal(reply, self._key, TO_CONSOLE)


def serve_console(board_path: Path, listen: str) -> Iterator[str]:
    """Yield one message once it listens, and then serve until the process ends."""
    relay = Relay(Switchboard(board_path), load_key())
    with _bind(listen) as port:
        yield f"Listening for a paired stop console on {listen}"
        while True:
            select.select([port], [], [])
            for datagram, sender in waiting_datagrams(port):
                if reply := relay.answer(datagram, time.monotonic_ns()):
                    with suppress(OSError):
                        port.sendto(reply, socket.MSG_DONTWAIT, sender)


def _bind(listen: str) -> socket.socket:
    try:
        family, kind, _, _, address = socket.getaddrinfo(*split_address(listen), type=socket.SOCK_DGRAM)[0]
    except (ValueError, OSError):
        raise InputError(
            f"console_listen is {listen!r}; it must be an address of this computer, as HOST:PORT"
        ) from None
    port = socket.socket(family, kind)
    try:
        port.bind(address)
    except OSError as error:
        port.close()
        raise HazardctlError(
            f"cannot listen for a console on {listen}: {error.strerror}; "
            "set console_listen to an address of this computer and a free port"
        ) from None
    return port
