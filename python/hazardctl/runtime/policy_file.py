"""A policy file: an ONNX network with a description of all that it was trained with."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from hazardctl import _core
from hazardctl.errors import HazardctlError, InputError
from hazardctl.model_files import CHECKSUM_KEY, is_intact, shipped_model
from hazardctl.policies.description import METADATA_KEY, VelocityDescription, explain
from hazardctl.policies.file_kinds import refuse_other_kinds
from hazardctl.policies.footstep import FootstepDescription as Description
from hazardctl.policies.sighted import ENCODER_KEY, PAPER_POLICIES, STUDENTS, SightedDescription
from hazardctl.runtime.libraries import onnxruntime_library
from hazardctl.whole_files import replacing

_IMPORT = "if it is another tool's export, first run `hazardctl policy import {} --out FILE`"
_REMEDY = "copy, import or train it again; for the shipped policy, install hazardctl again"


class _Heading(BaseModel):
    format_version: Literal[1]
    kind: Literal["footstep", "velocity", "teacher", "student", "elevation-only"]


@dataclass(frozen=True)
class LoadedPolicy:
    """A policy file, checked and ready to run."""

    path: Path
    spec: _core.FootstepSpec | _core.VelocitySpec
    network: _core.Inference
    description: Description | VelocityDescription
    on_gpu: bool = False
    image_encoder: str = field(default="", repr=False)
    """A student's, in base 64."""

    @property
    def student(self) -> Path | None:
        """Its file, if perception must work out its sight."""
        return self.path if self.description.kind in STUDENTS else None

    def check_runs_live(self, blind: bool, geometry_only: bool) -> None:
        """Refuse a policy that needs what a robot with these settings cannot give it."""
        kind = self.description.kind
        if kind == "teacher":
            raise InputError(
                f"{self.path.name} is a teacher, which needs the true map that only `bench walk` can give it; "
                "use --policy student"
            )
        if blind and self.student:
            raise InputError(f"the {kind} policy walks by its camera; leave out --blind, or use the footstep policy")
        if geometry_only and kind == "student":
            raise InputError("the student needs colour; leave out --geometry-only, or use --policy elevation-only")

    def controller(self, rules: _core.Rules, real_time: bool = False) -> _core.Controller:
        """Lest it be slow, any but the shipped policy on the CPU has that behind it, and in real time a thread."""
        shipped_path = policy_path("footstep")
        if self.path.samefile(shipped_path) and not self.on_gpu:
            return _core.Controller(_core.Policy(self.spec, self.network), None, rules)
        shipped = load_policy(shipped_path)
        network = self.network.on_own_thread() if real_time else self.network
        return _core.Controller(_core.Policy(self.spec, network), _core.Policy(shipped.spec, shipped.network), rules)


def policy_path(name_or_file: str) -> Path:
    """Resolve `--policy`: a shipped policy's name, or a file."""
    shipped = name_or_file in ("footstep", *PAPER_POLICIES)
    return shipped_model(f"{name_or_file}.onnx") if shipped else Path(name_or_file)


def load_controller(path: Path, gives_sight: bool = False) -> _core.Controller:
    """A controller for lock-step, which stands up by itself and runs the policy in this file."""
    policy = load_policy(path)
    if isinstance(policy.description, SightedDescription) and not gives_sight:
        raise InputError(f"{path.name} is one of the paper's policies, which this cannot run; try `bench walk`")
    return policy.controller(_core.Rules.unattended())


def load_policy(path: Path) -> LoadedPolicy:
    """Read and check a policy file."""
    if path.is_dir():
        raise InputError(f"the policy {path} is a folder; {_IMPORT.format(path)}")
    if not path.is_file():
        raise InputError(f"there is no policy file at {path}; check the path, or {_REMEDY}")
    try:
        refuse_other_kinds(path)
        network = _open_network(path)
    except OSError as error:
        raise InputError(f"the policy {path} cannot be read: {error.strerror}; check its permissions") from None
    except ValueError as error:
        raise InputError(f"the policy {path} cannot be used: {error}; {_IMPORT.format(path)}") from None
    if not network.metadata(METADATA_KEY):
        raise InputError(f"{path} does not describe itself as a hazardctl policy; {_IMPORT.format(path)}")
    try:
        return _checked(path, network)
    except ValueError as error:
        raise InputError(f"the policy {path} cannot be used: {error}; {_REMEDY}") from None


def save_policy(content: bytes, path: Path, source: Path) -> LoadedPolicy:
    """Write a policy made from `source`. A file already at `path` stays unless the new one loads and answers."""
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not a plain file; name another")
    try:
        with replacing(path) as trial:
            trial.write_bytes(content)
            try:
                policy = _checked(trial, _open_network(trial))
                if not policy.network.answers_zeros():
                    raise ValueError("its network gives NaN or infinity on an input of zeros")
            except ValueError as error:
                reason = str(error).removeprefix(f"cannot use the model {trial}: ")
                raise InputError(f"cannot import {source}: {reason}; export it again") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; name a file in a folder that you can write") from None
    return replace(policy, path=path)


def _open_network(path: Path) -> _core.OnnxInference:
    try:
        return _core.OnnxInference(str(onnxruntime_library()), str(path))
    except RuntimeError as error:
        raise HazardctlError(str(error)) from None


def _checked(path: Path, network: _core.OnnxInference) -> LoadedPolicy:
    # A file without a checksum is someone's deliberate edit.
    if (checksum := network.metadata(CHECKSUM_KEY)) and not is_intact(path.read_bytes(), checksum):
        raise ValueError("it is damaged, since its checksum does not match")
    description = _read_description(network.metadata(METADATA_KEY))
    if network.input_size != description.input_size:
        raise ValueError(f"its network takes {network.input_size} values, but it describes {description.input_size}")
    spec = description.spec()
    _core.Controller(_core.Policy(spec, network), None, _core.Rules())  # Checks the sizes.
    return LoadedPolicy(path, spec, network, description, image_encoder=network.metadata(ENCODER_KEY))


def _read_description(text: str) -> Description | VelocityDescription:
    try:
        if (kind := _Heading.model_validate_json(text).kind) != "footstep":
            return (VelocityDescription if kind == "velocity" else SightedDescription).model_validate_json(text)
        description = Description.model_validate_json(text)
    except ValidationError as error:
        raise ValueError(explain(error)) from None
    description.check_against_core()
    return description
