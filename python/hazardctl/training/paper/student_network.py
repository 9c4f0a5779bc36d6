"""The paper's students: a depth branch and, unless it is the elevation-only one, a branch for RGB with DINOv2."""

import copy

import torch
from torch import Tensor, nn

from hazardctl.perception.student_sight import IMAGE_SHAPE
from hazardctl.policies.sighted import TOKEN_GRID, TOKEN_SIZE
from hazardctl.training.paper.network import Branch, Mlp

_DINO_SIZE, _DINO_CHANNELS = 384, 8
PIXELS_PER_TOKEN = 4


class Student(nn.Module):
    """Its branches stand in for the teacher's, and its MLP starts as the teacher's."""

    places: Tensor

    def __init__(self, mlp: Mlp, colour: bool) -> None:
        super().__init__()
        rows, columns = torch.meshgrid([torch.linspace(-1, 1, count) for count in IMAGE_SHAPE], indexing="ij")
        self.register_buffer("places", torch.stack([rows, columns], -1), persistent=False)
        self.branches = nn.ModuleDict({"depth": Branch([0.8, 0, -0.74, 1], [1.5, 1.5, 10, 2])})
        if colour:
            self.branches["rgb"] = Branch(
                [0] * (5 + _DINO_CHANNELS), [3] * 3 + [1.5] * 2 + [1] * _DINO_CHANNELS, width=32
            )
            self.projection = nn.Linear(_DINO_SIZE, PIXELS_PER_TOKEN * _DINO_CHANNELS)
        # Either branch may learn to give either of the teacher's sets of features.
        self.last = nn.Linear(len(self.branches) * TOKEN_SIZE, 2 * TOKEN_SIZE, bias=False)
        nn.init.eye_(self.last.weight)
        self.mlp = copy.deepcopy(mlp)

    def tokens(self, points: Tensor, colour: Tensor | None = None, features: Tensor | None = None) -> list[Tensor]:
        """Each branch's, from a batch of `Images`."""
        images = [points]
        if "rgb" in self.branches:
            assert colour is not None and features is not None
            channels = nn.functional.pixel_shuffle(self.projection(features).permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
            images.append(torch.cat([colour, self.places.expand(colour.shape[0], -1, -1, -1), channels.float()], -1))
        return [branch.tokens(image) for branch, image in zip(self._branches(), images, strict=True)]

    def features(self, proprio: Tensor, tokens: list[Tensor]) -> Tensor:
        """In the place of the teacher's 128, for states (frames, states, 96)."""
        read = [branch.read(own, proprio) for branch, own in zip(self._branches(), tokens, strict=True)]
        return torch.as_tensor(self.last(torch.cat(read, -1))).float()

    def act(self, proprio: Tensor, features: Tensor) -> Tensor:
        """The mean action."""
        elevation, semantic = features.chunk(2, -1)
        return torch.as_tensor(self.mlp(torch.cat([elevation, proprio, semantic], -1)))

    def forward(self, proprio: Tensor, sight: Tensor) -> Tensor:
        """The part that runs in the tick, from the tokens of all branches in one row."""
        tokens = sight.reshape(-1, len(self.branches), TOKEN_GRID[0] * TOKEN_GRID[1], TOKEN_SIZE).unbind(1)
        return self.act(proprio, self.features(proprio[:, None], list(tokens))[:, 0])

    def _branches(self) -> list[Branch]:
        return list(self.branches.values())  # type: ignore[arg-type]
