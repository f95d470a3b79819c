"""Let only signed-in people through, on every HTTP request and WebSocket."""

from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from surgiskill.study.people import RESEARCHER, TRAINEE, Person
from surgiskill.study.uploads import MAX_MB, MB
from surgiskill.ui.served import person_from, served_address

_OPEN_PATHS = {"/signin", "/signout", "/_stcore/health"}
# Streamlit's own downloads, uploads and statistics. Our routes each name their roles.
_UPLOAD_PATH = "/_stcore/upload_file"
_RESEARCHER_PATHS = ("/media", _UPLOAD_PATH, "/_stcore/metrics")
# Streamlit's "Connection error" dialog would lock a page whose work can go on offline.
_HOST_CONFIG = {"allowedOrigins": [], "metricsUrl": "off", "blockErrorDialogs": True}
_HEADERS = {
    # Whatever ends up in a page, the browser talks to this server only.
    "content-security-policy": (
        "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; "
        "form-action 'self'; frame-ancestors 'none'"
    ),
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
SIGN_IN_PAGE = """<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">
<title>surgiskill</title>
<body style="font: 1.1rem/1.5 system-ui; max-width: 32rem; margin: 20vh auto; padding: 1rem">
<h1>Sign in with your link</h1>
<p>You are not signed in. Open the link that you were sent. If it has expired or been revoked, ask
the study's researcher for a new one.</p>
<p>If you run this study, the terminal that started surgiskill shows your link.</p></html>"""


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        connection, answer = HTTPConnection(scope), self._app
        if scope["path"] not in _OPEN_PATHS:
            person = await run_in_threadpool(person_from, connection.cookies)
            if person is None or not _may_pass(person, connection):
                refusal = HTMLResponse(SIGN_IN_PAGE, 403 if person else 401)
                answer = refusal if scope["type"] == "http" else WebSocketClose(1008)
            elif scope["path"] == "/_stcore/host-config":
                answer = JSONResponse(_HOST_CONFIG)
            connection.state.person = person
        await answer(scope, receive, send_with_headers)


def _may_pass(person: Person, connection: HTTPConnection) -> bool:
    # A page on another port of this computer would be sent the cookie too.
    origin, host = connection.headers.get("origin"), connection.headers.get("host")
    is_own_page = origin in (None, served_address()) or urlsplit(origin).netloc == host
    is_reserved = connection.scope["path"].startswith(_RESEARCHER_PATHS)
    is_allowed = person.role == RESEARCHER or (
        person.role == TRAINEE and _is_small_upload(connection)
    )
    return is_own_page and (is_allowed or not is_reserved)


def _is_small_upload(connection: HTTPConnection) -> bool:
    """Streamlit holds an upload in memory, and only the browser heeds a widget's own limit."""
    length = connection.headers.get("content-length", "0")
    return (
        connection.scope["path"].startswith(_UPLOAD_PATH)
        and "transfer-encoding" not in connection.headers
        and int(length) <= (MAX_MB + 1) * MB
    )
