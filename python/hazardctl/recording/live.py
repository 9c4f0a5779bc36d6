"""Follows a run from another process of the same user. The run knows nothing of it, and needs no disk for it."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.errors import HazardctlError
from hazardctl.recording import foxglove, schemas, topics
from hazardctl.recording.contents import Event, Map, Picture
from hazardctl.recording.messages import Message, as_array, split


@dataclass(frozen=True)
class News:
    """All the rows and events since the last poll, and the newest map and pictures, if there were any."""

    ticks: NDArray[Any]
    estimates: NDArray[Any]
    events: list[Event]
    map: Map | None
    image: Picture | None
    hazard: Picture | None


class Follower:
    """`link` is a session's `feed`. The first poll brings the last 10 s or so."""

    def __init__(self, link: Path) -> None:
        try:
            offer = json.loads(link.read_bytes())
            self._probe = offer["rings"][0]
            self._ring_id = os.stat(self._probe).st_ino
            self._rings = [_core.RingReader(path) for path in offer["rings"]]
        except (OSError, RuntimeError):
            raise HazardctlError("there is no run to follow; see `hazardctl status`") from None
        self.header: dict[str, Any] = offer["header"]
        self._link, self._map = link, Message(0, 0, 0, b"")

    def __enter__(self) -> "Follower":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The rings' memory goes with the last process that has it."""
        self._rings.clear()

    @property
    def ended(self) -> bool:
        """Whether the run is over. One more poll brings the last of it."""
        try:
            return os.stat(self._probe).st_ino != self._ring_id or not self._link.exists()
        except OSError:
            return True

    def poll(self) -> News:
        """Never waits."""
        taken = {topics.TOPICS[c - 1]: records for ring in self._rings for c, records in ring.read().items()}

        def rows(topic: str, record: Any) -> NDArray[Any]:
            return as_array([taken.get(topic, b"")], record, self.header["began_ns"])

        def messages(topic: str) -> list[Message]:
            return [*split(taken.get(topic, b""))]

        def picture(topic: str) -> Picture | None:
            newest = messages(topic)[-1:]
            return Picture(self._t_s(newest[0]), *foxglove.content_of(newest[0].data)) if newest else None

        # A map's details follow it, and may come with the next poll.
        grids = [self._map, *messages(topics.MAP)]
        details = rows(topics.MAP_DETAILS, schemas.map_details(self.header["sight_size"]))[-1:]
        maps = [Map.of(grid.data, row) for row in details for grid in grids if grid.sequence == row["number"]]
        self._map = grids[-1]
        return News(
            rows(topics.TICK, schemas.TICK),
            rows(topics.ESTIMATE, schemas.ESTIMATE),
            [Event.of(self._t_s(message), message.data) for message in messages(topics.EVENTS)],
            maps[0] if maps else None,
            picture(topics.IMAGE),
            picture(topics.HAZARD),
        )

    def _t_s(self, message: Message) -> float:
        return float(message.time_ns - self.header["began_ns"]) * 1e-9
