"""The perception process: it owns the camera, and turns its images into percepts."""

from collections.abc import Iterator
from pathlib import Path

import cv2

from hazardctl.accelerator.trial import Backend
from hazardctl.perception.hazard_model import HazardModel
from hazardctl.perception.onnx_session import use_backend
from hazardctl.perception.percept import Perceiver
from hazardctl.perception.source import Capture
from hazardctl.perception.student_sight import StudentCamera
from hazardctl.runtime.camera_choice import CameraChoice
from hazardctl.runtime.camera_watch import Condition, Opened, watch
from hazardctl.runtime.channel import Address, Channel
from hazardctl.runtime.priority import get_ahead
from hazardctl.runtime.student_file import load_image_encoder


def perceive_forever(
    choice: CameraChoice, backend: Backend, percepts_at: Address, student: Path | None = None
) -> Iterator[Opened | Condition]:
    """Work on the newest frame again and again, and pass on the camera's news. The first says that it is ready."""
    get_ahead()
    cv2.setNumThreads(1)
    use_backend(backend)
    settings, percepts = choice.settings, Channel(percepts_at)
    encode = load_image_encoder(student) if student else None
    # A student judges colour by itself. The map, from depth alone, still keeps it from walls, people and drops.
    model = None if settings.geometry_only or encode else HazardModel(settings.hazard_model)
    for event in watch(choice):
        if isinstance(event, Opened):
            perceive = Perceiver(model, event.optics)
            look = encode and StudentCamera(event.optics, event.placement.mount, encode.backbone)
        if not isinstance(event, Capture):
            yield event
            continue
        percept = perceive(event)
        rgb, judged = 0 if perceive.rgb is None else perceive.rgb, percept.hazard is not None
        hazards = perceive.hazard_in_colour, percept.hazard if judged else 0
        if encode and encode.backbone and perceive.rgb is None:
            continue
        sight = [encode(look(perceive.rgb, percept.depth_m))] if encode and look else []
        percepts.write(percept.capture_time_s, rgb, percept.depth_m, *hazards, percept.brightness, judged, *sight)
