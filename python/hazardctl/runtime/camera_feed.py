"""A simulator's camera, which another process sees through shared memory."""

import pickle
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hazardctl.perception.mounts import NOMINAL_MOUNTS
from hazardctl.perception.source import WAIST_OPTICS, CameraError, Capture, Mount, Optics
from hazardctl.runtime.channel import FRAME, POLL_S, Address, Channel
from hazardctl.runtime.sessions import camera_link


@dataclass(frozen=True)
class Placement:
    """Where a camera is believed to be, on whose word, and by how much more than a calibration that may be wrong."""

    mount: Mount
    origin: str
    slack_rad: float = 0.0
    slack_m: float = 0.0


@dataclass(frozen=True)
class Feed:
    """The benchmark's camera, unless the simulator says otherwise. Capture times are on the robot's clock."""

    frames: Address
    optics: Optics = WAIST_OPTICS
    placement: Placement = Placement(NOMINAL_MOUNTS["waist"], "the simulator's nominal mount")
    navigation: Address | None = None
    """The navigation camera's images, in a flat."""

    def open(self) -> "FeedCamera":
        """Any number of readers may."""
        return FeedCamera(self)


class FeedCamera:
    """A `CameraSource`."""

    def __init__(self, feed: Feed) -> None:
        self.optics = feed.optics
        try:
            self._frames = Channel(feed.frames)
        except (OSError, ValueError, TypeError):
            raise CameraError("unplugged", "the simulator's camera is gone; start the simulator again") from None

    def read(self, within_s: float) -> Capture:
        """The newest frame that has not been read."""
        give_up_s = time.monotonic() + within_s
        while (frame := self._frames.read()) is None:
            if time.monotonic() > give_up_s:
                raise CameraError("frozen", f"the simulator sent no new frame in {within_s:g} s; start it again")
            time.sleep(POLL_S)
        return Capture(float(frame["capture_time_s"]), frame["rgb"], frame["depth_m"])

    def close(self) -> None:
        """Leave the channel."""
        self._frames.close()


@contextmanager
def offering(feed: Feed, domain: int) -> Iterator[None]:
    """Let `find_feed` find it."""
    link = camera_link(domain)
    description = link.with_suffix(".camera")
    try:
        link.unlink(missing_ok=True)
        description.write_bytes(pickle.dumps(feed))  # Only this user can enter the folder.
        link.symlink_to(feed.frames.path)
        yield
    finally:
        link.unlink(missing_ok=True)
        description.unlink(missing_ok=True)


def find_feed(domain: int) -> Feed | None:
    """The camera of the simulator in this DDS domain, if it offers one."""
    link = camera_link(domain)
    description = link.with_suffix(".camera")
    if not link.exists():
        return None
    feed: Feed | None = pickle.loads(description.read_bytes()) if description.exists() else None
    # A simulator that was killed leaves its description behind.
    return feed if feed and feed.frames.path == str(link.readlink()) else Feed(Address(str(link), FRAME))
