"""A link becomes a cookie."""

import logging
import time
from urllib.parse import parse_qs

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from surgiskill.study import audit, sessions
from surgiskill.study.people import MAX_LINK_DAYS, find_person
from surgiskill.ui.failures import WINDOW_S, Failures
from surgiskill.ui.refusals import refusal
from surgiskill.ui.routes.replies import PRIVATE
from surgiskill.ui.served import cookie_name, current_study, is_encrypted, served_parts

_failures = Failures()


def open_link(request: Request) -> Response:
    """Only a link for this computer has its secret in the query. Others' pages post theirs."""
    token = request.query_params.get("token")
    return refusal(200) if token is None else _sign_in(request, token)


async def post_link(request: Request) -> Response:
    form = parse_qs((await request.body()).decode(errors="replace"))
    return await run_in_threadpool(_sign_in, request, form.get("token", [""])[0])


def sign_out(request: Request) -> Response:
    if request.state.person:
        try:
            sessions.end_session(current_study(), request.cookies[cookie_name()])
        except OSError as error:  # on a full disk, the browser still forgets its cookie
            logging.error("A session could not be ended: %s", error)
    return _with_cookie("", 0)


def _sign_in(request: Request, token: str) -> Response:
    study, before = current_study(), request.state.person
    if (person := find_person(study, token)) is None:
        return _fail(request)
    secret = request.cookies.get(cookie_name(), "")
    try:
        if before and before.id != person.id:  # or their open tabs would go on
            sessions.end_session(study, secret)
        audit.act_as("app", person.id)
        if before and before.id == person.id:
            sessions.renew_session(study, secret, token)
        else:
            secret = sessions.start_session(study, token)
    except OSError:
        return refusal(507)
    return _with_cookie(secret, MAX_LINK_DAYS * 86400)  # it is good for as long as its link


def _fail(request: Request) -> Response:
    address = request.client.host[:45] if request.client else ""  # the longest IPv6 address
    if (left := _failures.add(address, time.monotonic())) < 0:
        response = refusal(429)
        response.headers["retry-after"] = str(WINDOW_S)
        return response
    what = "refused" if left else "refused, and the limit reached"
    audit.record(current_study(), audit.SIGN_IN, what)
    logging.warning("Sign-in from %r %s", address, what)
    return refusal(401)


def _with_cookie(secret: str, seconds: int) -> Response:
    response, path = RedirectResponse("./", 303, PRIVATE), f"{served_parts().path}/"
    response.set_cookie(
        cookie_name(), secret, seconds, path=path, httponly=True, secure=is_encrypted()
    )
    return response
