import json

import numpy as np
import onnxruntime
import pytest

pytest.importorskip("rsl_rl", reason="install the extra: pip install '.[train]'")

import torch

from hazardctl import _core
from hazardctl.errors import InputError
from hazardctl.runtime.policy_file import load_controller
from hazardctl.training.footstep import FootstepSettings, train_footstep

UPDATE = 16 * 24


def train(folder, updates, threads=1):
    seen = []
    train_footstep(folder / "policy.onnx", folder, FootstepSettings(updates * UPDATE, 3, threads, 16, 2), seen.append)
    return seen


def test_a_run_repeats_from_its_seed_resumes_and_exports_its_actor(tmp_path):
    train(tmp_path / "a", 2)
    train(tmp_path / "b", 2)
    first = (tmp_path / "a" / "policy.onnx").read_bytes()
    assert first == (tmp_path / "b" / "policy.onnx").read_bytes()

    assert train(tmp_path / "a", 3) == [2 * UPDATE, 3 * UPDATE]
    assert first != (tmp_path / "a" / "policy.onnx").read_bytes()
    assert json.loads((tmp_path / "a" / "curves.jsonl").read_text().splitlines()[-1])["samples"] == 3 * UPDATE
    load_controller(tmp_path / "a" / "policy.onnx")

    observation = np.random.default_rng(0).normal(size=(1, _core.OBSERVATION_SIZE)).astype(np.float32)
    weights, value = torch.load(tmp_path / "a" / "checkpoint.pt")["actor_state_dict"], torch.tensor(observation)
    for layer in (0, 2, 4, 6):
        value = (torch.nn.functional.elu(value) if layer else value) @ weights[f"mlp.{layer}.weight"].T
        value += weights[f"mlp.{layer}.bias"]
    session = onnxruntime.InferenceSession(tmp_path / "a" / "policy.onnx")
    assert session.run(None, {"observation": observation})[0] == pytest.approx(value.numpy(), abs=1e-5)


def test_a_damaged_checkpoint_is_refused_and_kept(tmp_path):
    (tmp_path / "checkpoint.pt").write_bytes(b"half a file")
    with pytest.raises(InputError, match=r"checkpoint\.pt"):
        train(tmp_path, 1)
    assert (tmp_path / "checkpoint.pt").read_bytes() == b"half a file"


def test_a_checkpoint_of_format_1_resumes_with_every_weight_in_its_place(tmp_path):
    train(tmp_path, 1)
    state, size = torch.load(tmp_path / "checkpoint.pt"), _core.OBSERVATION_SIZE
    known = [*range(141), *range(size, size + 24)]
    expected = {}
    for name in ("actor_state_dict", "critic_state_dict"):
        weights = state[name]["mlp.0.weight"]
        expected[name] = weights * torch.isin(torch.arange(weights.shape[1]), torch.tensor(known))
    for tensors in (
        state["actor_state_dict"],
        state["critic_state_dict"],
        *state["optimizer_state_dict"]["state"].values(),
    ):
        for name, tensor in tensors.items():
            if tensor.ndim == 2 and tensor.shape[1] in (size, size + _core.PRIVILEGED_SIZE):
                tensors[name] = tensor[:, [column for column in known if column < tensor.shape[1]]]
    torch.save(state | {"format_version": 1}, tmp_path / "checkpoint.pt")

    train(tmp_path, 1)
    for name, weights in expected.items():
        assert torch.equal(torch.load(tmp_path / "checkpoint.pt")[name]["mlp.0.weight"], weights)
    assert train(tmp_path, 2) == [UPDATE, 2 * UPDATE]
