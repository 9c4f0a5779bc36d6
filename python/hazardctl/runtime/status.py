"""What a run is doing and why, and what its operator can do next."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from hazardctl import _core
from hazardctl.runtime.checks import name_variant

if TYPE_CHECKING:
    from hazardctl.runtime.run import Run

Fault, Mode, Gate = _core.Fault, _core.Mode, _core.Gate

_NEXT = {
    Mode.PASSIVE: (Gate.TO_DAMP, "When the robot hangs with its feet clear, press X+Y or d. It will go limp."),
    Mode.DAMPED: (Gate.TO_STAND_UP, "Press Start or u to ramp to the standing pose."),
    Mode.STANDING_UP: (None, "Keep clear while it ramps."),
    Mode.HOLDING: (Gate.TO_BALANCE, "Lower it until its feet carry it, press A or b, then slacken the rope."),
    Mode.BALANCING: (None, "Steer with the sticks, or with i k j l , and . ; lift it on the hoist to end."),
}


def explain(fault: _core.Fault, board: _core.BoardFile) -> dict[str, str] | None:
    """A fault's row of the table."""
    if fault == Fault.NONE:
        return None
    row = _core.FAULTS[fault]
    cause = f"{row.cause}: {board.rival}" if fault == Fault.RIVAL_WRITER else row.cause
    return {"name": row.name, "reaction": row.reaction.name.lower(), "cause": cause, "remedy": row.remedy}


def next_step(run: Run) -> tuple[str, list[_core.Fault]]:
    """What the operator can do now, and the faults that stand in its way."""
    telemetry = run.telemetry
    if telemetry.mode == Mode.SETTLING:
        if telemetry.crouching:
            return "Keep clear: it crouches and goes limp.", []
        return "There is no room to crouch here, so it stands. Lift it on the hoist, or use the emergency stop.", []
    if telemetry.latched:
        return "Hang it, then press r or run `hazardctl estop reset`.", []
    if run.calibrating and telemetry.mode == Mode.HOLDING:
        return "It is being calibrated: keep it hanging, and see that terminal.", []
    gate, text = _NEXT[telemetry.mode]
    if telemetry.mode == Mode.BALANCING and telemetry.paused:
        gate, text = Gate.TO_BALANCE, "It waits for you. When everyone is clear, press A or b."
    faults = [fault for fault in telemetry.faults if gate and _core.FAULTS[fault].refuses(gate)]
    if telemetry.mode == Mode.PASSIVE:
        if telemetry.hanging_confirmed:
            text = "It damps as soon as nothing else commands it."
        else:  # Confirming is the remedy for these.
            faults = [fault for fault in faults if fault not in (Fault.MOTION_SERVICE, Fault.RIVAL_WRITER)]
    return text, [Fault.STATE_LOST] if Fault.STATE_LOST in faults else faults


def describe_camera(run: Run) -> str | None:
    """What is wrong with it, or else what it is."""
    if run.camera_trouble:
        return str(run.camera_trouble)
    if run.blind or not (run.mapper and run.mapper.camera):
        return None
    camera = run.mapper.camera
    return f"{camera.optics.model} ({camera.optics.serial or 'no serial'}), placed by {camera.placement.origin}"


def describe_navigation(run: Run) -> dict[str, Any]:
    """The latest instruction, and what ails its camera or its localisation."""
    guidance = run.guidance
    return {
        "journey": asdict(guidance.journey) if guidance and guidance.journey else None,
        "navigation_camera": guidance.camera.name if guidance else None,
        "navigation_camera_trouble": guidance.camera_trouble if guidance else None,
        "localisation_problem": guidance.localiser.problem if guidance and run.telemetry.balancing else None,
    }


def board_status(board: _core.BoardFile) -> dict[str, Any]:
    """All that can be known without the control process's help."""
    return {
        "mode": board.mode.name.lower(),
        "hold": explain(board.hold, board),
        "control_pid": board.control_pid,
        "guard_alive": board.guard_alive,
        "damping_seen": board.damped,
        "dry_run": board.dry_run,
        "robot_time_s": board.robot_time_s,
        "last_stop_file": board.last_stop_file or None,
        "stop_files_dropped": board.stops_dropped,
    }


def status(run: Run) -> dict[str, Any]:
    """Everything, ready for JSON. Poses are in the odometry frame."""
    telemetry, counts = run.telemetry, run.loop.counts
    state, pose = telemetry.state, telemetry.pose
    text, obstacles = next_step(run)
    names = [joint.name for joint in _core.JOINTS]
    return {
        **run.session._asdict(),
        **board_status(run.board),
        "mode": telemetry.mode.name.lower(),
        "hold": explain(telemetry.hold, run.board),
        "latched": telemetry.latched,
        "paused": telemetry.paused,
        "walking": telemetry.stepping,
        "next_step": text,
        "obstacles": [explain(fault, run.board) for fault in obstacles],
        "warnings": list(run.heat.warnings().values()),
        "robot": name_variant(state.mode_machine) if run.heard else None,
        "policy": str(run.policy.path),
        "backend": "tensorrt" if run.policy.on_gpu else "cpu",
        "blind": run.blind,
        "geometry_only": run.settings.geometry_only and not run.blind,
        "camera": describe_camera(run),
        "camera_fault": run.camera_trouble and run.camera_trouble.fault_name,
        **describe_navigation(run),
        "recording": str(run.recorder.path) if run.recorder else None,
        "recording_trouble": run.recorder.trouble if run.recorder else None,
        "remote_alive": telemetry.remote_alive,
        "battery_percent": state.battery_percent,
        "weight_on_feet": round(telemetry.load_share, 2),
        "position_m": pose.pelvis_m.tolist(),
        "yaw_rad": pose.yaw_rad,
        "velocity_mps": telemetry.velocity_mps.tolist(),
        "joints_rad": dict(zip(names, state.q_rad.tolist(), strict=True)),
        "casing_c": dict(zip(names, state.casing_c, strict=True)),
        "winding_c": dict(zip(names, state.winding_c, strict=True)),
        "rms_torque_nm": run.heat.rms_torques_nm(),
        "states": {"accepted": counts.accepted, "bad_crc": counts.bad_crc, "not_finite": counts.not_finite},
    }
