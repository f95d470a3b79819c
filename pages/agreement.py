"""Agreement: how far the ratings can be trusted, who differs, and which clips need settling."""

import streamlit as st

from surgiskill.rating import report
from surgiskill.rating.agreement import Undefined, compute_agreement
from surgiskill.study.clips import Clip, get_clip, list_clips, list_tasks
from surgiskill.study.rating.items import list_items
from surgiskill.study.rating.ratings import (
    adjudicate,
    get_consensus,
    get_ratings,
    list_rated_rounds,
)
from surgiskill.study.rating.rubrics import all_rubrics
from surgiskill.ui import rating_figures
from surgiskill.ui.downloads import download_table
from surgiskill.ui.player import play_clip
from surgiskill.ui.session import current_person, literal, open_study, point_to
from surgiskill.ui.show import show_comments, show_figure, show_progress, show_tabs

study = open_study()
st.title("Agreement")
if not (scales := {item.name: item.scale for item in list_items(study)}):
    point_to("rounds", "There are no ratings yet. Run a round, or import a table of ratings.")
    show_progress(study, None)
    st.stop()

with st.container(horizontal=True):
    item = st.selectbox("Item", list(scales), width=280)
    round_ = st.selectbox("Round", list_rated_rounds(study), None, placeholder="All", width=280)
    tasks = list_tasks(study)
    task = st.selectbox("Task", tasks, None, placeholder="All", width=280) if tasks[1:] else None
try:
    agreement = compute_agreement(get_ratings(study, task=task, round=round_, item=item))
except Undefined as reason:
    st.info(str(reason))
    show_progress(study, round_)
    st.stop()


def show_figures() -> None:
    st.table(report.describe_statistics(agreement))
    st.caption(f"{report.SCALE} {report.BANDS}")
    wanted = st.slider("Wanted reliability", 0.5, 0.95, 0.8, 0.05, width=320)
    st.markdown(report.describe_needed(agreement, wanted))
    table = agreement.statistics.rename_axis("statistic").reset_index()
    download_table(study, "agreement.csv", lambda: table)


def show_items() -> None:
    items = report.measure_items(get_ratings(study, task=task, round=round_))
    st.dataframe(report.describe_items(items), height="content")


def show_raters() -> None:
    if not agreement.is_connected:
        st.warning(report.APART)
    st.dataframe(report.describe_raters(agreement))
    st.caption(report.RATERS)
    left, right = st.columns(2)
    with left:
        st.subheader("Rater by rater", anchor=False)
        show_figure(rating_figures.pair_heat_map(agreement.pairs), "pairs")
        st.caption(
            "Weighted κ on the clips that two raters share. Pairs with few clips vary a lot."
        )
    with right:
        st.subheader("Bias", anchor=False)
        show_figure(rating_figures.biases(agreement.raters), "biases")


def show_disputed() -> None:
    if (disputed := agreement.disputed).empty:
        st.info("The raters gave the same score on every clip.")
        return
    left, right = st.columns([2, 3])
    picked = left.dataframe(
        disputed[["lowest", "highest", "sd", "mean", "adjudicated"]].round(2),
        key=f"disputed {item} {round_} {task}",
        on_select="rerun",
        selection_mode="single-row",
        placeholder="",
    )["selection"]["rows"]
    left.caption("The most disputed come first. Select one to watch and settle it.")
    clip = get_clip(study, disputed.index[picked[0] if picked else 0])
    with right:
        st.subheader(literal(clip.name), anchor=False)
        video = st.container()
        own = agreement.first[agreement.first["clip"] == clip.name]
        st.markdown(literal(" · ".join(f"{row.rater}: {row.score:g}" for row in own.itertuples())))
        seek = show_comments(study, clip)
        if list_clips(study, only=clip.id)["has_video"].item():
            with video:
                play_clip(study, clip, seek=seek)
        ask_adjudication(clip)


def ask_adjudication(clip: Clip) -> None:
    """A rubric is settled item by item, so that its total stays their sum."""
    parts = next((each.keys for each in all_rubrics(study) if item in each.scales), [item])
    parts = parts if set(parts) <= set(scales) else [item]
    rows = {key: get_consensus(study, key, only=clip.id).mean() for key in parts}
    with st.form(f"settle {clip.id}"), st.container(horizontal=True, vertical_alignment="bottom"):
        scores = {
            key: st.number_input(
                literal(f"Settled {key.replace('_', ' ')}"),
                *scales[key],
                value=None if row.isna()["adjudicated"] else row["adjudicated"],
                step=1.0,
                format="%g",
                placeholder=f"the mean, {row['mean']:.1f}",
                width=200,
            )
            for key, row in rows.items()
        }
        if st.form_submit_button("Adjudicate", type="primary"):
            adjudicate(open_study(), clip.id, scores, person=current_person())
            st.toast("Saved")
            st.rerun()
    st.caption("Models learn from a settled score. Agreement always uses the raters' own.")


st.markdown(f"**{report.headline(agreement)}**")
st.caption(report.describe_counts(agreement))
views = {
    "Figures": show_figures,
    **({"Items": show_items} if len(scales) > 1 else {}),
    "Raters": show_raters,
    "Disputed clips": show_disputed,
    "Progress": lambda: show_progress(study, round_),
}
show_tabs("agreement tab", views)
