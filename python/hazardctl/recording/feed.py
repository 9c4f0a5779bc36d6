"""The control process's end of a recording: rings in memory, which it fills and never waits on."""

import json
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.recording import foxglove, schemas, topics
from hazardctl.recording.contents import Event
from hazardctl.whole_files import write_whole

# The first two each hold some 10 s. Events have a ring to themselves, so that no stall loses one.
_LOOP_BYTES, _BULK_BYTES, _EVENTS_BYTES = 8 << 20, 20 << 20, 1 << 20
_JPEG_QUALITY = 85
_NAVIGATION_EVERY_S, _UNJUDGED_EVERY_S = 0.45, 0.35
_LEAST_SECRET_LENGTH = 8  # Shorter ones are dummies, and would match ordinary words.


class Feed:
    """`header` gains the legend and the time. None of the `secrets` gets into it, or into an event."""

    def __init__(self, header: dict[str, Any], secrets: tuple[str, ...] = ()) -> None:
        self._secrets = [json.dumps(text)[1:-1].encode() for text in secrets if len(text) >= _LEAST_SECRET_LENGTH]
        began_ns = time.time_ns()
        self.unix_offset_ns = began_ns - time.monotonic_ns()
        header = {**schemas.legend(), "began_ns": began_ns, **header}
        self.header: dict[str, Any] = json.loads(self._without_secrets(json.dumps(header).encode()))
        self.rings = [
            _core.MessageRing(size, self.unix_offset_ns) for size in (_LOOP_BYTES, _BULK_BYTES, _EVENTS_BYTES)
        ]
        self.loop_ring, self._bulk, self._events = self.rings
        self._details = schemas.map_details(header["sight_size"])
        self._navigation_s = self._viewed_s = -math.inf

    @contextmanager
    def offered(self, link: Path) -> Iterator[None]:
        """To a `Follower` of this path, which must lie in a private folder."""
        rings = [f"/proc/{os.getpid()}/fd/{ring.descriptor}" for ring in self.rings]
        write_whole(link, json.dumps({"rings": rings, "header": self.header}).encode())
        try:
            yield
        finally:
            link.unlink(missing_ok=True)

    def add_event(self, kind: str, name: str, text: str, fault: bool = False, **details: Any) -> None:
        """From any thread."""
        message = self._without_secrets(Event.message(kind, name, text, fault, **details))
        self._events.push(topics.CHANNELS[topics.EVENTS], time.monotonic_ns(), message)

    def add_map(self, floor: _core.FloorSnapshot, odometry_epoch: int) -> int:
        """Returns the number by which the ticks that use it will name it."""
        now_ns, frame, lane = time.monotonic_ns(), floor.grid_in_odom, floor.lane
        x_m, y_m = frame.to_parent(np.full(2, -_core.CELL_M / 2))
        corner = foxglove.level_pose(x_m, y_m, 0, frame.yaw_rad)
        layers = {name: getattr(floor.grid, name) for name in ("surface", "ground_m", "top_m")}
        grid = foxglove.grid(now_ns + self.unix_offset_ns, corner, _core.CELL_M, layers)
        number: int = self._bulk.push(topics.CHANNELS[topics.MAP], now_ns, grid)
        row = np.zeros((), self._details)
        row["number"], row["odometry_epoch"], row["robot_time_s"] = number, odometry_epoch, floor.time_s
        row["origin_m"], row["yaw_rad"] = frame.to_parent((0, 0)), frame.yaw_rad
        row["intruder_s"], row["steered"] = floor.intruder_s, lane.steered  # NumPy makes NaN of None.
        for name in schemas.LANE:
            row[f"lane_{name}"] = getattr(lane, name)
        if 0 < len(floor.sight) == self.header["sight_size"]:
            row["has_sight"], row["sight"] = True, floor.sight
        self._bulk.push(topics.CHANNELS[topics.MAP_DETAILS], now_ns, row.tobytes())
        return number

    def add_view(self, rgb: NDArray[np.uint8], hazard: NDArray[np.float32], judged: bool) -> None:
        """The waist camera's image, and the last probability of a hazard in each pixel. Those `judged` are all kept."""
        from hazardctl.images import encode_jpeg, encode_png  # A blind run does without OpenCV.

        if not judged and time.monotonic() - self._viewed_s < _UNJUDGED_EVERY_S:
            return
        self._viewed_s = time.monotonic()
        now_ns, mask = time.monotonic_ns(), (np.nan_to_num(hazard).clip(0, 1) * 255 + 0.5).astype(np.uint8)
        self._add_image(topics.IMAGE, now_ns, "camera", encode_jpeg(rgb, _JPEG_QUALITY), "jpeg")
        self._add_image(topics.HAZARD, now_ns, "camera", encode_png(mask), "png")

    def add_navigation_image(self, jpeg: bytes) -> None:
        """Only two a second are kept."""
        if time.monotonic() - self._navigation_s >= _NAVIGATION_EVERY_S:
            self._navigation_s = time.monotonic()
            self._add_image(topics.NAVIGATION_IMAGE, time.monotonic_ns(), "navigation_camera", jpeg, "jpeg")

    def _add_image(self, topic: str, now_ns: int, frame: str, content: bytes, kind: str) -> None:
        message = foxglove.image(now_ns + self.unix_offset_ns, frame, content, kind)
        self._bulk.push(topics.CHANNELS[topic], now_ns, message)

    def _without_secrets(self, json_text: bytes) -> bytes:
        for secret in self._secrets:
            json_text = json_text.replace(secret, b"[key]")
        return json_text
