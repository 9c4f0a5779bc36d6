"""The perception process: camera frames in, percepts out."""

import time
from collections.abc import Iterator

import cv2

from hazardctl.perception.camera import Frame
from hazardctl.perception.hazard_model import HazardModel
from hazardctl.perception.percept import Perceiver
from hazardctl.runtime.channel import Address, Channel

POLL_S = 0.004


def perceive_forever(frames_at: Address, percepts_at: Address) -> Iterator[str]:
    """Say when the model is loaded, then work on the newest frame again and again."""
    cv2.setNumThreads(1)
    perceive, frames, percepts = Perceiver(HazardModel()), Channel(frames_at), Channel(percepts_at)
    hazard = None
    yield "ready"
    while True:
        record = frames.read()
        if record is None:
            time.sleep(POLL_S)
            continue
        frame = Frame(float(record["capture_time_s"]), record["rgb"], record["depth_m"])
        percept = perceive(frame)
        judged = percept.hazard is not None
        hazard = percept.hazard if judged else hazard
        percepts.write(percept.capture_time_s, frame.rgb, percept.depth_m, hazard, percept.brightness, judged)
