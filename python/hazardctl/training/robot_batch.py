"""Many robots in MuJoCo, each under the real controller with the network left out."""

from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from mujoco.batch import Batch
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.sim.perturbation import Dynamics, Pushes
from hazardctl.sim.robot_model import JOINT_NAMES
from hazardctl.training.footstep_model import reduced_model
from hazardctl.training.step_over import Feet

_BENCHMARK_STEP_S = 0.002
# Hard pushes are most of what there is to learn, so they come oftener and harder than in the benchmark.
_PUSH_SCALE = 1.1
_PUSH_INTERVAL_S = (1.5, 4.0)
_LOCKED_WAIST_SHARE = 0.15
_ROPED_SHARE, _MAX_ROPE_N = 0.06, 130.0


class Truth(NamedTuple):
    """A row a robot. The base is as in MuJoCo's qpos and qvel: its velocity in the world, its spin in the pelvis."""

    base_pose: NDArray[np.float64]
    base_velocity: NDArray[np.float64]
    q_rad: NDArray[np.float64]
    dq_radps: NDArray[np.float64]
    torque_nm: NDArray[np.float64]
    asked_torque_nm: NDArray[np.float64]

    def heading_velocity_mps(self) -> NDArray[np.float64]:
        """The pelvis's velocity: forward, left and up."""
        w, x, y, z = self.base_pose[:, 3:].T
        yaw_rad = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        level_mps = (self.base_velocity[:, 0] + 1j * self.base_velocity[:, 1]) * np.exp(-1j * yaw_rad)
        return np.stack([level_mps.real, level_mps.imag, self.base_velocity[:, 2]], axis=1)


class RobotBatch:
    """Physics and control both step at `tick_s`; `scales` has each robot's perturbation scale.

    The robots are those of `robot_file`, or else a mix of the G1's 29-joint revisions. They learn the footstep policy,
    or else a `velocity` one, which an `expert` footstep walker may follow.
    """

    def __init__(
        self,
        scales: NDArray[np.float64],
        tick_s: float,
        floors: list[_core.TrainingFloor],
        rng: np.random.Generator,
        threads: int,
        robot_file: Path | None = None,
        *,
        velocity: _core.VelocitySpec | None = None,
        expert: bool = False,
        all_joints: bool = False,
        hard_pushes: bool = True,
    ) -> None:
        self.spec = velocity or _core.FootstepSpec()
        self._tick_s, self.time_s = tick_s, 0.0
        model = reduced_model(self.spec, tick_s, robot_file, all_joints)
        self._joints = [JOINT_NAMES.index(model.joint(joint).name) for joint in range(1, model.njnt)]
        self._mixes_revisions = robot_file is None
        self._batch = Batch(model, len(scales), threads)
        dynamics = Dynamics.draw(rng, scales, model.nu)
        self._randomise(model, dynamics, rng)
        harder = np.where(scales > 0.2, np.maximum(scales, _PUSH_SCALE), 0.0)
        self._pushes = Pushes(rng, harder, _PUSH_INTERVAL_S) if hard_pushes else Pushes(rng, scales)
        self._arrays = [*map(self._batch.bind, ("qpos", "qvel", "ctrl")), np.zeros((len(scales), model.nu))]
        self._asked_nm = np.zeros_like(self._arrays[3])
        self._blocks = [self._batch.expand(name)[:, : 2 * _core.BLOCKS_PER_FOOT] for name in ("geom_pos", "geom_size")]
        pupil, seed = (_core.FootstepSpec(), velocity, expert), int(rng.integers(2**63))
        self.robots = _core.TraineeBatch(*pupil, floors, self._joints, scales, dynamics.delay_s, tick_s, seed, threads)
        self.robots.reset(*self._arrays)

    def truth(self) -> Truth:
        """A copy of the simulator's state, with all 29 joints."""
        qpos, qvel, _, torques_nm = self._arrays
        joints = np.zeros((4, len(qpos), len(JOINT_NAMES)))
        joints[0] = self.spec.default_pose_rad
        joints[:, :, self._joints] = qpos[:, 7:], qvel[:, 6:], torques_nm, self._asked_nm
        return Truth(qpos[:, :7].copy(), qvel[:, :6].copy(), *joints)

    def feet(self) -> Feet:
        """Both feet of every robot."""
        columns = self.robots.feet.reshape(len(self.robots.feet), 2, -1).transpose(2, 0, 1).copy()
        return Feet(**dict(zip(_core.FOOT_REPORT_COLUMNS, columns, strict=True)))

    def step(self, actions: NDArray[np.float32]) -> None:
        """Run one policy step; the results are in `robots`."""
        for field, values in zip(
            self._blocks, (self.robots.block_centres_m, self.robots.block_half_sizes_m), strict=True
        ):
            field[:] = values.reshape(field.shape)
        self.robots.act(actions, *self._arrays)
        for ticks_left in reversed(range(round(_core.POLICY_PERIOD_S / self._tick_s))):
            self._pushes.apply(self.time_s, self._tick_s, self._arrays[1])
            self._batch.step()
            self.time_s += self._tick_s
            self._measure_torques()
            self.robots.tick(ticks_left == 0, *self._arrays)

    def _measure_torques(self) -> None:
        """MuJoCo reports them from before the step, which at this step size is too long ago."""
        qpos, qvel, targets_rad, torques_nm = self._arrays
        self._asked_nm = self._kp * (targets_rad - qpos[:, 7:]) - self._kd * qvel[:, 6:]
        np.clip(self._asked_nm, -self._limits_nm, self._limits_nm, torques_nm)

    def _randomise(self, model: mujoco.MjModel, dynamics: Dynamics, rng: np.random.Generator) -> None:
        field = self._batch.expand
        dynamics.apply(model, field, self._batch.bind("xfrc_applied"))
        if self._mixes_revisions:
            self._vary_revision(model, rng)
        field("pair_friction")[:, :, :2] = dynamics.friction[:, None]
        kp = self.spec.kp[self._joints] * dynamics.kp_factor * dynamics.motor_factor
        kd = self.spec.kd[self._joints] * dynamics.kd_factor * dynamics.motor_factor
        self._kp, self._kd, self._limits_nm = kp, kd, field("actuator_forcerange")[:, :, 1].copy()
        field("actuator_gainprm")[:, :, 0] = kp
        field("actuator_biasprm")[:, :, 1] = -kp
        field("actuator_biasprm")[:, :, 2] = -kd
        # Inertia of step times damping integrates the damping implicitly, in a form that the contact solver sees too.
        field("dof_armature")[:, 6:] += kd * (self._tick_s - _BENCHMARK_STEP_S / 2)
        # Descriptions of the G1 differ by this much in the sole's outline.
        rails = [geom for geom in range(model.ngeom) if "rail" in model.geom(geom).name]
        field("geom_pos")[:, rails, :2] += rng.uniform(-0.004, 0.004, (len(kp), len(rails), 2))
        # A hoist's rope may still carry part of the weight.
        torso, roped = model.body("torso_link").id, rng.random(len(kp)) < _ROPED_SHARE
        self._batch.bind("xfrc_applied")[roped, torso, 2] += rng.uniform(0, _MAX_ROPE_N, roped.sum())
        self._batch.set_const()

    def _vary_revision(self, model: mujoco.MjModel, rng: np.random.Generator) -> None:
        """Other revisions of the G1 have the hip's two gears alike, or a locked waist."""
        inertias, limits = self._batch.expand("dof_armature")[:, 6:], self._batch.expand("actuator_forcerange")
        revision = rng.choice(3, len(limits), p=(0.7, 0.2, 0.1))
        for side in ("left", "right"):
            pitch, roll = (model.joint(f"{side}_hip_{axis}_joint").id - 1 for axis in ("pitch", "roll"))
            for values in (inertias, limits):
                values[revision == 1, pitch] = values[revision == 1, roll]
                values[revision == 2, roll] = values[revision == 2, pitch]
        locked = rng.random(len(limits)) < _LOCKED_WAIST_SHARE
        for axis in ("roll", "pitch"):
            inertias[locked, model.joint(f"waist_{axis}_joint").id - 1] = 1e3
