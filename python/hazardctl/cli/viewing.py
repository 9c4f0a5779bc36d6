"""`hazardctl view`, and the `--view` of `start` and `hil`."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from hazardctl.errors import HazardctlError

if TYPE_CHECKING:
    from hazardctl.runtime.child import Child
    from hazardctl.runtime.sessions import Session

_PORT = 8470
_OPENED_WITHIN_S, _LAST_LOOK_S = 60.0, 0.3

View = Annotated[bool, typer.Option("--view", help="Serve a live page on this computer, and print its link.")]


def view(
    domain: Annotated[int | None, typer.Option(min=0, max=232, help="Chooses among several running robots.")] = None,
    port: Annotated[int, typer.Option(min=1024, max=60000, help="Or the first free one after it.")] = _PORT,
) -> None:
    """Serve the live page of a robot that is running, until Ctrl-C."""
    from hazardctl.runtime.sessions import find_session
    from hazardctl.viewer.process import live_session

    with suppress(KeyboardInterrupt), _serving(port, partial(live_session, wanted=find_session(domain))) as page:
        while True:
            page.receive()


@contextmanager
def live_page(wanted: bool, waits: bool = False) -> Iterator[None]:
    """Show the run that this process makes within the block. A short one `waits` for whoever is at the terminal."""
    if not wanted:
        yield
        return
    from hazardctl.viewer.process import live_session

    with _serving(_PORT, partial(live_session, control_pid=os.getpid())) as page:
        if waits and sys.stderr.isatty():
            print(f"The walk begins when the page is open, or in {_OPENED_WITHIN_S:g} s.", file=sys.stderr)
            with suppress(HazardctlError):
                page.receive(_OPENED_WITHIN_S)
        yield
        time.sleep(_LAST_LOOK_S)  # For the page to learn how it ended.


@contextmanager
def _serving(port: int, find: Callable[[], Session | None]) -> Iterator[Child]:
    from hazardctl.runtime.child import Child
    from hazardctl.viewer.process import serve_page

    with closing(Child("live page's", serve_page, port, find)) as page:
        url, port = page.receive()
        print(f"Live page: {url}", file=sys.stderr)
        if "SSH_CONNECTION" in os.environ:
            print(f"  First, on your own computer: ssh -N -L {port}:127.0.0.1:{port} THIS_HOST", file=sys.stderr)
        yield page
