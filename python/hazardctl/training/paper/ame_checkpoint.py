"""Takes the weights of an AME walker for the G1, as its training saves them, for the teacher's warm start."""

from pathlib import Path

import torch

from hazardctl.errors import InputError
from hazardctl.training.paper.network import Teacher
from hazardctl.training.paper.run import load_tensors

_WHAT = "a checkpoint of AME_Locomotion's G1 walker, such as ame1.pt"
_THEIR_PREFIXES = {
    "elevation.cnn.": "map_cnn.",
    "elevation.query.": "actor_proprio_embedding.",
    "elevation.attention.": "mha.",
    "mlp.hidden.": "actor.",
    "mlp.last.": "actor.6.",
}
_UNSUPPORTED = {"global_encoder.": "AME-2's global feature", "actor_obs_normalizer.": "normalised observations"}


@torch.no_grad()
def load_ame(path: Path) -> Teacher:
    """A teacher with a new semantic branch, which acts exactly as that walker does."""
    theirs = load_tensors(path, _WHAT).get("model_state_dict")
    if not isinstance(theirs, dict):
        raise InputError(f"{path} has no model_state_dict; give {_WHAT}")
    for prefix, feature in _UNSUPPORTED.items():
        if any(str(name).startswith(prefix) for name in theirs):
            raise InputError(f"{path} was trained with {feature}, which the paper's teacher lacks; give {_WHAT}")
    teacher = Teacher()
    teacher.elevation.centre.zero_()
    teacher.elevation.gain.fill_(1)
    for name, ours in teacher.state_dict().items():
        if prefix := next((prefix for prefix in _THEIR_PREFIXES if name.startswith(prefix)), ""):
            their_name = _THEIR_PREFIXES[prefix] + name.removeprefix(prefix)
            # The first layer's last columns are for the semantic branch, which AME has not.
            part = ours[:, : -teacher.semantic.query.out_features] if name == "mlp.hidden.0.weight" else ours
            weights = theirs.get(their_name)
            if not isinstance(weights, torch.Tensor) or weights.shape != part.shape or not weights.isfinite().all():
                raise InputError(f"{path} has no finite {their_name} of shape {tuple(part.shape)}; give {_WHAT}")
            part.copy_(weights)
    return teacher
