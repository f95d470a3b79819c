"""What the Annotate page asks for. A sheet's random key is all that names a recording here."""

from collections.abc import Callable
from functools import wraps

import cv2
import numpy as np
import pandas as pd
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from surgiskill.boxes import XYXY
from surgiskill.errors import InputError, describe
from surgiskill.study import audit, jobs
from surgiskill.study.annotation.edits import apply_edit
from surgiskill.study.annotation.range_clips import make_clip
from surgiskill.study.annotation.sheets import Sheet, find_sheet
from surgiskill.study.annotation.suggestions import follow_sheet, propose_boxes
from surgiskill.study.clips import get_clip
from surgiskill.study.copies import find_playback
from surgiskill.study.people import RATER, RESEARCHER, Person
from surgiskill.study.pictures import list_stills
from surgiskill.study.privacy.masks import read_masked_frames
from surgiskill.study.recordings import get_recording
from surgiskill.study.store import Study
from surgiskill.ui.routes.replies import PRIVATE, apply_edits, person_of, send_copy, send_frames
from surgiskill.ui.served import current_study
from surgiskill.ui.sheets import describe_labels, describe_sheet, describe_signal

_MAX_PROPOSED_FRAMES = 20


def _for_sheet(answer: Callable[..., object]) -> Callable[[Request], Response]:
    """Find the sheet, or refuse. What `answer` gives goes as JSON, unless it is a response."""

    @wraps(answer)
    def route(request: Request) -> Response:
        study, person = current_study(), person_of(request, RATER, RESEARCHER)
        if (sheet := find_sheet(study, person, request.path_params["key"])) is None:
            raise HTTPException(404)
        try:
            found = answer(study, sheet, {**request.query_params, **request.path_params})
        except (InputError, OSError) as error:  # its message can name a file
            cause = describe(error) if person.role == RESEARCHER else "Tell the study's researcher."
            raise HTTPException(409, cause) from error
        except (LookupError, OverflowError, ValueError) as error:
            raise HTTPException(400) from error
        return found if isinstance(found, Response) else JSONResponse(found, headers=PRIVATE)

    return route


@_for_sheet
def content(study: Study, sheet: Sheet, asked: dict) -> dict:
    return describe_sheet(study, sheet, asked["kind"], float(asked["rate"]))


@_for_sheet
def labels(study: Study, *_: object) -> list:
    return describe_labels(study)


@_for_sheet
def video(study: Study, sheet: Sheet, _: dict) -> Response:
    if not sheet.has_video:
        raise HTTPException(404)
    response = send_copy(find_playback(study, sheet.recording_id, sheet.frames))
    audit.record(study, audit.VIEW, "video to annotate", recording=sheet.recording_id)
    return response


@_for_sheet
def frames(study: Study, sheet: Sheet, _: dict) -> object:
    if sheet.has_video:
        return send_frames(get_recording(study, sheet.recording_id), sheet.frames)
    if sheet.is_signal:
        return describe_signal(study, sheet)
    if len(stills := list_stills(study, sheet.recording_id)):
        sizes = stills.loc[sheet.shown, ["width", "height"]].to_numpy().tolist()
    else:
        video = get_recording(study, sheet.recording_id).video
        sizes = [[video.width, video.height]] * len(sheet.shown)
    return {"frames": list(sheet.shown), "sizes": sizes}


@_for_sheet
def picture(study: Study, sheet: Sheet, asked: dict) -> Response:
    """Masked, and encoded afresh, so that it is upright and has no metadata."""
    if sheet.is_signal or asked["frame"] not in sheet.shown:
        raise HTTPException(404)
    ((_, rgb),) = read_masked_frames(study, sheet.recording_id, [asked["frame"]])
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1]
    audit.record(study, audit.VIEW, "pictures to annotate", recording=sheet.recording_id)
    return Response(jpeg.tobytes(), headers=PRIVATE, media_type="image/jpeg")


@_for_sheet
def followed(study: Study, sheet: Sheet, asked: dict) -> list:
    boxes = follow_sheet(study, sheet, range(int(asked["start"]), int(asked["end"])))
    return _rows(boxes, ["frame", "label_id", "track_id", "occluded", "doubt"])


@_for_sheet
def proposed(study: Study, sheet: Sheet, asked: dict) -> list:
    wanted = [int(frame) for frame in asked["frames"].split(",")][:_MAX_PROPOSED_FRAMES]
    return _rows(propose_boxes(study, sheet, wanted), ["frame", "label_id", "score"])


def _rows(boxes: pd.DataFrame, columns: list[str]) -> list:
    return np.round(boxes[[*columns, *XYXY]].to_numpy(float), 2).tolist()


async def save(request: Request) -> Response:
    study, person = current_study(), person_of(request, RATER, RESEARCHER)

    def apply(edit: dict) -> dict:
        if (sheet := find_sheet(study, person, str(edit["sheet"]), writing=True)) is None:
            raise InputError("This work is no longer yours.")
        if "clip" in edit:
            return _make_clip(study, sheet, person, str(edit["clip"]))
        return {"notice": apply_edit(study, sheet, person, edit["changes"], str(edit["id"]))}

    return await apply_edits(request, apply)


def _make_clip(study: Study, sheet: Sheet, person: Person, key: str) -> dict:
    if person.role != RESEARCHER:
        raise InputError("Only a researcher can make a clip.")
    name = make_clip(study, sheet, key)
    jobs.submit(study, "analyze", f"Analysing {name}", clips=[get_clip(study, name).id])
    return {"made": name}
