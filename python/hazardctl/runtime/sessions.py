"""Where a running hazardctl can be found: a folder in memory that only its user can enter."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from socket import AF_UNIX
from socket import socket as Socket
from typing import NamedTuple

from hazardctl.errors import HazardctlError, InputError
from hazardctl.runtime.places import runtime_folder


class Session(NamedTuple):
    """One `start` or `hil`."""

    interface: str
    domain: int

    @property
    def board(self) -> Path:
        """The memory that it shares with its guard."""
        return private_folder() / f"{self.interface}-{self.domain}.board"

    @property
    def socket(self) -> Path:
        """Where programs connect."""
        return self.board.with_suffix(".socket")

    @property
    def feed(self) -> Path:
        """What a `Follower` takes."""
        return self.board.with_suffix(".feed")

    @contextmanager
    def address(self) -> Iterator[str]:
        """The socket's path, in a form that is short enough wherever the folder is."""
        folder = os.open(private_folder(), os.O_PATH)
        try:
            yield f"/proc/self/fd/{folder}/{self.socket.name}"
        finally:
            os.close(folder)

    def connect(self, timeout_s: float) -> Socket:
        """Raises OSError if the control process is gone."""
        connection = Socket(AF_UNIX)
        connection.settimeout(timeout_s)
        try:
            with self.address() as address:
                connection.connect(address)
        except OSError:
            connection.close()
            raise
        return connection


def private_folder() -> Path:
    """The folder, made if need be, and refused if another user could write in it."""
    folder = Path(runtime_folder())
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise HazardctlError(
            f"{folder} is a link, or open to another user, who could drive the robot through it; remove it"
        )
    return folder


def all_sessions() -> list[Session]:
    """Those that have a board, whether or not their processes live."""
    names = (board.stem.rpartition("-") for board in sorted(private_folder().glob("*.board")))
    return [Session(interface, int(domain)) for interface, _, domain in names]


def find_session(domain: int | None = None) -> Session:
    """The only one, or the only one in this DDS domain."""
    found = [session for session in all_sessions() if domain in (None, session.domain)]
    if not found:
        where = "" if domain is None else f" in domain {domain}"
        raise HazardctlError(f"no hazardctl of this user is running{where}; run `hazardctl start` first")
    if len(found) > 1:
        places = ", ".join(f"domain {session.domain} on {session.interface}" for session in found)
        raise InputError(f"{len(found)} robots are running ({places}); choose one by its domain")
    return found[0]


def camera_link(domain: int) -> Path:
    """While a simulator runs in this domain, a link to the channel of its camera's frames."""
    return private_folder() / f"simulator-{domain}.frames"
