"""What the Tracking and Motion pages both show."""

from collections.abc import Mapping

import pandas as pd
import streamlit as st

from surgiskill.features.motion import ALL_FEATURES, FEATURES, HAND_FEATURES, STEADY_FEATURES
from surgiskill.features.quality import Quality
from surgiskill.study.recordings import list_recordings
from surgiskill.study.store import Study
from surgiskill.ui import figures
from surgiskill.ui.session import literal
from surgiskill.ui.show import show_figure

_HELP = (
    "Raw paths are as the picture shows them. Steady paths have the camera's pan, zoom and roll "
    "taken out, and are measured in lengths of the instrument's own box."
)


def choose_steady() -> bool:
    """The switch between raw and steady paths, which both pages share."""
    paths = st.segmented_control(
        "Paths",
        ["Raw", "Steady"],
        default="Raw",
        required=True,
        key="paths",
        help=_HELP,
        persist_state="session",
    )
    return paths == "Steady"


def choose_window(
    study: Study, recording_id: int, tracks: pd.DataFrame, steady: bool
) -> figures.Window:
    if steady:
        return figures.steady_window(tracks)
    width, height = list_recordings(study, boxes=True).loc[recording_id, ["width", "height"]]
    return figures.picture_window(width / height)


def show_paths(tracks: pd.DataFrame, window: figures.Window, key: str) -> bool:
    """Draw the paths, or say why there are no steady ones and give False."""
    if not tracks.empty and tracks[window.x].isna().all():
        st.info("Camera motion unknown, so this clip has raw paths only.")
        return False
    show_figure(figures.trajectories(tracks, window), key)
    return True


def list_features(steady: bool) -> Mapping[str, str]:
    return (STEADY_FEATURES if steady else FEATURES) | HAND_FEATURES


def show_features(features: pd.DataFrame, by: str, steady: bool) -> None:
    """The features, with a column for each value of `by`, and why any are missing."""
    if not (measured := features.dropna(subset="count")).empty:
        table = measured.set_index(by)[list(list_features(steady))].T.round(3)
        table.insert(0, " unit", pd.Series(ALL_FEATURES))
        st.dataframe(
            table.rename_axis("feature"), height="content", width="content", placeholder="missing"
        )
    for reason, names in features.groupby("reason")[by]:
        st.caption(literal(f"{', '.join(names)}: {reason}."))


def show_quality(quality: Quality | None) -> None:
    if quality:
        (st.warning if quality.why_too_poor() else st.caption)(literal(str(quality)))
