"""Sets up the recording of one run: what its header says, where it goes, and who is told."""

import hashlib
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from hazardctl.model_files import shipped_model
from hazardctl.navigation.openai_vision import KEY_VARIABLE
from hazardctl.recording.feed import Feed
from hazardctl.recording.recorder_process import RecorderProcess, check_destination
from hazardctl.recording.runs import new_run
from hazardctl.runtime.policy_file import LoadedPolicy, policy_path
from hazardctl.runtime.run_rules import RunRules
from hazardctl.runtime.settings import Settings

_MAX_EMBEDDED_BYTES = 16 << 20


@dataclass(frozen=True)
class Wish:
    """How a command wants its run recorded: to `file`, or else where the settings say. `say` must never wait."""

    command: str
    say: Callable[[str], None]
    file: Path | None = None
    scenario: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.file:
            check_destination(self.file)


def describe_run(
    wish: Wish, settings: Settings, policy: LoadedPolicy, has_fallback: bool, rules: RunRules, simulated: bool
) -> tuple[dict[str, Any], list[bytes]]:
    """The header, and the policies' files, without which a later release could not replay the run."""
    policies = {"policy": policy.path, "fallback": policy_path("footstep") if has_fallback else None}
    files = {**policies, "stereo": None if rules.blind else settings.stereo_model}
    if not (rules.blind or settings.geometry_only or policy.student):
        files["hazards"] = settings.hazard_model or shipped_model("hazards.onnx")
    models, embedded = {}, []
    for role, path in files.items():
        with suppress(OSError):  # Whoever needs a model says what is wrong with it.
            if path and path.is_file():
                content = path.read_bytes()
                models[role] = {"name": path.name, "sha256": hashlib.sha256(content).hexdigest()}
                embedded += [content] * (role in policies and len(content) <= _MAX_EMBEDDED_BYTES)
    header = {
        "command": wish.command,
        "release": release(),
        "machine": platform.machine(),
        "simulated": simulated,
        **rules.model_dump(include={"hardware", "dry_run", "blind"}),
        "settings": settings.model_dump(mode="json"),
        "scenario": wish.scenario,
        "rules": rules.model_dump(),
        "models": models,
        "policy_kind": policy.description.kind,
        "backend": "tensorrt" if policy.on_gpu else "cpu",
        "sight_size": getattr(policy.spec, "sight_size", 0),
    }
    return header, embedded


@contextmanager
def recording(
    wish: Wish, settings: Settings, header: dict[str, Any], policies: list[bytes], link: Path
) -> Iterator[tuple[Feed | None, RecorderProcess | None]]:
    """The feed is there for viewers even if the budget is 0. Whatever cannot start only earns a warning."""
    feed, recorder = None, None
    budget_bytes = None if wish.file else settings.recordings_budget_gb * 1e9
    with ExitStack() as stack:
        try:
            feed = Feed(header, (os.environ.get(KEY_VARIABLE, "").strip(),))
            stack.enter_context(feed.offered(link))
            if budget_bytes != 0:
                path = wish.file or new_run(settings.recordings_folder, wish.command, feed.header["began_ns"])
                recorder = RecorderProcess(feed, policies, path, budget_bytes)
                stack.callback(_finish, recorder, wish.say)
            stack.callback(feed.add_event, "end", "closed", "The run ended.")
        except (OSError, RuntimeError) as error:
            wish.say(f"Warning: this run is not recorded, since the recorder cannot start: {error}.")
        yield feed, recorder


def _finish(recorder: RecorderProcess, say: Callable[[str], None]) -> None:
    recorder.close()
    for line in recorder.take_news():
        say(line)


def release() -> str:
    """Of hazardctl."""
    try:
        return version("hazardctl")
    except PackageNotFoundError:
        return "unknown"
