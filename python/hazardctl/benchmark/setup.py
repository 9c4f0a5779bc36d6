"""What all the episodes of a run share, and a copy of it that can travel to workers."""

import hashlib
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import mujoco
import numpy as np

from hazardctl import _core
from hazardctl.benchmark.cells import Trial
from hazardctl.benchmark.episode import Episode, run_episode
from hazardctl.benchmark.methods import hazard_model
from hazardctl.errors import InputError
from hazardctl.model_files import shipped_model
from hazardctl.perception.hazard_model import SHIPPED_NAME
from hazardctl.perception.onnx_session import onnxruntime
from hazardctl.perception.student_sight import StudentCamera
from hazardctl.policies.sighted import PAPER_POLICIES, STUDENTS
from hazardctl.runtime.libraries import onnxruntime_library
from hazardctl.runtime.policy_file import load_controller, load_policy, policy_path
from hazardctl.runtime.student_file import load_image_encoder
from hazardctl.sim.camera_setup import CameraSetup
from hazardctl.sim.robot import Scenario

_DEFAULT_CAMERA = CameraSetup()
_FILE_FIELDS = ("policy", "floor_texture", "robot_file", "hazard_model")


@dataclass(frozen=True)
class Setup:
    """The settings that are the same in every cell."""

    policy: Path
    floor_texture: Path | None = None
    robot_file: Path | None = None
    physical_hazards: bool = False
    camera: CameraSetup = _DEFAULT_CAMERA
    hazard_model: Path | None = None
    sim: str = "mujoco"
    own_method: str | None = None
    """The method that the policy is for, if it is one of the paper's."""

    @property
    def own_policy(self) -> Path | None:
        """The policy, unless it is the shipped one."""
        return None if self.policy == policy_path("footstep") else self.policy

    def with_own_method(self) -> "Setup":
        """The same, having read from the policy's file which method it is for."""
        kind = load_policy(self.policy).description.kind
        return replace(self, own_method=kind if kind in PAPER_POLICIES else None)

    def serves(self, method: str) -> bool:
        """Whether the policy is of this method's kind. Other methods run their shipped one."""
        return self.own_method == (method if method in PAPER_POLICIES else None)

    def policy_for(self, method: str) -> Path:
        """The file that a method runs."""
        return self.policy if self.serves(method) else policy_path(method if method in PAPER_POLICIES else "footstep")

    def scenario(self, trial: Trial) -> Scenario:
        """The simulator's side of an episode."""
        return Scenario(
            trial.terrain,
            trial.level,
            trial.perturb,
            trial.seed,
            self.floor_texture,
            physical_hazards=self.physical_hazards,
            robot_file=self.robot_file,
            camera=self.camera,
            hazard_model=self.hazard_model,
            sim=self.sim,
        )

    def sight(self) -> dict[str, Any]:
        """What the robot sees with, and in which simulator, ready for JSON."""
        return {"sim": self.sim, **self.camera.summary(), "hazard_model": self.hazard_model and str(self.hazard_model)}

    def check(self, trials: list[Trial]) -> None:
        """Refuse a bad file now, before any worker starts."""
        methods = list(dict.fromkeys(trial.method for trial in trials))
        if self.own_policy and not any(map(self.serves, methods)):
            remedy = f"give --method {self.own_method or 'default'}, or another --policy"
            raise InputError(f"the policy {self.policy} is not for the method {', '.join(methods)}; {remedy}")
        for method in methods:
            load_controller(self.policy_for(method), gives_sight=method in PAPER_POLICIES)
            if method in STUDENTS:
                load_image_encoder(self.policy_for(method))
                StudentCamera(self.camera.optics, self.camera.believed_mount, None)
        self.scenario(trials[0]).model(visuals=False)
        if any(trial.method == "default" for trial in trials):
            hazard_model(self.hazard_model)

    def walk(self, trial: Trial) -> Episode:
        """Run one episode."""
        return run_episode(trial.method, self.scenario(trial), self.policy_for(trial.method))

    def watch_command(self, trial: Trial) -> str:
        """The command that runs this episode again, and films it."""
        values = {**trial._asdict(), "episodes": 1, "policy": self.own_policy if self.serves(trial.method) else None}
        values |= {"floor-texture": self.floor_texture, "model": self.robot_file, "hazard-model": self.hazard_model}
        words = [word for name, value in values.items() if value is not None for word in (f"--{name}", str(value))]
        words += ["--physical-hazards"] * self.physical_hazards + list(self.camera.options)
        words += ["--sim", self.sim] * (self.sim != "mujoco")
        video = "{}-{}-L{}-x{:g}-{}.mp4".format(*trial)
        return shlex.join(["hazardctl", "bench", "walk", *words, "--video", video])


class Parcel:
    """A setup with the content of its files. Workers need no shared disk, and a policy that training overwrites
    meanwhile does not change the run."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._files: dict[str, dict[Path, bytes]] = {}
        for field in _FILE_FIELDS:
            if path := getattr(setup, field):
                named = _named_in(path) if field == "robot_file" else []
                paths = [Path(os.path.abspath(file)) for file in (path, *sorted(named))]
                root = os.path.commonpath([file.parent for file in paths])
                self._files[field] = {file.relative_to(root): file.read_bytes() for file in paths if file.is_file()}

    def fingerprint(self) -> dict[str, Any]:
        """All that decides an episode's result, its trial aside. Files count by content, not by name."""
        digests = {field: _digest(list(files.values())) for field, files in self._files.items()}
        return {
            **dict.fromkeys(_FILE_FIELDS),
            **installation(),
            **self._setup.camera.summary(),
            **digests,
            "sim": self._setup.sim,
            "physical_hazards": self._setup.physical_hazards,
        }

    @contextmanager
    def unpacked(self) -> Iterator[Setup]:
        """The same setup, on private copies of the files."""
        with TemporaryDirectory(prefix="hazardctl-") as folder:
            copies: dict[str, Any] = {}
            for field, files in self._files.items():
                for name, content in files.items():
                    path = Path(folder, field, name)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
                    copies.setdefault(field, path)  # The first file names the others.
            yield replace(self._setup, **copies)


@cache
def installation() -> dict[str, str]:
    """Identifies the code that this process runs."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return {
        "sources": _digest([path.read_bytes() for path in sources]),
        "core": _digest([Path(_core.__file__).read_bytes()]),
        "hazard_model": _digest([shipped_model(SHIPPED_NAME).read_bytes()]),
        "policies": _digest(
            [path.read_bytes() for path in map(policy_path, ("footstep", *PAPER_POLICIES)) if path.exists()]
        ),
        "onnxruntime_library": onnxruntime_library().resolve().name,
        **{library.__name__: library.__version__ for library in (mujoco, onnxruntime, np, cv2)},
    }


def _named_in(robot_file: Path) -> list[str]:
    try:
        return list(mujoco.mju_getXMLDependencies(str(robot_file)))
    except mujoco.FatalError as error:
        raise InputError(f"cannot list the files that {robot_file} uses ({error}); give an MJCF file") from None


def _digest(contents: list[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(content).digest() for content in contents)).hexdigest()[:16]
