"""The video player: exact to the frame, with tracks or a rating form."""

import functools
from pathlib import Path
from typing import Any

import streamlit as st

from surgiskill.rating.answers import FLAGS, MAX_COMMENT, MAX_COMMENTS
from surgiskill.study.clips import Clip, list_clips
from surgiskill.study.copies import ask_for_playback, find_playback
from surgiskill.study.people import RESEARCHER, Person
from surgiskill.study.store import Study
from surgiskill.ui.session import current_person

_REFRESH_S = 0.5


@functools.cache
def _read(*names: str) -> str:
    return "\n".join((Path(__file__).parent / name).read_text(encoding="utf-8") for name in names)


def _outbox(study: Study, person: Person, path: str) -> str:
    """Edits wait in the browser under this address, so it tells studies and people apart."""
    return f"{path}?study={study.id}&person={person.id}"


def play_clip(
    study: Study, clip: Clip, *, version: str = "", seek: int | None = None, steady: bool = False
) -> None:
    """Play a clip with its tracks, which a click relabels. A new `version` loads them again."""
    data = {"frames": f"api/clips/{clip.id}/frames?v={version}", "seek": seek, "steady": steady}
    if list_clips(study, only=clip.id)["has_boxes"].item():
        data["video"] = None  # its boxes move on a black stage
    if (person := current_person()).role == RESEARCHER:
        data["relabel"] = _outbox(study, person, f"api/clips/{clip.id}/relabel")
    _play(study, clip.recording_id, clip.frames, data, f"clip-{clip.id}")


def mark_range(study: Study, recording_id: int, frames: int) -> tuple[float | None, float | None]:
    """Play a whole recording, and give the start and end that the person has marked."""
    data = {"frames": f"api/recordings/{recording_id}/frames", "marking": True}
    state = _play(study, recording_id, range(frames), data, f"recording-{recording_id}")
    marks = state.get("marks") or {}
    return marks.get("start"), marks.get("end")


def rate_clips(study: Study, person: Person) -> None:
    """The person's clips, one after another. From here on it talks to the routes alone."""
    form = st.components.v2.component(
        "surgiskill_rate",
        html=_read("rate.html"),
        css=_read("player.css", "rate.css"),
        js=_read("outbox.js", "player.js", "rate.js"),
    )
    data = {"address": _outbox(study, person, "api/rate"), "player": _read("player.html")}
    limits = {"flags": FLAGS, "max_comment": MAX_COMMENT, "max_comments": MAX_COMMENTS}
    form(key="rate", data=data | limits)


def _find_video(
    study: Study, recording_id: int, frames: range, *, masked: bool = False
) -> str | None:
    """The playback copy's address. Until there is one, the page says so and waits."""
    if copy_id := find_playback(study, recording_id, frames, masked=masked):
        return f"api/videos/{copy_id}"
    st.fragment(_wait_for_copy, run_every=_REFRESH_S)(study, recording_id, frames, masked)
    return None


def _play(study: Study, recording_id: int, frames: range, data: dict, key: str) -> Any:
    if "video" not in data:
        if (video := _find_video(study, recording_id, frames)) is None:
            return {}
        data = data | {"video": video}
    player = st.components.v2.component(
        "surgiskill_player",
        html=_read("player.html"),
        css=_read("player.css"),
        js=_read("outbox.js", "player.js", "clock.js", "tracks.js"),
    )
    return player(
        key=key,
        data=data,
        on_marks_change=lambda: None,
        on_saved_change=lambda: None,
    )


def _wait_for_copy(study: Study, recording_id: int, frames: range, masked: bool) -> None:
    current_person()
    state = ask_for_playback(study, recording_id, frames, masked=masked)
    if state == "ready":
        st.rerun()
    elif state == "waiting":
        st.info("The video is being prepared for the browser. This happens once.")
    else:
        st.warning("The video has not been prepared for the browser.")
        if st.button("Prepare the video"):
            ask_for_playback(study, recording_id, frames, masked=masked, again=True)
            st.rerun()
