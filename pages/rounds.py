"""Rounds: share out clips among raters, follow their progress, and deal with their flags."""

import pandas as pd
import streamlit as st

from surgiskill.rating.answers import FLAGS, IDENTIFIABLE
from surgiskill.rating.rubrics import Rubric
from surgiskill.study.access import upload_ids
from surgiskill.study.clips import get_clip, list_clips
from surgiskill.study.exchange.tables import TABLES, get_table
from surgiskill.study.people import RATER, TRAINEE, list_people
from surgiskill.study.privacy.mask_review import list_masks, list_unconfirmed
from surgiskill.study.rating import rounds
from surgiskill.study.rating.ratings import get_consensus
from surgiskill.study.rating.review import clear_flags, list_flags
from surgiskill.study.rating.rubrics import list_rubrics
from surgiskill.ui.downloads import download_export
from surgiskill.ui.player import play_clip
from surgiskill.ui.session import (
    choose_task,
    literal,
    open_study,
    point_to,
)
from surgiskill.ui.show import show_comments, show_progress, show_tabs
from surgiskill.words import count

study = open_study()
listed = rounds.list_rounds(study)


def show_rounds() -> None:
    if listed.empty:
        st.info("There is no round yet. Make one on the next tab.")
        return
    name = st.selectbox("Round", listed.index[::-1], width=320)
    row = listed.loc[name]
    st.caption(
        literal(
            f"{'Open' if row['is_open'] else 'Closed'}. {row['clips']} clips on {row['rubric']} "
            f"(version {row['version']}), {count(row['per_clip'], 'rating')} each. "
            f"{row['done']} of {row['assigned']} done, counting repeats and practice."
        )
    )
    if row["short"]:
        st.warning(rounds.describe_short(row["short"], row["per_clip"]))
    show_progress(study, name)
    with st.container(horizontal=True):
        if st.button("Close the round" if row["is_open"] else "Open it again"):
            rounds.close_round(study, name, reopen=not row["is_open"])
            st.rerun()
        if st.button("Prepare its videos", help="Needed only if preparing was stopped, or failed."):
            rounds.prepare_videos(study, name)
            st.rerun()
        if st.button("Remove it", disabled=bool(row["done"]), help="Until someone has begun."):
            rounds.remove_round(study, name)
            st.rerun()


def ask_references(clips: pd.DataFrame, rubric: Rubric) -> dict:
    names = st.multiselect("Practice clips", clips["clip"], placeholder="None")
    if not names:
        return {}
    known = {key: get_consensus(study, key)["consensus"].round(1) for key in rubric.keys}
    table = clips[clips["clip"].isin(names)][["clip"]].assign(**known).set_index("clip")
    st.caption("Practice clips come first, show this reference once answered, and never count.")
    columns = {item.key: st.column_config.NumberColumn(item.title) for item in rubric.items}
    return st.data_editor(table, disabled=["clip"], column_config=columns).to_dict("index")


def show_new() -> None:
    clips, people = list_clips(study, choose_task(study)).query("has_video"), list_people(study)
    if clips.empty:
        point_to("study", "Raters watch videos, and no clip of this task has one.")
        return
    people = people[people["role"] != TRAINEE]
    if people["role"].ne(RATER).all():
        point_to("people", "No rater has been invited yet. Researchers can rate too.")
    rubrics = {rubric.name: rubric for rubric in list_rubrics(study)}
    left, right = st.columns(2)
    name = left.text_input("Name", f"Round {len(listed) + 1}")
    rubric = rubrics[right.selectbox("Rubric", list(rubrics))]
    invited = people["name"][people["role"] == RATER]
    raters = left.multiselect("Raters", people["name"], invited, wrap=True)
    offered = clips["clip"][~clips.index.isin(upload_ids(study))].tolist()
    but = ", without trainees' uploads" * (len(offered) < len(clips))
    chosen = right.multiselect("Clips", clips["clip"], placeholder=f"All {len(offered)}{but}")
    most = max(1, len(raters))
    per_clip = left.number_input("Ratings per clip", 1, most, min(most, 3))
    limit, usual = round(100 * rounds.MAX_REPEAT_SHARE), round(100 * rounds.REPEAT_SHARE)
    repeats = right.number_input("Clips that a rater is shown twice (%)", 0, limit, usual)
    practice = ask_references(clips, rubric)
    shown = clips[clips["clip"].isin([*(chosen or offered), *practice])]["recording_id"]
    if unseen := list_unconfirmed(list_masks(study)).isin(shown).sum():
        advice = "Names in the picture are hidden anyway, but the search can miss some."
        point_to("masks", f"Nobody has confirmed the mask of {count(unseen, 'video')}. {advice}")
    if st.button("Start the round", type="primary", disabled=not raters):
        rounds.create_round(
            study,
            name,
            raters,
            rubric=rubric.name,
            clips=chosen or offered,
            per_clip=per_clip,
            repeat_share=repeats / 100,
            practice=practice,
        )
        st.session_state["started"] = name
        st.rerun()


def show_flags() -> None:
    if (flags := list_flags(study)).empty:
        st.info("No rater has flagged a clip.")
        return
    left, right = st.columns([2, 3])
    shown = flags.assign(flag=flags["flag"].map(FLAGS))[["clip", "flag", "rater", "is_cleared"]]
    left.dataframe(shown, hide_index=True, column_config={"is_cleared": "dealt with"})
    with right:
        clip = get_clip(study, st.selectbox("Clip", flags["clip"].unique()))
        waiting = flags[(flags["clip"] == clip.name) & ~flags["is_cleared"]]["flag"].tolist()
        if is_held := IDENTIFIABLE in waiting:
            st.warning("No other rater is shown this clip, unless you release it below.")
        play_clip(study, clip, seek=show_comments(study, clip))
        action = "Nobody is identifiable: release it" if is_held else "Mark as dealt with"
        if waiting and st.button(action):
            clear_flags(study, clip.id)
            st.rerun()


def show_export() -> None:
    table = st.radio(
        "Table",
        list(TABLES),
        captions=[
            "A row for each rating, with its round and repeat",
            "The same, with a column for each rater",
            "A row for each clip and item: the score that models learn from",
            "A row for each assignment: flags, time spent, share watched, speed",
            "Raters' comments, with their times",
        ],
    )
    with st.container(horizontal=True):
        for suffix in ("csv", "xlsx"):
            download_export(f"{table}.{suffix}", lambda names: get_table(study, table, names=names))
    st.caption("To bring ratings in, add their file on the Study page.")


st.title("Rounds")
if started := st.session_state.pop("started", None):
    st.session_state["rounds tab"] = "Progress"
    st.toast(literal(f"{started} has started. Raters' links open it."))
if (
    held := list_flags(study)
    .query(f"flag == '{IDENTIFIABLE}' and not is_cleared")["clip"]
    .nunique()
):
    st.warning(f"Clips held back because a patient may be identifiable: {held}. See Flags.")
views = {"Progress": show_rounds, "New round": show_new, "Flags": show_flags, "Export": show_export}
show_tabs("rounds tab", views, first=int(listed.empty))
