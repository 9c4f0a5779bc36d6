from ipaddress import IPv4Address

import pytest

from hazardctl.console.address import split_address
from hazardctl.errors import HazardctlError, InputError
from hazardctl.runtime import network
from hazardctl.runtime.network import Interface, describe_interfaces, resolve_link
from hazardctl.runtime.settings import Settings


def interface(name, *addresses, up=True, wireless=False):
    return Interface(name, tuple(map(IPv4Address, addresses)), up, wireless)


WIFI = interface("wlan0", "192.168.123.50", wireless=True)
OFFICE = interface("eth1", "10.0.0.7")
UNPLUGGED = interface("eth2", "192.168.123.99", up=False)
ROBOT = interface("eth0", "10.1.0.2", "192.168.123.222")


@pytest.fixture
def computer(monkeypatch):
    interfaces = [interface("lo", "127.0.0.1"), WIFI, OFFICE, UNPLUGGED]
    monkeypatch.setattr(network, "local_interfaces", lambda: interfaces)
    return interfaces


def test_report_9_the_interface_is_always_named(computer):
    computer.append(ROBOT)
    assert resolve_link(Settings()) == ("eth0", 0)
    assert resolve_link(Settings(interface="eth0", domain=3)) == ("eth0", 3)
    computer.append(interface("usb0", "192.168.123.98"))
    with pytest.raises(InputError, match=r"eth0 and usb0 .* choose one with --interface"):
        resolve_link(Settings())


def test_loopback_is_kept_out_of_the_robots_domain_unless_asked():
    assert resolve_link(Settings(interface="lo")) == ("lo", 1)
    assert resolve_link(Settings(interface="lo", domain=0)) == ("lo", 0)


@pytest.mark.parametrize(
    ("name", "reason"),
    [("wlan0", "is Wi-Fi"), ("eth1", "has no address in 192.168.123.0/24"), ("eth2", "is down"), ("eth9", "no inter")],
)
def test_report_5_an_interface_that_cannot_reach_the_robot_is_refused(computer, name, reason):
    with pytest.raises(HazardctlError, match=f"{reason}.*DDS does not reach the robot over Wi-Fi"):
        resolve_link(Settings(interface=name))


def test_report_6_without_a_robots_interface_the_candidates_are_listed(computer):
    with pytest.raises(HazardctlError) as refusal:
        resolve_link(Settings())
    for part in ("wlan0 (192.168.123.50, Wi-Fi)", "eth1 (10.0.0.7)", "eth2 (192.168.123.99, down)", "--interface lo"):
        assert part in str(refusal.value)


def test_this_computers_loopback_is_seen_up_with_its_address():
    assert describe_interfaces().startswith("lo (127.0.0.1")
    assert network.local_interfaces()[0].up


def test_an_address_is_split():
    assert split_address("robot.local", 7) == ("robot.local", 7)
    assert split_address("[::1]:80") == ("::1", 80)


@pytest.mark.parametrize("text", ["", "robot", ":80", "robot:0", "robot:x", "me@robot:80", "udp://robot:80", "a..b:80"])
def test_a_bad_address_is_refused(text):
    with pytest.raises(ValueError):
        split_address(text)
