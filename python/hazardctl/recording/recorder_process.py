"""Starts the recorder, and puts what ails it into words. Nothing here waits for it until the run is over."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from hazardctl.errors import InputError
from hazardctl.recording.feed import Feed
from hazardctl.recording.recorder import Job, serve

_SILENT_S, _ENDS_WITHIN_S = 3.0, 5.0


def check_destination(file: Path) -> None:
    """Refuse, before anything moves, a file that could not be written or that holds something."""
    try:
        existed = os.path.lexists(file)
        if existed and not (file.is_file() and file.stat().st_size == 0):
            raise InputError(f"{file} exists, and a recording replaces nothing; remove it, or name another file")
        file.open("ab").close()
        if not existed:
            file.unlink()
    except OSError as error:
        raise InputError(
            f"cannot record to {file}: {error.strerror}; name a file in a folder that you can write"
        ) from None


class RecorderProcess:
    """Records to `path`: a file, or with a budget a run's folder."""

    def __init__(self, feed: Feed, policies: list[bytes], path: Path, budget_bytes: float | None) -> None:
        self.path = path.absolute()
        self._news: dict[str, Any] = {"trouble": None, "dropped": 0, "budget": None}
        self._heard_s, self._said, self._closed = time.monotonic(), dict[str, object](), False
        descriptors = [ring.descriptor for ring in feed.rings]
        rings, header = [f"/proc/self/fd/{d}" for d in descriptors], feed.header | {"evictable": bool(budget_bytes)}
        job = Job(self.path, bool(budget_bytes), budget_bytes or 0, header, policies, rings, feed.unix_offset_ns)
        program = f"import sys; sys.path[:] = {sys.path!r}; from {serve.__module__} import serve; serve()"
        with tempfile.TemporaryFile(dir="/dev/shm") as file:
            pickle.dump(job, file)
            file.seek(0)
            self._process = subprocess.Popen(
                [sys.executable, "-c", program, str(file.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=[file.fileno(), *descriptors],
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,
            )
        assert self._process.stdin and self._process.stdout
        self._to_recorder, self._from_recorder = self._process.stdin, self._process.stdout
        os.set_blocking(self._from_recorder.fileno(), False)

    @property
    def trouble(self) -> str | None:
        """What keeps the run from being recorded, as of the last `take_news`."""
        if status := self._process.returncode:
            return f"the recorder ended with status {status}, and the rest of this run is not recorded"
        if self._news["trouble"]:
            return f"cannot record to {self.path}: {self._news['trouble']}; free some space, or choose another place"
        if not self._closed and time.monotonic() - self._heard_s > _SILENT_S:
            return f"the recorder has written nothing for {_SILENT_S:g} s; the disk or the computer is too busy"
        return None

    @property
    def dropped(self) -> int:
        """Messages, in all."""
        return int(self._news["dropped"])

    def take_news(self) -> list[str]:
        """Lines for the terminal, each once."""
        self._listen()
        lines, trouble = [], self.trouble
        if self._changed("trouble", trouble):
            lines.append(f"Warning: {trouble}." if trouble else "The recorder is writing again.")
        if not trouble and self._changed("dropped", self.dropped or None):
            lines.append(f"Warning: the recording lacks {self.dropped} messages so far.")
        if self._changed("budget", self._news["budget"]) and self._news["budget"]:
            lines.append(f"Warning: {self._news['budget']}.")
        return lines

    def close(self) -> None:
        """Let it finish. One that hangs on its disk is killed, and not waited for."""
        self._to_recorder.close()
        try:
            self._process.wait(_ENDS_WITHIN_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(0.5)
        self._listen()
        self._closed = True
        self._from_recorder.close()

    def _listen(self) -> None:
        self._process.poll()
        with suppress(BlockingIOError):
            while not self._closed and (lines := os.read(self._from_recorder.fileno(), 1 << 20).splitlines()):
                self._news, self._heard_s = json.loads(lines[-1]), time.monotonic()

    def _changed(self, subject: str, value: object) -> bool:
        changed, self._said[subject] = self._said.get(subject) != value, value
        return changed
