"""`hazardctl replay`: a recording's own policy and rules, or others, and what came of feeding it to them."""

import hashlib
import struct
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hazardctl import _core
from hazardctl.errors import InputError
from hazardctl.recording import ros1, topics
from hazardctl.recording.reader import Recording
from hazardctl.recording.replay import Comparison, compare
from hazardctl.runtime.policy_file import LoadedPolicy, load_policy, policy_path
from hazardctl.runtime.run_record import release
from hazardctl.runtime.run_rules import RunRules, chosen_rules
from hazardctl.runtime.settings import Settings, overridden

TOLERANCE = 1e-3
"""For a joint's target in radians, for a gain, and for each of a network's outputs."""
_RULE_OF_SETTING = {"ground": "level_ground_only"}


def replay(
    recording: Recording,
    policy: str | None = None,
    changes: dict[str, Any] | None = None,
    tolerance: float = TOLERANCE,
    span_s: tuple[float, float] = (-float("inf"), float("inf")),
    on_time: Callable[[float], None] = lambda _: None,
) -> dict[str, Any]:
    """Ready for JSON. `changes` are to the settings `max_speed_mps`, `max_turn_radps`, `ground` and `blind`."""
    given = {key: value for key, value in (changes or {}).items() if value is not None}
    chosen = chosen_rules(overridden(Settings(), **given))
    changed_rules = {rule: chosen[rule] for rule in (_RULE_OF_SETTING.get(key, key) for key in given)}
    header = recording.header
    try:
        rules = RunRules.model_validate(header["rules"] | changed_rules)
        driver, fallback, same = _policies(recording, policy)
        pair = [each and _core.Policy(each.spec, each.network) for each in (driver, fallback)]
        replayer = _core.Replayer(*pair, rules.for_core(), same, tolerance)
        result = compare(recording, replayer, tolerance, *span_s, on_time)
        origin = {f"recorded_{key}": str(header[key]) for key in ("release", "machine", "backend")}
    except (ValueError, LookupError, TypeError, AttributeError, struct.error) as error:
        raise InputError(f"{recording.path} is malformed ({error!r:.80}); copy it again") from None
    if not (result.ticks or result.parting):
        raise InputError(f"nothing of {recording.path} can be replayed: {why_skipped(recording, result)}")
    exact = not (result.max_command_difference or result.max_network_difference)
    return {
        "run": str(recording.path),
        "verdict": "parted" if result.parting else "identical" if exact else "within_tolerance",
        "tolerance": tolerance,
        **asdict(result),
        "skipped_because": why_skipped(recording, result) if result.skipped_ticks else None,
        "same_policy": same,
        "changes": given,
        "cut_off": recording.cut_off,
        "damaged_chunks": recording.damaged_chunks,
        "release": release(),
        **origin,
    }


def why_skipped(recording: Recording, result: Comparison) -> str:
    """Why replay could not take up some ticks."""
    if result.unusable_snapshots and recording.header["snapshot_layout"] != _core.snapshot_layout():
        return (
            f"its snapshots fit only the build that made them (release {recording.header['release']!s:.20}), so this "
            "one can replay it only from its first tick to its first gap; use that build for the rest"
        )
    if result.unusable_snapshots:
        return "its snapshots are of another kind of policy, which must therefore begin at the run's first tick"
    if result.skipped_ticks:
        return "after a gap, replay must wait for a snapshot, which comes every 2 s, and for its map"
    return "it has no ticks at that time"


def _policies(recording: Recording, other: str | None) -> tuple[LoadedPolicy, LoadedPolicy | None, bool]:
    """The policy, the one behind it, and whether they are the recorded ones."""
    models = recording.header["models"]
    chosen = load_policy(policy_path(other)) if other is not None else None
    if chosen and hashlib.sha256(chosen.path.read_bytes()).hexdigest() != models["policy"]["sha256"]:
        return (
            chosen,
            load_policy(policy_path("footstep")) if chosen.controller(_core.Rules()).has_fallback else None,
            False,
        )
    fallback = _embedded(recording, models["fallback"]) if "fallback" in models else None
    return chosen or _embedded(recording, models["policy"]), fallback, True


def _embedded(recording: Recording, model: dict[str, str]) -> LoadedPolicy:
    for message in recording.messages(topics.POLICY):
        content = ros1.Fields(message.data).sized()
        if hashlib.sha256(content).hexdigest() == model["sha256"]:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "recorded-policy.onnx")
                path.write_bytes(content)
                return load_policy(path)
    raise InputError(
        f"{recording.path} does not hold its policy {model['name']!r:.60} (SHA-256 {model['sha256']:.12}); "
        "name that file with --policy"
    )
