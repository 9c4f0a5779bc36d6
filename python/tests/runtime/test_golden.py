"""Our CRC and our bytes on the wire, against vectors made with Unitree's SDK.

Run as a script, this file is the peer that moves raw CDR bytes. It needs a process of its own, because within one
process DDS bypasses the network.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from hazardctl import _core
from hazardctl.runtime.libraries import dds_library

GOLDEN = Path(__file__).resolve().parents[3].parent / "shared/data/unitree_hg_golden.json"
TOPICS = {"LowCmd_": "rt/lowcmd", "LowState_": "rt/lowstate"}
VECTORS = [("LowCmd_", 0), ("LowCmd_", 1), ("LowCmd_", 2), ("LowState_", 0), ("LowState_", 1)]
TIMEOUT_S = 30
PEER_XML = """<CycloneDDS><Domain Id="any">
<General><Interfaces><NetworkInterface name="lo"/></Interfaces></General>
</Domain></CycloneDDS>"""

pytestmark = pytest.mark.skipif(not GOLDEN.exists(), reason="../shared/data/unitree_hg_golden.json is absent")


@pytest.fixture
def config() -> _core.LinkConfig:
    pytest.importorskip("cyclonedds")
    return _core.LinkConfig(dds_library(), domain=60 + os.getpid() % 20)


def golden(kind: str, index: int) -> dict[str, Any]:
    return json.loads(GOLDEN.read_text())[kind][index]


@contextmanager
def peer(config: _core.LinkConfig, kind: str, cdr_hex: str = "") -> Iterator[subprocess.Popen[str]]:
    """Start a peer that repeats `cdr_hex`, or without it prints the first sample that it reads."""
    command = [sys.executable, __file__, str(config.domain), kind, cdr_hex]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(step: Callable[[], object]) -> None:
    deadline_s = time.monotonic() + TIMEOUT_S
    while not step():
        assert time.monotonic() < deadline_s, "nothing arrived"
        time.sleep(0.01)


def capture_hex(config: _core.LinkConfig, kind: str, send: Callable[[], object]) -> str:
    with peer(config, kind) as reader:
        wait_for(lambda: send() and reader.poll() is not None)
        return reader.communicate()[0].strip()


@pytest.mark.parametrize(("kind", "index"), VECTORS)
def test_crc_and_cdr_are_exact(config: _core.LinkConfig, kind: str, index: int) -> None:
    vector = golden(kind, index)
    image = bytes.fromhex(vector["crc_input_hex"])
    writer = _core._LowCmdWriter(config) if kind == "LowCmd_" else _core._LowStateWriter(config)
    assert writer.write(image) == vector["crc"]
    assert capture_hex(config, kind, lambda: writer.write(image)) == vector["cdr_hex"]


def test_robot_link_sends_the_golden_command(config: _core.LinkConfig) -> None:
    vector = golden("LowCmd_", 1)
    motors = vector["fields"]["motor_cmd"][:29]
    command = _core.JointCommand()
    command.q_rad, command.kp, command.kd = ([motor[key] for motor in motors] for key in ("q", "kp", "kd"))
    simulator, link = _core.SimulatorLink(config), _core.RobotLink(config)
    wait_for(lambda: simulator.publish(_core.RobotState()) and link.receive(0))
    assert capture_hex(config, "LowCmd_", lambda: link.send(command)) == vector["cdr_hex"]


def test_robot_link_reads_the_golden_state(config: _core.LinkConfig) -> None:
    vector = golden("LowState_", 1)
    fields, link = vector["fields"], _core.RobotLink(config)
    with peer(config, "LowState_", vector["cdr_hex"]):
        state = link.receive(time.monotonic_ns() + TIMEOUT_S * 10**9)
    assert state is not None
    assert state.time_s == fields["tick"] / 1000
    assert list(state.imu_wxyz) == fields["imu_state"]["quaternion"]
    assert list(state.gyro_radps) == fields["imu_state"]["gyroscope"]
    assert list(state.accelerometer_mps2) == fields["imu_state"]["accelerometer"]
    for values, key in ((state.q_rad, "q"), (state.dq_radps, "dq"), (state.torque_nm, "tau_est")):
        assert list(values) == [motor[key] for motor in fields["motor_state"][:29]]


def test_simulator_link_passes_the_crc_of_a_command_for_another_machine(config: _core.LinkConfig) -> None:
    link = _core.SimulatorLink(config)
    with peer(config, "LowCmd_", golden("LowCmd_", 2)["cdr_hex"]):
        wait_for(lambda: link.counts.wrong_mode or link.counts.bad_crc)
    assert link.counts.bad_crc == 0
    assert link.receive() is None


def run_peer(domain_id: int, kind: str, cdr_hex: str) -> None:
    from cyclonedds.domain import Domain, DomainParticipant
    from cyclonedds.idl import IdlStruct
    from cyclonedds.pub import DataWriter
    from cyclonedds.sub import DataReader
    from cyclonedds.topic import Topic
    from cyclonedds.util import duration

    @dataclass
    class Raw(IdlStruct, typename=f"unitree_hg.msg.dds_.{kind}"):
        """Bears the message's name, which is all that DDS matches on when one side sends no type information."""

        unused: int = 0

        def serialize(self, *_: Any, **__: Any) -> bytes:
            return bytes.fromhex(cdr_hex)

        @classmethod
        def deserialize(cls, data: bytes, *_: Any, **__: Any) -> "Raw":
            print(data.hex(), flush=True)
            return cls()

    _domain = Domain(domain_id, PEER_XML)
    participant = DomainParticipant(domain_id)
    topic = Topic(participant, TOPICS[kind], Raw)
    if not cdr_hex:
        DataReader(participant, topic).take_one(timeout=duration(seconds=TIMEOUT_S))
        return
    writer = DataWriter(participant, topic)
    for _ in range(TIMEOUT_S * 100):
        writer.write(Raw())
        time.sleep(0.01)


if __name__ == "__main__":
    run_peer(int(sys.argv[1]), sys.argv[2], sys.argv[3])
