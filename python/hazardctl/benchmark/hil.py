"""One episode over the wire: the simulator, perception and the real-time loop, each in its own process."""

import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from hazardctl import _core
from hazardctl.errors import HazardctlError
from hazardctl.runtime.channel import PERCEPT, Channel
from hazardctl.runtime.child import Child
from hazardctl.runtime.libraries import dds_library
from hazardctl.runtime.perception_process import POLL_S, perceive_forever
from hazardctl.runtime.pilot import Pilot
from hazardctl.runtime.policy_file import load_controller
from hazardctl.runtime.video import Video
from hazardctl.sim.robot import Scenario
from hazardctl.sim.wire import Report, WireSimulator

# Their ports lie below Linux's ephemeral range, and clear of domain 1, where simulators are run by hand.
_DOMAINS = range(20, 60)
_SILENCE_LIMIT_S = 60.0
_DISCOVERY_LIMIT_S = 20.0
_DAMPED_REPORTS = 4


@dataclass(frozen=True)
class HilResult:
    """`hold` names what kept the controller from its goal at the end, if anything did."""

    outcome: str
    hazard: str | None
    hold: str | None
    report: Report
    timing: _core.LoopTiming


def run_hil(scenario: Scenario, policy: Path, video: Video | None, on_report: Callable[[Report], None]) -> HilResult:
    """Walk one course. Every process that this starts has ended when it returns or raises."""
    controller = load_controller(policy)
    percepts = Channel.create(PERCEPT)
    with ExitStack() as stack:
        domain = _claim_domain(stack)
        simulator = stack.enter_context(closing(WireSimulator(scenario, domain, percepts.address)))
        perception = Child("perception", perceive_forever, simulator.frames.address, percepts.address)
        stack.callback(perception.close)
        perception.receive()
        simulator.start()
        pilot = Pilot(controller, _core.LinkConfig(dds_library(), domain=domain), percepts.address, scenario.goal())
        stack.callback(pilot.stop)

        heard_s, damped_reports = time.monotonic(), 0
        while True:
            perception.receive(0)
            percept = pilot.work()
            if video and percept is not None:
                video.add(percept["rgb"], percept["hazard"], pilot.floor, pilot.telemetry)
            if report := simulator.report(POLL_S):
                heard_s = time.monotonic()
                on_report(report)
                hold = None if pilot.telemetry.hold == _core.Hold.NONE else pilot.telemetry.hold.name.lower()
                # A robot that is damped in its support never falls, so the referee has nothing to call.
                damped_reports += hold is not None and pilot.telemetry.mode == _core.Mode.DAMPED
                if report.verdict:
                    return HilResult(report.verdict.outcome, report.verdict.hazard, hold, report, pilot.stop())
                if damped_reports >= _DAMPED_REPORTS:
                    return HilResult("stopped", None, hold, report, pilot.stop())
                if (
                    pilot.telemetry.mode == _core.Mode.DAMPED
                    and hold is None
                    and report.robot_time_s > _DISCOVERY_LIMIT_S
                ):
                    raise HazardctlError("the controller hears no robot over DDS; check that the interface lo is up")
            elif time.monotonic() - heard_s > _SILENCE_LIMIT_S:
                raise HazardctlError(
                    f"the simulator has been silent for {_SILENCE_LIMIT_S:g} s; free the machine and retry"
                )


def _claim_domain(stack: ExitStack) -> int:
    """A DDS domain that no other run on this machine holds, so that two runs never drive each other's robot."""
    claim = stack.enter_context(socket.socket(socket.AF_UNIX))
    for domain in _DOMAINS:
        try:
            claim.bind(f"\0hazardctl-domain-{domain}")  # Only a name, which the kernel frees with the process.
        except OSError:
            continue
        return domain
    raise HazardctlError(f"{len(_DOMAINS)} runs are under way on this machine, which is the limit; wait for one to end")
