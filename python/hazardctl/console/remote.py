"""The laptop's end of a remote console. It needs neither DDS nor the core."""

import secrets
import socket
import time
from contextlib import suppress

from hazardctl.console.address import split_address
from hazardctl.console.protocol import (
    DEFAULT_PORT,
    FRESH_NS,
    NAME_BYTES,
    STOPS,
    TO_CONSOLE,
    TO_RELAY,
    Message,
    Status,
    Wish,
    seal,
    unseal,
    waiting_datagrams,
)
from hazardctl.errors import InputError


class Caller:
    """Makes a console's datagrams and judges the replies."""

    def __init__(self, key: bytes) -> None:
        self._key = key
        self._name = secrets.token_bytes(NAME_BYTES)
        self._reply = Message(self._name, bytes(NAME_BYTES), -FRESH_NS, 0, Wish.NOTHING)
        self._asked_since_ns: dict[Wish, int] = {}

    def request(self, wishes: Wish, now_ns: int) -> bytes:
        """A datagram that answers the newest challenge."""
        self._asked_since_ns = {wish: self._asked_since_ns.get(wish, now_ns) for wish in Wish if wish & wishes}
        return seal(Message(self._name, self._reply.relay, now_ns, self._reply.relay_ns, wishes), self._key, TO_RELAY)

    def hear(self, datagram: bytes) -> Wish:
        """Take a reply up, and return the open wishes that it confirms."""
        reply = unseal(datagram, self._key, TO_CONSOLE)
        if reply is None or reply.console != self._name or reply.console_ns <= self._reply.console_ns:
            return Wish.NOTHING
        self._reply = reply
        confirmed = Wish.NOTHING
        for wish, since_ns in self._asked_since_ns.items():
            if since_ns <= reply.console_ns:  # A late answer to an earlier stop says nothing of this one.
                confirmed |= wish & reply.wishes
        return confirmed

    def status(self, now_ns: int) -> Status | None:
        """The robot's status, unless it is too old to be believed."""
        return self._reply.status if now_ns - self._reply.console_ns < FRESH_NS else None


class RemoteLine:
    """A console's line to a relay."""

    def __init__(self, robot: str, key: bytes) -> None:
        try:
            host, port = split_address(robot, DEFAULT_PORT)
            family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
        except ValueError:
            raise InputError(f"--robot is {robot!r}; it must be HOST or HOST:PORT, with a port up to 65535") from None
        except OSError as error:
            raise InputError(f"cannot find the robot {robot}: {error.strerror}; give its Wi-Fi address") from None
        # Not connected, since a computer with several addresses may answer from another.
        self._port = socket.socket(family, kind)
        self._address: tuple = address
        self._caller = Caller(key)

    def exchange(self, wishes: Wish) -> Wish:
        """Return the earlier wishes that have been granted, and ask for these. The caller repeats the others."""
        granted = Wish.NOTHING
        for datagram, _ in waiting_datagrams(self._port):
            granted |= self._caller.hear(datagram)
        request = self._caller.request(wishes & ~(granted & STOPS), time.monotonic_ns())
        with suppress(OSError):  # Wi-Fi comes and goes.
            self._port.sendto(request, socket.MSG_DONTWAIT, self._address)
        return granted

    def status(self) -> Status | None:
        """The robot's status, or None while the link is lost."""
        return self._caller.status(time.monotonic_ns())
