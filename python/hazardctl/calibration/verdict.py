"""Says whether a calibration is good enough to walk with, in words and in a picture."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hazardctl.calibration.file import Calibration, save_calibration
from hazardctl.calibration.hand_eye import Solution
from hazardctl.perception.camera import Intrinsics
from hazardctl.perception.mounts import NOMINAL_MOUNTS, mount_name
from hazardctl.transforms import camera_angles_rad, gap
from hazardctl.whole_files import replace_keeping

# The held-out error, and twice the doubt in position and in angle.
GOOD_MM_MM_DEG, FAIR_MM_MM_DEG = (3.0, 3.0, 0.3), (6.0, 10.0, 1.0)
_MAX_SCALE_ERROR = 0.025
_MAX_ZERO_DEG = 2.0
_ARROW_GAIN = 30


@dataclass(frozen=True)
class Result:
    """A poor one is not to be saved."""

    verdict: Literal["good", "fair", "poor"]
    advice: list[str]
    calibration: Calibration
    solution: Solution
    image: Intrinsics

    def figures(self) -> dict[str, Any]:
        """Ready for JSON."""
        held_out_mm, within_mm, within_deg = _measures(self.solution)
        return {
            "verdict": self.verdict,
            "held_out_error_mm": held_out_mm,
            "within_mm": within_mm,
            "within_deg": within_deg,
            "within_s": 2 * self.solution.doubt_s,
            "print_scale": self.solution.print_scale,
            "poses": len(self.solution.held_out_m),
            **mount_figures(self.calibration),
            "advice": self.advice,
        }

    def headline(self) -> str:
        """The verdict, and what it rests on."""
        held_out_mm, within_mm, within_deg = _measures(self.solution)
        return (
            f"Verdict: {self.verdict}. Held-out error {held_out_mm:.1f} mm. Known to within {within_mm:.1f} mm, "
            f"{within_deg:.2f} degrees and {2e3 * self.solution.doubt_s:.1f} ms."
        )

    def store(self, path: Path) -> dict[str, str | None]:
        """Save the calibration, unless it is poor, and its picture. Returns where they and the previous file are."""
        poor = self.verdict == "poor"
        previous = None if poor else save_calibration(self.calibration, path)
        picture = path.with_name(path.stem + (".rejected.png" if poor else ".png"))
        replace_keeping(picture, self.picture())
        return {
            "file": None if poor else str(path),
            "previous": str(previous) if previous else None,
            "picture": str(picture),
        }

    def picture(self) -> bytes:
        """A PNG of where the corners were seen, and of how well each pose is foretold by the others."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(11, 4.2), dpi=110, layout="constrained")
        image, bars = figure.subplots(1, 2, width_ratios=(1.5, 1))
        figure.suptitle(self.headline())
        pixels, errors_px = self.solution.pixels.T, self.solution.held_out_px.T
        image.plot(*pixels, ".", color="0.45", markersize=2)
        image.quiver(
            *pixels, *errors_px, angles="xy", scale_units="xy", scale=1 / _ARROW_GAIN, color="C0", width=0.0015
        )
        image.set(xlim=(0, self.image.width), ylim=(self.image.height, 0), aspect="equal", xlabel="pixels")
        image.set_title(f"Corners, with their held-out errors drawn {_ARROW_GAIN} times as long", fontsize=10)
        poses, errors_m = np.array(list(self.solution.held_out_m.items())).T
        bars.bar(poses + 1, errors_m * 1e3)
        bars.axhline(GOOD_MM_MM_DEG[0], color="C3", linestyle="--", label="limit of good")
        bars.set(xlabel="pose", ylabel="mm", xticks=poses + 1, ylim=(0, 1.2 * max(GOOD_MM_MM_DEG[0], *errors_m * 1e3)))
        bars.set_title("Each pose's error, by a solution that left it out", fontsize=10)
        bars.legend(loc="upper right", frameon=False)
        with io.BytesIO() as png:
            figure.savefig(png, format="png")
            return png.getvalue()


def judge(calibration: Calibration, solution: Solution, image: Intrinsics) -> Result:
    """`image` is the one that the board was found in."""
    measures = np.array(_measures(solution))
    verdict: Literal["good", "fair", "poor"] = (
        "good" if (measures <= GOOD_MM_MM_DEG).all() else "fair" if (measures <= FAIR_MM_MM_DEG).all() else "poor"
    )
    advice = []
    if measures[0] > GOOD_MM_MM_DEG[0]:
        advice.append("Something moved or bent: tighten the holder, and fix a stiffer board more firmly to the foot.")
    elif verdict != "good":
        advice.append("Too little of the board was seen: light it evenly, and centre it just ahead of the toes.")
    position_m = calibration.mount.parent_from_camera[:3, 3]
    # On either link, a camera this high is in the head and one this low is not.
    if (position_m[2] > 0.3) != (mount_name(calibration.mount) == "head") and verdict != "poor":
        other = "head" if position_m[2] > 0.3 else "waist"
        verdict, advice = "poor", [f"This camera is at the {other}: calibrate again with --mount {other}."]
    if verdict != "poor" and abs(solution.print_scale - 1) > _MAX_SCALE_ERROR:
        advice.append(f"The board seems printed at {solution.print_scale:.0%}. That is allowed for; check its ruler.")
    if verdict != "poor" and (zero_deg := np.degrees(np.abs(solution.joint_zeros_rad).max())) > _MAX_ZERO_DEG:
        advice.append(f"A left leg joint's zero is {zero_deg:.1f} degrees off: zero the joints, and calibrate again.")
    if verdict != "poor" and calibration.lenses:
        advice.append("Any error in the lenses comes on top of these figures.")
    return Result(verdict, advice, calibration, solution, image)


def mount_figures(calibration: Calibration) -> dict[str, Any]:
    """Ready for JSON."""
    mount = calibration.mount
    off_m, off_rad = gap(mount.parent_from_camera, NOMINAL_MOUNTS[mount_name(mount)].parent_from_camera)
    return {
        "camera_model": calibration.camera_model,
        "camera_serial": calibration.camera_serial,
        "parent_link": mount.parent_link,
        "position_m": mount.parent_from_camera[:3, 3].tolist(),
        "roll_pitch_yaw_deg": np.degrees(camera_angles_rad(mount.parent_from_camera)).tolist(),
        "time_offset_s": mount.time_offset_s,
        "off_nominal_mm": off_m * 1e3,
        "off_nominal_deg": float(np.degrees(off_rad)),
        "baseline_m": calibration.lenses.baseline_m if calibration.lenses else None,
    }


def describe(calibration: Calibration) -> list[str]:
    """A few lines for the terminal."""
    figures = mount_figures(calibration)
    x, y, z = np.round(np.multiply(figures["position_m"], 1e3), 1) + 0.0
    roll, pitch, yaw = np.round(figures["roll_pitch_yaw_deg"], 2) + 0.0
    rows = {
        "Camera": f"{calibration.camera_model or 'any'}, serial {calibration.camera_serial or 'not known'}",
        "Position": f"{x} mm forward, {y} left and {z} up on {figures['parent_link']}",
        "Angles": f"roll {roll}, pitch {pitch} down, yaw {yaw} degrees",
        "Nominal": f"{figures['off_nominal_mm']:.1f} mm and {figures['off_nominal_deg']:.2f} degrees away",
        "Time": f"{figures['time_offset_s'] * 1e3:+.1f} ms, added to its capture times",
    }
    if calibration.lenses:
        rows["Lenses"] = f"{figures['baseline_m'] * 1e3:.1f} mm apart, focal length {calibration.lenses.left.fx:.1f} px"
    return [f"{label + ':':<10}{text}" for label, text in rows.items()]


def _measures(solution: Solution) -> tuple[float, float, float]:
    return solution.held_out_error_m * 1e3, 2e3 * solution.doubt_m, 2 * float(np.degrees(solution.doubt_rad))
