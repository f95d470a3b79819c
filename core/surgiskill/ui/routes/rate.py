"""What the Rate page asks for. An assignment's random key is all that names a clip here."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from surgiskill.rating.answers import Answer
from surgiskill.study import audit
from surgiskill.study.copies import find_playback
from surgiskill.study.people import RATER, RESEARCHER
from surgiskill.study.rating.assignments import find_range, get_queue, save_answer
from surgiskill.study.recordings import get_recording
from surgiskill.ui.routes.replies import (
    PRIVATE,
    apply_edits,
    behind_saves,
    person_of,
    send_copy,
    send_frames,
)
from surgiskill.ui.served import current_study


@behind_saves
def queue(request: Request) -> Response:
    found = get_queue(current_study(), person_of(request, RATER, RESEARCHER))
    return JSONResponse(vars(found), headers=PRIVATE)


async def save(request: Request) -> Response:
    study, person = current_study(), person_of(request, RATER, RESEARCHER)

    def apply(edit: dict) -> dict | None:
        key, answer, undo = str(edit["key"]), Answer(**edit["answer"]), bool(edit.get("undo"))
        reference = save_answer(study, person, key, answer, str(edit["id"]), undo=undo)
        return {"reference": reference} if reference else None

    return await apply_edits(request, apply)


@behind_saves
def video(request: Request) -> Response:
    recording_id, shown = _range(request)
    response = send_copy(find_playback(current_study(), recording_id, shown))
    audit.record(current_study(), audit.VIEW, "video to rate", recording=recording_id)
    # A file's own date and tag would give away a repeat, and the order in which clips were cut.
    response.headers["etag"] = f'"{request.path_params["key"]}"'
    response.headers["last-modified"] = "Thu, 01 Jan 1970 00:00:00 GMT"
    return response


@behind_saves
def frames(request: Request) -> Response:
    recording_id, shown = _range(request)
    return send_frames(get_recording(current_study(), recording_id), shown, blind=True)


def _range(request: Request) -> tuple[int, range]:
    person = person_of(request, RATER, RESEARCHER)
    if (found := find_range(current_study(), person, request.path_params["key"])) is None:
        raise HTTPException(404)
    return found
