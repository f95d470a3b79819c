"""The page for someone who is not let in. It also hands a link's secret to the server."""

from html import escape
from pathlib import Path
from string import Template

from starlette.responses import HTMLResponse

PAGE = Path(__file__).with_name("signin.html").read_text(encoding="utf-8")
_NEW_LINK = "If it has expired or been revoked, ask the study's researcher for a new one."
_SIGN_IN = "Sign in with your link", f"Open the link that you were sent. {_NEW_LINK}"
_WORDS = {
    200: _SIGN_IN,
    401: _SIGN_IN,
    403: ("Not allowed", "This is not for your role, or a page of another site asked for it."),
    429: ("Too many wrong links", f"A good link still works, if it is whole. {_NEW_LINK}"),
    507: ("Nobody can sign in now", "The study cannot be written to. Tell its researcher."),
}


def refusal(status: int) -> HTMLResponse:
    title, text = map(escape, _WORDS[status])
    page = Template(PAGE).substitute(title=title, text=text)
    return HTMLResponse(page, status, {"cache-control": "no-store"})
