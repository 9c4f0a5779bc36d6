"""AME's attention encoder, and the paper's teacher made of two of them."""

from contextlib import AbstractContextManager
from itertools import pairwise

import torch
from torch import Tensor, nn

from hazardctl import _core
from hazardctl.policies.sighted import TOKEN_SIZE
from hazardctl.training.learner import Elu
from hazardctl.training.paper.interface import ACTION_SIZE, PROPRIO_SIZE

HIDDEN = (512, 256, 128)
LATENT_SIZE = TOKEN_SIZE + PROPRIO_SIZE + TOKEN_SIZE
_HEADS = 16
_USUAL_GROUND_M = -0.78  # From the torso.


def quickly(device: torch.device) -> AbstractContextManager[None]:
    """Compute in bfloat16, where the hardware has it."""
    native = device.type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


class Branch(nn.Module):
    """A small CNN makes tokens of an image, and one query from proprioception reads them with 16 heads.

    A new branch gives zeros, so adding it changes nothing. Its batch norms always use their stored statistics.
    """

    centre: Tensor
    gain: Tensor

    def __init__(self, centre: list[float], gain: list[float], width: int = 16) -> None:
        """Each channel of the image is shifted by its `centre` and then scaled by its `gain`."""
        super().__init__()
        self.register_buffer("centre", torch.tensor(centre, dtype=torch.float32))
        self.register_buffer("gain", torch.tensor(gain, dtype=torch.float32))
        first, second = nn.Conv2d(len(gain), width, 5, stride=2, padding=2), nn.Conv2d(width, TOKEN_SIZE, 3, padding=1)
        self.cnn = nn.ModuleList(
            [first, nn.ReLU(), nn.BatchNorm2d(width), second, nn.ReLU(), nn.BatchNorm2d(TOKEN_SIZE)]
        )
        self.query = nn.Linear(PROPRIO_SIZE, TOKEN_SIZE)
        self.attention = nn.MultiheadAttention(TOKEN_SIZE, _HEADS, batch_first=True)
        for convolution in (first, second):
            nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
        nn.init.zeros_(self.attention.out_proj.weight)

    def tokens(self, image: Tensor) -> Tensor:
        """From (batch, rows, columns, channels) to (batch, tokens, 64). `read` applies the last batch norm."""
        first, _, norm, second, _, _ = self.cnn
        hidden = first(((image - self.centre) * self.gain).permute(0, 3, 1, 2)).relu_()
        scale, shift = (part.to(hidden.dtype)[:, None, None] for part in _affine(norm))
        return torch.as_tensor(second(hidden * scale + shift).relu_().permute(0, 2, 3, 1).flatten(1, 2))

    def read(self, tokens: Tensor, proprio: Tensor) -> Tensor:
        """Features (batch, states, 64) for several states (batch, states, 96) that share their tokens.

        This is the attention's own result. With so few queries it is cheaper to apply the key and value projections,
        and the batch norm, to the queries and the answers than to every token.
        """
        scale, shift = _affine(self.cnn[-1])
        to_query, to_key, to_value = self.attention.in_proj_weight.chunk(3)
        query_bias, _, value_bias = self.attention.in_proj_bias.chunk(3)
        query = nn.functional.linear(self.query(proprio), to_query, query_bias).unflatten(-1, (_HEADS, -1))
        keys, values = ((weights * scale).unflatten(0, (_HEADS, -1)) for weights in (to_key, to_value))
        probes = torch.einsum("bshd,hdc->bshc", query, keys * (TOKEN_SIZE // _HEADS) ** -0.5)
        shares = (tokens @ probes.flatten(1, 2).transpose(1, 2)).transpose(1, 2).softmax(-1)
        pooled = (shares.to(tokens.dtype) @ tokens).reshape(probes.shape)
        answers = torch.einsum("bshc,hdc->bshd", pooled, values).flatten(-2)
        return torch.as_tensor(self.attention.out_proj(answers + (to_value @ shift + value_bias)))


class Mlp(nn.Module):
    """ELU layers of 512, 256 and 128. The last layer is always in full precision."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            *(part for pair in pairwise((inputs, *HIDDEN)) for part in (nn.Linear(*pair), Elu()))
        )
        self.last = nn.Linear(HIDDEN[-1], outputs)

    @property
    def first(self) -> nn.Linear:
        """The layer that takes the inputs."""
        return self.hidden[0]  # type: ignore[return-value]

    def forward(self, latent: Tensor) -> Tensor:
        hidden = self.hidden(latent)
        with torch.autocast(latent.device.type, enabled=False):
            return torch.as_tensor(self.last(hidden.float()))


class Teacher(nn.Module):
    """The MLP takes the elevation branch's features, proprioception, and the semantic branch's features."""

    places_m: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("places_m", scan_places_m(), persistent=False)
        self.elevation = Branch([0, 0, _USUAL_GROUND_M], [1.5, 2, 6])
        self.semantic = Branch([0, 0, 0], [1.5, 2, 3])
        self.mlp = Mlp(LATENT_SIZE, ACTION_SIZE)

    def features(self, index: int, proprio: Tensor, maps: Tensor) -> Tensor:
        """Those of the elevation (0) or the semantic (1) branch. `maps` is as the core scans them."""
        branch, layer = (self.elevation, self.semantic)[index], maps.reshape(-1, 2, *_core.SCAN_SHAPE, 1)[:, index]
        image = torch.cat([self.places_m.expand(layer.shape[0], -1, -1, -1), layer.float()], -1)
        return branch.read(branch.tokens(image), proprio[:, None])[:, 0].float()

    def latent(self, proprio: Tensor, maps: Tensor, branches: int = 2) -> Tensor:
        """What the MLP takes. Branches past the first `branches` must be new, and are not computed."""
        elevation, semantic = (
            self.features(index, proprio, maps) if index < branches else proprio.new_zeros(len(proprio), TOKEN_SIZE)
            for index in range(2)
        )
        return torch.cat([elevation, proprio, semantic], -1)

    def forward(self, proprio: Tensor, maps: Tensor, branches: int = 2) -> Tensor:
        return torch.as_tensor(self.mlp(self.latent(proprio, maps, branches)))


def scan_places_m() -> Tensor:
    """Each map cell's place ahead and to the left of the torso, as (rows, columns, 2)."""
    left, ahead = torch.meshgrid([torch.arange(count) - (count - 1) / 2 for count in _core.SCAN_SHAPE], indexing="ij")
    return torch.as_tensor(torch.stack([ahead, left], -1) * _core.SCAN_CELL_M)


def _affine(norm: nn.Module) -> tuple[Tensor, Tensor]:
    assert isinstance(norm, nn.BatchNorm2d) and norm.running_var is not None and norm.running_mean is not None
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return scale, norm.bias - norm.running_mean * scale
