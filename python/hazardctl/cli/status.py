"""What `hazardctl status` prints. It imports little, since people and scripts ask often."""

import json
from typing import Any

from hazardctl.errors import HazardctlError
from hazardctl.runtime.client import Client, open_board
from hazardctl.runtime.sessions import find_session


def show_status(domain: int | None, as_json: bool) -> int:
    """Print it, and return the exit status."""
    session = find_session(domain)
    try:
        report = Client(session).call("status")
    except HazardctlError:
        from hazardctl.runtime.status import board_status

        board = open_board(session)
        trouble = "does not answer; the loop runs without it" if board.control_alive else "is gone; start again"
        report = {**session._asdict(), **board_status(board), "error": f"The control process {trouble}."}
    print(json.dumps(report, indent=2) if as_json else _describe(report))
    return 1 if "error" in report else 0


def _describe(report: dict[str, Any]) -> str:
    def words(fault: dict[str, str]) -> str:
        return f"{fault['cause']} ({fault['name']}). {fault['remedy']}."

    mode = report["mode"].replace("_", " ") + "".join(
        f", {flag.replace('_', ' ')}"
        for flag in ("walking", "paused", "latched", "blind", "geometry_only", "dry_run")
        if report.get(flag)
    )
    rows = [("Mode", f"{mode}, on {report['interface']} in domain {report['domain']}")]
    rows += [("Stopped", words(report["hold"]))] if report["hold"] else []
    if "error" in report:
        rows.append(("Error", report["error"]))
    else:
        hottest = max(report["winding_c"], key=report["winding_c"].get)
        battery = "not reported" if report["battery_percent"] is None else f"{report['battery_percent']} %"
        rows += [("Next", report["next_step"]), *(("First", words(fault)) for fault in report["obstacles"])]
        rows += [("Warning", warning) for warning in report["warnings"]]
        rows += [("Robot", report["robot"] or "not heard"), ("Policy", report["policy"]), ("Battery", battery)]
        rows += [("Camera", report["camera"])] if report["camera"] else []
        rows += _navigation_rows(report)
        rows += [("Hottest", f"{hottest}, {report['winding_c'][hottest]} C at the winding")]
        rows += [("Feet", f"{report['weight_on_feet']:.0%} of its weight")]
        rows += [("Remote", "alive" if report["remote_alive"] else "silent")]
        rows += [("Recording", report["recording"])] if report.get("recording") else []
        rows += [("Warning", f"Recording: {trouble}.")] if (trouble := report.get("recording_trouble")) else []
    rows.append(("Guard", ("running" if report["guard_alive"] else "gone") + ", damping seen" * report["damping_seen"]))
    rows += [("Last stop", report["last_stop_file"])] if report["last_stop_file"] else []
    return "\n".join(f"{label + ':':<11}{text}" for label, text in rows)


def _navigation_rows(report: dict[str, Any]) -> list[tuple[str, str]]:
    rows = []
    if journey := report["journey"]:
        from hazardctl.navigation.exchange import quoted

        rows.append(("Route", f"{quoted(journey['instruction'])}, {journey['stage'].replace('_', ' ')}"))
        rows.append(("Latest", journey["message"]))
    for subject, key in (("Navigation camera", "navigation_camera_trouble"), ("Localisation", "localisation_problem")):
        rows += [("Warning", f"{subject}: {report[key]}.")] if report[key] else []
    return rows
