"""Highlights: which moments of a trial, and which gestures, raised or lowered its score."""

import streamlit as st

from surgiskill.resources import ROOT
from surgiskill.skill.data import KINEMATICS, VIDEO
from surgiskill.skill.highlights import HIGHLIGHT_MODELS
from surgiskill.study.clips import get_clip, list_clips
from surgiskill.study.people import TRAINEE
from surgiskill.study.rating.items import list_items
from surgiskill.study.skill.highlights import find_highlights
from surgiskill.study.trainees.attempts import list_attempts
from surgiskill.ui.downloads import download_table
from surgiskill.ui.highlights import describe_rating, show_by_gesture
from surgiskill.ui.player.highlighting import play_highlights
from surgiskill.ui.session import current_person, literal, open_study, point_to

NAMES = {
    "best": "best: time, travel and roughness",
    "dct": "dct: the paper's, made stable",
    "paper": "paper: as published",
}

study, person = open_study(TRAINEE), current_person()
is_trainee = person.role == TRAINEE
st.title("Highlights")
clips = list_attempts(study, person)[::-1] if is_trainee else list_clips(study).eval("title = clip")
clips = clips.assign(has_paths=clips["has_video"] & clips["analysis_id"].notna())
if (clips := clips.query("has_signals or has_paths").set_index("clip")).empty:
    needed = "Highlights need a clip with kinematics, or with a video that has been analysed."
    point_to("feedback" if is_trainee else "tracking", needed)
    st.stop()
if is_trainee:  # of choices that read the same, only the last can be chosen
    is_twin, tasks = clips["title"].duplicated(keep=False), clips["task"].str.replace("_", " ")
    longer = clips["title"] + " (" + tasks + " " + clips["attempt"].astype(str) + ")"
    clips["title"] = clips["title"].mask(is_twin, longer)

with st.container(horizontal=True):
    name = st.selectbox(
        "Clip",
        clips.index,
        format_func=clips["title"].to_dict().get,
        key="trial",
        bind="query-params",
        width=320,
    )
    clip, model, source = get_clip(study, name), "best", None
    items = [item.name for item in list_items(study, clip.task)]
    target = st.selectbox("Rating", items, width=240) if len(items) > 1 else None
    if not is_trainee:
        model = st.selectbox("Model", HIGHLIGHT_MODELS, format_func=NAMES.__getitem__, width=300)
        if clips.loc[name, ["has_signals", "has_paths"]].all():
            source = st.selectbox("Source", [KINEMATICS, VIDEO], width=160)

found = find_highlights(
    study, clip.id, model=model, target=target, source=source, fit_score=not is_trainee
)
found = found.for_trainee() if is_trainee else found
rating = describe_rating(study, clip, target or next(iter(items), ""), released=is_trainee)
# Feedback gives the newest model's estimate, which may be from the video.
has_both = is_trainee and clips.loc[name, ["has_signals", "has_paths"]].all()
st.info(literal(f"{'From the sensors alone. ' * bool(has_both)}{found.score} {rating}"))
if not found.is_stable:
    st.warning(
        "The paper's formula is ill-conditioned on a trial this short, so ignore these impacts."
    )
play_highlights(study, clip, found)
curve = (
    "The curve is each window's impact in points: below zero, it lowered the score. Click it, or a "
    f"moment, to jump there. The model is {found.model}. It cannot see every error."
)
shown = f"There are no impacts: {found.missing}." if found.missing else curve
st.caption(literal(f"{shown} {found.comparison.describe()}"))
show_by_gesture(found)
if not is_trainee:
    with st.container(horizontal=True):
        if not found.missing:
            download_table(study, "impact.csv", lambda: found.impacts)
        if not found.comparison.missing:
            download_table(study, "differences.csv", lambda: found.comparison.differences)
        if st.button("Correct the gestures" if len(found.gestures) else "Mark the gestures"):
            st.session_state["open clip"] = clip.name
            st.switch_page(ROOT / "pages" / "annotate.py")
