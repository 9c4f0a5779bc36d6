"""Feeds recorded ticks to a controller, and finds the first at which its command differs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.errors import InputError
from hazardctl.recording import ros1, schemas, topics
from hazardctl.recording.contents import Map
from hazardctl.recording.reader import Recording
from hazardctl.recording.schemas import FAULTS, MODES

_COMMAND = ("target_rad", "kp", "kd")
_SLACK_S = 1.0  # A map is recorded just before the loop gets it.
_MAX_LANE_M = 1e5


@dataclass(frozen=True)
class Parting:
    """The joint that differs most, in the first tick in which any does. `quantity` is target_rad, kp or kd."""

    tick: int
    t_s: float
    robot_time_s: float
    joint: str
    quantity: str
    recorded: float
    replayed: float
    difference: float
    recorded_mode: str
    replayed_mode: str
    recorded_hold: str
    replayed_hold: str


@dataclass
class Comparison:
    """Up to the parting, if there is one. Ticks are skipped from a gap to the next snapshot that can be used."""

    ticks: int = 0
    skipped_ticks: int = 0
    resumptions: int = 0
    unusable_snapshots: int = 0
    max_command_difference: float = 0.0
    max_network_difference: float = 0.0
    parting: Parting | None = None


def compare(
    recording: Recording,
    replayer: _core.Replayer,
    tolerance: float,
    from_s: float = -math.inf,
    to_s: float = math.inf,
    on_time: Callable[[float], None] = lambda _: None,
) -> Comparison:
    """`replayer` must be new."""
    result, next_tick = Comparison(), 0
    floors, snapshots = _Floors(recording, from_s), _Snapshots(recording, from_s)
    for times_s, ticks in _stretches(recording, from_s, to_s):
        on_time(times_s[0])
        numbers, start = ticks["number"], 0
        if not floors.reach(int(ticks["map_number"][0])):
            start = len(ticks)
        elif numbers[0] != next_tick:
            start = len(ticks)
            for number, state in snapshots.within(int(numbers[0]), int(numbers[-1])):
                if snapshots.usable and replayer.resume(state):
                    start, result.resumptions = number - int(numbers[0]), result.resumptions + 1
                    break
                result.unusable_snapshots += 1
        result.skipped_ticks += start
        if start == len(ticks):
            continue
        times_s, ticks, next_tick = times_s[start:], ticks[start:], int(numbers[-1]) + 1
        replayed = np.frombuffer(replayer.tick(ticks.tobytes(), floors.floor()), schemas.TICK)
        _judge(result, times_s, ticks, replayed, tolerance)
        if result.parting:
            break
    result.max_network_difference = replayer.largest_forgiven
    return result


def _judge(
    result: Comparison, times_s: NDArray[Any], ticks: NDArray[Any], replayed: NDArray[Any], limit: float
) -> None:
    old, new = (
        np.stack([np.nan_to_num(rows[name].astype(float), nan=1e30) for name in _COMMAND], 1)
        for rows in (ticks, replayed)
    )
    differences = np.abs(new - old)
    worst = differences.max(axis=(1, 2))
    agreeing = int(np.argmax(worst > limit)) if (worst > limit).any() else len(ticks)
    result.ticks += agreeing
    result.max_command_difference = float(worst[:agreeing].max(initial=result.max_command_difference))
    if agreeing == len(ticks):
        return
    at, before, now = agreeing, ticks[agreeing], replayed[agreeing]
    quantity = int(np.argmax(differences[at].max(axis=1) > limit))
    joint = int(differences[at, quantity].argmax())
    result.parting = Parting(
        tick=int(before["number"]),
        t_s=float(times_s[at]),
        robot_time_s=float(before["robot_time_s"]),
        joint=_core.JOINTS[joint].name,
        quantity=_COMMAND[quantity],
        recorded=float(old[at, quantity, joint]),
        replayed=float(new[at, quantity, joint]),
        difference=float(differences[at, quantity, joint]),
        recorded_mode=MODES[before["mode"]],
        replayed_mode=MODES[now["mode"]],
        recorded_hold=FAULTS[before["hold"]],
        replayed_hold=FAULTS[now["hold"]],
    )


def _stretches(recording: Recording, from_s: float, to_s: float) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Times and ticks, in runs without a gap or a change of map."""
    for rows in recording.batches(topics.TICK, from_s, to_s):
        ticks = _in_this_release(recording, rows)
        breaks = np.flatnonzero((np.diff(ticks["number"]) != 1) | (np.diff(ticks["map_number"]) != 0)) + 1
        yield from zip(np.split(rows["t_s"], breaks), np.split(ticks, breaks), strict=True)


def _in_this_release(recording: Recording, rows: NDArray[Any]) -> NDArray[Any]:
    """Fields, faults and modes all go by name. A field that the recording lacks is zero."""
    ticks = np.zeros(len(rows), schemas.TICK)
    for name in set(rows.dtype.names or ()) & set(ticks.dtype.names or ()):
        ticks[name] = rows[name]
    faults, modes = recording.header["faults"], recording.header["modes"]
    for field, recorded, known in (("hold", faults, FAULTS), ("mode", modes, MODES)):
        ticks[field] = np.array([known.index(name) if name in known else len(known) - 1 for name in recorded])[
            rows[field]
        ]
    if faults != FAULTS:
        ticks["alarms"] = 0
        for bit, name in enumerate(faults):
            raised = (rows["alarms"] >> np.uint64(bit)) & np.uint64(1)
            if name in FAULTS:
                ticks["alarms"] |= raised << np.uint64(FAULTS.index(name))
            elif raised.any():
                raise InputError(f"{recording.path} has the alarm {name!r:.40}, which this release lacks; use its own")
    return ticks


class _Floors:
    """Numbers are asked for in order. A floor is only built if a tick is to use it, since that is most of the work."""

    def __init__(self, recording: Recording, from_s: float) -> None:
        earlier_s = (float(rows["t_s"][-1]) for rows in recording.batches(topics.MAP_DETAILS, to_s=from_s - _SLACK_S))
        self._maps = recording.maps(max(earlier_s, default=-math.inf))
        self._map = next(self._maps, None)
        self._number, self._built = 0, (0, _core.FloorSnapshot())

    def reach(self, number: int) -> bool:
        self._number = number
        while self._map and self._map.details["number"] < number:
            self._map = next(self._maps, None)
        return number == self._built[0] or (self._map is not None and self._map.details["number"] == number)

    def floor(self) -> _core.FloorSnapshot:
        if self._map and self._number != self._built[0]:
            self._built = self._number, rebuilt_floor(self._map)
        return self._built[1]


def rebuilt_floor(recorded: Map) -> _core.FloorSnapshot:
    """As the loop had it."""
    row, grid = recorded.details, _core.FloorGrid(recorded.surface, recorded.ground_m, recorded.top_m)
    fields = row.dtype.names or ()

    def optional(name: str) -> float | None:
        return float(row[name]) if name in fields and not math.isnan(row[name]) else None

    lane = [optional(f"lane_{name}") for name in schemas.LANE]
    if not all(abs(value or 0) < _MAX_LANE_M for value in lane):
        raise ValueError("a map's lane is impossible")
    floor = _core.FloorSnapshot()
    if recorded.surface.size:
        floor = _core.FloorSnapshot(grid, _core.Pose2((0, 0), 0), _core.Goal.stand(), 0)
        floor.look_along(_core.Lane(bool(row["steered"]), *lane))
    floor.grid_in_odom, floor.time_s = _core.Pose2(recorded.origin_m, recorded.yaw_rad), row["robot_time_s"]
    floor.intruder_s = optional("intruder_s")
    if "sight" in fields and row["has_sight"]:
        floor.sight = np.array(row["sight"], ndmin=1)
    return floor


class _Snapshots:
    """Asked for in order."""

    def __init__(self, recording: Recording, from_s: float) -> None:
        self.usable = recording.header["snapshot_layout"] == _core.snapshot_layout()
        fields = (ros1.Fields(message.data) for message in recording.messages(topics.SNAPSHOT, from_s))
        self._all = ((each.numbers("Q")[0], each.sized()) for each in fields)
        self._next = next(self._all, None)

    def within(self, first_tick: int, last_tick: int) -> Iterator[tuple[int, bytes]]:
        while self._next and self._next[0] <= last_tick:
            snapshot, self._next = self._next, next(self._all, None)
            if snapshot[0] >= first_tick:
                yield snapshot
