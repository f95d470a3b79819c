"""The player over a whole recording, as raters get it."""

from surgiskill.study.store import Study
from surgiskill.ui.player import _find_video, _play


def play_masked(study: Study, recording_id: int, frames: int) -> None:
    if video := _find_video(study, recording_id, range(frames), masked=True):
        data = {"video": video, "frames": f"api/recordings/{recording_id}/frames"}
        _play(study, recording_id, range(frames), data, f"masked-{video}")
