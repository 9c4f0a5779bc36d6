"""The schema of each topic, as this release writes it."""

import json
from typing import Any

import numpy as np
from mcap.records import Channel, Schema

from hazardctl import _core
from hazardctl.recording import foxglove, ros1, topics

TICK, ESTIMATE = ros1.record_from(_core.tick_fields()), ros1.record_from(_core.estimate_fields())

FAULTS = [name.lower() for name in _core.Fault.__members__]
MODES = [name.lower() for name in _core.Mode.__members__]
LANE = ("centre_y_m", "width_m", "speed_mps", "end_x_m")

_FOXGLOVE = {
    topics.MAP: "Grid",
    topics.IMAGE: "CompressedImage",
    topics.HAZARD: "CompressedImage",
    topics.NAVIGATION_IMAGE: "CompressedImage",
    topics.TRANSFORM: "FrameTransform",
    topics.FOOTHOLDS: "PosesInFrame",
    topics.LOG: "Log",
}
_JSON = {
    topics.RUN: (
        "Run",
        {
            "format_version": "integer",
            "release": "string",
            "command": "string",
            "settings": "object",
            "models": "object",
        },
    ),
    topics.EVENTS: (
        "Event",
        {"kind": "string", "name": "string", "text": "string", "fault": "boolean", "details": "object"},
    ),
}


def legend() -> dict[str, Any]:
    """For the header: what this release means by its numbers."""
    return {
        "format_version": topics.FORMAT_VERSION,
        "snapshot_layout": _core.snapshot_layout(),
        "faults": FAULTS,
        "modes": MODES,
        "joints": [joint.name for joint in _core.JOINTS],
        "torque_limits_nm": [joint.torque_limit_nm for joint in _core.JOINTS],
    }


def map_details(sight_size: int) -> np.dtype[Any]:
    """All of a floor but its grid. A lane of no width has no look-ahead, and NaN stands for none."""
    return ros1.record_from(
        [
            *(("number", "u4", 1), ("odometry_epoch", "u4", 1), ("robot_time_s", "f8", 1)),
            *(("origin_m", "f8", 2), ("yaw_rad", "f8", 1), ("intruder_s", "f8", 1), ("steered", "?", 1)),
            *((f"lane_{name}", "f8", 1) for name in LANE),
            *((("has_sight", "?", 1), ("sight", "f4", sight_size)) if sight_size else ()),
        ]
    )


def described(sight_size: int = 0) -> list[tuple[Schema, Channel]]:
    """Every topic. `sight_size` counts the values by which the policy reads the floor for itself."""
    texts = {
        topics.TICK: ("hazardctl/Tick", ros1.definition_of(TICK)),
        topics.ESTIMATE: ("hazardctl/Estimate", ros1.definition_of(ESTIMATE)),
        topics.MAP_DETAILS: ("hazardctl/MapDetails", ros1.definition_of(map_details(sight_size))),
        topics.SNAPSHOT: ("hazardctl/Snapshot", "uint64 next_tick\nuint8[] state\n"),
        topics.POLICY: ("hazardctl/Policy", "uint8[] onnx\n"),
    }
    for topic, name in _FOXGLOVE.items():
        texts[topic] = f"foxglove_msgs/{name}", foxglove.definition(f"foxglove_msgs/{name}")
    for topic, (name, keys) in _JSON.items():
        properties = {key: {"type": kind} for key, kind in keys.items()}
        texts[topic] = f"hazardctl.{name}", json.dumps({"type": "object", "properties": properties})
    pairs = []
    for topic, number in topics.CHANNELS.items():
        (name, text), encodings = texts[topic], ("jsonschema", "json") if topic in _JSON else ("ros1msg", "ros1")
        schema = Schema(id=number, name=name, encoding=encodings[0], data=text.encode())
        pairs.append((schema, Channel(number, topic, encodings[1], {}, number)))
    return pairs
