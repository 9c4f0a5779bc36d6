"""`hazardctl hil` and `hazardctl sim`."""

from __future__ import annotations

import json
import signal
import sys
import threading
from contextlib import ExitStack, closing, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hazardctl.cli import options, simulator_check, viewing
from hazardctl.cli.progress import progress
from hazardctl.errors import InputError

if TYPE_CHECKING:
    from hazardctl.benchmark.hil import HilResult
    from hazardctl.sim.flat import FlatScenario
    from hazardctl.sim.flat_referee import FlatVerdict
    from hazardctl.sim.referee import Verdict
    from hazardctl.sim.robot import Scenario
    from hazardctl.sim.wire import Report, WireSimulator

_FLAT_HELP = "A furnished flat and a navigation camera, in place of the corridor."
_TIMINGS = {"wake_up": "wake-up", "compute": "tick", "policy_compute": "tick with policy", "whole_tick": "whole tick"}


def hil(
    sim: options.Sim = "mujoco",
    terrain: options.Terrain = "flat",
    level: options.Level = 1,
    perturb: options.Perturb = 0.0,
    seed: options.Seed = 0,
    policy: options.Policy = "footstep",
    model: options.Model = None,
    floor_texture: options.FloorTexture = None,
    physical_hazards: options.PhysicalHazards = False,
    camera: options.SimCamera = "default",
    camera_latency: options.CameraLatency = None,
    holder: options.Holder = None,
    calibration: options.BelievedCalibration = None,
    hazard_model: options.HazardModel = None,
    video: Annotated[
        Path | None, typer.Option(help="Write the camera, the map and the footholds to an .mp4 or a .webp.")
    ] = None,
    record: options.Record = None,
    view: viewing.View = False,
    patrol: Annotated[
        float | None,
        typer.Option(min=1, max=86_400, metavar="SECONDS", help="Walk up and down by the remote's sticks."),
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Stand, for your program or `hazardctl go` to steer.")] = False,
    flat: Annotated[bool, typer.Option("--flat", help=f"{_FLAT_HELP} The next eight options imply it.")] = False,
    instruction: options.Instruction = None,
    navigator: Annotated[
        str | None, typer.Option(metavar="NAME|URL", help=f"{options.NAVIGATOR_HELP} Or a script: guide or recite.")
    ] = None,
    navigator_model: options.NavigatorModel = None,
    navigator_past_images: options.PastImages = None,
    navigator_timeout: options.NavigatorTimeout = None,
    localisation: options.Localisation = None,
    hazards: options.Hazards = None,
    time_limit: Annotated[float | None, typer.Option(metavar="SECONDS", help="In a flat: 120 by default.")] = None,
    as_json: options.Json = False,
) -> None:
    """Walk a simulated G1 down the corridor or through a flat, by its own camera, through the real-time loop."""
    from hazardctl.benchmark.hil import run_hil
    from hazardctl.benchmark.hil_errand import Errand
    from hazardctl.runtime.desk import Screen
    from hazardctl.runtime.policy_file import policy_path
    from hazardctl.runtime.run_record import Wish
    from hazardctl.runtime.video import Video
    from hazardctl.sim.camera_setup import CameraSetup
    from hazardctl.sim.course import LENGTH_M
    from hazardctl.sim.flat_referee import FlatVerdict
    from hazardctl.sim.robot import Scenario

    mounted = CameraSetup.parse(camera, camera_latency, holder, calibration)
    scenario = Scenario(
        terrain, level, perturb, seed, floor_texture, physical_hazards, model, mounted, hazard_model, sim
    )
    choices = {
        "navigator": navigator,
        "navigator_model": navigator_model,
        "navigator_past_images": navigator_past_images,
        "navigator_timeout_s": navigator_timeout,
        "localisation": localisation,
    }
    errand = None
    if flat or any(value is not None for value in (instruction, hazards, time_limit, *choices.values())):
        if patrol:
            raise InputError("--patrol is for the corridor; leave out either it or the options of a flat")
        errand = Errand(_in_flat(scenario, hazards), instruction, choices, time_limit, wait)
        scenario = errand.scenario
    film = Video(video) if video else None
    simulator_check.require(sim)
    bar = progress("Waiting" if wait else "Walking", patrol or LENGTH_M, "s" if patrol else "m")
    settings: dict[str, Any] = {"sim": sim, "terrain": terrain, "level": level, "perturb": perturb, "seed": seed}
    settings |= {"model": model and str(model), "physical_hazards": physical_hazards, **mounted.summary()}
    settings |= {"terrain": None, "level": None, "hazards": errand.scenario.hazards} if errand else {}
    with (
        closing(Screen(2)) as screen,
        viewing.live_page(view, waits=True),
        nullcontext(lambda _: None) if errand else bar as show,  # An errand tells of each decision instead.
    ):

        def on_report(report: Report) -> None:
            if patrol or not wait:
                show(report.robot_time_s if patrol else max(report.distance_m, 0))

        wish = Wish("hil", screen.say, record, settings)
        result = run_hil(scenario, policy_path(policy), film, on_report, wish, patrol, wait, errand)
    _warn_if_slow(result.report.clock_rate)
    summary = {**settings, **_summarise(result), "video": str(video) if film and film.write() else None}
    if errand:
        verdict = result.report.verdict
        summary |= errand.summary(verdict if isinstance(verdict, FlatVerdict) else None, result.journey)
    print(json.dumps(summary, indent=2) if as_json else _describe(summary))
    raise typer.Exit(0 if result.outcome == "success" else 1)


def sim(
    sim: options.Sim = "mujoco",
    terrain: options.Terrain = "flat",
    level: options.Level = 1,
    perturb: options.Perturb = 0.0,
    seed: options.Seed = 0,
    model: options.Model = None,
    floor_texture: options.FloorTexture = None,
    physical_hazards: options.PhysicalHazards = False,
    camera: options.SimCamera = "default",
    camera_latency: options.CameraLatency = None,
    holder: options.Holder = None,
    flat: Annotated[bool, typer.Option("--flat", help=_FLAT_HELP)] = False,
    hazards: options.Hazards = None,
    hoist: Annotated[bool, typer.Option("--hoist", help="Hang the robot from a hoist that you work.")] = False,
    domain: Annotated[int, typer.Option(min=1, max=232, help="DDS domain. Never 0, which is a real robot's.")] = 1,
    check: Annotated[bool, typer.Option("--check", help="Only check that the simulator plays a G1 rightly.")] = False,
    as_json: options.Json = False,
) -> None:
    """Play a G1 on loopback DDS for any Unitree program to drive, until Ctrl-C. Typed lines work the remote."""
    from hazardctl.runtime.camera_feed import offering
    from hazardctl.sim.camera_setup import CameraSetup
    from hazardctl.sim.operator import ORDERS
    from hazardctl.sim.robot import Scenario
    from hazardctl.sim.wire import Staging, WireSimulator

    if check:
        simulator_check.check(sim, as_json)
    if as_json:
        raise InputError("--json is for --check; leave it out, or give both")
    mounted = CameraSetup.parse(camera, camera_latency, holder, None)
    scenario = Scenario(terrain, level, perturb, seed, floor_texture, physical_hazards, model, mounted, sim=sim)
    if flat or hazards is not None:
        scenario = _in_flat(scenario, hazards)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        simulator = stack.enter_context(closing(WireSimulator(scenario, domain, Staging(hoist))))
        simulator.start()
        stack.enter_context(offering(simulator.feed, domain))
        simulator.report(None)
        print(f"G1 on interface lo, DDS domain {domain}; camera frames at {simulator.frames.address.path}", flush=True)
        print(f"Type: {ORDERS}", file=sys.stderr)
        _attend(simulator)


def _in_flat(corridor: Scenario, hazards: int | None) -> FlatScenario:
    from hazardctl.sim.flat import FlatScenario

    if (corridor.terrain, corridor.level) != (FlatScenario.terrain, FlatScenario.level):
        raise InputError("a flat has a level floor; leave out --terrain and --level, and choose with --hazards")
    return FlatScenario(**vars(corridor), hazards=FlatScenario.hazards if hazards is None else hazards)


def _attend(simulator: WireSimulator) -> None:
    answered = threading.Semaphore(0)

    def pass_on_orders() -> None:
        with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as lines:
            for line in lines:
                simulator.order(line.decode(errors="replace"))
                answered.acquire()

    signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # As a background job it reads nothing, and must not be stopped.
    threading.Thread(target=pass_on_orders, daemon=True).start()
    warned = judged = False
    while report := simulator.report(None):
        if isinstance(report, str):
            print(report, file=sys.stderr)
            answered.release()
            continue
        warned = warned or _warn_if_slow(report.clock_rate)
        if report.verdict and not judged:
            judged = True
            print(f"{report.verdict.outcome} after {_walked_m(report.verdict):.1f} m", flush=True)


def _warn_if_slow(clock_rate: float) -> bool:
    from hazardctl.sim.wire import SLOW_BELOW

    if clock_rate < SLOW_BELOW:
        print(f"This machine is too slow for real time: the clock was slowed to {clock_rate:.2f}x.", file=sys.stderr)
    return clock_rate < SLOW_BELOW


def _walked_m(verdict: Verdict | FlatVerdict) -> float:
    from hazardctl.sim.referee import Verdict

    return verdict.distance_m if isinstance(verdict, Verdict) else verdict.walked_m


def _summarise(result: HilResult) -> dict[str, Any]:
    from hazardctl.sim.referee import Verdict

    timing, verdict = result.timing, result.report.verdict
    touched = verdict.hazards_touched if isinstance(verdict, Verdict) else len(verdict.intrusions) if verdict else 0
    summary = {
        "outcome": result.outcome,
        "hazard": result.hazard,
        "hazards_touched": touched,
        "hold": result.hold,
        "stops": result.stops,
        "distance_m": _walked_m(verdict) if verdict else 0.0,
        "time_s": verdict.time_s if verdict else 0.0,
        "tick_rate_hz": timing.tick_rate_hz,
        "clock_rate": result.report.clock_rate,
        "silent_ticks": timing.silent_ticks,
        "realtime_priority": timing.realtime_priority,
        "memory_locked": timing.memory_locked,
        "recording": result.recording and str(result.recording),
    }
    for name in _TIMINGS:
        histogram = getattr(timing, name)
        times_ns = {"p50": histogram.percentile_ns(50), "p99": histogram.percentile_ns(99), "max": histogram.max_ns}
        summary[f"{name}_ms"] = {key: time_ns / 1e6 for key, time_ns in times_ns.items()}
    return summary


def _describe_errand(summary: dict[str, Any], journey: dict[str, Any]) -> list[str]:
    lines = [f"Route:   {journey['message']}"]
    if journey["cause"] == "unreachable":
        lines.append("         Without a model, try the script: --navigator guide")
    elif summary["goal_distance_m"] is not None:
        lines.append(f"Goal:    {summary['goal_distance_m']:.1f} m away")
    elif journey["stage"] == "arrived":
        lines.append("Goal:    not checked, since the referee knows only the flat's own route")
    return lines


def _describe(summary: dict[str, Any]) -> str:
    causes = "".join(f" ({summary[key].replace('_', ' ')})" for key in ("hazard", "struck", "hold") if summary.get(key))
    priority = "real-time priority" if summary["realtime_priority"] else "ordinary priority"
    memory = "memory locked" if summary["memory_locked"] else "memory not locked"
    touched = f", {summary['hazards_touched']} hazards touched" if summary["physical_hazards"] else ""
    lines = [
        f"Outcome: {summary['outcome']}{causes}, {summary['distance_m']:.1f} m in {summary['time_s']:.1f} s{touched}",
        f"Loop:    {summary['tick_rate_hz']:.1f} Hz, {priority}, {memory}",
        f"  {'ms':<18}{'p50':>7}{'p99':>7}{'max':>7}",
    ]
    if summary["stops"]:
        lines.insert(1, "Stops:   " + ", ".join(f"{count} {name}" for name, count in summary["stops"].items()))
    if journey := summary.get("journey"):
        lines[1:1] = _describe_errand(summary, journey)
    for name, label in _TIMINGS.items():
        lines.append(f"  {label:<18}" + "".join(f"{time_ms:7.3f}" for time_ms in summary[f"{name}_ms"].values()))
    files = (("Video:", summary["video"]), ("Record:", summary["recording"]))
    return "\n".join(lines + [f"{label:<9}{path}" for label, path in files if path])
