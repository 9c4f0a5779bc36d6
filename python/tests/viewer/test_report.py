import json
import re
from base64 import b64decode
from pathlib import Path

import cv2
import numpy as np
import pytest

from hazardctl.recording import topics
from hazardctl.recording.pictures import SURFACES
from hazardctl.recording.report.charts import Durations

FALL_S = 7.5


def stumble(topic, t_s, rows):
    """A slow tick at 4 s, a step onto the hazard at 4.8 s, an ankle at its limit at 6 s, and a tilt from 6.5 s."""
    if topic == topics.TICK:
        rows["compute_ns"][rows["number"] == 2001] = 9e6
        rows["torque_nm"][t_s >= 6, 4] = -35
        rows["winding_c"][:, 3] = 71
        tilt_rad = np.clip(t_s - 6.5, 0, 2)
        rows["imu_wxyz"][:, 0], rows["imu_wxyz"][:, 2] = np.cos(tilt_rad / 2), np.sin(tilt_rad / 2)
    else:
        rows["left_sole"][rows["steps_taken"] == 12, :2] = (1.0, 0.7)


@pytest.fixture(scope="module")
def fall(synthetic, markup, tmp_path_factory):
    events = [
        (0.5, "instruction", "1", markup),
        (1, "reply", markup, markup + "\ud800"),
        (2, "dropped", "messages", "", False, {"counts": {topics.IMAGE: 3}}),
        (3, "dropped", "messages", "", False, {"counts": {topics.IMAGE: 4}}),
        (FALL_S, "hold", "falling", "The robot tilts by over 1 rad.", True),
        (7.9, "hold", "terminated", "hazardctl was told to exit.", True),
    ]
    header = {"settings": {markup: markup}, "models": {"policy": {"name": markup, "sha256": "ab" * 32}}}
    return synthetic.write_run(tmp_path_factory.mktemp("run") / "<i>fall.mcap", 8, events, header, stumble)


def report(hazardctl, *arguments):
    done = hazardctl("report", "--json", *arguments)
    assert done.status == 0, done.err
    summary = json.loads(done.out)
    return summary, Path(summary["report"]).read_text("utf-8")


def test_it_tells_what_led_to_a_fall_in_the_order_that_it_happened(hazardctl, fall):
    summary, _ = report(hazardctl, fall)
    assert (summary["outcome"], summary["steps"], summary["dropped"]) == ("falling", 19, {topics.IMAGE: 7})
    assert summary["compute_ms"] == pytest.approx({"p50": 0.02, "p99": 0.02, "max": 9}, rel=0.03)
    assert summary["policy_compute_ms"]["p99"] == pytest.approx(0.3, rel=0.03)
    expected = [(4.8, "cm from its plan"), (4.8, "left foot landed on what the map had as a hazard")]
    expected += [(6.0, "left ankle pitch"), (6.5 + np.radians(15), "tilt passed 15"), (7.9, "told to exit")]
    for finding, (t_s, words) in zip(summary["in_detail"][0]["findings"], expected, strict=True):
        assert words in finding["text"] and finding["at_s"] == pytest.approx(t_s - FALL_S, abs=0.011)


def test_an_ordinary_walk_has_no_findings_and_its_hazard_is_drawn_where_it_lies(hazardctl, synthetic):
    summary, page = report(hazardctl, synthetic.write_run("walk.mcap", 8), "--at", "0:07")
    assert (summary["outcome"], summary["gaps"], summary["in_detail"][0]["findings"]) == ("ended", [], [])
    assert summary["distance_m"] == pytest.approx(17 * synthetic.STEP_S * synthetic.SPEED_MPS, rel=0.01)
    floors = re.findall(r'<image href="data:image/png;base64,(.+?)" x="(.+?)" y="(.+?)" width="(.+?)"', page)
    assert len(floors) == 2
    for png, *numbers in floors:
        rgb, (x_m, y_m, width_m) = (
            cv2.imdecode(np.frombuffer(b64decode(png), np.uint8), 1)[..., ::-1],
            map(float, numbers),
        )
        row, column = np.argwhere((rgb == SURFACES["hazard"]).all(axis=2)).mean(axis=0) + 0.5
        place_m = np.array([x_m, y_m]) + np.array([column, row]) * width_m / rgb.shape[1]
        assert place_m == pytest.approx(synthetic.HAZARD_M, abs=0.025)


@pytest.mark.parametrize("share", [0.001, 0.02, 0.3, 0.9])
def test_a_recording_that_is_cut_off_anywhere_reports_or_says_why_not(hazardctl, fall, share):
    content = fall.read_bytes()
    Path("cut.mcap").write_bytes(content[: int(share * len(content))])
    if share == 0.001:
        assert "cut off at its very start" in hazardctl("report", "cut.mcap").err
        return
    summary, page = report(hazardctl, "cut.mcap")
    assert summary["cut_off"] and "never closed" in page
    assert summary["steps"] == pytest.approx(20 * share, abs=2)


def test_holes_damage_and_numbers_that_are_not_finite_are_survived_and_told(hazardctl, synthetic):
    def spoil(topic, t_s, rows):
        for name in rows.dtype.names:
            if rows[name].dtype.kind == "f" and name != "pelvis_m":
                rows[name][t_s > 4.5] = np.nan if len(name) % 2 else np.inf

    events = [(1.9, "hold", "intruder", "", True), (5, "hold", "imu_implausible", "", True)]
    path = Path(synthetic.write_run("holes.mcap", 6, events, change=spoil, holes_s=[(1, 3)]))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)
    summary, page = report(hazardctl, path)
    assert summary["outcome"] == "imu_implausible" and not re.search(r"[ ML\"](nan|inf)\b", page)
    assert "no ticks for 2.0 s (0:01.2 to 0:03.2)" in summary["gaps"][0] and "Damaged" in summary["gaps"][1]


def test_a_thousand_stands_neither_hide_the_one_fall_nor_swell_the_page(hazardctl, synthetic):
    events = [(t_s, "hold", "map_stale", "x" * 100, True) for t_s in np.linspace(4, 20, 1000)]
    events += [(0.2, "hold", "intruder", "", True), (1.5, "hold", "falling", "", True)]
    summary, page = report(hazardctl, synthetic.write_run("many.mcap", 2, events))
    assert [fault["name"] for fault in summary["in_detail"]] == ["falling", "intruder", *["map_stale"] * 8]
    assert summary["faults"]["map_stale"] == 1000 and "more are not shown" in page and len(page) < 2e6


def test_percentiles_are_never_too_kind_and_within_a_bin():
    durations, samples_ns = Durations(), np.random.default_rng(0).lognormal(11, 1.5, 20_000)
    for batch in np.split(samples_ns, 4):
        durations.add(batch)
    for name, true_ns in zip(("p50", "p99", "max"), np.percentile(samples_ns, (50, 99, 100)), strict=True):
        assert 0.999 <= durations.percentiles_ms()[name] * 1e6 / true_ns < 1.025


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("last", "no recording"),
        ("old.html", "no MCAP"),
        ("run.mcap --out run.mcap", ".html"),
        ("run.mcap --out nowhere/old.html", "cannot write"),
        ("run.mcap --out old.html --at soon", "2:05"),
        ("run.mcap --out old.html --at 9:00", "within it"),
        ("odd.mcap --out old.html", "malformed"),
    ],
)
def test_bad_input_is_refused_and_loses_nothing(hazardctl, synthetic, arguments, cause):
    synthetic.write_run("run.mcap", 0.4)
    synthetic.write_run("odd.mcap", 0.4, header={"torque_limits_nm": [1, 2], "models": 3})
    Path("old.html").write_text("an earlier report")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    refused = hazardctl("report", *arguments.split())
    assert refused.status == 2 and cause in refused.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_in_a_browser_it_fetches_nothing_and_shows_html_as_text(hazardctl, fall, markup, tab):
    summary, _ = report(hazardctl, fall)
    requests, errors, url = [], [], Path(summary["report"]).as_uri()
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: errors.append(message.text))
    tab.goto(url)
    assert [request for request in requests if not request.startswith("data:")] == [url] and not errors
    assert tab.title() == "<i>fall.mcap: falling" and not tab.locator("#made, script, header i").count()
    assert markup in tab.inner_text("header") and tab.inner_text("#settings").count(markup) == 3
    assert tab.eval_on_selector_all("#fault-1 img", "images => images.map(image => image.naturalWidth)") == [448] * 6
    assert tab.locator("#timing svg").count() == 3 and "ab" * 32 in tab.inner_text("#settings")
    assert re.search(r"left ankle pitch\s+35.0", tab.inner_text("#motors")) and "71 °C" in tab.inner_text("header")
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
