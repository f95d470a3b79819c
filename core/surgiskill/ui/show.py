"""Pieces that several pages show."""

from collections.abc import Callable, Mapping

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from surgiskill.skill.correlation import correlate_features
from surgiskill.study.clips import Clip
from surgiskill.study.rating.review import get_comments, get_progress
from surgiskill.study.recordings import get_recording
from surgiskill.study.store import Study
from surgiskill.ui import figures
from surgiskill.ui.session import point_to, showing_errors


def show_figure(figure: go.Figure, key: str) -> None:
    # Plotly's "share" button would send the figure's data to its cloud.
    buttons = [["toImage", "zoom2d", "pan2d", "resetScale2d"]]
    st.plotly_chart(figure, key=key, config={"displaylogo": False, "modeBarButtons": buttons})


def show_tabs(key: str, views: Mapping[str, Callable[[], None]], first: int = 0) -> None:
    """Tabs, of which only the open one is worked out."""
    default = st.session_state.setdefault(f"first {key}", list(views)[first])
    tabs = st.tabs(list(views), default=default, key=key, on_change="rerun")
    for tab, show in zip(tabs, views.values(), strict=True):
        if tab.open:
            with tab, showing_errors():
                show()


def show_progress(study: Study, round: str | None) -> None:
    """How far each rater has come."""
    if (progress := get_progress(study, round)).empty:
        return
    progress.insert(2, "progress", progress["done"] / progress["assigned"])
    columns = st.column_config
    st.dataframe(
        progress,
        hide_index=True,
        placeholder="",
        column_config={
            "progress": columns.ProgressColumn(format="percent", max_value=1, color="blue"),
            "cannot_assess": "cannot assess",
            "seconds_spent": columns.NumberColumn("median time (s)", format="%.1f"),
            "share_watched": columns.NumberColumn("median watched", format="percent", step=0.01),
        },
    )


def show_comments(study: Study, clip: Clip) -> int | None:
    """Raters' comments on a clip. Gives the frame of the one whose time was clicked."""
    seek = None
    for i, row in enumerate(get_comments(study, clip.id).itertuples()):
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button(f"{row.time_s:.1f} s", key=f"comment {clip.id} {i}"):
                timeline = get_recording(study, clip.recording_id).timeline
                seek = timeline.frame_at(timeline.time_at(clip.frames.start) + row.time_s)
            st.text(f"{row.rater}: {row.text}")
    return seek


def show_against_ratings(clips: pd.DataFrame, columns: list[str], item: str) -> None:
    """One feature against the ratings, beside every feature's ρ."""
    if clips["truth"].count() < 3:
        point_to(
            "study", "This needs three measured clips with ratings. Import a table of ratings."
        )
        return
    correlations = correlate_features(clips, columns).set_index("feature")
    left, right = st.columns(2)
    with left:
        column = st.selectbox("Feature", columns, min(1, len(columns) - 1), figures.feature_title)
        show_figure(figures.against_ratings(clips, column, item), "feature")
    with right:
        show_figure(
            figures.bars(correlations["rho"], "Spearman ρ with the consensus rating"), "rho"
        )
        rho, p, count = correlations.loc[column]
        if pd.notna(rho):
            st.caption(
                f"For the chosen feature, ρ = {rho:.2f} over {count:.0f} clips (p = {p:.2g}). "
                "This p treats clips as independent, which one surgeon's clips are not."
            )
