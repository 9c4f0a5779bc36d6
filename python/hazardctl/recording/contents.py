"""The messages that are no rows of numbers, as a reader gets them. `t_s` counts from the start of the run."""

import io
import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardctl.recording import foxglove


@dataclass(frozen=True)
class Event:
    """`text` may be a user's or a server's words. The seconds round one that is a `fault` are never evicted."""

    t_s: float
    kind: str
    name: str
    text: str
    fault: bool = False
    details: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def message(kind: str, name: str, text: str, fault: bool = False, **details: Any) -> bytes:
        """As it is stored."""
        return json.dumps({"kind": kind, "name": name, "text": text, "fault": fault, "details": details}).encode()

    @staticmethod
    def of(t_s: float, message: bytes) -> "Event":
        """Keys that a later release has added are passed over."""
        said = json.loads(message)
        return Event(t_s, str(said["kind"]), str(said["name"]), str(said["text"]), said["fault"], dict(said["details"]))


@dataclass(frozen=True)
class Picture:
    """`content` is a whole file of this `kind`: jpeg or png."""

    t_s: float
    content: bytes
    kind: str

    def pixels(self) -> NDArray[np.uint8]:
        """RGB, or one value for the hazard mask, where 255 is a certain hazard."""
        from PIL import Image

        return np.asarray(Image.open(io.BytesIO(self.content), formats=("JPEG", "PNG")))


@dataclass(frozen=True)
class Map:
    """Layers are indexed [x, y]. That cell's centre lies at (x, y) * `cell_m` in a frame at `origin_m`, `yaw_rad`."""

    t_s: float
    cell_m: float
    surface: NDArray[np.uint8]
    """0 unseen, 1 safe, 2 hazard, 3 doubtful, 4 drop."""
    ground_m: NDArray[np.float32]
    top_m: NDArray[np.float32]
    details: np.void
    """Its row of `/map/details`."""

    @staticmethod
    def of(message: bytes, details: np.void) -> "Map":
        """From the two messages that make one map."""
        cell_m, layers = foxglove.layers_of(message)
        return Map(float(details["t_s"]), cell_m, layers["surface"], layers["ground_m"], layers["top_m"], details)

    @property
    def origin_m(self) -> NDArray[np.float64]:
        """In the odometry frame."""
        return np.array(self.details["origin_m"])

    @property
    def yaw_rad(self) -> float:
        """Likewise."""
        return float(self.details["yaw_rad"])
