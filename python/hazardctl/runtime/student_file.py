"""Opens the half of a student's policy file that belongs to perception."""

from pathlib import Path

from hazardctl.errors import InputError
from hazardctl.perception.student_sight import ImageEncoder
from hazardctl.policies.sighted import STUDENTS, SightedDescription
from hazardctl.runtime.policy_file import load_policy


def load_image_encoder(path: Path) -> ImageEncoder:
    """For the student in this file."""
    policy = load_policy(path)
    if not isinstance(policy.description, SightedDescription) or policy.description.kind not in STUDENTS:
        raise InputError(f"{path} is a {policy.description.kind} policy, which takes no images; give a student")
    try:
        return ImageEncoder(policy.image_encoder, policy.description.backbone)
    except ValueError as error:
        raise InputError(f"the policy {path} cannot be used: {error}; copy or train it again") from None
