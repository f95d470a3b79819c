"""Study: add videos and ratings, cut clips, and keep their details right."""

from pathlib import Path

import streamlit as st

from surgiskill.study.clips import (
    DEFAULT_TASK,
    MAX_TEXT,
    cut_clip,
    edit_clips,
    get_clip,
    list_clips,
    list_tasks,
    remove_clip,
)
from surgiskill.study.rating.items import list_items
from surgiskill.study.rating.ratings import get_consensus
from surgiskill.study.recordings import list_recordings
from surgiskill.ui.downloads import download_table
from surgiskill.ui.jobs import paths_to_import, start
from surgiskill.ui.player import mark_range
from surgiskill.ui.safekeeping import show_safekeeping
from surgiskill.ui.session import literal, open_study, showing_errors
from surgiskill.ui.show import show_tabs

EDITABLE = ["task", "surgeon", "operation", "level"]
JOINING = {
    "Those named part1, part2 and so on": None,
    "All the uploads, or all the videos of each folder": True,
    "None": False,
}

study = open_study()
items = list_items(study)
clips = list_clips(study).join(get_consensus(study, items[0].name if items else ""))
recordings = list_recordings(study, boxes=True)


def ask_task(place: st.delta_generator.DeltaGenerator, usual: str | None = None) -> str | None:
    tasks = list_tasks(study) or [DEFAULT_TASK]
    first = tasks.index(usual) if usual in tasks else 0
    return place.selectbox(
        "Task", tasks, first, accept_new_options=True, help="Choose one, or type a new one."
    )


def ask_time(label: str, marked_s: float | None, recording_id: int) -> float | None:
    """A time that can be typed, and that follows each new mark made in the player."""
    key = f"{label} {recording_id}"
    if st.session_state.get(f"marked {key}") != marked_s:
        st.session_state[f"marked {key}"] = st.session_state[key] = marked_s
    return st.number_input(label, 0.0, value=None, format="%.3f", key=key)


def save_edits(key: str, ids: list[int]) -> None:
    edits = st.session_state[key]["edited_rows"]
    with showing_errors():
        edit_clips(open_study(), {ids[int(row)]: details for row, details in edits.items()})
        st.toast("Saved")


def show_clips() -> None:
    if clips.empty:
        st.info("No clips yet. Add videos on the next tab.")
        return
    table = clips[
        ["clip", *EDITABLE, "date", "start_s", "duration_s", "consensus", "sd", "ratings"]
    ]
    table = table.assign(analysed=clips["analysis_id"].notna())
    if clips["made_by"].notna().any():
        table["made_by"] = clips["made_by"]
    key = f"clips {hash(tuple(table.index))}"  # edits go by row number
    st.data_editor(
        table,
        key=key,
        on_change=save_edits,
        args=(key, table.index.tolist()),
        disabled=[name for name in table if name not in EDITABLE],
        hide_index=True,
        placeholder="",
        column_config={
            **dict.fromkeys(EDITABLE, st.column_config.TextColumn(max_chars=MAX_TEXT)),
            "start_s": st.column_config.NumberColumn("start (s)", format="%.1f"),
            "duration_s": st.column_config.NumberColumn("length (s)", format="%.1f"),
            "consensus": st.column_config.NumberColumn(format="%.2f"),
            "sd": st.column_config.NumberColumn("raters' SD", format="%.2f"),
        },
    )
    st.caption(
        "Double-click a task, surgeon, operation or level to change it. It is saved at once."
    )
    with st.container(horizontal=True):
        download_table(study, "clips.csv", lambda: table)
        with st.popover("Remove a clip"), showing_errors():
            name = st.selectbox("Clip", clips["clip"], index=None)
            hint = "Its recording stays. The Privacy page deletes a whole recording."
            if st.button("Remove", disabled=name is None, help=hint) and name:
                remove_clip(study, get_clip(study, name))
                st.rerun()


def show_add() -> None:
    with st.form("add", clear_on_submit=True, border=False):
        left, right = st.columns(2)
        uploads = left.file_uploader(
            "Upload videos, or ratings or boxes as CSV or Excel", accept_multiple_files=True
        )
        typed = right.text_input(
            "Or a folder, JIGSAWS, a video, manifest or ratings on this computer",
            help="Its full path. Files are read where they are, and never changed.",
        )
        task = ask_task(left)
        surgeon = right.text_input("Surgeon", help="For new clips that name none. Can be blank.")
        with st.expander("Ratings"), st.container(horizontal=True, vertical_alignment="bottom"):
            low = st.number_input("Lowest score of the scale", value=None, placeholder="1")
            high = st.number_input("Highest score of the scale", value=None, placeholder="5")
            replace = st.checkbox("Replace stored ratings that differ")
        with st.expander("One operation in several files"):
            join = JOINING[st.radio("Videos to join as one recording", JOINING)]
        boxes = st.expander("A table of boxes with no video")
        with boxes, st.container(horizontal=True, vertical_alignment="bottom"):
            width = st.number_input("The video's width", 2, value=None, placeholder="pixels")
            height = st.number_input("The video's height", 2, value=None, placeholder="pixels")
            fps = st.number_input("Its frames a second", 0.01, value=None, step=1.0, format="%g")
        submitted = st.form_submit_button("Add", type="primary")
    st.caption(
        "Ratings have the columns `clip, rater, score`, or `clip` and a column for each rater. A "
        "manifest has `file, task, surgeon`, and may have `clip, operation, start_s, end_s, score` "
        "and, for sensor tables, `signals, gestures, hz`. Annotations and stills can be added too."
    )
    if submitted:
        scale = None if high is None else [1 if low is None else low, high]
        options: dict = {"task": task, "surgeon": surgeon, "scale": scale, "replace": replace}
        size = [side for side in (width, height) if side] or None
        options |= {"join": join, "size": size, "fps": fps}
        start("import", "Importing", paths=paths_to_import(uploads, typed), **options)


def show_cut() -> None:
    if recordings.empty:
        st.info("Add a video first.")
        return
    left, right = st.columns([2, 1])
    names = recordings["name"].to_dict()
    recording_id = right.selectbox("Video", list(names), format_func=lambda i: f"{names[i]} ({i})")
    own = clips[clips["recording_id"] == recording_id]
    chosen, start_s, end_s = recordings.loc[recording_id], None, None
    with left:
        if chosen["has_video"]:
            start_s, end_s = mark_range(study, recording_id, int(chosen["frames"]))
            st.caption("Space plays, the arrows step a frame, I marks the start and O the end.")
        else:
            st.info(f"{chosen['duration_s']:.0f} s of boxes, with no video. Type the times.")
    with right:
        with st.container(horizontal=True):
            start_s = ask_time("Start (s)", start_s, recording_id)
            end_s = ask_time("End (s)", end_s, recording_id)
        name = st.text_input("Name", f"{Path(names[recording_id]).stem}_{len(own)}")
        task = ask_task(right, next(iter(own["task"][::-1]), None))
        known = own[["surgeon", "operation"]].bfill().head(1).fillna("")
        details = {key: st.text_input(key.title(), "".join(known[key])) for key in known}
        ready = start_s is not None and end_s is not None
        if st.button("Make the clip", type="primary", disabled=not ready):
            clip = cut_clip(
                study, recording_id, name, start_s or 0, end_s or 0, task=task, **details
            )
            st.toast(literal(f"Made {clip.name}."))
            st.rerun()
    shown = own[["clip", "task", "start_s", "end_s"]].round(2)
    st.dataframe(
        shown.rename(columns={"start_s": "start (s)", "end_s": "end (s)"}), hide_index=True
    )


st.title("Study")
with st.container(horizontal=True):
    st.metric("Videos", int(recordings["has_video"].sum()))
    st.metric("With kinematics", clips["has_signals"].sum())
    st.metric("Clips", len(clips))
    st.metric("Surgeons", clips["surgeon"].nunique())
    st.metric("Analysed", clips["analysis_id"].count())
    st.metric("Rated", clips["consensus"].count())

views = {
    "Clips": show_clips,
    "Add videos and ratings": show_add,
    "Cut clips": show_cut,
    "Backup and check": lambda: show_safekeeping(study),
}
show_tabs("study tab", views, first=int(clips.empty))
