"""No test may reach a robot that its user is running, follow their settings, or add to their recordings."""

import tempfile
from collections.abc import Iterator

import pytest


@pytest.fixture(scope="session", autouse=True)
def _folders_of_its_own() -> Iterator[None]:
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm", ignore_cleanup_errors=True) as runtime,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("HAZARDCTL_RUNTIME_DIR", runtime)
        patch.setenv("XDG_STATE_HOME", f"{home}/state")
        patch.setenv("XDG_CONFIG_HOME", f"{home}/config")
        yield
