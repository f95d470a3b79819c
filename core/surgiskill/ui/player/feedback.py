"""A trainee's feedback, around players of their attempt and of the expert example."""

import hashlib
import json

import streamlit as st

from surgiskill.feedback.report import STYLE, render_body
from surgiskill.feedback.summary import Feedback
from surgiskill.study.clips import Clip, get_clip, list_clips
from surgiskill.study.signals import list_signals
from surgiskill.study.store import Study
from surgiskill.study.trainees.attempts import find_shift
from surgiskill.study.trainees.examples import find_example
from surgiskill.ui.player import _find_video, _read
from surgiskill.ui.timeline import describe_paths

_TRAIL_S = 8  # about a gesture


def play_feedback(study: Study, feedback: Feedback) -> None:
    clip = get_clip(study, feedback.clip_id)
    with st.container():  # always there, so that the players keep their place as videos arrive
        sides = {"own": _describe_own(study, clip), "example": _describe_example(study, clip)}
    players = {name: side for name, side in sides.items() if side}
    data = {
        "html": render_body(feedback, list(players), _read("player.html")),
        "players": players,
        "steps": [vars(step) for step in feedback.steps],
    }
    # All sessions share what is registered here, so whatever is personal goes in `data`.
    component = st.components.v2.component(
        "surgiskill_feedback",
        html='<div class="shown"></div>',
        css=_read("player.css", str(STYLE), "feedback.css"),
        js=_read("player.js", "clock.js", "paths.js", "feedback.js"),
    )
    version = hashlib.sha256(json.dumps([clip.id, data["html"]]).encode()).hexdigest()
    component(key=f"feedback-{version}", data=data)


def _describe_own(study: Study, clip: Clip) -> dict | None:
    if not list_clips(study, only=clip.id)["has_video"].item():
        return _describe_signal(study, clip)
    video = _find_video(study, clip.recording_id, clip.frames)
    return {"video": video, "frames": f"api/clips/{clip.id}/frames?tracks=no"} if video else None


def _describe_example(study: Study, own: Clip) -> dict | None:
    if (example := find_example(study, task=own.task)) is None:
        return None
    if not example.with_video:
        return _describe_signal(study, example.clip)
    if not _find_video(study, example.clip.recording_id, example.clip.frames, masked=True):
        return None
    return {part: f"api/examples/{example.key}/{part}" for part in ("video", "frames")}


def _describe_signal(study: Study, clip: Clip) -> dict | None:
    """`start_s` is the time in the clip of the first point."""
    if (kept := list_signals(study, only=clip.id).get(clip.id)) is None:
        return None
    start_s = kept.frames.start / kept.hz + find_shift(study, clip)
    side = describe_paths(kept.load(study), kept)
    paths = side["paths"]
    paths["trail"] = round(_TRAIL_S * kept.hz / paths["step"])
    return side | {"first": 0, "start_s": start_s}
