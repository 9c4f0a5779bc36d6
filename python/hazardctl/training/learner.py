"""PPO from rsl-rl, with step sizes chosen for a small budget of samples."""

from typing import Any

import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

_GROUPS = {"actor": ["policy"], "critic": ["policy", "privileged"]}
_HIDDEN = (256, 128, 128)
_GAMMA = 0.985


class _EluFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: torch.Tensor) -> torch.Tensor:
        slopes = values.clamp(max=0).exp_()
        ctx.save_for_backward(slopes)
        return values.relu().add_(slopes).sub_(1)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> torch.Tensor:
        slopes: torch.Tensor = ctx.saved_tensors[0]
        return gradients[0] * slopes


class Elu(torch.nn.Module):
    """On a CPU, torch's own ELU takes a quarter of the update, since its expm1 is four times slower than exp."""

    def forward(self, values: torch.Tensor) -> Any:
        return torch.nn.functional.elu(values) if torch.onnx.is_in_onnx_export() else _EluFunction.apply(values)


class Learner:
    """An actor, a privileged critic, and their update."""

    def __init__(self, observations: TensorDict, action_size: int, horizon: int, device: str) -> None:
        self.device = device
        noise = {"class_name": "GaussianDistribution", "init_std": 0.25, "std_type": "log", "std_range": (0.05, 0.5)}
        self.actor = MLPModel(observations, _GROUPS, "actor", action_size, _HIDDEN, distribution_cfg=noise).to(device)
        self.critic = MLPModel(observations, _GROUPS, "critic", 1, _HIDDEN).to(device)
        for layers in (self.actor.mlp, self.critic.mlp):
            for index in range(1, 2 * len(_HIDDEN), 2):
                layers[index] = Elu()
        with torch.no_grad():  # Start from the model-based reference alone.
            self.actor.mlp[-1].weight *= 0.05
            self.actor.mlp[-1].bias.zero_()
        storage = RolloutStorage("rl", len(observations), horizon, observations, [action_size], device)
        settings = {"num_learning_epochs": 2, "num_mini_batches": 12, "gamma": _GAMMA, "lam": 0.92}
        self.ppo = PPO(
            self.actor,
            self.critic,
            storage,
            device=device,
            entropy_coef=0.0,
            schedule="fixed",
            use_clipped_value_loss=False,
            **settings,
        )
        # The critic keeps a rate of its own, since the actor's follows the policy's divergence.
        groups = [{"params": model.parameters()} for model in (self.actor, self.critic)]
        self.ppo.optimizer = torch.optim.Adam(groups, lr=1e-3, fused=True)

    def record(self, observations: TensorDict, rewards: torch.Tensor, ended: torch.Tensor, cut: torch.Tensor) -> None:
        """Store a step. `cut` marks episodes that ended through no fault. Values are scaled to stay near 1."""
        self.ppo.process_env_step(observations, rewards * (1 - _GAMMA), ended, {"time_outs": cut})

    def update(self, observations: TensorDict, progress: float) -> None:
        """Learn from the stored steps, in ever smaller strides as `progress` runs from 0 to 1."""
        with torch.no_grad():
            self.ppo.compute_returns(observations)
        before = self._distribution(observations)
        actor_group, critic_group = self.ppo.optimizer.param_groups
        critic_group["lr"] = 1e-3 * (1 - 0.85 * progress)
        self.ppo.update()
        divergence = float(self.actor.get_kl_divergence(before, self._distribution(observations)).mean())
        wanted = 0.04 * (1 - 0.9 * progress**3)
        change = min(max(wanted / max(divergence, 1e-9), 0.5), 2) ** 0.25
        actor_group["lr"] = min(max(actor_group["lr"] * change, 1e-5), 3e-3)

    @torch.no_grad()
    def _distribution(self, observations: TensorDict) -> tuple[torch.Tensor, ...]:
        self.actor(observations, stochastic_output=True)
        return tuple(parameter.clone() for parameter in self.actor.output_distribution_params)
