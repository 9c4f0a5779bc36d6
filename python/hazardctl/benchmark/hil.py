"""One episode over the wire: the simulator, perception and the real-time loop, each in its own process."""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hazardctl import _core
from hazardctl.benchmark.hil_errand import Errand
from hazardctl.benchmark.nav_scripted import Guide, Recite
from hazardctl.errors import HazardctlError, InputError
from hazardctl.runtime.camera_choice import CameraChoice
from hazardctl.runtime.channel import POLL_S
from hazardctl.runtime.domains import claim_domain
from hazardctl.runtime.journey import Journey
from hazardctl.runtime.libraries import dds_library
from hazardctl.runtime.policy_file import load_policy
from hazardctl.runtime.priority import loop_gets_realtime
from hazardctl.runtime.run import Run
from hazardctl.runtime.run_record import Wish
from hazardctl.runtime.server import serving
from hazardctl.runtime.settings import Settings, load_settings
from hazardctl.runtime.status import next_step
from hazardctl.runtime.steering import NOBODY
from hazardctl.runtime.video import Video
from hazardctl.sim.flat_referee import FlatVerdict
from hazardctl.sim.robot import SPEED_MPS, Scenario
from hazardctl.sim.wire import Report, Staging, WireSimulator

_SILENCE_LIMIT_S = 60.0
_ARMING_LIMIT_S = 20.0
_DAMPED_REPORTS = 4
_MISHAPS = ("hazard_contact", "fall", "out_of_corridor", "collision")
_ASKED_FOR = (_core.Fault.ESTOP, _core.Fault.CONSOLE_ESTOP, _core.Fault.STOP)


@dataclass(frozen=True)
class HilResult:
    """`hold` names what kept the controller from its goal at the end, and `stops` counts each fault that ever did."""

    outcome: str
    hazard: str | None
    hold: str | None
    stops: dict[str, int]
    report: Report
    timing: _core.LoopTiming
    journey: Journey | None = None
    recording: Path | None = None


def run_hil(
    scenario: Scenario,
    policy: Path,
    video: Video | None,
    on_report: Callable[[Report], None],
    wish: Wish,
    patrol_s: float | None = None,
    waits: bool = False,
    errand: Errand | None = None,
) -> HilResult:
    """Walk one course, patrol it, wait for a program, or run an errand. No process outlives the call."""
    loaded = load_policy(policy)
    staging = Staging(
        for_hil=True,
        patrol_s=patrol_s or (math.inf if waits else None),
        steered=bool(patrol_s) and not waits,
        flat_limit_s=errand.limit_s if errand else math.inf,
    )
    with ExitStack() as stack:
        domain = stack.enter_context(claim_domain())
        link = _core.LinkConfig(dds_library(), domain=domain)
        settings = Settings(
            max_speed_mps=SPEED_MPS, ground="any", hazard_model=scenario.hazard_model, **_own_recordings(wish)
        )
        run = Run(errand.settings(settings) if errand else settings, loaded, link, hardware=False, wish=wish)
        camera = not run.blind or video is not None
        simulator = stack.enter_context(closing(WireSimulator(scenario, domain, staging, camera)))
        stack.enter_context(run)
        if camera:
            run.watch_camera(CameraChoice(settings, simulator.feed))
        attend = _brief(run, simulator, errand, wish.say) if errand else None
        simulator.start(run.mapper.percepts.address if run.mapper else None)
        if scenario.sim == "isaac":
            simulator.report(None)  # It may take minutes to start.
        run.connect()
        if not loop_gets_realtime():
            run.loop.excuse_lateness()
        run.await_robot(_SILENCE_LIMIT_S)
        stack.enter_context(serving(run))
        if staging.patrol_s is None and not errand:
            run.steering.follow(scenario.goal())
        result = _watch(run, simulator, video, attend or on_report)
        if errand:
            result = _judge(errand, result, run.require_guidance().journey)
        if run.feed:
            text = f"The referee's verdict: {result.outcome.replace('_', ' ')}" + f" ({result.hazard})" * bool(
                result.hazard
            )
            details = {"hazard": result.hazard, "hold": result.hold, "stops": result.stops}
            run.feed.add_event("outcome", result.outcome, f"{text}.", result.outcome in _MISHAPS, **details)
    return replace(result, recording=run.recorder.path if run.recorder and run.recorder.path.exists() else None)


def _own_recordings(wish: Wish) -> dict[str, Any]:
    """The only settings of the user's that `hil` heeds: by the default budget, it could evict what they keep."""
    try:
        return load_settings(None).model_dump(include={"recordings_folder", "recordings_budget_gb"})
    except InputError as error:
        if not wish.file:
            wish.say(f"Warning: this run is not recorded, since {error}.")
        return {"recordings_budget_gb": 0}


def _judge(errand: Errand, result: HilResult, journey: Journey | None) -> HilResult:
    verdict = result.report.verdict
    if result.outcome == "stopped" or not isinstance(verdict, FlatVerdict):
        return replace(result, journey=journey)
    hazard = verdict.intrusions[0] if verdict.intrusions else None
    return replace(result, outcome=errand.outcome(verdict, journey), hazard=hazard, journey=journey)


def _brief(run: Run, simulator: WireSimulator, errand: Errand, say: Callable[[str], None]) -> Callable[[Report], None]:
    """Give the first instruction. What it returns passes on the news, and calls the referee when the walk is over."""
    route, start = errand.scenario.itinerary.route(), errand.scenario.start_pose()
    if errand.script == "guide":
        run.open_guidance(Guide(route, simulator.true_pose))
    else:
        run.open_guidance(Recite(route, start) if errand.script else None)
    guidance = run.require_guidance()
    if errand.script:
        say(f"{errand.script} is a script: it reads no words, and takes this flat's own route.")
    if errand.first_instruction != errand.own_instruction:
        say(f"This flat's own route is: {errand.own_instruction}")
    if errand.first_instruction:
        guidance.instruct(errand.first_instruction, NOBODY)

    def attend(_: Report) -> None:
        for line in guidance.take_news():
            say(line)
        if guidance.journey and guidance.journey.ended and not errand.waits:
            simulator.end_walk()

    return attend


def _watch(run: Run, simulator: WireSimulator, video: Video | None, on_report: Callable[[Report], None]) -> HilResult:
    heard_s, damped_reports, hold = time.monotonic(), 0, _core.Fault.NONE
    stops: Counter[str] = Counter()

    def count(telemetry: _core.Telemetry) -> None:  # Each one, or a stop would be lost whenever this thread is late.
        nonlocal hold
        if telemetry.hold not in (hold, _core.Fault.NONE, _core.Fault.NO_SAFE_STEP):
            stops[telemetry.hold.name.lower()] += 1
        hold = telemetry.hold

    run.on_telemetry = count
    while True:
        percept = run.work()
        if run.guidance:
            simulator.keep_to(run.telemetry.state.time_s)
        if run.mapper and run.mapper.failure:
            raise run.mapper.failure
        if video and run.mapper and percept is not None:
            video.add(percept["rgb"], percept["hazard_in_colour"], run.mapper.floor, run.telemetry)
        report = simulator.report(POLL_S)
        if not isinstance(report, Report):
            if time.monotonic() - heard_s > _SILENCE_LIMIT_S:
                raise HazardctlError(
                    f"the simulator has been silent for {_SILENCE_LIMIT_S:g} s; free the machine and retry"
                )
            continue
        heard_s = time.monotonic()
        on_report(report)
        name = None if hold == _core.Fault.NONE else hold.name.lower()
        # A robot that is damped in its support never falls, so the referee has nothing to call.
        damped_reports += run.telemetry.latched and not run.stiff
        verdict = report.verdict
        if damped_reports >= _DAMPED_REPORTS or (verdict and run.telemetry.latched and hold in _ASKED_FOR):
            return HilResult("stopped", None, name, stops, report, run.loop.stop())
        if verdict:
            hazard = None if isinstance(verdict, FlatVerdict) else verdict.hazard
            return HilResult(verdict.outcome, hazard, name, stops, report, run.loop.stop())
        if run.telemetry.paused and run.camera_trouble:  # Nobody is there to put it right.
            return HilResult("stopped", None, name, stops, report, run.loop.stop())
        if report.robot_time_s > _ARMING_LIMIT_S and not run.telemetry.odometry_epoch:
            causes = "; ".join(_core.FAULTS[fault].cause for fault in next_step(run)[1])
            raise HazardctlError(f"the controller would not arm: {causes}; see `hazardctl doctor --interface lo`")
