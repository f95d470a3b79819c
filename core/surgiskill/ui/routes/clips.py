"""Videos and tracks for researchers, and for a trainee's own clips."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from surgiskill.errors import InputError
from surgiskill.labels import COLOURS, colour_of
from surgiskill.study import audit
from surgiskill.study.access import may_see_clip, may_see_copy
from surgiskill.study.clips import get_clip
from surgiskill.study.copies import recording_of
from surgiskill.study.motion.analyses import find_analysis, get_camera, get_tracks, relabel_track
from surgiskill.study.people import RESEARCHER, TRAINEE
from surgiskill.study.recordings import get_recording
from surgiskill.track.poses import pixel_poses
from surgiskill.ui.routes.replies import apply_edits, person_of, send_copy, send_frames
from surgiskill.ui.served import current_study
from surgiskill.video.overlay import TRAIL_S, fill_frames


def video(request: Request) -> Response:
    person, copy_id = person_of(request, RESEARCHER, TRAINEE), request.path_params["id"]
    name = "overlay.mp4" if "download" in request.query_params else None
    study = current_study()
    response = send_copy(copy_id if may_see_copy(study, person, copy_id) else None, name)
    action = audit.EXPORT if name else audit.VIEW
    audit.record(study, action, "video", recording=recording_of(study, copy_id))
    return response


def recording_frames(request: Request) -> Response:
    person_of(request, RESEARCHER)
    try:
        recording = get_recording(current_study(), request.path_params["id"])
    except (InputError, OverflowError) as error:
        raise HTTPException(404) from error
    return send_frames(recording, range(len(recording.timeline.times)), tracks=[])


def clip_frames(request: Request) -> Response:
    """The clip's frame times, each track's box on every frame, and the camera's poses."""
    study, person = current_study(), person_of(request, RESEARCHER, TRAINEE)
    try:
        clip = get_clip(study, request.path_params["id"])
        recording = get_recording(study, clip.recording_id)
    except (InputError, OverflowError) as error:
        raise HTTPException(404) from error
    if not may_see_clip(study, person, clip.id):
        raise HTTPException(404)
    analysed = "tracks" not in request.query_params and find_analysis(study, clip.id) is not None
    shown = fill_frames(get_tracks(study, clip.id), recording.timeline) if analysed else []
    tracks = [
        {
            "id": track.track_id,
            "label": track.label,
            "first": track.first_frame,
            "boxes": track.boxes.round(1).ravel().tolist(),
        }
        for track in shown
    ]
    colours = {label: colour_of(label) for label in [*COLOURS, *(track.label for track in shown)]}
    camera, video = get_camera(study, clip.id) if analysed else None, recording.video
    poses = (
        None
        if camera is None
        else {
            "frames": camera["frame"].tolist(),
            "values": pixel_poses(camera, video.width, video.height).tolist(),
        }
    )
    return send_frames(
        recording, clip.frames, tracks=tracks, poses=poses, colours=colours, trail_s=TRAIL_S
    )


async def relabel(request: Request) -> Response:
    person, clip_id = person_of(request, RESEARCHER), request.path_params["id"]

    def apply(edit: dict) -> None:
        track, label = int(edit["track"]), edit["label"]
        relabel_track(
            current_study(), clip_id, track, label, person=person, edit_id=str(edit["id"])
        )

    return await apply_edits(request, apply)
