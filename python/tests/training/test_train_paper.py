"""Whole runs of a few samples. Under torchrun, this file is also the program that each process runs."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

pytest.importorskip("rsl_rl", reason="install the extra: pip install '.[train]'")

import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from typer.testing import CliRunner

from hazardctl.cli.train import app
from hazardctl.errors import InputError
from hazardctl.perception.student_sight import Images
from hazardctl.policies.sighted import STUDENTS
from hazardctl.runtime.policy_file import load_policy
from hazardctl.runtime.student_file import load_image_encoder
from hazardctl.training.paper import reinforcement, teacher
from hazardctl.training.paper.presets import STUDENT, TEACHER
from hazardctl.training.paper.run import open_run
from hazardctl.training.paper.student import students_of, train_students
from hazardctl.training.paper.teacher import teacher_of, train_teacher


def tiny(stage):
    stage = replace(stage, iterations=1, surroundings=replace(stage.surroundings, robots=4, courses=1))
    if hasattr(stage, "batch"):
        return replace(stage, batch=4, updates=1, capacity=64)
    guided = stage.guided and replace(stage.guided, branch_updates=1)
    return replace(stage, horizon=4, epochs=1, minibatches=1, warm_up=0, guided=guided)


def train(folder, preset="small", iterations=None, seed=1):
    stages, seen = [tiny(stage) for stage in TEACHER[preset]], []
    with open_run(folder, seed, 1) as run:
        train_teacher(run, preset, stages, iterations or len(stages), seen.append)
    return seen


def weights(folder):
    return torch.cat([values.flatten() for values in torch.load(folder / "checkpoint.pt")["teacher"].values()])


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(reinforcement, "_GUIDE_BATCH", 4)


def test_the_teacher_repeats_from_its_seed_resumes_and_exports_what_it_learnt(tmp_path):
    assert train(tmp_path / "a") == [0, 1, 2, 3, 4]
    assert train(tmp_path / "b", iterations=3) == [0, 1, 2, 3]
    assert not torch.equal(weights(tmp_path / "a"), weights(tmp_path / "b"))
    assert train(tmp_path / "b") == [3, 4]
    assert torch.equal(weights(tmp_path / "a"), weights(tmp_path / "b"))
    curves = EventAccumulator(str(tmp_path / "b")).Reload().Tags()["scalars"]
    assert {"gait/loss", "warm_start/loss", "hazards/reward/step_over", "perturbations/scale"} <= set(curves)

    network, _ = teacher_of(torch.load(tmp_path / "a" / "checkpoint.pt"), tmp_path)
    observation = torch.rand(1, 96 + 2 * 693)
    expected = network(observation[:, :96], observation[:, 96:]).detach().numpy()[0]
    assert load_policy(tmp_path / "a" / "teacher.onnx").network.answer(observation[0].numpy()) == pytest.approx(
        expected, abs=1e-4
    )
    with pytest.raises(InputError, match="--preset small"):
        train(tmp_path / "a", "paper")


def test_two_processes_under_torchrun_train_one_teacher_by_the_papers_recipe(tmp_path):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    command = ["env", "GLOO_SOCKET_IFNAME=lo", sys.executable, *launch, "--local-addr=127.0.0.1", __file__, tmp_path]
    subprocess.run(command, check=True, timeout=300)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert first["semantic.attention.out_proj.weight"].any(), "PPO itself must train the semantic branch"
    assert torch.load(tmp_path / "checkpoint.pt")["samples"] == 2 * 4 * (16 + 4 + 4)


def test_both_students_resume_and_their_files_act_as_they_do(tmp_path):
    def distil(iterations, kinds=STUDENTS):
        seen = []
        with open_run(tmp_path, 1, 1) as run:
            train_students(
                run, "small", replace(tiny(STUDENT["small"]), frames=1), kinds, None, iterations, seen.append
            )
        return seen

    assert (distil(1), distil(2)) == ([0, 1], [1, 2])
    images, proprio = [torch.randn(1, *shape) for shape in ((18, 32, 4), (18, 32, 3), (9, 16, 384))], torch.randn(1, 96)
    for kind, student in students_of(torch.load(tmp_path / "checkpoint.pt"), tmp_path).items():
        own = images if kind == "student" else images[:1]
        tokens = torch.stack(student.tokens(*own), 1).detach()
        sight = load_image_encoder(tmp_path / f"{kind}.onnx")(Images(*(image[0].numpy() for image in own)))
        assert torch.allclose(torch.tensor(sight).float(), tokens.flatten(), rtol=2e-3, atol=1e-3)
        action = load_policy(tmp_path / f"{kind}.onnx").network.answer(
            torch.cat([proprio[0], tokens.flatten()]).numpy()
        )
        assert action == pytest.approx(student(proprio, tokens).detach().numpy()[0], abs=1e-4)
    with pytest.raises(InputError, match="--kind"):
        distil(3, ["student"])


@pytest.mark.parametrize("command", ["teacher", "student"])
def test_a_damaged_checkpoint_is_refused_and_kept(tmp_path, command):
    (tmp_path / "checkpoint.pt").write_bytes(b"half a file")
    error = CliRunner().invoke(app, [command, "--run-dir", str(tmp_path), "--threads", "1"]).exception
    assert isinstance(error, InputError) and "checkpoint.pt is damaged" in str(error)
    assert (tmp_path / "checkpoint.pt").read_bytes() == b"half a file"


if __name__ == "__main__":
    made = teacher.Teacher()
    teacher.Teacher = lambda: made
    with open_run(Path(sys.argv[1]), 1, 1) as run:
        made.load_state_dict(type(made)().state_dict())  # Seeded now.
        train_teacher(run, "paper", [tiny(stage) for stage in TEACHER["paper"]], 3, lambda _: None)
        torch.save(made.state_dict(), run.folder / f"{run.rank}.pt")
