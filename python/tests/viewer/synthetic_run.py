"""A made-up walk round a circle, written by the recorder's own writer. As a script: FILE SECONDS FAULTS."""

import json
import sys
from pathlib import Path

import cv2
import numpy as np

from hazardctl import _core
from hazardctl.images import encode_jpeg, encode_png
from hazardctl.recording import foxglove, narration, schemas, topics
from hazardctl.recording.contents import Event
from hazardctl.recording.messages import Message, frame
from hazardctl.recording.writer import PartWriter

BEGAN_NS = 1_800_000_000 * 10**9
SPEED_MPS, STEP_S, RADIUS_M = 0.4, 0.4, 10.0
HAZARD_M = (1.0, 0.7)
HEADER = {
    "format_version": topics.FORMAT_VERSION,
    "began_ns": BEGAN_NS,
    "release": "0",
    "command": "start",
    "machine": "aarch64",
    "hardware": True,
    "simulated": False,
    "dry_run": False,
    "blind": False,
    "settings": {"max_speed_mps": SPEED_MPS, "geometry_only": False},
    "models": {"policy": {"name": "footstep.onnx", "sha256": "ab" * 32}},
    "policy_kind": "footstep",
    "sight_size": 0,
    "joints": [joint.name for joint in _core.JOINTS],
    "modes": [name.lower() for name in _core.Mode.__members__],
    "torque_limits_nm": [joint.torque_limit_nm for joint in _core.JOINTS],
}
_CHUNK_S = 0.4
_RANDOM = np.random.default_rng(0)
_NOISE = _RANDOM.normal(size=(2000, 29)).astype(np.float32)
_GROUND_M = _RANDOM.normal(0, 0.002, (400, 121)).astype(np.float32)
_RGB = cv2.blur(_RANDOM.integers(60, 200, (126, 224, 3), np.uint8), (3, 3))
JPEG, MASK = encode_jpeg(_RGB, 85), encode_png(cv2.circle(np.zeros((126, 224), np.uint8), (80, 60), 20, 255, -1))


def place(t_s, left_m=0.0):
    """x, y, z and yaw."""
    yaw_rad, radius_m = np.asarray(t_s) * SPEED_MPS / RADIUS_M, RADIUS_M - left_m
    return np.stack([radius_m * np.sin(yaw_rad), RADIUS_M - radius_m * np.cos(yaw_rad), 0 * yaw_rad, yaw_rad], axis=-1)


def ticks_at(t_s):
    ticks, numbers = np.zeros(len(t_s), schemas.TICK), np.round(t_s * 500).astype(int)
    noise = _NOISE[numbers % len(_NOISE)]
    ticks["number"], ticks["fresh"], ticks["acted"] = numbers, True, numbers % 10 == 0
    ticks["mode"], ticks["hold"] = int(_core.Mode.BALANCING), int(_core.Fault.NONE)
    ticks["imu_wxyz"], ticks["battery_percent"] = (1, 0, 0, 0), 80
    ticks["q_rad"], ticks["dq_radps"], ticks["torque_nm"], ticks["target_rad"] = noise / 50, noise, noise / 2, noise / 9
    ticks["winding_c"], ticks["casing_c"] = 40 + t_s[:, None] / 100, 35
    ticks["wake_up_ns"], ticks["compute_ns"] = 50e3 * np.exp(noise[:, 0] / 3), np.where(ticks["acted"], 300e3, 20e3)
    return ticks


def estimates_at(t_s):
    rows, steps = np.zeros(len(t_s), schemas.ESTIMATE), (t_s / STEP_S + 1e-6).astype(int)

    def foothold(step):
        return place(step * STEP_S, 0.12 - 0.24 * (step % 2))

    rows["mode"], rows["odometry_epoch"], rows["valid"], rows["stepping"] = int(_core.Mode.BALANCING), 1, True, True
    rows["pelvis_m"], rows["pelvis_wxyz"] = place(t_s)[:, :3] + (0, 0, 0.78), (1, 0, 0, 0)
    rows["steps_taken"], rows["stance_side"] = steps, steps % 2
    rows["left_sole"], rows["right_sole"] = foothold(steps - steps % 2), foothold(steps - 1 + steps % 2)
    rows["landed_plan"], rows["target"], rows["next_target"] = (foothold(steps + ahead) for ahead in range(3))
    return rows


def floor_at(t_s):
    """Turned as the robot is. Its one hazard is a disc at `HAZARD_M`."""
    x_m, y_m, _, yaw_rad = place(t_s)
    grid_in_odom = _core.Pose2(_core.Pose2((x_m, y_m), yaw_rad).to_parent((-1.1, -1.5)), yaw_rad)
    surface = np.full((160, 121), int(_core.Surface.SAFE), np.uint8)
    x, y = np.round(grid_in_odom.to_local(HAZARD_M) / _core.CELL_M).astype(int).tolist()
    cv2.circle(surface, (y, x), 8, int(_core.Surface.HAZARD), -1)
    ground_m = _GROUND_M[round(t_s * 10) % 240 :][:160]
    return grid_in_odom, {"surface": surface, "ground_m": ground_m, "top_m": 0 * ground_m}


def write_run(path, duration_s, events=(), header=None, change=lambda topic, t_s, rows: None, holes_s=(), closed=True):
    """An event is its time and `Event.message`'s arguments. `change` may alter each batch of ticks and estimates."""
    writer = PartWriter(Path(path), schemas.described())
    described = json.dumps(HEADER | (header or {})).encode()
    told = [(_ns(t_s), Event.message(*said[:4], **(said[4] if said[4:] else {}))) for t_s, *said in events]
    writer.write(
        [(topics.RUN, narration.records_of(topics.RUN, [(BEGAN_NS, described)])), *narration.told(told).items()]
    )
    starts_s = [
        s for s in np.arange(round(duration_s / _CHUNK_S)) * _CHUNK_S if not any(a <= s < b for a, b in holes_s)
    ]
    for first in range(0, len(starts_s), 50):
        writer.write(chunk for from_s in starts_s[first : first + 50] for chunk in _chunks(from_s, change))
    if closed:
        writer.close()
    return path


def _ns(t_s):
    return BEGAN_NS + np.round(np.asarray(t_s) * 1e9).astype(np.int64)


def _chunks(from_s, change):
    def times_s(rate_hz):
        return from_s + np.arange(round(_CHUNK_S * rate_hz)) / rate_hz

    grids, details = b"", np.zeros(len(times_s(10)), schemas.map_details(0))
    for row, t_s in zip(details, times_s(10), strict=True):
        (grid_in_odom, layers), number = floor_at(t_s), round(t_s * 10) + 1
        grid = foxglove.grid(int(_ns(t_s)), foxglove.level_pose(0, 0, 0, 0), _core.CELL_M, layers)
        grids += Message(topics.CHANNELS[topics.MAP], number, int(_ns(t_s)), grid).record()
        row["number"], row["odometry_epoch"] = number, 1
        row["origin_m"], row["yaw_rad"] = grid_in_odom.to_parent((0, 0)), grid_in_odom.yaw_rad
    yield topics.MAP, grids
    yield topics.MAP_DETAILS, frame(topics.CHANNELS[topics.MAP_DETAILS], _ns(times_s(10)), details)
    for topic, content, kind in ((topics.IMAGE, JPEG, "jpeg"), (topics.HAZARD, MASK, "png")):
        images = [(ns, foxglove.image(ns, "camera", content, kind)) for ns in _ns(times_s(5)).tolist()]
        yield topic, narration.records_of(topic, images)
    for topic, make, t_s in ((topics.ESTIMATE, estimates_at, times_s(100)), (topics.TICK, ticks_at, times_s(500))):
        rows = make(t_s)
        change(topic, t_s, rows)
        yield topic, frame(topics.CHANNELS[topic], _ns(t_s), rows)


if __name__ == "__main__":
    length_s, count = float(sys.argv[2]), int(sys.argv[3])
    faults_s = np.linspace(0, length_s, count + 2)[1:-1]
    write_run(sys.argv[1], length_s, [(t_s, "hold", "map_stale", "No fresh frame.", True) for t_s in faults_s])
