"""The shipped teacher and students, in lock-step."""

import pytest

from hazardctl.benchmark.cells import Trial
from hazardctl.benchmark.setup import Setup
from hazardctl.errors import InputError
from hazardctl.runtime.policy_file import load_controller, load_policy, policy_path
from hazardctl.sim import referee
from hazardctl.sim.camera_setup import CameraSetup

SEED = 1_000_000


def trial(method, terrain="empty", seed=SEED):
    return Trial(method, terrain, 1, 0.0, seed)


def setup_of(name, **settings):
    return Setup(policy_path(name), **settings).with_own_method()


def test_each_method_runs_its_own_kind_of_policy(tmp_path):
    (mine := tmp_path / "mine.onnx").write_bytes(policy_path("teacher").read_bytes())
    setup = setup_of(str(mine))
    files = [setup.policy_for(method) for method in ("teacher", "student", "blind")]
    assert files == [mine, policy_path("student"), policy_path("footstep")]
    assert "--policy" in setup.watch_command(trial("teacher")) and "--policy" not in setup.watch_command(trial("blind"))
    with pytest.raises(InputError, match="--method teacher"):
        setup.check([trial("default")])


def test_what_cannot_give_a_policy_its_sight_refuses_it():
    with pytest.raises(InputError, match="bench walk"):
        load_controller(policy_path("student"))
    with pytest.raises(InputError, match="waist"):
        setup_of("elevation-only", camera=CameraSetup("d435i-head")).check([trial("elevation-only")])
    teacher, student, baseline = (load_policy(policy_path(name)) for name in ("teacher", "student", "elevation-only"))
    baseline.check_runs_live(blind=False, geometry_only=True)
    for policy, blind, geometry_only, words in (
        (teacher, False, False, "true map"),
        (baseline, True, False, "--blind"),
        (student, False, True, "--geometry-only"),
    ):
        with pytest.raises(InputError, match=words):
            policy.check_runs_live(blind, geometry_only)


def test_teacher_and_student_pass_a_phone_that_a_blind_robot_treads_on(monkeypatch):
    monkeypatch.setattr(referee, "LENGTH_M", 2.6)
    verdicts = {
        method: setup_of("footstep").walk(trial(method, "flat", SEED + 53)).verdict
        for method in ("blind", "teacher", "student")
    }
    assert verdicts.pop("blind").hazard == "phone"
    assert [verdict.outcome for verdict in verdicts.values()] == ["success", "success"]
