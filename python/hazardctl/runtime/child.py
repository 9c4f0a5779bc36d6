"""Runs a generator in a process of its own, which ends with its parent however the parent ends."""

import os
import pickle
import select
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from hazardctl.errors import HazardctlError

_EXIT_WITHIN_S = 5.0


class Child:
    """Each value that the generator yields is a message to the parent, and its errors are raised there."""

    def __init__(self, name: str, work: Callable[..., Iterator[Any]], *arguments: Any) -> None:
        self._name = name
        # Its own session keeps Ctrl-C for the parent, which then stops things in order.
        command = [
            sys.executable,
            "-c",
            f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import serve; serve()",
        ]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0, start_new_session=True)
        assert self._process.stdin and self._process.stdout
        self._to_child, self._from_child = self._process.stdin, self._process.stdout
        pickle.dump((work, arguments), self._to_child)

    def receive(self, timeout_s: float | None = None) -> Any:
        """The next message, or None if there is none in time."""
        if not select.select([self._from_child], [], [], timeout_s)[0]:
            return None
        try:
            message = pickle.load(self._from_child)
        except (EOFError, pickle.UnpicklingError):
            raise HazardctlError(f"the {self._name} process ended with status {self._process.wait()}") from None
        if isinstance(message, HazardctlError):
            raise message
        return message

    def close(self) -> None:
        """End the process and wait for it."""
        self._to_child.close()
        try:
            self._process.wait(_EXIT_WITHIN_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._from_child.close()


def serve() -> None:
    """The child's side."""
    messages = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # Whatever a library prints must not land among the messages.
    try:
        work, arguments = pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):
        return  # The parent was stopped before it had sent the work.
    watcher = exit_with_parent(sys.stdin.fileno())
    try:
        for message in work(*arguments):
            messages.write(pickle.dumps(message))
    except HazardctlError as error:
        messages.write(pickle.dumps(error))
    except OSError:
        watcher.join(1.0)  # If the cause is that the parent has gone, this ends the process quietly.
        raise


def exit_with_parent(pipe_fd: int) -> threading.Thread:
    """Start a thread that ends this process once the parent's end of a pipe closes, as it does when the parent dies."""

    def watch() -> None:
        os.read(pipe_fd, 1)
        os._exit(0)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    return watcher
