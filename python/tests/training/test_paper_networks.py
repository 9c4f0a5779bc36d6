import numpy as np
import pytest

pytest.importorskip("rsl_rl", reason="install the extra: pip install '.[train]'")

import torch
from torch import nn

from hazardctl import _core
from hazardctl.errors import InputError
from hazardctl.sim.true_floor import GRID_SHAPE, floor_grid
from hazardctl.training.paper.ame_checkpoint import load_ame
from hazardctl.training.paper.distillation import distillation_loss, teacher_share
from hazardctl.training.paper.grad_cam import grad_cam, leg_actions
from hazardctl.training.paper.guide import steering
from hazardctl.training.paper.interface import ame_interface, own_interface
from hazardctl.training.paper.network import Teacher, scan_places_m
from hazardctl.training.paper.student_network import Student

CELLS = 21 * 33


class Ame(nn.Module):
    """The published walker's layers under its names, computed the plain way."""

    def __init__(self):
        super().__init__()
        first = nn.Conv2d(3, 16, 5, 2, 2), nn.ReLU(), nn.BatchNorm2d(16)
        self.map_cnn = nn.Sequential(*first, nn.Conv2d(16, 64, 3, 1, 1), nn.ReLU(), nn.BatchNorm2d(64))
        self.actor_proprio_embedding = nn.Linear(96, 64)
        self.mha = nn.MultiheadAttention(64, 16, batch_first=True)
        hidden = nn.Linear(160, 512), nn.ELU(), nn.Linear(512, 256), nn.ELU(), nn.Linear(256, 128), nn.ELU()
        self.actor = nn.Sequential(*hidden, nn.Linear(128, 29))
        for name, values in self.state_dict().items():
            if values.ndim == 1:
                values.uniform_(*((0.2, 2) if name.endswith(("var", "weight")) else (-0.5, 0.5)))

    def forward(self, proprio, xyz):
        tokens = self.map_cnn(xyz.permute(0, 3, 1, 2)).flatten(2).transpose(1, 2)
        answer, _ = self.mha(self.actor_proprio_embedding(proprio)[:, None], tokens, tokens)
        return self.actor(torch.cat([answer[:, 0], proprio], 1))


def test_an_ame_walker_acts_the_same_with_the_semantic_branch_added(tmp_path):
    torch.manual_seed(0)
    ame = Ame().eval()
    torch.save({"model_state_dict": ame.state_dict() | {"std": torch.ones(29)}, "iter": 3}, tmp_path / "ame1.pt")
    teacher = load_ame(tmp_path / "ame1.pt")
    proprio, heights, hazards = torch.randn(3, 96), -torch.rand(3, 21, 33), torch.rand(3, CELLS).round()
    x, y = np.meshgrid(np.linspace(-0.8, 0.8, 33), np.linspace(-0.5, 0.5, 21))
    xyz = torch.stack([*(torch.tensor(axis).float().expand(3, -1, -1) for axis in (x, y)), heights], -1)
    actions = teacher(proprio, torch.cat([heights.flatten(1), hazards], 1))
    assert torch.allclose(actions, ame(proprio, xyz), atol=1e-5)

    actions.sum().backward()
    assert teacher.semantic.attention.out_proj.weight.grad.abs().max() > 0, "the new branch must be able to learn"
    joints = ame_interface().action_joints
    assert joints[:4] == ["left_hip_pitch_joint", "right_hip_pitch_joint", "waist_yaw_joint", "left_hip_roll_joint"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"global_encoder.0.weight": torch.ones(1)}, "AME-2"),
        ({"actor.0.weight": torch.ones(512, 109)}, r"actor\.0\.weight of shape \(512, 160\)"),
        ({"actor.6.bias": torch.full((29,), torch.nan)}, "finite"),
    ],
)
def test_another_network_than_ames_is_refused(tmp_path, change, words):
    torch.save({"model_state_dict": Ame().state_dict() | change}, tmp_path / "other.pt")
    with pytest.raises(InputError, match=words):
        load_ame(tmp_path / "other.pt")


def test_the_maps_lie_round_the_torso_and_turn_with_it():
    tops_m, ground_m = np.full(GRID_SHAPE, np.nan, np.float32), np.zeros(GRID_SHAPE, np.float32)
    tops_m[88, 76], ground_m[70:75] = 0.2, np.nan  # A hazard at (2.2, 1.9), and a drop along x = 1.8.
    facing_y = (np.sqrt(0.5), 0, 0, np.sqrt(0.5))
    heights, hazards = _core.scan_maps(floor_grid(tops_m, ground_m), (2, 1.4, 0.7), facing_y, np.zeros(29)).reshape(
        2, -1
    )
    places_m = scan_places_m().flatten(0, 1).numpy()
    assert places_m[hazards == 1] == pytest.approx(np.array([[0.5, -0.2]]))
    assert heights[hazards == 1] == pytest.approx(0.2 - 0.744)
    assert heights[np.isclose(places_m[:, 1], 0.2)] == pytest.approx(-1.2)
    assert np.median(heights) == pytest.approx(-0.744)


def test_equation_4():
    teacher = torch.ones(2, 29)
    student = teacher.clone()
    assert distillation_loss(student, teacher) == 0
    student[0, :2] += torch.tensor([3.0, -4.0])
    student[1] += 0.5
    assert distillation_loss(student, teacher).item() == pytest.approx((25 / 29 + 0.25) / 2)


def test_the_teacher_controls_200_iterations_and_hands_over_across_800():
    shares = [teacher_share(iteration) for iteration in (0, 199, 200, 599, 998, 999, 5000)]
    assert shares == pytest.approx([1, 1, 799 / 800, 0.5, 1 / 800, 0, 0])


def test_the_guide_steers_away_from_a_hazard_ahead_and_only_then():
    def change(command, ahead_m, left_m):
        hazards = (scan_places_m() - torch.tensor([ahead_m, left_m])).norm(dim=-1).flatten() < 0.06
        return steering(torch.tensor([command]), torch.cat([torch.zeros(CELLS), hazards])[None])[0]

    forward, left, turn = change((0.5, 0, 0), 0.5, 0.1)
    assert forward < -0.05 and left < -0.15 and turn < -0.2
    assert torch.allclose(change((0.5, 0, 0), 0.5, -0.1), torch.tensor([forward, -left, -turn]), atol=1e-4)
    assert change((0.5, 0, 0), -0.6, 0).abs().max() < 0.01
    assert not change((0.5, 0, 0), 9, 9).any() and not change((0.0, 0, 0.5), 0.3, 0).any()


def test_grad_cam_marks_what_moves_the_chosen_leg_and_not_what_moves_the_other():
    student, interface = Student(Teacher().mlp, colour=False), own_interface()
    legs = {leg: leg_actions(interface, leg) for leg in ("left", "right")}
    assert legs == {"left": [0, 1, 2, 3, 4, 5], "right": [6, 7, 8, 9, 10, 11]}
    # Wired by hand: whatever is raised moves the left knee, and whatever is sunken the right.
    branch, layers = student.branches["depth"], [*student.mlp.hidden[::2], student.mlp.last]
    with torch.no_grad():
        for layer in (branch.cnn[0], branch.cnn[3], branch.query, *layers):
            layer.weight.zero_()
            layer.bias.zero_()
        branch.cnn[0].weight[:2, 2, 2, 2] = torch.tensor([1.0, -1.0])
        branch.cnn[3].weight[:2, :2, 1, 1] = torch.eye(2)
        for weights in (branch.attention.in_proj_weight[128:], branch.attention.out_proj.weight):
            nn.init.eye_(weights)
        for layer in layers[:-1]:
            nn.init.eye_(layer.weight)
        layers[-1].weight[[3, 9], [0, 1]] = 1
    points = branch.centre.repeat(1, 18, 32, 1)
    points[0, 4, 6, 2] += 0.2
    points[0, 12, 20, 2] -= 0.2
    for leg, token in (("left", [2, 3]), ("right", [6, 10])):
        assert grad_cam(student, torch.zeros(1, 96), [points], legs[leg])["depth"].nonzero().tolist() == [token]
