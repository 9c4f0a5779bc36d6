"""The perturbations of the paper's Table 3 that act on the robot's body, for one robot or for many."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

COMMAND_DELAY_S = (0.002, 0.006)
PUSH_INTERVAL_S = (3.0, 7.0)
_PUSH_MPS = 0.8
_HARD_MPS = 0.25
_PUSH_DURATION_S = 0.02  # Short, yet within what an accelerometer can report.


@dataclass(frozen=True)
class Dynamics:
    """How each robot differs from the nominal one. Every array has a row a robot."""

    friction: Floats
    kp_factor: Floats
    kd_factor: Floats
    motor_factor: Floats
    payload_kg: Floats
    com_offset_m: Floats
    wrench: Floats
    delay_s: Floats

    @classmethod
    def draw(cls, rng: np.random.Generator, scales: Floats, joints: int) -> "Dynamics":
        """Draw a robot for each scale."""

        def within(limit: float, columns: int) -> Floats:
            return rng.uniform(-limit, limit, (len(scales), columns)) * scales[:, None]

        return cls(
            friction=0.7 + within(0.3, 1),
            kp_factor=1 + within(0.15, joints),
            kd_factor=1 + within(0.15, joints),
            motor_factor=1 + within(0.1, joints),
            payload_kg=within(2.0, 1)[:, 0],
            com_offset_m=within(0.05, 3),
            wrench=np.hstack([within(5.0, 3), within(1.67, 3)]),
            delay_s=rng.uniform(*COMMAND_DELAY_S, len(scales)),
        )

    def apply(self, model: mujoco.MjModel, field: Callable[[str], NDArray[Any]], xfrc_applied: Floats) -> None:
        """Change the model; `field` gives each of its arrays with a row a robot. The caller sets the gains."""
        torso = model.body("torso_link").id
        field("geom_friction")[:, :, 0] = self.friction
        field("actuator_forcerange")[:] *= self.motor_factor[:, :, None]
        field("body_mass")[:, torso] += self.payload_kg
        field("body_ipos")[:, torso] += self.com_offset_m
        xfrc_applied[:, torso] = self.wrench


class Pushes:
    """Shoves that change each robot's velocity at random times."""

    def __init__(
        self, rng: np.random.Generator, scales: Floats, interval_s: tuple[float, float] = PUSH_INTERVAL_S
    ) -> None:
        self._rng, self._scales, self._interval_s = rng, scales, interval_s
        self._start_s = rng.uniform(*interval_s, len(scales))
        self._earliest_s = self._start_s.min()
        self._change_mps = self._draw(scales)
        self.last_s = np.full(len(scales), -np.inf)
        """When each robot was last shoved hard enough to need a step."""

    def apply(self, time_s: float, dt_s: float, qvel: Floats) -> None:
        """Add the part of any push that falls in the next `dt_s`."""
        if time_s + dt_s <= self._earliest_s:
            return
        before, after = (np.clip((t - self._start_s) / _PUSH_DURATION_S, 0, 1) for t in (time_s, time_s + dt_s))
        qvel[:, :2] += (after - before)[:, None] * self._change_mps
        done = after == 1
        self.last_s[done & (np.linalg.norm(self._change_mps, axis=1) > _HARD_MPS)] = time_s
        self._start_s[done] += self._rng.uniform(*self._interval_s, done.sum())
        self._change_mps[done] = self._draw(self._scales[done])
        self._earliest_s = self._start_s.min()

    def _draw(self, scales: Floats) -> Floats:
        return self._rng.uniform(-_PUSH_MPS, _PUSH_MPS, (len(scales), 2)) * scales[:, None]
