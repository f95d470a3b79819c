"""A whole recording's timeline and proposals, and researchers' decisions about them."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from surgiskill.boxes import XYXY
from surgiskill.errors import InputError
from surgiskill.labels import colour_of
from surgiskill.study import jobs
from surgiskill.study.motion import proposals
from surgiskill.study.motion.operations import get_operation
from surgiskill.study.people import RESEARCHER
from surgiskill.study.recordings import get_recording
from surgiskill.ui.routes.replies import apply_edits, person_of, send_frames
from surgiskill.ui.served import current_study


def timeline(request: Request) -> Response:
    """With `?boxes`, also each sample's boxes, to stand in for the picture."""
    person_of(request, RESEARCHER)
    study = current_study()
    try:
        operation = get_operation(study, request.path_params["id"])
    except (InputError, OverflowError) as error:
        raise HTTPException(404) from error
    tracks = operation.tracks if "boxes" in request.query_params else operation.tracks[:0]
    lanes = [
        {
            "label": label,
            "colour": colour_of(label),
            "seconds": (own["end_s"] - own["start_s"]).sum(),
            "spans": own[["start_s", "end_s"]].round(2).to_numpy().tolist(),
            "boxes": tracks.loc[tracks["label"] == label, ["frame", *XYXY]].to_numpy(int).tolist(),
        }
        for label, own in operation.use.groupby("label")
    ]
    listed = proposals.propose(study, operation).fillna({"clip": ""})
    others = proposals.list_other_clips(study, operation.recording)
    return send_frames(
        operation.recording,
        range(len(operation.recording.timeline.times)),
        lanes=lanes,
        others=[[frames.start, frames.stop] for frames in others],
        hold_s=1 / operation.rate_hz,
        proposals=listed[["key", "start_frame", "end_frame", "state", "clip"]].to_dict("records"),
    )


async def decide(request: Request) -> Response:
    person, study = person_of(request, RESEARCHER), current_study()

    def apply(edit: dict) -> dict:
        recording = get_recording(study, request.path_params["id"])
        frames = range(edit["start_frame"], edit["end_frame"])
        key, edit_id = str(edit["key"]), str(edit["id"])
        row = proposals.decide(study, recording, key, edit["state"], frames, person, edit_id)
        if row["clip_id"]:
            jobs.submit(study, "analyze", f"Analysing {row['clip']}", clips=[row["clip_id"]])
        return {"clip": row["clip"]}

    return await apply_edits(request, apply)
