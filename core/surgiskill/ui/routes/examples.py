"""A released expert example. Its address and its times say nothing of which clip it is."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from surgiskill.study import audit
from surgiskill.study.clips import Clip
from surgiskill.study.copies import find_playback
from surgiskill.study.people import RESEARCHER, TRAINEE
from surgiskill.study.recordings import get_recording
from surgiskill.study.trainees.examples import find_example
from surgiskill.ui.routes.replies import person_of, send_copy, send_frames
from surgiskill.ui.served import current_study


def video(request: Request) -> Response:
    clip = _find(request)
    response = send_copy(find_playback(current_study(), clip.recording_id, clip.frames))
    audit.record(current_study(), audit.VIEW, "example video", clip=clip.id)
    return response


def frames(request: Request) -> Response:
    clip = _find(request)
    return send_frames(get_recording(current_study(), clip.recording_id), clip.frames, blind=True)


def _find(request: Request) -> Clip:
    person_of(request, RESEARCHER, TRAINEE)
    example = find_example(current_study(), key=request.path_params["key"])
    if example is None or not example.with_video:
        raise HTTPException(404)
    return example.clip
