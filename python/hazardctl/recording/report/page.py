"""Puts the report together: one HTML page with no script, that fetches nothing, and whose size is bounded."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np

from hazardctl import _core
from hazardctl.errors import InputError
from hazardctl.recording.contents import Event
from hazardctl.recording.reader import Recording
from hazardctl.recording.report.charts import line_chart
from hazardctl.recording.report.findings import find
from hazardctl.recording.report.floor import draw_floor, floor_legend
from hazardctl.recording.report.incident import incident
from hazardctl.recording.report.markup import Markup, clipped, clock, spaced, table, tag
from hazardctl.recording.report.story import Story
from hazardctl.recording.report.totals import TickTotals, Walk, find_walks
from hazardctl.recording.report.window import AFTER_S, Window
from hazardctl.recording.trials import read_marks

_MAX_WALKS, _MAX_EVENTS, _MAX_INSTRUCTIONS = 6, 300, 5
_MAPS_A_WALK, _MAPS_APART_S = 1200, 0.5
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def build_report(recording: Recording, at_s: Sequence[float] = ()) -> tuple[str, dict[str, Any]]:
    """The page, and its gist for JSON. Each of `at_s` is shown as a fault would be."""
    try:
        with np.errstate(invalid="ignore", over="ignore"):  # A fault may well be a NaN.
            return _build(recording, Story(recording, at_s))
    except (LookupError, TypeError, ValueError, OverflowError, OSError) as error:
        raise InputError(f"{recording.path} holds something malformed ({error!r:.80}); copy it again") from error


def _build(recording: Recording, story: Story) -> tuple[str, dict[str, Any]]:
    header, name = recording.header, recording.path.resolve().name
    totals, walks = TickTotals(recording, story.end_s), find_walks(recording)
    articles, detailed = [], []
    for number, event in enumerate(story.detailed, 1):  # One at a time, since each holds its seconds in memory.
        window = Window(recording, event.t_s)
        findings = find(window)
        articles.append(incident(number, event, window, findings))
        detailed.append({"t_s": event.t_s, "name": event.name, "findings": [*map(asdict, findings)]})
    sections = {
        "Faults": _faults(story, articles),
        "Footprints": _footprints(recording, story, walks),
        "Timing": _timing(totals),
        "Motors": _motors(header["joints"], totals, [event.t_s for event in story.faults]),
        "Events": _events(recording.events),
        "Settings": _settings(header),
    }
    summary = {
        "run": str(recording.path),
        "outcome": story.outcome,
        "headline": story.headline,
        "duration_s": story.end_s,
        "distance_m": sum(walk.distance_m for walk in walks),
        "steps": sum(len(walk.soles) for walk in walks),
        "faults": Counter(event.name for event in story.faults),
        "in_detail": detailed,
        "wake_up_ms": totals.wake_up.percentiles_ms(),
        "compute_ms": totals.compute.percentiles_ms(),
        "policy_compute_ms": totals.policy_compute.percentiles_ms(),
        "cut_off": recording.cut_off,
        "dropped": story.dropped,
        "gaps": story.gaps(),  # Last, since damage shows only when it is read.
    }
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{name}: {spaced(story.outcome)}"),
        tag("style", Markup(Path(__file__).with_name("style.css").read_text("utf-8"))),
    ]
    body = [
        _heading(recording, story, summary, totals),
        tag("nav", *(tag("a", title, href=f"#{title.lower()}") for title, parts in sections.items() if parts)),
        *(tag("section", tag("h2", title), *parts, id=title.lower()) for title, parts in sections.items() if parts),
    ]
    return "<!doctype html>\n" + tag("html", tag("head", *head), tag("body", *body), lang="en"), summary


def _heading(recording: Recording, story: Story, summary: dict[str, Any], totals: TickTotals) -> Markup:
    header = recording.header
    began = datetime.fromtimestamp(recording.began_ns / 1e9, timezone.utc)
    flags = {"simulated": header["simulated"], "blind": header["blind"], "dry run": header["dry_run"]}
    about = [f"hazardctl {header['command']}", f"{began:%Y-%m-%d %H:%M:%S} UTC", *filter(flags.get, flags)]
    figures = {
        "Length": clock(story.end_s),
        "Walked": f"{summary['distance_m']:.1f} m",
        "Steps": f"{summary['steps']:,}",
        "Faults": f"{len(story.faults):,}",
        "Peak torque": f"{100 * (totals.peak_nm / totals.limits_nm).max():.0f} %",
        "Hottest winding": f"{totals.winding_c.max():.0f} °C",
    }
    instructions = [event for event in recording.events if event.kind == "instruction"][-_MAX_INSTRUCTIONS:]
    facts = [(f"Instruction at {clock(event.t_s)}", clipped(event.text)) for event in instructions]
    try:
        facts += [(f"Trial {n}", f"{mark}. {mark.note}") for n, mark in read_marks(recording.path).items()]
    except InputError as error:  # The recording is no worse for it.
        facts.append(("Trials", str(error)))
    return tag(
        "header",
        tag("p", " · ".join([recording.path.resolve().name, *about]), cls="quiet"),
        tag("h1", clipped(story.headline), cls=story.tone),
        tag("dl", *(tag("div", tag("dd", value), tag("dt", label)) for label, value in figures.items())),
        table((), facts, "facts") if facts else None,
        *(tag("p", gap, cls="notice") for gap in summary["gaps"]),
    )


def _faults(story: Story, articles: list[Markup]) -> list[Markup | None]:
    left_out = sum(all(abs(fault.t_s - shown.t_s) > AFTER_S for shown in story.detailed) for fault in story.faults)
    if not left_out:
        return [*articles]
    last_s = {event.name: event.t_s for event in story.faults}
    counts = Counter(event.name for event in story.faults).most_common()
    rows = ((spaced(name), count, clock(last_s[name])) for name, count in counts)
    rest = f"{left_out:,} more are not shown in detail. To see one, report again with its time as --at."
    return [table(("Fault", "Times", "Last at"), rows, "counts"), tag("p", rest, cls="quiet"), *articles]


def _footprints(recording: Recording, story: Story, walks: list[Walk]) -> list[Markup | None]:
    if not walks:
        return [tag("p", "It never balanced, so there are none.", cls="quiet")]
    parts: list[Markup | None] = []
    numbers = {event.t_s: str(number) for number, event in enumerate(story.detailed, 1)}
    moments = [event for event in story.faults if event.t_s not in numbers] + story.detailed[::-1]
    for walk in sorted(sorted(walks, key=lambda walk: len(walk.soles))[-_MAX_WALKS:], key=lambda walk: walk.from_s):
        every_s = max(_MAPS_APART_S, (walk.to_s - walk.from_s) / _MAPS_A_WALK)
        maps = recording.maps(walk.from_s, walk.to_s, every_s)
        own, path = (floor for floor in maps if floor.details["odometry_epoch"] == walk.epoch), walk.path
        pins = [
            (
                numbers.get(e.t_s, ""),
                f"{spaced(e.name)} at {clock(e.t_s)}",
                path[np.nanargmin(abs(path[:, 0] - e.t_s)), 1:],
            )
            for e in moments[-100:]
            if walk.from_s <= e.t_s <= walk.to_s + AFTER_S
        ]
        title = f"{clock(walk.from_s)} to {clock(walk.to_s)}: {len(walk.soles):,} steps, {walk.distance_m:.1f} m"
        parts.append(tag("figure", tag("figcaption", title), draw_floor(own, path[:, 1:], walk.soles, pins)))
    shown = f" The longest {_MAX_WALKS} of {len(walks)} spells of balancing are shown." * (len(walks) > _MAX_WALKS)
    caveat = "The robot's own map and odometry: what it did not see is not here, and a long walk drifts."
    return [*parts, floor_legend(), tag("p", caveat + shown, cls="quiet")]


def _timing(totals: TickTotals) -> list[Markup | None]:
    charts = [
        totals.wake_up.chart("Wake-up: from a state's arrival to its tick"),
        totals.compute.chart("Compute, in ticks without the policy"),
        totals.policy_compute.chart("Compute, in ticks that run the policy"),
    ]
    words = f"{totals.ticks:,} ticks, of which {totals.silent_ticks:,} had no new state. A tick has 2 ms."
    return [tag("div", *charts, cls="charts"), tag("p", words, cls="quiet")]


def _motors(joints: list[str], totals: TickTotals, faults_s: list[float]) -> list[Markup | None]:
    if not totals.ticks:
        return []
    heat, hot_c = {"winding": totals.winding, "casing": totals.casing}, _core.HOT_WINDING_C
    shares = totals.peak_nm / totals.limits_nm
    rows = [
        (
            spaced(joints[joint]),
            tag("meter", value=f"{shares[joint]:.2f}", high=0.95),
            *(f"{nm[joint]:.1f}" for nm in (totals.peak_nm, totals.rms_nm, totals.limits_nm)),
            *(f"{hottest_c[joint]:.0f}" for hottest_c in (totals.winding_c, totals.casing_c)),
        )
        for joint in np.argsort(-shares, kind="stable")
    ]
    headings = ("Joint", "Of its limit", "Peak, Nm", "RMS, Nm", "Limit, Nm", "Winding, °C", "Casing, °C")
    return [
        line_chart(
            "Torque of the hardest-worked joint, % of its limit", {"": totals.torque_percent}, 100, faults_s, 100, 1100
        ),
        line_chart("Hottest motor, °C", heat, hot_c, faults_s, hot_c, 1100),
        table(headings, rows[:6], "numbers"),
        tag("details", tag("summary", "The other joints"), table(headings, rows[6:], "numbers")),
    ]


def _events(events: list[Event]) -> list[Markup | None]:
    rows = [(clock(e.t_s), e.kind, spaced(e.name[:60]), clipped(e.text)) for e in events[-_MAX_EVENTS:]]
    title = f"All {len(rows)}" if len(rows) == len(events) else f"The last {len(rows)} of {len(events):,}"
    listed = table(("At", "Kind", "Name", ""), rows, "events")
    return [tag("details", tag("summary", title), listed, open="" if len(rows) <= 20 else None)] if rows else []


def _settings(header: dict[str, Any]) -> list[Markup | None]:
    def rows(values: dict[str, Any]) -> list[tuple[str, str]]:
        return [(key, clipped(value if isinstance(value, str) else json.dumps(value))) for key, value in values.items()]

    models = ((role, model["name"], tag("code", model["sha256"])) for role, model in header["models"].items())
    about = {key: header[key] for key in ("release", "machine", "format_version")} | (header.get("scenario") or {})
    return [
        table(("Model", "File", "SHA-256"), models),
        tag("div", table(("Setting", "Value"), rows(header["settings"])), table(("Run", ""), rows(about)), cls="pair"),
    ]
