"""The seconds before one fault: what the robot saw, where it stepped, and what stands out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.recording import topics
from hazardctl.recording.contents import Event, Map
from hazardctl.recording.pictures import camera_url, sole_corners_m
from hazardctl.recording.reader import Recording
from hazardctl.recording.report.charts import Peaks, line_chart
from hazardctl.recording.report.floor import draw_floor
from hazardctl.recording.report.markup import Markup, clock, spaced, tag
from hazardctl.recording.report.totals import balancing
from hazardctl.recording.steps import landings, stance_soles

_BEFORE_S, _AFTER_S = 6.0, 1.0
_SPANS = 175
_IMAGES_AT_S = (-5, -4, -3, -2, -1, 0)
# Beyond these, a figure is not that of an ordinary walk.
_TILT_DEG, _TORQUE_PERCENT, _LANDING_M, _TICK_GAP_MS, _MAP_AGE_S, _SIDEWAYS_MPS = 15.0, 95.0, 0.1, 20.0, 0.3, 0.6
_UNSAFE = {_core.Surface.HAZARD: "a hazard", _core.Surface.DROP: "a drop", _core.Surface.UNSEEN: "unseen ground"}


@dataclass(frozen=True, order=True)
class Finding:
    """Its time counts from the fault."""

    at_s: float
    text: str


class Incident:
    """`findings` are in order of time, so the first is the likeliest cause."""

    def __init__(self, recording: Recording, event: Event) -> None:
        self._recording, self.event = recording, event
        self._window = event.t_s - _BEFORE_S, event.t_s + _AFTER_S
        self._ticks = recording.array(topics.TICK, *self._window)
        rows = balancing(recording, recording.array(topics.ESTIMATE, *self._window))
        self._before = rows[rows["t_s"] <= event.t_s]
        epoch = self._before["odometry_epoch"][-1] if len(self._before) else -1
        self._estimates, self._before = (part[part["odometry_epoch"] == epoch] for part in (rows, self._before))
        self._landed = landings(self._estimates, self._before["steps_taken"][0] if len(self._before) else 0)
        maps = recording.maps(self._window[0], event.t_s)
        self._maps = [floor for floor in maps if floor.details["odometry_epoch"] == epoch]
        _, x, y, _ = self._ticks["imu_wxyz"].T
        self._tilt_deg = np.degrees(np.arccos(np.clip(1 - 2 * (x * x + y * y), -1, 1)))
        limits_nm = np.array(recording.header["torque_limits_nm"])
        self._torque_percent = np.nan_to_num(100 * np.abs(self._ticks["torque_nm"]) / limits_nm)
        self.findings = sorted([*self._of_ticks(), *self._of_steps()])

    def section(self, number: int) -> Markup:
        """Its part of the page."""
        event = self.event
        title = tag("h3", tag("b", number), spaced(event.name).capitalize(), tag("small", f"at {clock(event.t_s)}"))
        parts: list[Markup | None] = [title, tag("p", event.text)]
        if len(self._ticks):
            items = (tag("li", tag("time", f"{found.at_s:+.2f} s"), found.text) for found in self.findings)
            ordinary = tag("p", "Nothing in its steps, tilt, torques or timing stands out before it.", cls="quiet")
            findings = tag("ul", *items, cls="findings") if self.findings else ordinary
            parts += [findings, self._film(), tag("div", self._floor(number), *self._charts(), cls="charts")]
        else:
            parts.append(tag("p", "The recording has no ticks from these seconds.", cls="quiet"))
        return tag("article", *parts, id=f"fault-{number}")

    def _first(self, rows: NDArray[Any], beyond: NDArray[Any]) -> list[tuple[int, float]]:
        """The first row before the fault that is beyond the ordinary, if any is, and its time."""
        found = np.flatnonzero(beyond & (rows["t_s"] <= self.event.t_s))[:1]
        return [(int(row), float(rows["t_s"][row] - self.event.t_s)) for row in found]

    def _of_ticks(self) -> list[Finding]:
        ticks, joints, found = self._ticks, self._recording.header["joints"], []
        for _, at_s in self._first(ticks, self._tilt_deg > _TILT_DEG):
            found.append(
                Finding(at_s, f"Its tilt passed {_TILT_DEG:g}°, and reached {np.nanmax(self._tilt_deg):.0f}°.")
            )
        for row, at_s in self._first(ticks, (self._torque_percent > _TORQUE_PERCENT).any(axis=1)):
            joint = spaced(joints[self._torque_percent[row].argmax()])
            found.append(Finding(at_s, f"The {joint} was the first joint to reach its torque limit."))
        for row, at_s in self._first(ticks, ticks["motor_faults"].any(axis=1)):
            joint = ticks["motor_faults"][row].argmax()
            code = int(ticks["motor_faults"][row, joint])
            found.append(Finding(at_s, f"The motor of the {spaced(joints[joint])} reported the fault {code:#x}."))
        gaps_ms = self._gaps_ms()
        for row, at_s in self._first(ticks, gaps_ms > _TICK_GAP_MS):
            found.append(Finding(at_s, f"The loop did not tick for {gaps_ms[row]:.0f} ms."))
        for _, at_s in (
            self._first(ticks, np.convolve(ticks["fresh"] == 0, np.ones(5))[: len(ticks)] == 5) if len(ticks) else ()
        ):
            found.append(Finding(at_s, "Five ticks in a row had no new state from the robot."))
        return found

    def _of_steps(self) -> list[Finding]:
        found, landed, soles = [], self._landed, stance_soles(self._landed)
        feet = [("left", "right")[side] for side in landed["stance_side"]]
        errors_m = np.linalg.norm(soles[:, :2] - landed["landed_plan"][:, :2], axis=1)
        if self._recording.header["policy_kind"] == "footstep":  # No other policy follows a plan.
            for row, at_s in self._first(landed, errors_m > _LANDING_M):
                found.append(Finding(at_s, f"The {feet[row]} foot landed {100 * errors_m[row]:.0f} cm from its plan."))
        for surface, words in _UNSAFE.items():
            on_it = np.array([self._lands_on(surface, *step) for step in zip(landed["t_s"], soles, strict=True)], bool)
            for row, at_s in self._first(landed, on_it):
                found.append(Finding(at_s, f"The {feet[row]} foot landed on what the map had as {words}."))
        rows = self._estimates
        yaw_rad = rows["left_sole"][:, 3]
        sideways_mps = np.abs(
            rows["velocity_mps"][:, 1] * np.cos(yaw_rad) - rows["velocity_mps"][:, 0] * np.sin(yaw_rad)
        )
        for _, at_s in self._first(rows, sideways_mps > _SIDEWAYS_MPS):
            found.append(Finding(at_s, f"It moved sideways at over {_SIDEWAYS_MPS:g} m/s, as after a push or a slip."))
        for _, at_s in self._first(rows, rows["valid"] == 0):
            found.append(Finding(at_s, "The estimate lost its footing: the legs and the IMU disagreed."))
        if self._maps and (age_s := self._before["t_s"][-1] - self._maps[-1].t_s) > _MAP_AGE_S:
            found.append(Finding(self._maps[-1].t_s - self.event.t_s, f"No new map came for the next {age_s:.1f} s."))
        return found

    def _lands_on(self, surface: _core.Surface, t_s: float, sole: NDArray[Any]) -> bool:
        floor = next((floor for floor in reversed(self._maps) if floor.t_s <= t_s), None)
        if floor is None or not np.isfinite(sole).all():
            return False
        # A sole may overhang an edge, but no part of it may touch a hazard.
        corners_m = sole_corners_m(sole[:2], sole[3]) if surface == _core.Surface.HAZARD else ()
        return any(_surface_at(floor, point_m) == int(surface) for point_m in (sole[:2], *corners_m))

    def _gaps_ms(self) -> NDArray[Any]:
        """Before each tick. Where the recorder dropped ticks, the loop itself had no gap."""
        t_s, numbers = self._ticks["t_s"], self._ticks["number"]
        return 1e3 * np.diff(t_s, prepend=t_s[:1]) * (np.diff(numbers, prepend=numbers[:1]) == 1)

    def _film(self) -> Markup | None:
        """The frames that the hazard model judged, where there are any."""
        recording, at_s = self._recording, self.event.t_s
        masks = {mask.t_s: mask for mask in recording.pictures(topics.HAZARD, self._window[0], at_s)}
        images = list(recording.pictures(topics.IMAGE, self._window[0], at_s))
        if not (images := [image for image in images if image.t_s in masks] or images):
            return None
        nearest = (min(images, key=lambda image: abs(image.t_s - at_s - offset_s)) for offset_s in _IMAGES_AT_S)
        frames = (
            tag(
                "figure",
                tag("img", src=camera_url(image, masks.get(image.t_s)), alt="The camera's image, hazards outlined"),
                tag("figcaption", f"{image.t_s - at_s:+.1f} s"),
            )
            for image in dict.fromkeys(nearest)
        )
        return tag("div", *frames, cls="film")

    def _floor(self, number: int) -> Markup | None:
        if not len(self._before):
            return None
        last, planned = self._before[-1], None
        if self._recording.header["policy_kind"] == "footstep":
            planned = np.array([*self._landed["landed_plan"], *([last["target"]] * bool(last["stepping"]))]).reshape(
                -1, 4
            )
        soles = np.array([*stance_soles(self._landed), *stance_soles(self._before[-1:])])
        pin = (str(number), spaced(self.event.name), last["pelvis_m"][:2] + np.array([0, 0.45]))
        path_m = self._estimates["pelvis_m"][::5, :2]
        drawing = draw_floor(self._maps[::-5][::-1], path_m, soles, [pin], planned, aspect=1.2)
        return tag("figure", tag("figcaption", "Its last steps, and their plans in green"), drawing, cls="near")

    def _charts(self) -> list[Markup]:
        ticks, rows, joints = self._ticks, self._estimates, self._recording.header["joints"]

        def peaks(of: NDArray[Any], values: NDArray[Any]) -> Peaks:
            return Peaks(-_BEFORE_S, _AFTER_S, _SPANS).add(of["t_s"] - self.event.t_s, values)

        earlier = ticks["t_s"] <= max(self.event.t_s, ticks["t_s"][0])
        hardest = np.argsort(-self._torque_percent[earlier].max(axis=0))[:3]
        torques = {spaced(joints[joint]): peaks(ticks, self._torque_percent[:, joint]) for joint in hardest}
        timing = {"between ticks": peaks(ticks, self._gaps_ms()), "compute": peaks(ticks, ticks["compute_ns"] / 1e6)}
        charts = [
            line_chart("Tilt, degrees", {"tilt": peaks(ticks, self._tilt_deg)}, 10, [0]),
            line_chart("Torque, % of the limit", torques, 100, [0], 100),
            line_chart("Loop, ms", timing, 4, [0]),
        ]
        if len(rows):
            loads = {foot: peaks(rows, rows["load_n"][:, side]) for side, foot in enumerate(("left", "right"))}
            speed = {"speed": peaks(rows, np.linalg.norm(rows["velocity_mps"][:, :2], axis=1))}
            charts.insert(1, line_chart("Speed, m/s", speed, 0.5, [0]))
            charts.insert(2, line_chart("Load on each foot, N", loads, 400, [0]))
        return charts


def _surface_at(floor: Map, point_m: NDArray[Any]) -> int | None:
    cell = np.round(_core.Pose2(floor.origin_m, floor.yaw_rad).to_local(point_m) / floor.cell_m)
    return int(floor.surface[tuple(cell.astype(int))]) if ((cell >= 0) & (cell < floor.surface.shape)).all() else None
