"""Motion: how the instruments moved, clip beside clip, and how that relates to ratings."""

import pandas as pd
import streamlit as st

from surgiskill.skill.data import KINEMATICS, choose_instruments, instruments_in, widen
from surgiskill.study.motion.analyses import get_features, get_qualities, get_rate, get_tracks
from surgiskill.study.rating.items import list_items
from surgiskill.study.skill.measured import clip_table
from surgiskill.track.sides import instrument_rows
from surgiskill.ui import figures
from surgiskill.ui.downloads import download_table
from surgiskill.ui.kinematics import show_kinematics
from surgiskill.ui.motion import (
    choose_steady,
    choose_window,
    list_features,
    show_features,
    show_paths,
    show_quality,
)
from surgiskill.ui.session import (
    choose_source,
    choose_task,
    literal,
    open_study,
    point_to,
)
from surgiskill.ui.show import show_against_ratings, show_figure, show_tabs

study = open_study()
st.title("Motion")
with (bar := st.container(horizontal=True)):
    task = choose_task(study)
    source = choose_source(study, task)
    items = [item.name for item in list_items(study, task)]
    item = st.selectbox("Rating", items, width=240) if len(items) > 1 else "".join(items)
if source == KINEMATICS:
    show_kinematics(study, task, item)
    st.stop()
with bar:
    clips = clip_table(study, task, item).dropna(subset="analysis_id")
    if labels := instruments_in(clips):
        label = st.selectbox(
            "Instrument", labels, labels.index(choose_instruments(clips)[0]), width=240
        )
        steady = choose_steady()
if not labels:
    found = (
        "has been analysed yet. Run the detector first"
        if clips.empty
        else "shows an instrument that moves"
    )
    point_to("tracking", f"No clip of this task {found}.")
    st.stop()


def show_side_by_side() -> None:
    ranked = clips.sort_values("truth", na_position="first").dropna(subset=f"{label}.count")
    rated = ranked.dropna(subset="truth")
    extremes = (rated if len(rated) else ranked)["clip"].iloc[[-1, 0]].unique()
    names = st.multiselect("Clips", clips["clip"], extremes, max_selections=4, key=f"clips {task}")
    if not names:
        st.info("Choose up to four clips.")
        return
    chosen = clips.reset_index().set_index("clip").loc[names]
    tracks = {name: get_tracks(study, name) for name in names}
    own = {name: instrument_rows(rows, label) for name, rows in tracks.items()}
    speed_column = "steady_speed_per_s" if steady else "speed_per_s"
    fastest = pd.concat(own)[speed_column].max()
    for column, (name, clip) in zip(st.columns(len(names)), chosen.iterrows(), strict=True):
        window = choose_window(study, clip["recording_id"], pd.concat(tracks), steady)
        with column:
            st.subheader(literal(name), anchor=False)
            rating = f"Consensus {clip['truth']:.1f} from {clip['ratings']:.0f}"
            st.caption(
                f"{rating if pd.notna(clip['truth']) else 'Not rated'} · {clip['duration_s']:.1f} s"
            )
            if show_paths(tracks[name], window, f"paths {name}"):
                st.markdown(f"**Where the {literal(label.replace('_', ' '))} spent its time**")
                heat = figures.heat_map(own[name], window, 1 / get_rate(study, name))
                show_figure(heat, f"heat {name}")
                spans = clip["start_s"], chosen["duration_s"].max(), fastest
                show_figure(figures.speed(own[name], speed_column, *spans), f"speed {name}")
            show_quality(get_qualities(study, only=int(clip["id"])).get(clip["id"]))
    features = pd.concat(get_features(study, only=int(clip_id)) for clip_id in chosen["id"])
    rows = pd.DataFrame({"clip": names}).merge(features[features["label"] == label], "left")
    absent = rows["label"].isna().map({True: f"no {label} was found"})
    show_features(rows.fillna({"reason": absent}), "clip", steady)


def show_all_clips() -> None:
    measured = clips[["clip", "truth", "duration_s"]].join(widen(get_features(study, task)))
    columns = [*(f"{label}.{name}" for name in list_features(steady)), "duration_s"]
    show_against_ratings(measured, columns, item)


views = {"Clips side by side": show_side_by_side, "Features against ratings": show_all_clips}
show_tabs("motion tab", views)
download_table(study, "features.csv", lambda: get_features(study, task).drop(columns="clip_id"))
