"""Chooses the network interface that leads to the robot. It only looks at this computer, and sends nothing."""

import ctypes
import fcntl
import socket
import struct
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import TYPE_CHECKING

from hazardctl.errors import HazardctlError, InputError

if TYPE_CHECKING:
    from hazardctl.runtime.settings import Settings

LOOPBACK = "lo"
ROBOT_SUBNET = IPv4Network("192.168.123.0/24")

_SIOCGIFCONF, _SIOCGIFFLAGS = 0x8912, 0x8913
_UP_WITH_CARRIER = 0x1 | 0x40  # IFF_UP and IFF_RUNNING.
_ADDRESS_ENTRY = struct.Struct("16s4x4s16x")  # A 64-bit `ifreq` that holds a `sockaddr_in`.
_FLAGS_ENTRY = struct.Struct("16sH22x")
_MAX_ADDRESSES = 1024

ADVICE = (
    "DDS does not reach the robot over Wi-Fi: use a cable and an address such as 192.168.123.222/24, "
    "or run on the robot's own computer. For a simulator, give `--interface lo`"
)


@dataclass(frozen=True)
class Interface:
    """One of this computer's network interfaces."""

    name: str
    addresses: tuple[IPv4Address, ...]
    up: bool
    wireless: bool

    def obstacle(self) -> str | None:
        """Why this cannot lead to a robot, if it cannot."""
        if self.wireless:
            return "is Wi-Fi"
        if not self.up:
            return "is down or unplugged"
        if not any(address in ROBOT_SUBNET for address in self.addresses):
            return f"has no address in {ROBOT_SUBNET}"
        return None

    def __str__(self) -> str:
        notes = [str(address) for address in self.addresses] or ["no address"]
        return f"{self.name} ({', '.join(notes + ['Wi-Fi'] * self.wireless + ['down'] * (not self.up))})"


def resolve_link(settings: "Settings") -> tuple[str, int]:
    """The interface and the DDS domain. DDS is never left to choose, since it picks wrongly or hangs."""
    name = settings.interface
    if name != LOOPBACK:
        name = _robot_interface(name)
    usual_domain = 1 if name == LOOPBACK else 0
    return name, usual_domain if settings.domain is None else settings.domain


def describe_interfaces() -> str:
    """Every interface with its addresses, on one line."""
    return ", ".join(map(str, local_interfaces()))


def local_interfaces() -> list[Interface]:
    """This computer's interfaces, each with all its IPv4 addresses: the robot's subnet is often a second one."""
    table = ctypes.create_string_buffer(_ADDRESS_ENTRY.size * _MAX_ADDRESSES)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        request = struct.pack("iP", len(table), ctypes.addressof(table))
        size, _ = struct.unpack("iP", fcntl.ioctl(handle, _SIOCGIFCONF, request))
        entries = list(_ADDRESS_ENTRY.iter_unpack(table.raw[:size]))
        found = []
        for _, name in socket.if_nameindex():
            try:
                _, flags = _FLAGS_ENTRY.unpack(fcntl.ioctl(handle, _SIOCGIFFLAGS, _FLAGS_ENTRY.pack(name.encode(), 0)))
            except OSError:
                continue  # Removed a moment ago.
            # An alias, eth0:1, is an address of eth0.
            own = [packed for label, packed in entries if label.split(b"\0")[0].split(b":")[0] == name.encode()]
            up = flags & _UP_WITH_CARRIER == _UP_WITH_CARRIER
            wireless = any(Path("/sys/class/net", name, mark).exists() for mark in ("wireless", "phy80211"))
            found.append(Interface(name, tuple(map(IPv4Address, own)), up, wireless))
    return found


def _robot_interface(wanted: str | None) -> str:
    interfaces = local_interfaces()
    listing = f"This computer has {', '.join(map(str, interfaces))}. {ADVICE}"
    if wanted is None:
        fitting = [
            interface.name for interface in interfaces if interface.name != LOOPBACK and not interface.obstacle()
        ]
        if not fitting:
            raise HazardctlError(f"no wired interface is up with an address in {ROBOT_SUBNET}. {listing}")
        if len(fitting) > 1:
            raise InputError(f"{' and '.join(fitting)} are in {ROBOT_SUBNET}; choose one with --interface. {listing}")
        return fitting[0]
    chosen = next((interface for interface in interfaces if interface.name == wanted), None)
    if chosen is None:
        raise InputError(f"there is no interface {wanted}. {listing}")
    if obstacle := chosen.obstacle():
        raise HazardctlError(f"the interface {wanted} {obstacle}. {listing}")
    return wanted
