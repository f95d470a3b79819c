"""The player over a clip's impacts and gestures."""

import streamlit as st

from surgiskill.skill.highlights import Highlights
from surgiskill.study.clips import Clip, list_clips
from surgiskill.study.signals import find_signal
from surgiskill.study.store import Study
from surgiskill.ui.player import _find_video, _read
from surgiskill.ui.timeline import describe_paths, describe_timeline


def play_highlights(study: Study, clip: Clip, found: Highlights) -> None:
    """Without a video, the clip's tool paths move instead."""
    data = describe_timeline(found)
    if not list_clips(study, only=clip.id)["has_video"].item():
        kept = find_signal(study, clip.id)
        data |= describe_paths(kept.load(study), kept)
    elif video := _find_video(study, clip.recording_id, clip.frames):
        data |= {"video": video, "frames": f"api/clips/{clip.id}/frames?tracks=no"}
    else:
        return
    player = st.components.v2.component(
        "surgiskill_highlights",
        html=f'<div class="highlights">{_read("player.html", "highlights.html")}</div>',
        css=_read("player.css", "highlights.css"),
        js=_read("player.js", "clock.js", "paths.js", "highlights.js"),
    )
    player(key=f"highlights-{clip.id}", data=data)
