"""What the panel beside the scene says. It is all plain text, which the page never reads as markup."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.recording.contents import Event
from hazardctl.runtime.status import explain

_PERIOD_MS = 2.0
_TOLD = {"instruction": "Instruction", "reply": "Navigator", "journey": "Progress"}


@dataclass
class Panel:
    """A tone is good, warn, bad or empty. A row is a label, its text and its tone."""

    headline: str
    tone: str = ""
    lines: list[str] = field(default_factory=list)
    rows: list[tuple[str, str, str]] = field(default_factory=list)
    live: bool = False
    can_stop: bool = False
    caption: str = ""


def describe(
    board: _core.BoardFile, ticks: NDArray[Any], status: dict[str, Any] | None, latest: dict[str, Event]
) -> Panel:
    """From the last ticks, if any; the status, if the control process answers; and the latest event of each kind."""
    balancing = board.mode == _core.Mode.BALANCING
    mode = "walking" if balancing and status and status["walking"] else board.mode.name.lower().replace("_", " ")
    panel = Panel(mode.capitalize(), live=len(ticks) > 0, can_stop=board.control_alive)
    if hold := explain(board.hold, board):
        panel.headline += f": {hold['name'].replace('_', ' ')}"
        panel.tone = "bad" if _core.FAULTS[board.hold].reaction.value >= _core.Reaction.SETTLE.value else "warn"
        panel.lines.append(f"{hold['cause']}. {hold['remedy']}.")
    elif balancing:
        panel.tone = "warn" if status and status["paused"] else "good"
    panel.rows += [("Dry run", "Nothing is sent to the robot", "warn")] if board.dry_run else []
    panel.rows += [(label, latest[kind].text, "") for kind, label in _TOLD.items() if kind in latest]
    panel.rows += _loop_rows(ticks) + (_body_rows(ticks[-1]) if len(ticks) else [])
    panel.rows.append(("Guard", "running", "") if board.guard_alive else ("Guard", "gone", "warn"))
    if status is None:
        panel.rows.append(("Status", "The control process does not answer", "warn"))
        return panel
    if panel.tone != "good" and (not hold or status["paused"] or board.mode == _core.Mode.SETTLING):
        panel.lines.append(status["next_step"])
        panel.lines += [
            f"First: {fault['cause']}. {fault['remedy']}." for fault in status["obstacles"] if fault != hold
        ]
    panel.rows += _status_rows(status)
    return panel


def _loop_rows(ticks: NDArray[Any]) -> list[tuple[str, str, str]]:
    if len(ticks) < 2:
        return [("Loop", "No ticks", "warn")]
    fresh = ticks[ticks["fresh"] != 0]
    if len(fresh) < 2:
        return [("Loop", "It hears no robot", "warn")]
    rate_hz = (len(ticks) - 1) / (ticks["t_s"][-1] - ticks["t_s"][0])
    wake_up_ms, compute_ms = (np.percentile(fresh[name], 99) / 1e6 for name in ("wake_up_ns", "compute_ns"))
    return [
        ("Loop", f"{rate_hz:.0f} Hz", "warn" * (rate_hz < 0.9 * 1000 / _PERIOD_MS).item()),
        ("Wake-up, p99", f"{wake_up_ms:.2f} ms", "warn" * (wake_up_ms > _PERIOD_MS).item()),
        ("Compute, p99", f"{compute_ms:.2f} ms", "warn" * (compute_ms > _PERIOD_MS).item()),
    ]


def _body_rows(tick: np.void) -> list[tuple[str, str, str]]:
    hottest, percent = int(tick["winding_c"].argmax()), tick["battery_percent"]
    joint = _core.JOINTS[hottest].name.removesuffix("_joint").replace("_", " ")
    return [
        ("Hottest motor", f"{tick['winding_c'][hottest]} °C, {joint}", ""),
        ("Battery", "not reported" if percent < 0 else f"{percent} %", ""),
    ]


def _status_rows(status: dict[str, Any]) -> list[tuple[str, str, str]]:
    rows = [("Remote", "alive" if status["remote_alive"] else "silent", "")]
    rows += [("Blind", "It sees nothing, and avoids nothing", "warn")] if status["blind"] else []
    rows += [("Geometry only", "It will step on flat hazards", "warn")] if status["geometry_only"] else []
    rows += [("Camera", status["camera"], "warn")] if status["camera_fault"] else []
    rows += [("Warning", warning, "warn") for warning in status["warnings"]]
    return rows
