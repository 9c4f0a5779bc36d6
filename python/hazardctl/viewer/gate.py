"""Lets in only the browser tab that has the link. Viser by itself answers any site that is open in the same browser."""

import logging
import re
import secrets
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any
from unittest.mock import patch

import viser
from websockets.asyncio.server import ServerConnection, serve
from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from hazardctl.errors import HazardctlError

Handler = Callable[[ServerConnection], Awaitable[None]]

# Any port, since a tunnel may have changed it. Another name for this address is someone else's site.
_LOCAL_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?")
_MAX_MESSAGE_BYTES = 65_536
_TYPES = {"": "text/html", "scene": "text/html", "page.css": "text/css", "page.js": "text/javascript"}
_PAGE_POLICY = "script-src 'self'; style-src 'self'; img-src data:; frame-src 'self'; frame-ancestors 'none'"
_SCENE_POLICY = (
    "script-src 'unsafe-inline' 'wasm-unsafe-eval' blob:; style-src 'unsafe-inline'; img-src data: blob:; "
    "font-src data:; frame-ancestors 'self'"
)
# All but the picture, and its word that WebGL is missing.
_WITHOUT_VISERS_PANEL = b"<style>#root{visibility:hidden}#root canvas,#root [role=alert]{visibility:visible}</style>"


class _UnsharedServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """It would open a tunnel to the internet."""


class Gate:
    """One port on loopback, for the page, the panel's socket and viser's scene."""

    def __init__(self, port: int, serve_panel: Handler) -> None:
        self._secret, self._serve_panel = secrets.token_urlsafe(16), serve_panel
        self._guarding = False
        # Viser has no hook for requests. It also downloads Node.js if its files' dates suggest an edit.
        with (
            patch("websockets.asyncio.server.serve", self._serve),
            patch("viser._client_autobuild.ensure_client_is_built"),
            patch("rich.print"),
        ):
            self.server = _UnsharedServer("127.0.0.1", port, verbose=False)
        if not self._guarding:
            self.close()
            raise HazardctlError(f"viser {viser.__version__} cannot be closed to other sites; install viser 1.1")
        self.port = self.server.get_port()
        self.url = f"http://127.0.0.1:{self.port}/{self._secret}/"

    def close(self) -> None:
        """Hang up on every browser."""
        with patch("rich.print"):
            self.server.stop()

    def _serve(self, serve_scene: Handler, host: str, port: int, **options: Any) -> serve:
        async def route(connection: ServerConnection) -> None:
            assert connection.request
            await (self._serve_panel if self._name(connection.request) == "panel" else serve_scene)(connection)

        self._guarding = True
        log = logging.getLogger(__name__)
        log.addFilter(lambda record: "handshake" not in record.msg)  # Browsers open connections that they never use.
        options.update(process_request=self._answer, max_size=_MAX_MESSAGE_BYTES, logger=log, close_timeout=0.5)
        return serve(route, host, port, **options)

    def _name(self, request: Request) -> str | None:
        """What is asked for, if the secret is right."""
        secret, slash, name = request.path.partition("?")[0].removeprefix("/").partition("/")
        return name if slash and secrets.compare_digest(ascii(secret), ascii(self._secret)) else None

    def _answer(self, connection: ServerConnection, request: Request) -> Response | None:
        """None accepts a socket."""
        host, name = ",".join(request.headers.get_all("Host")), self._name(request)
        origins, wants_socket = request.headers.get_all("Origin"), "Upgrade" in request.headers
        from_here = origins == [f"http://{host}"] or not (origins or wants_socket)
        if name is None or not from_here or not _LOCAL_HOST.fullmatch(host):
            return connection.respond(
                HTTPStatus.FORBIDDEN, "Open the whole link that hazardctl printed for this run.\n"
            )
        if name not in (("panel", "scene") if wants_socket else _TYPES):
            return connection.respond(HTTPStatus.NOT_FOUND, "There is no such page.\n")
        return None if wants_socket else _file(name, host)


def _file(name: str, host: str) -> Response:
    if name == "scene":
        client = Path(viser.__file__).with_name("client") / "build" / "index.html"
        body, policy = client.read_bytes() + _WITHOUT_VISERS_PANEL, _SCENE_POLICY
    else:
        body, policy = Path(__file__).with_name(name or "page.html").read_bytes(), _PAGE_POLICY
    headers = {
        "Content-Type": f"{_TYPES[name]}; charset=utf-8",
        "Content-Length": str(len(body)),
        "Content-Security-Policy": f"default-src 'none'; connect-src ws://{host} data: blob:; {policy}",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
        "Connection": "close",
    }
    return Response(HTTPStatus.OK, "OK", Headers(headers), body)
