"""`hazardctl start`: one run, under its operator, until it is told to exit."""

import gc
import time
from contextlib import closing
from pathlib import Path

from hazardctl import _core
from hazardctl.keyboard import Keyboard
from hazardctl.navigation.navigator import checked_instruction
from hazardctl.policies.sighted import SightedDescription
from hazardctl.runtime.checks import name_variant
from hazardctl.runtime.desk import KEYS, Desk, Screen
from hazardctl.runtime.libraries import dds_library
from hazardctl.runtime.network import resolve_link
from hazardctl.runtime.policy_file import load_policy, policy_path
from hazardctl.runtime.run import Run
from hazardctl.runtime.run_record import Wish
from hazardctl.runtime.server import serving
from hazardctl.runtime.settings import Settings
from hazardctl.runtime.steering import NOBODY

_POLL_S, _BLIND_POLL_S = 0.004, 0.01


def start(
    settings: Settings, dry_run: bool, rehearse: bool, instruction: str | None = None, record: Path | None = None
) -> None:
    """Return once the robot is damped after a signal to exit. If this code fails, the robot settles first too."""
    if instruction is not None:
        checked_instruction(instruction)
    interface, domain = resolve_link(settings)
    link = _core.LinkConfig(dds_library(), domain=domain, interface=interface)
    policy = load_policy(policy_path(settings.policy))
    hardware = rehearse or not link.is_simulation
    with (
        closing(Screen()) as screen,
        Run(settings, policy, link, hardware, dry_run, wish=Wish("start", screen.say, record)) as run,
    ):
        if not run.blind:
            from hazardctl.runtime.camera_choice import choose_camera

            if camera := choose_camera(settings, domain if link.is_simulation else None, moves=not dry_run):
                run.watch_camera(camera)
        run.open_guidance()
        if instruction is not None:
            run.require_guidance().instruct(instruction, NOBODY)
        _core.catch_exit_signals()
        run.connect()
        with serving(run), Keyboard() as keyboard:
            try:
                screen.say(f"Listening on {interface}, DDS domain {domain}, through {Path(link.library_path).name}.")
                run.await_robot()
                for line in _introduction(run):
                    screen.say(line)
                _operate(run, Desk(run, keyboard, screen))
            finally:
                run.settle()


def _operate(run: Run, desk: Desk) -> None:
    gc.freeze()
    while run.stiff or _core.Fault.TERMINATED not in run.telemetry.faults:
        time.sleep(_POLL_S if run.mapper else _BLIND_POLL_S)
        run.work()
        desk.work()
    desk.report()


def _introduction(run: Run) -> list[str]:
    settings = run.settings
    lines = [
        f"Robot: {name_variant(run.telemetry.state.mode_machine)}. Policy: {run.policy.path.name}.",
        f"Limits: {settings.max_speed_mps:g} m/s, {settings.max_turn_radps:g} rad/s, {settings.ground} ground.",
        run.backend_words,
    ]
    if run.blind:
        lines.append("BLIND: it sees nothing, and will walk into or step on whatever is in its way.")
    elif not run.mapper:
        lines.append("There is no camera, so it will stand but not walk. --blind walks without one.")
    elif settings.geometry_only:
        lines.append("GEOMETRY ONLY: it sees no colour, and will step on phones, spills and whatever else is flat.")
    if isinstance(run.policy.description, SightedDescription):
        lines += run.policy.description.notes
    if run.recorder:
        lines.append(f"Recording to {run.recorder.path}")
    if run.dry_run:
        lines.append("DRY RUN: nothing is sent to the robot.")
    return [*lines, KEYS]
