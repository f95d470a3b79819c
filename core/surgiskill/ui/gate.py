"""Let only signed-in people through, on every HTTP request and WebSocket."""

import base64
import hashlib
import re
from pathlib import Path

import streamlit
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from surgiskill.study import audit
from surgiskill.study.people import RESEARCHER, TRAINEE, Person
from surgiskill.study.trainees.uploads import MAX_MB, MB
from surgiskill.ui.refusals import PAGE, refusal
from surgiskill.ui.served import is_encrypted, person_from, served_parts

_OPEN_PATHS = {"/signin", "/signout", "/_stcore/health"}
# Streamlit's own downloads, uploads and statistics. Our routes each name their roles.
_UPLOAD_PATH = "/_stcore/upload_file"
_RESEARCHER_PATHS = ("/media", _UPLOAD_PATH, "/_stcore/metrics")
_UNUSED_PATHS = ("/auth/", "/oauth2callback", "/component/", "/_stcore/bidi-", "/_stcore/agent/")
# Streamlit's "Connection error" dialog would lock a page whose work can go on offline.
_HOST_CONFIG = {"allowedOrigins": [], "metricsUrl": "off", "blockErrorDialogs": True}


def _script_hashes(*pages: str) -> str:
    scripts = re.findall("<script>(.*?)</script>", "".join(pages), re.S)
    digests = [base64.b64encode(hashlib.sha256(each.encode()).digest()) for each in scripts]
    return " ".join(f"'sha256-{digest.decode()}'" for digest in digests)


_INDEX = (Path(streamlit.__file__).parent / "static" / "index.html").read_text(encoding="utf-8")
_HEADERS = {
    # Whatever ends up in a page, the browser talks to this server only, and markup runs no script.
    "content-security-policy": (
        "default-src 'self' blob: data:; style-src 'self' 'unsafe-inline'; "
        f"script-src 'self' 'unsafe-eval' blob: {_script_hashes(PAGE, _INDEX)}; "
        "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    # A page of another host in the hospital's domain is sent the cookie, and could play a video.
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "strict-origin",  # proxies log it, and a page's address can name a clip
    "x-content-type-options": "nosniff",
}


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                _add_headers(message)
            await send(message)

        scope["root_path"] = served_parts().path  # the routes are matched after it
        connection = HTTPConnection(scope)
        person = await run_in_threadpool(person_from, connection.cookies)
        connection.state.person = person
        audit.act_as("app", person.id if person else None)
        answer: ASGIApp = self._app
        if own := _own_answer(connection, person):
            answer = own if scope["type"] == "http" else WebSocketClose(1008)
        await answer(scope, receive, send_with_headers)


def _own_answer(connection: HTTPConnection, person: Person | None) -> Response | None:
    """None lets the request through."""
    root, whole = connection.scope["root_path"], connection.scope["path"]
    path = whole.removeprefix(root)
    if not path:
        return RedirectResponse(f"{root}/")
    if not whole.startswith(f"{root}/"):
        return PlainTextResponse(f"surgiskill is under {root}/. A proxy must keep that path.", 404)
    if _is_foreign(connection, path):
        return refusal(403)
    if path in _OPEN_PATHS:
        return None
    if person is None:
        return refusal(401)
    if path.startswith(_UNUSED_PATHS):
        return Response(status_code=404)
    if path.startswith(_RESEARCHER_PATHS) and person.role != RESEARCHER:
        is_upload = person.role == TRAINEE and path.startswith(_UPLOAD_PATH)
        return None if is_upload and _is_small(connection) else refusal(403)
    return JSONResponse(_HOST_CONFIG) if path == "/_stcore/host-config" else None


def _is_foreign(connection: HTTPConnection, path: str) -> bool:
    """Whether a page of another origin asks. All that it may do is link to one of our pages.

    Browsers send at least one of these headers with each write and WebSocket.
    """
    headers, served = connection.headers, served_parts()
    if "origin" in headers:
        hosts = served.netloc, headers.get("host")
        return headers["origin"] not in [f"{served.scheme}://{host}" for host in hosts]
    is_link = (
        connection.scope.get("method") == "GET"
        and headers.get("sec-fetch-dest") == "document"
        and not path.startswith(("/api/", "/signout"))
    )
    return headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_link


def _is_small(connection: HTTPConnection) -> bool:
    """Streamlit holds an upload in memory, and only the browser heeds a widget's own limit."""
    length = connection.headers.get("content-length", "0")
    return "transfer-encoding" not in connection.headers and int(length) <= (MAX_MB + 1) * MB


def _add_headers(message: Message) -> None:
    headers = MutableHeaders(scope=message)
    headers.update(_HEADERS)
    headers.setdefault("cache-control", "no-store")  # Streamlit's own pictures are of patients too
    for i, (name, value) in enumerate(headers.raw if is_encrypted() else []):
        if name == b"set-cookie" and b"; Secure" not in value:  # Streamlit cannot see our TLS
            headers.raw[i] = name, value + b"; Secure"
