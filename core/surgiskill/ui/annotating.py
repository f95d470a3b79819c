"""The Annotate page's views of sheets and labels."""

import streamlit as st

from surgiskill.labels import KINDS
from surgiskill.study.annotation import labels
from surgiskill.study.annotation.drawn import get_frames
from surgiskill.study.annotation.layers import list_layers, open_own_layer
from surgiskill.study.annotation.range_clips import make_clips
from surgiskill.study.annotation.ranges import get_ranges
from surgiskill.study.annotation.sheets import BOXES, OPEN, RETURNED, Sheet, list_places, open_sheet
from surgiskill.study.clips import get_clip
from surgiskill.study.copies import ask_for_playback
from surgiskill.study.people import Person
from surgiskill.study.pictures import list_folders
from surgiskill.study.store import Study
from surgiskill.ui.jobs import start
from surgiskill.ui.player.annotating import annotate
from surgiskill.ui.session import literal, point_to
from surgiskill.video.timeline import DEFAULT_RATE_HZ, MAX_RATE_HZ
from surgiskill.words import count

RATES = {1.0: "1 a second", DEFAULT_RATE_HZ: "5 a second", float(MAX_RATE_HZ): "All"}
STATE_WORDS = {"open": "to do", "submitted": "handed in", "returned": "sent back"}


def show_sheet(study: Study, person: Person, kind: str) -> None:
    """Any clip, video or folder, in the researcher's own layer or another's."""
    if not (places := list_places(study, kind)):
        more = "a folder of pictures" if kind == BOXES else "kinematics"
        point_to("study", f"There is nothing to annotate yet. Add videos, or {more}.")
        return
    bar, seek = st.container(horizontal=True, vertical_alignment="bottom"), None
    if wanted := st.session_state.pop("open frame", None):
        seek = _open_frame(study, places, *wanted)
    if (wanted := st.session_state.pop("open clip", None)) in places:
        st.session_state["place"] = wanted
    place = bar.selectbox("Clip or video", places, key="place", persist_state="session", width=360)
    chosen = places[place]
    layer_id = _choose_layer(study, person, chosen[0], kind, bar)
    rate_hz = DEFAULT_RATE_HZ
    if kind == BOXES and chosen[0] not in list_folders(study).index:
        rate_hz = bar.selectbox("Frames to do", RATES, 1, RATES.__getitem__, width=160)
    annotate(study, open_sheet(study, layer_id, *chosen), kind, rate_hz, seek)
    if kind != BOXES:
        _offer_clips(study)


def _open_frame(study: Study, places: dict, recording_id: int, frame: int) -> int:
    """Choose the shortest place that has the frame, and the layer that counts there."""
    holding = [
        name for name, (i, frames) in places.items() if i == recording_id and frame in frames
    ]
    st.session_state["place"] = min(holding, key=lambda name: len(places[name][1]))
    for layer_id in get_frames(study, [recording_id]).query("frame == @frame")["layer_id"]:
        st.session_state[f"layer {BOXES} {recording_id}"] = layer_id
    return frame


def _choose_layer(
    study: Study,
    person: Person,
    recording_id: int,
    kind: str,
    bar: st.delta_generator.DeltaGenerator,
) -> int:
    """The person's own, or a file's where only that has this kind of work. Others' on request."""
    layers = list_layers(study, recording_id)
    if (own := st.session_state.get("own layer")) is None:
        own = st.session_state["own layer"] = open_own_layer(study, person)
    names = {own: "Mine"} | layers["name"].drop(own, errors="ignore").to_dict()
    used = layers[layers["frames" if kind == BOXES else "ranges"] > 0]
    files = used.index[used["person_id"].isna()]
    first = own if own in used.index or files.empty else files[0]
    key = f"layer {kind} {recording_id}"
    st.session_state.setdefault(key, first)
    return bar.selectbox("Whose work", names, format_func=names.__getitem__, key=key, width=240)


def _offer_clips(study: Study) -> None:
    with st.popover("Make clips from all ranges", on_change="rerun", key="all clips") as popover:
        if not popover.open:
            return
        counts = get_ranges(study)["label"].value_counts()
        label = st.selectbox("Label", counts.index, format_func=lambda x: f"{x} ({counts[x]})")
        if st.button("Make and analyse them", disabled=label is None) and label:
            clips = [get_clip(study, name).id for name in make_clips(study, label)]
            start("analyze", f"Analysing {count(len(clips), 'clip')}", clips=clips)


def show_own_work(study: Study, sheets: list[Sheet]) -> None:
    """What batches have given the person. Nothing here names a clip, a file or a surgeon."""
    waiting = [i for i, sheet in enumerate(sheets) if sheet.state in (OPEN, RETURNED)]
    states = [STATE_WORDS.get(sheet.state, sheet.state) for sheet in sheets]
    names = [f"Part {i} of {len(sheets)}: {state}" for i, state in enumerate(states, 1)]
    number = st.selectbox(
        "Your work",
        range(len(sheets)),
        next(iter(waiting), None),
        names.__getitem__,
        key=f"part {waiting}",  # handing one in moves on to the next
        placeholder="Look at a part again",
        width=320,
    )
    if number is None:
        st.success("All your work is handed in. Thank you.")
        return
    if (sheet := sheets[number]).state == RETURNED:
        st.warning(literal(f"Sent back: {sheet.note or 'please look at it again.'}"))
    annotate(study, sheet.key, str(sheet.kind))
    for following in [sheets[i] for i in waiting if i > number and sheets[i].has_video][:1]:
        ask_for_playback(study, following.recording_id, following.frames)


def show_labels(study: Study) -> None:
    left, right = st.columns([2, 1])
    kind = right.selectbox("Kind", KINDS, format_func=lambda name: f"{name.title()}s")
    listed = labels.list_vocabulary(study).query("kind == @kind").drop(columns="kind")
    left.dataframe(listed, hide_index=True, column_config={"is_removed": "removed"})
    with right:
        chosen = st.selectbox("Label", listed["label"], index=None)
        name = st.text_input("New name", max_chars=labels.MAX_NAME)
        with st.container(horizontal=True):
            add = st.button("Add", disabled=not name)
            rename = st.button("Rename", disabled=not (name and chosen))
            remove = st.button("Remove", disabled=not chosen)
        st.caption(
            "Renaming a label to another's name merges them. A removed label is no longer "
            "offered, and the work that has it is kept."
        )
    if add:
        labels.add_label(study, kind, name)
    elif rename and chosen:
        labels.rename_label(study, kind, chosen, name)
    elif remove and chosen:
        labels.remove_label(study, kind, chosen)
    if add or rename or remove:
        st.rerun()
