"""Runs episodes on a Ray cluster: the one at `RAY_ADDRESS`, or else a private one on this machine."""

import os
import secrets
import socket
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import cv2

from hazardctl.benchmark.journal import TrialT
from hazardctl.benchmark.local_workers import Portable
from hazardctl.benchmark.setup import installation
from hazardctl.errors import HazardctlError
from hazardctl.perception import dinov2
from hazardctl.whole_files import write_whole

_MAX_QUEUED = 4096
_QUIET: dict[str, Any] = {"logging_level": "ERROR", "log_to_driver": False}


def run_on_ray(parcel: Portable, trials: list[TrialT], workers: int) -> Generator[tuple[TrialT, Any], None, None]:
    """Each episode as it ends. `workers` sizes only the private cluster."""
    needs_backbone = any(trial.method in ("default", "student") for trial in trials)
    with _cluster(min(workers, len(trials))) as ray:
        backbone = dinov2.cache_path().read_bytes() if needs_backbone else b""
        task, shared = ray.remote(num_cpus=1)(walk_on_node), (installation(), ray.put(parcel), ray.put(backbone))
        waiting = iter(trials)
        queued: dict[Any, TrialT] = {}
        while True:
            queued |= {task.remote(*shared, trial): trial for trial in islice(waiting, _MAX_QUEUED - len(queued))}
            if not queued:
                return
            (ended,), _ = ray.wait(list(queued))
            try:
                episode = ray.get(ended)
            except ray.exceptions.RayError as error:
                cause = getattr(error, "cause", error)
                raise HazardctlError(f"a Ray worker failed: {type(cause).__name__}: {cause}") from None
            yield queued.pop(ended), episode


def walk_on_node(expected: dict[str, str], parcel: Portable, backbone: bytes, trial: Any) -> Any:
    """The worker's side. `backbone` is DINOv2's graph, for a node that cannot download it."""
    if changed := [name for name, value in expected.items() if installation().get(name) != value]:
        raise HazardctlError(
            f"the node {socket.gethostname()} differs from this machine in {', '.join(changed)}; "
            "install the same hazardctl wheel and library versions on every node"
        )
    path = dinov2.cache_path()
    if backbone and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, backbone)
    cv2.setNumThreads(1)
    with parcel.unpacked() as setup:
        return setup.walk(trial)


@contextmanager
def _cluster(cores: int) -> Iterator[Any]:
    address = os.environ.get("RAY_ADDRESS") or "local"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        # Despite its name, this is what keeps Ray to loopback on Linux too. It is read on import.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())  # Or Ray would leave one in the home folder.
    import ray

    with ExitStack() as stack:
        if address == "local":
            logs = stack.enter_context(TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True))
            stack.callback(ray.shutdown)
            # Even with the dashboard and usage statistics off, this server would probe the clouds' metadata services.
            with patch("ray._private.node.Node.start_api_server"):
                ray.init(address, num_cpus=cores, include_dashboard=False, _temp_dir=logs, **_QUIET)
        else:
            stack.callback(ray.shutdown)
            try:
                ray.init(address, **_QUIET)
            except (ConnectionError, RuntimeError, ValueError) as error:
                raise HazardctlError(
                    f"cannot join the Ray cluster at {address} ({error}); correct RAY_ADDRESS, or unset it"
                ) from None
        yield ray
