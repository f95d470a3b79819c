"""What the routes share."""

import logging
from collections.abc import Awaitable, Callable

import numpy as np
from anyio import CapacityLimiter, to_thread
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response

from surgiskill.errors import InputError, describe, is_disk_full
from surgiskill.study.copies import copy_path
from surgiskill.study.people import Person
from surgiskill.study.recordings import Recording
from surgiskill.ui.served import current_study

PRIVATE = {"cache-control": "no-store"}
_FETCHES = CapacityLimiter(2)


def behind_saves(route: Callable[[Request], Response]) -> Callable[[Request], Awaitable[Response]]:
    """For what pages fetch ahead of need. Few run at once, so that in a rush saves stay quick."""

    async def queued(request: Request) -> Response:
        return await to_thread.run_sync(route, request, limiter=_FETCHES)

    return queued


def person_of(request: Request, *roles: str) -> Person:
    """Who asks. They must have one of the roles, and be who the page was drawn for."""
    person = request.state.person
    meant = {"person": str(person.id), "study": current_study().id}
    is_other = any(request.query_params.get(name, own) != own for name, own in meant.items())
    if person.role not in roles or is_other:
        raise HTTPException(403)
    return person


def send_copy(copy_id: str | None, name: str | None = None) -> Response:
    """A playback copy, streamed from disk, with Range requests."""
    if copy_id is None or (path := copy_path(current_study(), copy_id)) is None:
        raise HTTPException(404)
    return FileResponse(path, media_type="video/mp4", headers=PRIVATE, filename=name)


def send_frames(
    recording: Recording, frames: range, *, blind: bool = False, **more: object
) -> Response:
    """`times` has one entry more than there are frames. A `blind` range starts from 0."""
    timeline = recording.timeline
    times = np.append(timeline.times[frames.start : frames.stop], timeline.time_at(frames.stop))
    content = {
        "width": recording.video.width,
        "height": recording.video.height,
        "first": 0 if blind else frames.start,
        "times": (times - times[0] * blind).round(5).tolist(),
    }
    return JSONResponse(content | more, headers=PRIVATE)


async def apply_edits(request: Request, apply: Callable[[dict], dict | None]) -> Response:
    """Take a list of edits in order, and reply to each, with an `error` if it was refused.

    If one cannot be stored, none is acknowledged: the browser keeps them, and sends them again.
    """

    def reply(edit: dict) -> dict:
        try:
            return apply(edit) or {}
        except InputError as error:
            return {"error": str(error).encode(errors="replace").decode()}  # half a character
        except AttributeError, LookupError, OverflowError, TypeError, ValueError:
            return {"error": "The edit was not understood."}

    try:
        edits = await request.json()
    except RecursionError, ValueError:
        edits = None
    if not isinstance(edits, list):
        raise HTTPException(400, "Send a list of edits.")
    try:
        return JSONResponse(await run_in_threadpool(lambda: [reply(edit) for edit in edits]))
    except OSError as error:
        logging.error("Not saved yet: %s", describe(error))
        if is_disk_full(error):
            raise HTTPException(507, "Not saved: the server's disk is full.") from error
        raise HTTPException(503, "Not saved: the study cannot be written to.") from error
