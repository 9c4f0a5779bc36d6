"""One fault's part of the page: what stands out, what the camera saw, where the feet went, and the charts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardctl.recording import topics
from hazardctl.recording.contents import Event
from hazardctl.recording.pictures import camera_url
from hazardctl.recording.report.charts import Peaks, line_chart
from hazardctl.recording.report.findings import Finding
from hazardctl.recording.report.floor import draw_floor
from hazardctl.recording.report.markup import Markup, clipped, clock, spaced, tag
from hazardctl.recording.report.window import AFTER_S, BEFORE_S, Window
from hazardctl.recording.steps import stance_soles

_SPANS, _LEG_JOINTS = 175, 12
_IMAGES_AT_S = (-5, -4, -3, -2, -1, 0)


def incident(number: int, event: Event, window: Window, findings: list[Finding]) -> Markup:
    """`number` is also that of its pin on the map."""
    title = tag("h3", tag("b", number), spaced(event.name).capitalize(), tag("small", f"at {clock(event.t_s)}"))
    words = (tag("code", part) if index % 2 else part for index, part in enumerate(clipped(event.text).split("`")))
    parts: list[Markup | None] = [title, tag("p", *words)]
    if len(window.ticks):
        items = (tag("li", tag("time", f"{found.at_s:+.2f} s"), found.text) for found in findings)
        ordinary = tag("p", "Nothing in its steps, tilt, torques or timing stands out before it.", cls="quiet")
        charts = tag("div", *_charts(window), cls="charts")
        parts.append(tag("ul", *items, cls="findings") if findings else ordinary)
        parts += [_film(window), tag("div", _floor(window, str(number), spaced(event.name)), charts, cls="beside")]
    else:
        parts.append(tag("p", "The recording has no ticks from these seconds.", cls="quiet"))
    return tag("article", *parts, id=f"fault-{number}")


def _film(window: Window) -> Markup | None:
    masks = {mask.t_s: mask for mask in window.recording.pictures(topics.HAZARD, window.from_s, window.t_s)}
    if not (images := list(window.recording.pictures(topics.IMAGE, window.from_s, window.t_s))):
        return None
    nearest = (min(images, key=lambda image: abs(image.t_s - window.t_s - at_s)) for at_s in _IMAGES_AT_S)
    frames = (
        tag(
            "figure",
            tag("img", src=camera_url(image, masks.get(image.t_s)), alt="The camera's image, hazards outlined"),
            tag("figcaption", f"{image.t_s - window.t_s:+.1f} s"),
        )
        for image in dict.fromkeys(nearest)
    )
    return tag("div", *frames, cls="film")


def _floor(window: Window, label: str, name: str) -> Markup | None:
    if not len(last := window.estimates[window.estimates["t_s"] <= window.t_s][-1:]):
        return None
    soles = np.concatenate([stance_soles(window.landed), stance_soles(last)])
    planned = np.concatenate([window.landed["landed_plan"], last["target"][last["stepping"] != 0]])
    maps = [floor for floor in window.maps if floor.t_s <= window.t_s][::-5][::-1]
    pins, path_m = [(label, name, last["pelvis_m"][0, :2])], window.estimates["pelvis_m"][::5, :2]
    drawing = draw_floor(maps, path_m, soles, pins, planned if window.follows_plan else None, aspect=1, margin_m=1)
    title = "Its last steps" + ", and their plans in green" * window.follows_plan
    return tag("figure", tag("figcaption", title), drawing)


def _charts(window: Window) -> list[Markup]:
    ticks, rows = window.ticks, window.estimates

    def peaks(of: NDArray[Any], values: NDArray[Any]) -> Peaks:
        return Peaks(-BEFORE_S, AFTER_S, _SPANS).add(of["t_s"] - window.t_s, values)

    earlier = ticks["t_s"] <= max(window.t_s, ticks["t_s"][0])
    hardest = np.argsort(-np.square(window.torque_percent[earlier][-1000:, :_LEG_JOINTS]).sum(axis=0))[:3]
    torques = {spaced(window.joints[joint]): peaks(ticks, window.torque_percent[:, joint]) for joint in hardest}
    timing = {"between ticks": peaks(ticks, window.gaps_ms), "compute": peaks(ticks, ticks["compute_ns"] / 1e6)}
    loads = {foot: peaks(rows, rows["load_n"][:, side]) for side, foot in enumerate(("left", "right"))}
    charts = [
        ("Tilt, degrees", {"": peaks(ticks, window.tilt_deg)}, 10, None),
        ("Speed, m/s", {"": peaks(rows, np.linalg.norm(rows["velocity_mps"][:, :2], axis=1))}, 0.5, None),
        ("Load on each foot, N", loads, 400, None),
        ("Torque in the legs, % of the limit", torques, 100, 100),
        ("Loop, ms", timing, 4, None),
        ("Time since the last map, s", {"": peaks(rows, window.map_age_s)}, 0.3, None),
    ]
    return [
        line_chart(title, lines, at_least, [0], limit)
        for title, lines, at_least, limit in charts
        if any(np.isfinite(line.values).any() for line in lines.values())
    ]
