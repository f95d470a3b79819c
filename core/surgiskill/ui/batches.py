"""The Annotate page's views of a team's work."""

import pandas as pd
import streamlit as st

from surgiskill.study.access import upload_ids
from surgiskill.study.annotation import batches
from surgiskill.study.annotation.overlaps import compare_annotators
from surgiskill.study.annotation.sheets import APPROVED, BOXES, SHEET_KINDS, SUBMITTED
from surgiskill.study.clips import list_clips, list_tasks
from surgiskill.study.people import RATER, TRAINEE, list_people
from surgiskill.study.pictures import list_folders
from surgiskill.study.store import Study
from surgiskill.ui.annotating import STATE_WORDS
from surgiskill.ui.downloads import download_table
from surgiskill.ui.player.annotating import annotate
from surgiskill.ui.session import point_to
from surgiskill.video.timeline import DEFAULT_RATE_HZ


def show_new_batch(study: Study) -> None:
    sources = {f"Clips of {task}": (task, None) for task in list_tasks(study)}
    sources |= {f"Pictures in {name}": (None, name) for name in list_folders(study)["name"]}  # type: ignore[misc]
    if not sources:
        point_to("study", "There is nothing to annotate yet. Add videos, or a folder of pictures.")
        return
    people = list_people(study).query(f"role != '{TRAINEE}'")
    left, right = st.columns(2)
    name = left.text_input("Name", f"Batch {len(batches.list_batches(study)) + 1}")
    raters = people["name"][people["role"] == RATER]
    team = right.multiselect("People", people["name"], raters, wrap=True)
    task, folder = sources[left.selectbox("From", sources)]
    clips = None if folder else sorted(set(list_clips(study, task).index) - upload_ids(study))
    what = f"parts of {batches.STILLS_EACH} pictures" if folder else "clips"
    sample = right.number_input(f"How many {what}, at random", 1, value=None, placeholder="All")
    kind = left.selectbox("Ask for", SHEET_KINDS[: 1 if folder else None])
    rate_hz = right.number_input(
        "Frames to box each second", 0.1, 60.0, DEFAULT_RATE_HZ, 1.0, disabled=kind != BOXES
    )
    shared = left.number_input("Given to two people (%)", 0, 100, round(100 * batches.SHARED))
    if st.button("Start the batch", type="primary", disabled=not team):
        batches.create_batch(
            study,
            name,
            team,
            kind=kind,
            clips=clips,
            folder=folder,
            sample=sample,
            rate_hz=rate_hz,
            shared=shared / 100,
        )
        st.session_state["batch started"] = True
        st.rerun()


def show_batches(study: Study) -> None:
    if (listed := batches.list_batches(study)).empty:
        st.info("There is no batch yet. Share out some work on the next tab.")
    else:
        name = st.selectbox("Batch", listed.index[::-1], width=320)
        sheets = batches.get_batch(study, name)
        _show_progress(sheets, listed.at[name, "kind"])
        if st.button("Take back the parts not begun"):
            batches.withdraw_batch(study, name)
            st.rerun()
        _show_review(study, sheets, listed.at[name, "kind"])
    _show_agreement(study)


def _show_progress(sheets: pd.DataFrame, kind: str) -> None:
    sheets = sheets.assign(
        parts=1,
        handed_in=sheets["state"].isin([SUBMITTED, APPROVED]),
        approved=sheets["state"] == APPROVED,
    )
    counts = ["frames", "checked", "boxes"] if kind == BOXES else ["ranges"]
    table = sheets.groupby("person")[["parts", "handed_in", "approved", *counts]].sum()
    done, whole = ("checked", "frames") if kind == BOXES else ("handed_in", "parts")
    table.insert(0, "progress", table[done] / table[whole])
    bar = st.column_config.ProgressColumn(format="percent", max_value=1, color="blue")
    st.dataframe(table, column_config={"progress": bar, "handed_in": "handed in"})


def _show_review(study: Study, sheets: pd.DataFrame, kind: str) -> None:
    st.subheader("Review", anchor=False)
    waiting = sheets.index[sheets["state"] == SUBMITTED].tolist()
    names = sheets["part"] + ", " + sheets["person"] + ": " + sheets["state"].replace(STATE_WORDS)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = st.selectbox(
            "Part",
            sheets.index,
            sheets.index.get_loc(waiting[0]) if waiting else None,
            names.to_dict().get,
            key=f"review {hash(tuple(names))}",  # a verdict moves on to the next
            placeholder="Nothing waits for review",
        )
        note = st.text_input("Note", max_chars=batches.MAX_NOTE, key=f"note {key}")
        approve = st.button("Approve", type="primary", disabled=key is None)
        send_back = st.button("Send back", disabled=key is None)
    if key and (approve or send_back):
        batches.review_sheets(study, [key], approve=approve, note=note)
        st.rerun()
    if key:
        annotate(study, key, kind)


def _show_agreement(study: Study) -> None:
    st.subheader("Agreement", anchor=False)
    if (table := compare_annotators(study)).empty:
        st.caption("No two people have finished the same frames or clips yet.")
        return
    number = st.column_config.NumberColumn(format="%.2f")
    columns = dict.fromkeys(["value", "low", "high"], number)
    st.dataframe(table.round({"count": 0}), hide_index=True, placeholder="", column_config=columns)
    st.caption(
        "Over the whole study. Boxes are compared on frames that both checked, and ranges by the "
        "time labelled alike. The 95% intervals resample recordings, and need three."
    )
    download_table(study, "annotator-agreement.csv", lambda: table)
