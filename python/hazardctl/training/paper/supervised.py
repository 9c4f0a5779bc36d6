"""What learning from labels needs: a store of examples, and a quick optimiser."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from hazardctl.training.muon import Muon
from hazardctl.training.paper.network import quickly
from hazardctl.training.paper.run import Run

_ADAM_SHARE = 0.15  # Of Muon's rate.
_OUTPUT_WEIGHTS = ("last.weight", "out_proj.weight")


class Examples:
    """The aggregated data set. Once it is full, the oldest go."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._added = capacity, 0
        self._fields: dict[str, Tensor] = {}

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, **fields: Tensor) -> None:
        """Each field has a row an example."""
        count = len(next(iter(fields.values())))
        rows = torch.arange(self._added, self._added + count) % self._capacity
        for name, values in fields.items():
            if name not in self._fields:
                self._fields[name] = torch.empty((self._capacity, *values.shape[1:]), dtype=values.dtype)
            self._fields[name][rows] = values.cpu()
        self._added += count

    def draw(self, count: int, device: torch.device) -> dict[str, Tensor]:
        """Evenly, from all that it holds."""
        rows = torch.randint(len(self), (count,))
        return {name: values[rows].to(device) for name, values in self._fields.items()}


class Fitter:
    """Muon for hidden weights, and Adam for the rest."""

    def __init__(self, network: nn.Module, run: Run, slower: Mapping[str, float] | None = None) -> None:
        """Parameters whose names begin with a key of `slower` are fine-tuned: by Adam, at that share of its rate."""
        self._run, self._parameters = run, list(network.parameters())
        hidden: list[Tensor] = []
        rest: dict[float, list[Tensor]] = {}
        for name, weights in network.named_parameters():
            share = next((share for prefix, share in (slower or {}).items() if name.startswith(prefix)), 1.0)
            if share == 1 and weights.ndim > 1 and not name.endswith(_OUTPUT_WEIGHTS):
                hidden.append(weights)
            else:
                rest.setdefault(share * _ADAM_SHARE, []).append(weights)
        self._muon = Muon([{"params": hidden, "share": 1.0}], 0, weight_decay=0.02)
        groups = [{"params": weights, "share": share} for share, weights in rest.items()]
        self._adam = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)

    def step(self, loss: Tensor, rate: float) -> float:
        """One update. Gives the loss before it."""
        for group in (*self._muon.param_groups, *self._adam.param_groups):
            group["lr"] = rate * group["share"]
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward()
        self._run.share_gradients(self._parameters)
        nn.utils.clip_grad_norm_(self._parameters, 1.0)
        with quickly(self._run.device):
            self._muon.step()
        self._adam.step()
        return float(loss.detach())

    def state(self) -> dict[str, Any]:
        """For a checkpoint."""
        return {"muon": self._muon.state_dict(), "adam": self._adam.state_dict()}

    def restore(self, state: Mapping[str, Any]) -> None:
        """From one."""
        self._muon.load_state_dict(state["muon"])
        self._adam.load_state_dict(state["adam"])


def falling(rate: float, progress: float) -> float:
    """A short warm-up, and then a straight fall to nearly nothing as `progress` reaches 1."""
    return rate * min(0.1 + progress / 0.03, 1) * max(1 - progress, 0.02)
