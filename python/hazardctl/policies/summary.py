"""What `policy import` and `policy show` print: a JSON value, and the same in words."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hazardctl import _core
from hazardctl.policies.description import BLIND, JOINT_NAMES, VelocityDescription
from hazardctl.policies.footstep import FootstepDescription
from hazardctl.policies.review import review

Description = FootstepDescription | VelocityDescription

_SEES = {
    "footstep": "It reads the map of the floor round its feet.",
    "velocity": BLIND,
    "teacher": "It reads the true elevation and semantic maps, so it runs only in `bench walk`.",
    "student": "It reads depth, colour and DINOv2's features from a camera at the waist.",
    "elevation-only": "It reads depth from a camera at the waist, and so misses flat hazards.",
}
_AT_REST = {"runs": "runs on", "hidden": "shows as zeros", "parked": "waits at half a turn"}


def summarise(path: Path, description: Description) -> dict[str, Any]:
    """The description, with what follows from it."""
    doubts = review(description.joints, description.action_scales_rad)
    return {
        "path": str(path),
        "blind": description.kind == "velocity",
        "input_size": description.input_size,
        "output_size": description.output_size,
        **description.model_dump(mode="json"),
        "warnings": [f"{name}: {doubt}" for name, found in doubts.items() for doubt in found],
    }


def overview(path: Path, description: Description) -> Iterator[str]:
    """Lines on what the policy is, what it sees and what it fits."""
    origin = f" from {description.source.tool}" if description.kind == "velocity" else ""
    yield f"{path}: a {description.kind} policy{origin}"
    yield _SEES[description.kind]
    yield ""
    yield f"Network   {description.input_size} inputs, {description.output_size} outputs, {description.rate_hz:g} Hz"
    yield f"IMU       {description.imu_frame}" + ", from the pelvis's and the waist" * (
        description.imu_frame == "torso"
    )
    if isinstance(description, VelocityDescription):
        yield from _velocity(description)
    variants = {variant.mode_machine: variant.description for variant in _core.VARIANTS}
    for index, machine in enumerate(description.mode_machines):
        yield f"{'' if index else 'Fits':10}mode_machine {machine}: {variants.get(machine, 'an unknown variant')}"


def _velocity(description: VelocityDescription) -> Iterator[str]:
    forward, left, turn = (f"{low:g} to {high:g}" for _, (low, high) in description.command_ranges)
    yield f"Commands  forward {forward} m/s, left {left} m/s, turn {turn} rad/s"
    if gait := description.gait:
        yield f"Gait      {gait.period_s:g} s a cycle; at rest its phase {_AT_REST[gait.resting_phase]}"
    for index, term in enumerate(description.observation_terms):
        scales = ", ".join(dict.fromkeys(f"{value.scale:g}" for value in term.values))
        history = f", {term.history} frames {description.history_order.replace('_', ' ')}" * (term.history > 1)
        yield f"{'' if index else 'Observes':10}{term.name} ({len(term.values)}), scale {scales}{history}"


def joint_table(description: Description) -> Iterator[str]:
    """Each joint's gains beside its name."""
    scales_rad = description.action_scales_rad
    doubts = review(description.joints, scales_rad)
    yield f"{'Joint':28}{'kp':>8}{'kd':>8}{'default, rad':>14}{'scale, rad':>12}"
    for name in JOINT_NAMES:
        drive, scale = description.joints[name], f"{scales_rad[name]:.3f}" if name in scales_rad else "-"
        yield f"{name:28}{drive.kp:8.2f}{drive.kd:8.2f}{drive.default_rad + 0:14.3f}{scale:>12}" + "  !" * (
            name in doubts
        )


def remarks(summary: dict[str, Any]) -> Iterator[str]:
    """What was assumed, and what looks wrong."""
    yield from (f"Note: {note}" for note in summary.get("notes", ()))
    yield from (f"Warning: {warning}" for warning in summary["warnings"])
    if summary["warnings"]:
        yield "Check that the export lists its gains in its joints' order, and try it in simulation before a robot."
