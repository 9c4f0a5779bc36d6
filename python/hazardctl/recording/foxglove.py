"""Foxglove's well-known messages, in its ROS 1 form. The names and order of their fields are Foxglove's."""

import math
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardctl.recording import ros1

ODOMETRY_FRAME = "odom"
INFO, WARNING, ERROR = 2, 3, 4

_IN_FRAME = ("time timestamp", "string frame_id")
_XYZ = ("float64 x", "float64 y", "float64 z")
_DEFINITIONS = {
    "foxglove_msgs/Grid": (
        *(*_IN_FRAME, "geometry_msgs/Pose pose", "uint32 column_count", "foxglove_msgs/Vector2 cell_size"),
        *("uint32 row_stride", "uint32 cell_stride", "foxglove_msgs/PackedElementField[] fields", "uint8[] data"),
    ),
    "foxglove_msgs/CompressedImage": (*_IN_FRAME, "uint8[] data", "string format"),
    "foxglove_msgs/PosesInFrame": (*_IN_FRAME, "geometry_msgs/Pose[] poses"),
    "foxglove_msgs/FrameTransform": (
        *("time timestamp", "string parent_frame_id", "string child_frame_id"),
        *("geometry_msgs/Vector3 translation", "geometry_msgs/Quaternion rotation"),
    ),
    "foxglove_msgs/Log": (
        *("time timestamp", "uint8 level", "string message", "string name", "string file", "uint32 line"),
    ),
    "foxglove_msgs/PackedElementField": ("string name", "uint32 offset", "uint8 type"),
    "foxglove_msgs/Vector2": _XYZ[:2],
    "geometry_msgs/Pose": ("geometry_msgs/Point position", "geometry_msgs/Quaternion orientation"),
    "geometry_msgs/Point": _XYZ,
    "geometry_msgs/Vector3": _XYZ,
    "geometry_msgs/Quaternion": (*_XYZ, "float64 w"),
}
_ELEMENT_TYPES = {"uint8": 1, "float32": 7}


def definition(name: str) -> str:
    """A schema's text, followed by those of all the messages within it."""
    names = [name]
    for known in names:
        kinds = (line.split()[0].removesuffix("[]") for line in _DEFINITIONS[known])
        names += [kind for kind in kinds if kind in _DEFINITIONS and kind not in names]
    texts = ["\n".join(_DEFINITIONS[known]) + "\n" for known in names]
    return texts[0] + "".join(f"{'=' * 80}\nMSG: {n}\n{text}" for n, text in zip(names[1:], texts[1:], strict=True))


def level_pose(x_m: float, y_m: float, z_m: float, yaw_rad: float) -> bytes:
    """A `Pose` that is only turned about z."""
    return struct.pack("<7d", x_m, y_m, z_m, 0, 0, math.sin(yaw_rad / 2), math.cos(yaw_rad / 2))


def grid(time_ns: int, corner: bytes, cell_m: float, layers: Mapping[str, NDArray[Any]]) -> bytes:
    """Layers are indexed by x and then y, and `corner` is the pose of the first cell's outer corner."""
    cells = np.rec.fromarrays(
        [layer.T for layer in layers.values()], [(name, layer.dtype) for name, layer in layers.items()]
    )
    assert cells.dtype.fields
    columns = cells.shape[1]
    sizes = struct.pack("<I2d3I", columns, cell_m, cell_m, columns * cells.itemsize, cells.itemsize, len(layers))
    fields = b"".join(
        ros1.sized(name) + struct.pack("<IB", field[1], _ELEMENT_TYPES[field[0].name])
        for name, field in cells.dtype.fields.items()
    )
    return ros1.time(time_ns) + ros1.sized(ODOMETRY_FRAME) + corner + sizes + fields + ros1.sized(cells.tobytes())


def layers_of(message: bytes) -> tuple[float, dict[str, NDArray[Any]]]:
    """A grid's cell size and layers, as `grid` took them."""
    fields = _after_frame(message)
    *_, columns, cell_m, _, _, _, count = fields.numbers("7dI2d3I")
    kinds = {number: name for name, number in _ELEMENT_TYPES.items()}
    cell = np.dtype([(fields.sized().decode(), kinds[fields.numbers("IB")[1]]) for _ in range(count)])
    cells = np.frombuffer(fields.sized(), cell).reshape(-1 if columns else 0, columns)
    return cell_m, {name: np.ascontiguousarray(cells[name].T) for name in cell.names or ()}


def image(time_ns: int, frame: str, content: bytes, kind: str) -> bytes:
    """`kind` is jpeg or png."""
    return ros1.time(time_ns) + ros1.sized(frame) + ros1.sized(content) + ros1.sized(kind)


def content_of(message: bytes) -> tuple[bytes, str]:
    """An image's file, and its kind."""
    fields = _after_frame(message)
    return fields.sized(), fields.sized().decode()


def poses(time_ns: int, each: list[bytes]) -> bytes:
    """In the odometry frame."""
    return ros1.time(time_ns) + ros1.sized(ODOMETRY_FRAME) + struct.pack("<I", len(each)) + b"".join(each)


def transform(time_ns: int, child: str, position_m: NDArray[Any], wxyz: NDArray[Any]) -> bytes:
    """Where a frame is in the odometry frame."""
    pose = struct.pack("<7d", *position_m, *wxyz[1:], wxyz[0])
    return ros1.time(time_ns) + ros1.sized(ODOMETRY_FRAME) + ros1.sized(child) + pose


def log(time_ns: int, level: int, text: str, name: str) -> bytes:
    """It names no file or line."""
    return ros1.time(time_ns) + bytes([level]) + ros1.sized(text) + ros1.sized(name) + ros1.sized("") + bytes(4)


def _after_frame(message: bytes) -> ros1.Fields:
    fields = ros1.Fields(message)
    fields.numbers("II")
    fields.sized()
    return fields
