"""Follows a running robot for as long as a browser asks about it. Its one command is the stop that settles."""

import json
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray
from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from hazardctl.errors import HazardctlError
from hazardctl.recording.contents import Event, Picture
from hazardctl.recording.live import Follower
from hazardctl.recording.pictures import HEIGHTS, STEPS, SURFACES, camera_url
from hazardctl.recording.steps import balancing
from hazardctl.runtime.client import Client, open_board
from hazardctl.runtime.sessions import Session
from hazardctl.viewer.gate import Gate
from hazardctl.viewer.panel import Panel, describe
from hazardctl.viewer.scene import Scene

_REFRESH_EVERY_S, _STATUS_EVERY_S = 0.08, 0.5
_HEALTH_OVER_S, _SILENT_AFTER_S = 2.0, 1.0


class LivePage:
    """`find` gives the run to show, or None while there is none."""

    def __init__(self, port: int, find: Callable[[], Session | None]) -> None:
        self.opened = threading.Event()
        self._find = find
        self._run: _Followed | None = None
        self._panel, self._refreshed_s = Panel("Starting", lines=["Waiting for the run to begin."]), -math.inf
        self.gate = Gate(port, self._serve)
        self._scene = Scene(self.gate.server)

    def close(self) -> None:
        """The robot walks on."""
        self.gate.close()
        if self._run:
            self._run.close()

    async def _serve(self, connection: ServerConnection) -> None:
        self.opened.set()
        shown = None
        with suppress(ConnectionClosed):
            async for request in connection:
                if request == "stop" and self._run:
                    self._run.board.stop()
                elif request == "next":
                    self._refresh()
                    camera = self._run.camera if self._run else None
                    news = {"camera": camera if camera != shown else None, "legend": SURFACES | HEIGHTS | STEPS}
                    await connection.send(json.dumps(asdict(self._panel) | news))
                    shown = camera

    def _refresh(self) -> None:
        if time.monotonic() - self._refreshed_s < _REFRESH_EVERY_S:  # Several browsers share the work.
            return
        self._refreshed_s = time.monotonic()
        if self._run is None or self._run.over:
            with suppress(HazardctlError):  # It is only just starting.
                if session := self._find():
                    earlier, self._run = self._run, _Followed(session)
                    self._scene.forget()
                    if earlier:
                        earlier.close()
        if self._run:
            self._panel = self._run.look(self._scene)


class _Followed:
    """One run."""

    def __init__(self, session: Session) -> None:
        self._session, self.board = session, open_board(session)
        self._closers = ExitStack()
        self._follower = self._closers.enter_context(Follower(session.feed))
        self.camera: str | None = None
        self._image: Picture | None = None
        self._latest: dict[str, Event] = {}
        self._ticks: NDArray[Any] | None = None
        self._ticked_s = self._seen_s = -math.inf
        self._asker, self._asked_s = ThreadPoolExecutor(1), time.monotonic()
        self._asked: Future[dict[str, Any] | None] = self._asker.submit(self._ask)
        self._status: dict[str, Any] | None = None

    @property
    def over(self) -> bool:
        return self._follower.ended or not self._session.board.exists()

    def close(self) -> None:
        self._asker.shutdown(wait=False)
        self._closers.close()

    def look(self, scene: Scene) -> Panel:
        news, now_s = self._follower.poll(), time.monotonic()
        self._latest |= {event.kind: event for event in news.events}
        ticks = news.ticks if self._ticks is None else np.concatenate([self._ticks, news.ticks])
        if len(news.ticks):
            self._ticked_s, ticks = now_s, ticks[ticks["t_s"] > ticks["t_s"][-1] - _HEALTH_OVER_S]
            scene.show(ticks[-1], balancing(self._follower.header, news.estimates), news.map)
        self._ticks = ticks if now_s - self._ticked_s < _SILENT_AFTER_S else ticks[:0]
        self._image = news.image or self._image
        if self._image and news.hazard and news.hazard.t_s == self._image.t_s:  # The mask may come a poll later.
            self.camera, self._seen_s = camera_url(self._image, news.hazard), now_s
        if self._asked.done() and now_s - self._asked_s > _STATUS_EVERY_S:
            self._status, self._asked, self._asked_s = self._asked.result(), self._asker.submit(self._ask), now_s
        if not self._session.board.exists():
            outcome = self._latest.get("outcome")
            return Panel(f"Ended: {outcome.name.replace('_', ' ')}" if outcome else "Ended")
        panel = describe(self.board, self._ticks, self._status, self._latest)
        if self.camera:
            age_s = now_s - self._seen_s
            panel.caption = "Camera, hazards outlined" if age_s < _SILENT_AFTER_S else f"No new image for {age_s:.0f} s"
        return panel

    def _ask(self) -> dict[str, Any] | None:
        """On a thread of its own, since a control process that hangs must not hold up the stop button."""
        with suppress(HazardctlError), closing(Client(self._session)) as client:
            return client.call("status")
        return None
