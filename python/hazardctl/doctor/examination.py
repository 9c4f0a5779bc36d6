"""Runs every check in turn. One that fails, crashes or hangs does not keep the others from running."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from hazardctl import _core
from hazardctl.console.pairing import load_key
from hazardctl.doctor import computer, jetson, robot, sight
from hazardctl.doctor.findings import Finding, fail, failed, ok, unchecked, warn
from hazardctl.errors import HazardctlError
from hazardctl.runtime.checks import check_fit, check_speed
from hazardctl.runtime.child import Child
from hazardctl.runtime.network import ADVICE, resolve_link
from hazardctl.runtime.policy_file import load_policy, policy_path
from hazardctl.runtime.settings import Settings, default_settings_path, load_settings

_ANSWER_WITHIN_S = 30.0
_ONNX_CRASH = "See to the cores line, and try another release of ONNX Runtime"


def examine(settings_path: Path | None, **overrides: Any) -> Iterator[Finding]:
    """Each line as it becomes known. Raises InputError only for a bad override."""
    settings = load_settings(Path(os.devnull), **overrides)  # What counts if the file is broken.
    try:
        settings = load_settings(settings_path, **overrides)
        stored = _check_settings(settings, settings_path)
    except HazardctlError as error:
        stored = failed("settings", error)
    yield stored

    link = None
    if stored.status == "fail" and not settings.interface:
        # The broken file may have named a simulator, so do not go looking for a robot.
        yield from unchecked(("interface",), "settings")
    else:
        try:
            link = resolve_link(settings)
            yield ok("interface", f"{link[0]}, domain {link[1]}")
        except HazardctlError as error:
            yield fail("interface", str(error).removesuffix(f". {ADVICE}"), ADVICE)
    simulated = link is not None and _core.LinkConfig(domain=link[1], interface=link[0]).is_simulation

    libraries = computer.check_libraries()
    yield libraries
    mode_machine = None
    if link is None or libraries.status == "fail":
        yield from unchecked(robot.LINES, "libraries" if link else "interface")
    else:
        try:
            findings, mode_machine = _apart("DDS", robot.examine_robot, *link)
        except HazardctlError as error:
            remedy = "Name another libddsc.so in HAZARDCTL_DDS_LIBRARY, from a shell without ROS"
            findings = [fail("robot", str(error), remedy), *unchecked(robot.LINES[1:], "robot")]
        yield from findings

    yield from computer.check_timing(settings.require_realtime and not simulated)
    yield from jetson.check_jetson(settings.backend)
    try:
        policy, policy_is_blind = _apart("policy", examine_policy, settings.policy, mode_machine, simulated)
    except HazardctlError as error:
        policy, policy_is_blind = fail("policy", str(error), _ONNX_CRASH), False
    yield policy

    blind = settings.blind or policy_is_blind
    if link is None and stored.status == "fail":
        yield from unchecked(("camera", "calibration"), "settings")
    else:
        yield from sight.check_camera(link[1] if link and simulated else None, blind, settings)
    needed = not (blind or settings.geometry_only)
    try:
        yield _apart("hazard model", sight.examine_hazard_model, needed, settings.hazard_model)
    except HazardctlError as error:
        yield (fail if needed else warn)("hazard model", str(error), _ONNX_CRASH)


def examine_policy(name: str, mode_machine: int | None, simulated: bool) -> Iterator[tuple[Finding, bool]]:
    """Yield the policy's line, and whether it is blind. For a process of its own, as ONNX Runtime can crash."""
    try:
        policy = load_policy(policy_path(name))
        policy.check_runs_live(blind=False, geometry_only=False)
        step_s = check_speed(policy)
    except HazardctlError as error:
        yield failed("policy", error), False
        return
    blind = policy.description.kind == "velocity"
    detail = f"{policy.path.name} loads, and takes {step_s * 1e3:.2f} ms a step once warm"
    if mode_machine is None:
        yield warn("policy", f"{detail}; whether it fits the robot is not checked", "See to the robot line"), blind
        return
    try:
        check_fit(policy, mode_machine, simulated)
    except HazardctlError as error:
        mismatch, _, remedy = str(error).rpartition(". ")
        yield fail("policy", mismatch, remedy), blind
    else:
        yield ok("policy", f"{detail}; it fits this robot"), blind


def _check_settings(settings: Settings, path: Path | None) -> Finding:
    if settings.console_listen:
        load_key()
    path = path or default_settings_path()
    source = str(path) if path.exists() else f"the defaults, as there is no {path}"
    losses = {"stops_folder": "the seconds before a stop would be lost"}
    if settings.recordings_budget_gb:
        losses["recordings_folder"] = "no run would be recorded"
    for key, loss in losses.items():
        folder = getattr(settings, key)
        existing = next(place for place in (folder, *folder.parents) if os.path.exists(place))
        if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
            return warn("settings", f"{folder} cannot be written, so {loss}", f"Set {key} to a folder of yours")
    return ok("settings", f"{source}; up to {settings.max_speed_mps:g} m/s on {settings.ground} ground")


def _apart(name: str, work: Callable[..., Iterator[Any]], *arguments: Any) -> Any:
    """The first message of `work`, from another process."""
    with closing(Child(name, work, *arguments)) as child:
        message = child.receive(_ANSWER_WITHIN_S)
    if message is None:
        raise HazardctlError(f"the {name} process hung for {_ANSWER_WITHIN_S:g} s")
    return message
