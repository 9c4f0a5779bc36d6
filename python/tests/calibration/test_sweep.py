"""The leg moves slowly, clear of the body, and only when the operator has said so."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from hazardctl import _core
from hazardctl.calibration.hand_eye import FOOT
from hazardctl.calibration.poses import LEG_POSES_RAD
from hazardctl.calibration.sweep import Sweep
from hazardctl.errors import HazardctlError
from hazardctl.perception.mounts import NOMINAL_MOUNTS
from hazardctl.transforms import apply

REST_RAD = _core.FootstepSpec().default_pose_rad
A = 1 << _core.BUTTONS.index("A")


class Leg:
    """Hangs, and follows its target exactly."""

    def __init__(self):
        self.sweep, self.state = Sweep(LEG_POSES_RAD["waist"], REST_RAD), _core.RobotState()
        self.state.q_rad = REST_RAD

    def run(self, ticks, buttons=0, follows=True, **changes):
        """The targets that were given."""
        self.state.remote = _core.Remote(buttons=buttons)
        fields = {"mode": _core.Mode.HOLDING, "hold": _core.Fault.NONE, "faults": [], "load_share": 0.0} | changes
        targets_rad = []
        for _ in range(ticks):
            self.state.time_s += 0.02
            if (target_rad := self.sweep.update(SimpleNamespace(state=self.state, **fields))) is not None:
                targets_rad.append(target_rad)
                if follows:
                    self.state.q_rad = np.concatenate([target_rad, REST_RAD[6:]])
        return targets_rad

    def go(self):
        self.run(1)
        assert self.run(1, A)
        return self


def test_only_a_fresh_press_while_it_holds_its_pose_starts_it():
    leg = Leg()
    assert not leg.run(5, A), "held from the start"
    leg.run(5, mode=_core.Mode.STANDING_UP)
    leg.sweep.confirm()
    assert not leg.run(5, A, mode=_core.Mode.STANDING_UP) + leg.run(5, A) + leg.run(50)
    assert not leg.run(5, A, load_share=0.5) + leg.run(5)
    assert leg.run(1, A)


def test_it_goes_through_every_pose_slowly_and_back():
    leg = Leg().go()
    targets_rad = np.array(leg.run(3000))
    assert leg.sweep.done
    assert np.abs(np.diff(targets_rad, axis=0)).max() / 0.02 < 0.301
    assert all(np.isclose(targets_rad, pose).all(axis=1).any() for pose in LEG_POSES_RAD["waist"])
    assert targets_rad[-1] == pytest.approx(REST_RAD[:6])


@pytest.mark.parametrize("trouble", [{"faults": [_core.Fault.GUARD_LOST]}, {"load_share": 0.3}, {"load_share": -0.3}])
def test_after_trouble_it_waits_for_the_operator_and_goes_on_from_where_it_was(trouble):
    leg = Leg().go()
    last_rad = leg.run(60)[-1]
    assert not leg.run(5, **trouble) + leg.run(5, A, **trouble) + leg.run(100)
    assert leg.sweep.trouble
    assert leg.run(1, A)[0] == pytest.approx(last_rad, abs=0.01)


def test_a_leg_that_is_held_back_is_pushed_no_further():
    leg = Leg().go()
    assert np.abs(leg.run(500, follows=False) - REST_RAD[:6]).max() < 0.36
    assert "held back" in leg.sweep.trouble


def test_a_stop_ends_it():
    with pytest.raises(HazardctlError, match=r"stopped \(remote_estop\)"):
        Leg().go().run(1, mode=_core.Mode.DAMPED, hold=_core.Fault.REMOTE_ESTOP)


@pytest.mark.parametrize("mount", LEG_POSES_RAD)
def test_the_leg_and_the_strip_keep_clear_of_the_body_and_inside_the_space_that_the_user_clears(mount):
    along = np.linspace(0, 1, 5)[:, None]
    links = np.repeat([capsule.link for capsule in _core.CAPSULES], len(along))
    radii_m = np.repeat([capsule.radius_m for capsule in _core.CAPSULES], len(along))
    centres_m = np.vstack([(1 - along) * capsule.from_m + along * capsule.to_m for capsule in _core.CAPSULES])
    strip_m = np.array([(x, y, -0.04) for x in np.linspace(-0.06, 0.48, 19) for y in np.linspace(-0.13, 0.13, 7)])
    moving, fixed = (links >= 3) & (links <= FOOT), links > FOOT
    holder_m = NOMINAL_MOUNTS["waist"].parent_from_camera[:3, 3]
    for start_rad, end_rad in pairwise([REST_RAD[:6], *LEG_POSES_RAD[mount], REST_RAD[:6]]):
        for leg_rad in np.linspace(start_rad, end_rad, 12):
            assert all(j.lower_rad + 0.03 < q < j.upper_rad - 0.03 for j, q in zip(_core.JOINTS, leg_rad, strict=False))
            poses = np.array(_core.link_poses(np.concatenate([leg_rad, REST_RAD[6:]])))
            spheres_m = apply(poses[links], centres_m[:, None])[:, 0]
            leg_m = np.vstack([spheres_m[moving], apply(poses[FOOT], strip_m)])
            leg_radii_m = np.pad(radii_m[moving], (0, len(strip_m)))
            apart_m = np.linalg.norm(leg_m[:, None] - spheres_m[fixed], axis=2) - radii_m[fixed]
            assert (apart_m.min(axis=1) - leg_radii_m).min() > 0.05
            assert (np.linalg.norm(leg_m - holder_m, axis=1) - leg_radii_m).min() > 0.06  # The camera takes 0.04.
            assert (np.abs(leg_m).max(axis=0) < (1.2, 0.7, 0.9)).all()
