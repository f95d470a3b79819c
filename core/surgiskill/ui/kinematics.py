"""The kinematics views of the Motion and Models pages."""

import pandas as pd
import streamlit as st

from surgiskill.features.hands import METRICS, compute_hand_metrics
from surgiskill.features.sets import HANDS
from surgiskill.skill.tables import lay_out
from surgiskill.study.clips import list_clips
from surgiskill.study.motion.kinematics import signal_table
from surgiskill.study.rating.ratings import get_truth
from surgiskill.study.signals import Kept, find_offset, list_signals, set_offset
from surgiskill.study.skill.comparisons import get_comparison, list_comparisons
from surgiskill.study.store import Study
from surgiskill.ui import signal_figures
from surgiskill.ui.downloads import download_table
from surgiskill.ui.jobs import is_active, start
from surgiskill.ui.session import literal
from surgiskill.ui.show import show_against_ratings, show_figure, show_tabs


def show_kinematics(study: Study, task: str, item: str) -> None:
    def against_ratings() -> None:
        clips = signal_table(study, task, [HANDS]).join(get_truth(study, item))
        columns = [name for name in clips if "." in name and not name.endswith(".time_s")]
        show_against_ratings(clips, ["duration_s", *columns], item)
        download_table(study, "hand-metrics.csv", lambda: clips[["clip", "duration_s", *columns]])

    views = {
        "Clips side by side": lambda: _show_clips(study, task),
        "Metrics against ratings": against_ratings,
    }
    show_tabs("kinematics tab", views)


def _show_clips(study: Study, task: str) -> None:
    signals = list_signals(study, task)
    clips = list_clips(study, task).loc[list(signals)]
    left, right = st.columns(2)
    names = clips["clip"].to_dict()
    chosen = left.multiselect(
        "Clips", list(names), list(names)[:1], format_func=names.__getitem__, max_selections=3
    )
    if not chosen:
        st.info("Choose up to three clips.")
        return
    first = signals[chosen[0]].load(study)
    tool = next(iter(first.tools()), "")
    usual = [name for name in first.channels if name.startswith(tool)][:3] or first.channels[:3]
    channels = right.multiselect("Channels", first.channels, usual, max_selections=5)
    for column, clip_id in zip(st.columns(len(chosen)), chosen, strict=True):
        kept, signal = signals[clip_id], signals[clip_id].load(study)
        own = [name for name in channels if name in signal.channels]
        with column:
            st.subheader(literal(names[clip_id]), anchor=False)
            st.caption(
                f"{len(signal.channels)} channels at {signal.hz:g} Hz · {signal.duration_s:.1f} s"
            )
            if signal.paths():
                show_figure(signal_figures.paths_3d(signal), f"paths {clip_id}")
            start_s = kept.frames.start / kept.hz
            show_figure(signal_figures.channels_over_time(signal, own, start_s), f"time {clip_id}")
            show_figure(signal_figures.spectra(signal, own), f"spectra {clip_id}")
            if (metrics := compute_hand_metrics(signal)).empty:
                st.caption(
                    "Paths and hand metrics need channels such as left_x, left_y and left_z."
                )
            else:
                st.dataframe(
                    metrics.T.round(3).assign(unit=pd.Series(METRICS)), placeholder="missing"
                )
            if clips.at[clip_id, "has_video"]:
                _ask_offset(study, clip_id, kept)


def _ask_offset(study: Study, clip_id: int, kept: Kept) -> None:
    with st.form(f"offset {clip_id}"), st.container(horizontal=True, vertical_alignment="bottom"):
        offset_s = st.number_input(
            "The signal starts at this time of the video (s)", value=kept.offset_s, step=0.1
        )
        if st.form_submit_button("Save"):
            set_offset(study, clip_id, offset_s)
            st.toast("Saved")
        if st.form_submit_button("Estimate"):
            found = find_offset(study, clip_id)
            st.toast(
                "The two do not move alike enough to tell."
                if found is None
                else f"About {found:.2f} s.",
                duration="long",
            )


def show_comparison(study: Study, task: str) -> None:
    """The second paper's tables and fusion weights."""
    st.caption(
        "SMT, DCT, DFT and ApEn, alone and fused, as in Zia and Essa (2018). LOSO has the same "
        "surgeons on both sides; only LOUO says how a model does on someone new."
    )
    if st.button("Compare the feature sets", disabled=is_active("compare", task=task)):
        start("compare", "Comparing feature sets", task=task)
    if task not in (made := list_comparisons(study)):
        return
    found = get_comparison(study, list(made))
    st.caption(f"Made on {made[task][:10]}, from the ratings as they were then.")
    for title, table in lay_out(found, published=False).items():
        st.markdown(f"**{literal(title)}**")
        st.dataframe(table, height="content")
    if (weights := found.weights[found.weights["task"] == task]).empty:
        return
    fusions = weights["model"].unique().tolist()
    model = st.selectbox("Weights of the fusion", fusions, fusions.index("dct+dft+apen"), width=280)
    schemes = weights[weights["model"] == model].groupby("scheme")
    for column, (scheme, rows) in zip(st.columns(2), schemes, strict=True):
        with column:
            st.caption(str(scheme).upper())
            show_figure(signal_figures.fusion_weights(rows), f"weights {scheme}")
