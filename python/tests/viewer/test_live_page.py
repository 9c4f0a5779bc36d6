"""The page, on a feed that the test fills. hil_tests/test_viewing.py has it on a running robot."""

import http.client
import json
import threading
import time
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from hazardctl import _core
from hazardctl.errors import HazardctlError
from hazardctl.recording import topics
from hazardctl.recording.feed import Feed
from hazardctl.recording.pictures import STEPS, SURFACES
from hazardctl.runtime.sessions import Session
from hazardctl.viewer.gate import Gate
from hazardctl.viewer.watch import LivePage


@pytest.fixture(scope="module")
def live(synthetic, markup, tmp_path_factory):
    board = SimpleNamespace(mode=_core.Mode.BALANCING, hold=_core.Fault.NONE, dry_run=False, stops=[])
    board.control_alive = board.guard_alive = True
    board.stop = partial(board.stops.append, "settle")
    feed, session, done = Feed(synthetic.HEADER), Session("lo", 1), threading.Event()
    grid_in_odom, layers = synthetic.floor_at(0.0)
    floor = _core.FloorSnapshot(_core.FloorGrid(**layers), grid_in_odom, _core.Goal.stand(), 0.0)
    rows = {topics.TICK: synthetic.ticks_at(np.zeros(1)), topics.ESTIMATE: synthetic.estimates_at(np.zeros(1))}

    def tick():
        while not done.wait(0.1):
            for topic, row in rows.items():
                feed.loop_ring.push(topics.CHANNELS[topic], time.monotonic_ns(), row.tobytes())

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HAZARDCTL_RUNTIME_DIR", str(tmp_path_factory.mktemp("runtime")))
        patch.setattr("hazardctl.viewer.watch.open_board", lambda _: board)
        session.board.touch()
        with feed.offered(session.feed), closing(LivePage(0, lambda: session)) as page:
            feed.add_map(floor, 1)
            feed.add_view(
                np.full((126, 224, 3), 128, np.uint8), np.pad(np.ones((26, 24)), ((50,) * 2, (100,) * 2)), True
            )
            feed.add_event("instruction", "1", markup)
            feed.loop_ring.push(topics.CHANNELS[topics.TICK], time.monotonic_ns(), rows[topics.TICK].tobytes())
            threading.Thread(target=tick, daemon=True).start()
            yield SimpleNamespace(
                board=board, gate=page.gate, url=page.gate.url, origin=f"http://127.0.0.1:{page.gate.port}"
            )
            done.set()


@pytest.fixture(autouse=True)
def untouched(live):
    live.board.stops.clear()
    live.board.hold = _core.Fault.NONE


def pixels_of(element):
    return cv2.imdecode(np.frombuffer(element.screenshot(), np.uint8), cv2.IMREAD_COLOR)[..., ::-1].astype(int)


def has(rgb, colour, within):
    return (abs(rgb - colour).max(axis=2) < within).sum() > 20


def test_in_a_browser_it_shows_the_walk_and_html_as_text_and_its_button_stops(live, markup, tab):
    urls, refusals = [], []
    tab.on("request", lambda request: urls.append(request.url))
    tab.on("console", lambda message: "Content Security Policy" in message.text and refusals.append(message.text))
    tab.goto(live.url)
    tab.wait_for_selector("h1:text('Balancing')")
    assert markup in tab.inner_text("#rows") and not tab.locator("#made").count()
    assert has(pixels_of(tab.locator("#camera")), SURFACES["hazard"], 60)
    give_up_s = time.monotonic() + 60
    while not all(
        has(pixels_of(tab.locator("iframe"))[:-80], rgb, 45) for rgb in (SURFACES["hazard"], STEPS["next step"])
    ):
        assert time.monotonic() < give_up_s, "the scene lacks the map or the footholds"
    assert all(url.startswith((live.url, "data:", "blob:")) for url in urls) and not refusals

    assert tab.locator("button:visible").count() == 1
    assert tab.frames[1].locator("input").count() and not tab.frames[1].locator("input:visible").count()
    tab.click("#stop")
    live.board.hold = _core.Fault.STOP
    tab.wait_for_selector("#state.bad >> text=The operator asked for a stop")
    tab.wait_for_timeout(200)
    assert live.board.stops == ["settle"]

    tab.evaluate("socket.close()")
    tab.wait_for_selector("body.stale #stop:disabled")
    assert "use the remote" in tab.inner_text("#state")


def test_another_site_can_neither_command_nor_read_nor_frame_it_even_with_the_link(live, tab, tmp_path):
    (tmp_path / "index.html").write_text("<!doctype html><title>Another site</title>")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        tab.goto(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()
    opens = """url => new Promise(answer => {
        const socket = new WebSocket(url.replace("http", "ws"));
        socket.onopen = () => { socket.send("stop"); answer(true); };
        socket.onerror = () => answer(false);
    })"""
    frames = """url => new Promise(onload =>
        document.body.append(Object.assign(document.createElement("iframe"), {src: url, onload: () => onload()})))"""
    for name in ("panel", "scene"):
        assert not tab.evaluate(opens, live.url + name)
    assert not tab.evaluate("url => fetch(url).then(() => true, () => false)", live.url)
    for name in ("", "scene"):
        tab.evaluate(frames, live.url + name)
    assert len(tab.frames) == 3 and not any(frame.locator("#stop, #root").count() for frame in tab.frames)

    renamed = live.url.replace("127.0.0.1", "other.test")
    assert tab.goto(renamed).status == 403 and not tab.evaluate(opens, renamed + "panel")
    assert tab.goto(live.origin).status == 403 and not tab.evaluate(opens, live.origin + "/panel")
    assert not live.board.stops
    assert tab.evaluate(opens, live.url + "panel")  # The same script does get in from the page's own origin.


@pytest.mark.parametrize(
    ("name", "host", "status"),
    [
        ("", "localhost:9999", 200),
        ("page.js", "[::1]:1", 200),
        ("", "localhost.other.test", 403),
        ("../gate.py", "localhost", 404),
        ("gate.py", "localhost", 404),
    ],
)
def test_it_serves_its_own_files_through_any_tunnel_and_no_others(live, name, host, status):
    with closing(http.client.HTTPConnection("127.0.0.1", live.gate.port)) as client:
        client.request("GET", live.url.removeprefix(live.origin) + name, headers={"Host": host})
        assert client.getresponse().status == status


def test_it_knows_no_command_but_the_stop_and_takes_none_without_an_origin(live):
    url = live.url.replace("http", "ws") + "panel"
    with pytest.raises(InvalidStatus):
        connect(url, proxy=None)
    with connect(url, origin=live.origin, proxy=None) as panel:
        for request in ("estop", "reset", "go", b"stop", "next"):
            panel.send(request)
        assert json.loads(panel.recv(30))["can_stop"] and not live.board.stops


def test_it_listens_on_loopback_and_shares_nothing(live, monkeypatch):
    monkeypatch.setattr("viser._viser.ViserTunnel", lambda *_: pytest.fail("it opened a tunnel"))
    assert live.gate.server.get_host() == "127.0.0.1" and live.gate.server.request_share_url() is None


def test_a_viser_that_would_serve_unguarded_is_refused(monkeypatch):
    stopped = []
    monkeypatch.setattr(
        "hazardctl.viewer.gate._UnsharedServer", lambda *_, **__: SimpleNamespace(stop=lambda: stopped.append(1))
    )
    with pytest.raises(HazardctlError, match="cannot be closed to other sites"):
        Gate(0, None)
    assert stopped
