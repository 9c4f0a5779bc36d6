"""What each reaction must look like, on the wire and in the robot's body. What falls short raises HazardctlError."""

from collections.abc import Callable

from hazardctl import _core
from hazardctl.benchmark.faults_props import Program
from hazardctl.benchmark.faults_rig import FaultRig
from hazardctl.benchmark.faults_table import Injection
from hazardctl.errors import HazardctlError
from hazardctl.sim.robot import STEP_S

Fault, Mode = _core.Fault, _core.Mode

_UP_M, _CROUCHED_M = 0.66, 0.63
_STILL_RADPS, _KICK_RADPS = 1.0, 3.0
_STEPS = {Mode.PASSIVE: ("X+Y", "d"), Mode.DAMPED: ("start", "u"), Mode.HOLDING: ("A", "b")}


def has_begun(rig: FaultRig, injection: Injection) -> bool:
    """Whether the reaction has. Damping counts when it reaches the robot."""
    if injection.reaction == "damp":
        return rig.damped
    if injection.reaction in ("settle", "settle_urgently"):
        return bool(rig.board.mode == Mode.SETTLING)
    return bool(rig.board.hold.name.lower() == injection.fault)


def _throughout(rig: FaultRig, duration_s: float, holds: Callable[[], object], otherwise: str) -> None:
    for _ in range(round(duration_s / STEP_S)):
        rig.tick()
        if not holds():
            raise HazardctlError(
                f"{otherwise} ({rig.board.mode.name.lower()}, {rig.board.hold.name.lower()}, the pelvis at "
                f"{rig.height_m:.2f} m, legs at {rig.leg_speed_radps:.1f} rad/s)"
            )


def _is_up(rig: FaultRig) -> bool:
    return not rig.damped and rig.height_m > _UP_M and rig.hoist.share < 0.05


def walks_on(rig: FaultRig, duration_s: float) -> None:
    """With no stop of any kind."""
    _throughout(rig, duration_s, lambda: _is_up(rig) and rig.board.hold == Fault.NONE, "it did not walk on")


def keeps_walking(rig: FaultRig) -> None:
    """For longer than any deadline that a short fault could have started."""
    from_m = rig.robot.data.qpos[0]
    walks_on(rig, 0.4)
    if rig.robot.data.qpos[0] < from_m + 0.03:
        raise HazardctlError("it named no fault, yet stopped walking")


def stands(rig: FaultRig, within_s: float) -> None:
    """It finishes its steps and stays up by itself, though it is still told to walk."""
    _throughout(rig, within_s, lambda: _is_up(rig), "it did not stay up")
    stays_standing(rig)


def stays_standing(rig: FaultRig) -> None:
    """Without a step."""
    _throughout(rig, 0.4, lambda: _is_up(rig) and rig.leg_speed_radps < _STILL_RADPS, "it did not stand still")


def holds_pose(rig: FaultRig) -> None:
    """Stiff, and without kicking."""
    rig.wait(0.1)
    _throughout(rig, 1, lambda: not rig.damped and rig.leg_speed_radps < _KICK_RADPS, "it did not hold its pose")


def settles(rig: FaultRig, within_s: float) -> None:
    """It goes limp in time, and only from a crouch."""
    rig.until(lambda: rig.damped, within_s + 0.01)
    upright = abs(rig.robot.data.qpos[4:6]).max() < 0.2
    if rig.height_m > _CROUCHED_M or not upright or rig.leg_speed_radps > _KICK_RADPS:
        raise HazardctlError(f"it went limp with its pelvis at {rig.height_m:.2f} m, and not from a crouch")
    damps(rig)


def damps(rig: FaultRig) -> None:
    """No command in between is stiff."""
    _throughout(rig, 0.1, lambda: rig.damped, "it did not stay damped")


def stays_latched(rig: FaultRig) -> None:
    """With the cause gone and the robot hung up again, Start does nothing, and neither does a reset."""
    rig.let_go()
    rig.hang()
    commands = rig.wire.link.counts.accepted
    for buttons in ("start", "A"):
        rig.operator.obey(f"press {buttons}")
        _throughout(rig, 0.08, lambda: rig.damped, f"{buttons} moved it before a reset")
    if rig.process.poll() != 0 and rig.wire.link.counts.accepted < commands + 20:
        raise HazardctlError("the damping commands ceased")
    rig.board.reset()
    _throughout(rig, 0.1, lambda: rig.damped, "a reset moved it")


def refuses(rig: FaultRig, fault: str) -> None:
    """Neither the remote nor the keyboard takes it a step further, and the operator is told why."""
    mode, logged, program = rig.board.mode, len(rig.log()), Program(rig)
    with rig.paced():
        for _ in range(200):
            rig.wait(0.03)
            if fault in [row["name"] for row in program.call("status")["result"]["obstacles"]]:
                break
        else:
            raise HazardctlError(f"`hazardctl status` does not give {fault} as an obstacle")
        buttons, key = _STEPS[mode]
        wire = rig.wire.commanded, rig.damped
        for _ in range(50):
            rig.operator.obey(f"press {buttons}")
            rig.type(key)
            _throughout(
                rig, 0.12, lambda: (rig.board.mode, rig.wire.commanded, rig.damped) == (mode, *wire), "it armed"
            )
            if f"({fault})" in rig.log()[logged:]:
                return
    raise HazardctlError(f"the refusal does not name {fault}: {rig.log()[logged:]}")
