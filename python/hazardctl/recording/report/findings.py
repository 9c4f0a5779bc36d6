"""What stands out in the seconds before a fault. These are leads, by fixed thresholds, and no diagnosis."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.recording.contents import Map
from hazardctl.recording.pictures import sole_corners_m
from hazardctl.recording.report.markup import clipped, spaced
from hazardctl.recording.report.window import Window
from hazardctl.recording.steps import cell_at, stance_soles

# Beyond these, a figure is not that of an ordinary walk.
_TILT_DEG, _LANDING_M, _SIDEWAYS_MPS = 15.0, 0.1, 0.6
_TORQUE_PERCENT, _TORQUE_TICKS = 95.0, 20
_TICK_GAP_MS, _SILENT_TICKS, _MAP_AGE_S = 20.0, 5, 0.3
_UNSAFE = {_core.Surface.HAZARD: "a hazard", _core.Surface.DROP: "a drop", _core.Surface.UNSEEN: "unseen ground"}
_RANGES_RAD, _PAST_RANGE_RAD = np.array([(joint.lower_rad, joint.upper_rad) for joint in _core.JOINTS]).T, 0.15
_BOUTS_APART_S = 0.5
_MAX_EVENTS = 6


@dataclass(frozen=True, order=True)
class Finding:
    """Its time counts from the fault."""

    at_s: float
    text: str


def find(window: Window) -> list[Finding]:
    """In order of time, with the other faults and the navigator's news among them."""
    others = [e for e in window.events if e.t_s != window.t_s and (e.fault or e.kind in ("instruction", "journey"))]
    told = (Finding(event.t_s - window.t_s, clipped(event.text, 300)) for event in others[-_MAX_EVENTS:])
    return sorted([*_of_ticks(window), *_of_steps(window), *_of_estimates(window), *told])


def _last_bout(window: Window, rows: NDArray[Any], beyond: Any, words: Callable[[int], str]) -> Iterator[Finding]:
    """Where the last bout before the fault began. The robot came through any earlier ones, so they are only counted."""
    found = np.flatnonzero(beyond & (rows["t_s"] <= window.t_s))
    if len(starts := found[np.diff(rows["t_s"][found], prepend=-np.inf) > _BOUTS_APART_S]):
        earlier = f" ({len(starts)} times in these seconds)" * (len(starts) > 1)
        yield Finding(float(rows["t_s"][starts[-1]] - window.t_s), f"{words(starts[-1])}{earlier}.")


def _lasting(flags: NDArray[Any], count: int) -> NDArray[Any]:
    """Whether each row begins a stretch of so many."""
    total, lasting = np.cumsum(np.insert(flags, 0, False, axis=0), axis=0), np.zeros_like(flags)
    lasting[: max(len(flags) - count + 1, 0)] = total[count:] - total[:-count] == count
    return lasting


def _of_ticks(window: Window) -> Iterator[Finding]:
    ticks, gaps_ms, codes = window.ticks, window.gaps_ms, window.ticks["motor_faults"]
    saturated = _lasting(window.torque_percent > _TORQUE_PERCENT, _TORQUE_TICKS)
    overbent = np.maximum(_RANGES_RAD[0] - ticks["q_rad"], ticks["q_rad"] - _RANGES_RAD[1]) > _PAST_RANGE_RAD

    def joint(values: NDArray[Any]) -> str:
        return spaced(window.joints[values.argmax()])

    def tilt(row: int) -> str:
        return f"Its tilt passed {_TILT_DEG:g}°, and reached {np.nanmax(window.tilt_deg[row:]):.0f}°"

    for beyond, words in (
        (window.tilt_deg > _TILT_DEG, tilt),
        (saturated.any(axis=1), lambda row: f"The {joint(saturated[row])} stayed at its torque limit"),
        (overbent.any(axis=1), lambda row: f"The {joint(overbent[row])} read an angle beyond its range"),
        (codes.any(axis=1), lambda row: f"The {joint(codes[row])} reported the motor fault {codes[row].max():#x}"),
        (gaps_ms > _TICK_GAP_MS, lambda row: f"The loop did not tick for {gaps_ms[row]:.0f} ms"),
        (_lasting(ticks["fresh"] == 0, _SILENT_TICKS), lambda _: "The robot's states stopped coming"),
    ):
        yield from _last_bout(window, ticks, beyond, words)


def _of_steps(window: Window) -> Iterator[Finding]:
    landed, soles = window.landed, stance_soles(window.landed)
    feet = [f"The {('left', 'right')[side]} foot landed" for side in landed["stance_side"]]
    errors_m = np.linalg.norm(soles[:, :2] - landed["landed_plan"][:, :2], axis=1)
    if window.follows_plan:
        astray = errors_m > _LANDING_M
        yield from _last_bout(
            window, landed, astray, lambda row: f"{feet[row]} {100 * errors_m[row]:.0f} cm from its plan"
        )
    for foot, t_s, sole in zip(feet, landed["t_s"].tolist(), soles, strict=True):
        floor = next((floor for floor in reversed(window.maps) if floor.t_s <= t_s), None)
        if floor and t_s <= window.t_s and (unsafe := _unsafe_under(floor, sole)):
            yield Finding(t_s - window.t_s, f"{foot} on what the map had as {unsafe}.")


def _of_estimates(window: Window) -> Iterator[Finding]:
    rows = window.estimates
    yaw_rad, (x_mps, y_mps, _) = stance_soles(rows)[:, 3], rows["velocity_mps"].T
    sideways = abs(y_mps * np.cos(yaw_rad) - x_mps * np.sin(yaw_rad)) > _SIDEWAYS_MPS
    for beyond, words in (
        (sideways, lambda _: f"It moved sideways at over {_SIDEWAYS_MPS:g} m/s, as after a push or a slip"),
        (rows["valid"] == 0, lambda _: "The legs contradicted the IMU, or no foot was loaded"),
        (window.map_age_s > _MAP_AGE_S, lambda _: f"No new map had come for {_MAP_AGE_S:g} s"),
    ):
        yield from _last_bout(window, rows, beyond, words)


def _unsafe_under(floor: Map, sole: NDArray[Any]) -> str | None:
    """A sole may overhang an edge, but no part of it may touch a hazard."""
    cells = [cell_at(floor, point_m) for point_m in (sole[:2], *sole_corners_m(sole[:2], sole[3]))]
    if None in cells:
        return None
    under = [_core.Surface(floor.surface[cell]) for cell in cells]
    return _UNSAFE.get(_core.Surface.HAZARD if _core.Surface.HAZARD in under else under[0])
