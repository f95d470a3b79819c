"""The parts of the Highlights page around its player."""

import pandas as pd
import streamlit as st

from surgiskill.gestures import describe_gesture
from surgiskill.skill.experts import UNUSUAL
from surgiskill.skill.highlights import Highlights
from surgiskill.study.clips import Clip
from surgiskill.study.rating.ratings import get_consensus
from surgiskill.study.store import Study
from surgiskill.study.trainees.releases import get_release
from surgiskill.ui import signal_figures
from surgiskill.ui.show import show_figure


def describe_rating(study: Study, clip: Clip, item: str, *, released: bool) -> str:
    """What raters gave the clip. A trainee is told only what has been `released`."""
    if released:
        release = get_release(study, clip.id)
        return str(release.scores[item]) if release and item in release.scores else ""
    rated = get_consensus(study, item, only=clip.id).mean()
    if pd.isna(rated["consensus"]):
        return "Not rated."
    spread = f"SD {rated['sd']:.1f} between {rated['ratings']:.0f} raters"
    return f"Rated {rated['consensus']:.1f} ({spread if rated['ratings'] > 1 else 'one rating'})."


def show_by_gesture(found: Highlights) -> None:
    if not (by_gesture := found.by_gesture()).empty:
        st.subheader("Impact by gesture", anchor=False)
        show_figure(signal_figures.impact_by_gesture(by_gesture), "gestures")
    if (table := found.comparison.differences).empty:
        return
    with st.expander("Every gesture beside the experts'"):
        times = table[["start_s", "end_s"]] + found.frames.offset_s
        number = st.column_config.NumberColumn
        st.dataframe(
            table.assign(**times, gesture=table["gesture"].map(describe_gesture)),
            hide_index=True,
            column_config={
                "start_s": number("from (s)", format="%.1f"),
                "end_s": number("to (s)", format="%.1f"),
                "value": number(format="%.3g"),
                "typical": number("experts' median", format="%.3g"),
                "low": number("10th percentile", format="%.3g"),
                "high": number("90th percentile", format="%.3g"),
                "unusual": number(format="%.1f"),
                "is_predicted": "predicted",
            },
        )
        st.caption(
            "Time is in seconds and path in the file's units. Smoothness is SPARC, and smoother "
            f"nearer 0. Unusual is in SDs, worse above 0, and worth a look from {UNUSUAL}."
        )
