"""Tracking: run the detector, watch its tracks, and correct their labels."""

import streamlit as st

from surgiskill.features.motion import compute_features, features_as_json
from surgiskill.skill.data import VIDEO
from surgiskill.study.clips import get_clip, list_clips
from surgiskill.study.copies import find_overlay
from surgiskill.study.motion.analyses import (
    get_qualities,
    get_tracks,
    list_outdated,
    tracks_version,
)
from surgiskill.study.skill.scores import score_clip
from surgiskill.track.paths import list_tracks
from surgiskill.ui.downloads import download, download_table
from surgiskill.ui.jobs import is_active, start
from surgiskill.ui.motion import (
    choose_steady,
    choose_window,
    show_features,
    show_paths,
    show_quality,
)
from surgiskill.ui.player import play_clip
from surgiskill.ui.session import choose_task, literal, open_study, point_to

study = open_study()
st.title("Tracking")
bar = st.container(horizontal=True, vertical_alignment="bottom")
with bar:
    clips = list_clips(study, choose_task(study)).query("has_video or has_boxes")
    if clips.empty:
        point_to("study", "No clip of this task has a video.")
        st.stop()
    name = st.selectbox("Clip", clips["clip"], key="clip", bind="query-params", width=320)
    steady = choose_steady()
clip = get_clip(study, name)
waiting = clips.index[clips["analysis_id"].isna()].tolist()
if clip.id in waiting:
    busy = is_active("analyze", clips=[clip.id])
    if bar.button("Run the detector", type="primary", disabled=busy):
        start("analyze", f"Analysing {clip.name}", clips=[clip.id])
if waiting and waiting != [clip.id] and bar.button(f"Run it on all {len(waiting)} waiting"):
    start("analyze", "Analysing clips", clips=waiting)

quality = get_qualities(study, only=clip.id).get(clip.id)
if clip.id in list_outdated(study):
    with st.container(horizontal=True, vertical_alignment="center"):
        st.warning(
            "These tracks were made by another detector than the one in use."
            if quality
            else "These tracks were made without following the camera."
        )
        if st.button("Analyse it again", disabled=is_active("analyze", clips=[clip.id])):
            start("analyze", f"Analysing {clip.name}", clips=[clip.id])

left, right = st.columns([3, 2])
if clip.id in waiting:
    right.info("This clip has no tracks yet. Run the detector to find its instruments.")
    with left:
        play_clip(study, clip)
    st.stop()

tracks = get_tracks(study, clip.id)
features, listed = compute_features(tracks), list_tracks(tracks)
with right:
    if (score := score_clip(study, clip, VIDEO)).cause == "no_model":
        st.caption("No score yet: that needs ratings, and a model fitted on the Models page.")
    else:
        st.info(literal(str(score)))
    show_quality(quality)
    picked = st.dataframe(
        listed,
        key=f"tracks {clip.id}",
        on_select="rerun",
        selection_mode="single-row",
        placeholder="",
        height=min(248, 38 + 35 * len(listed)),
        column_order=[
            "label",
            *["side"] * listed["side"].notna().any().item(),
            "start_s",
            "end_s",
            "samples",
            "score",
        ],
        column_config={
            "_index": "track",
            "start_s": st.column_config.NumberColumn("from (s)", format="%.1f"),
            "end_s": st.column_config.NumberColumn("to (s)", format="%.1f"),
            "score": st.column_config.NumberColumn("confidence", format="%.2f"),
        },
    )["selection"]["rows"]
    if not tracks.empty:
        show_paths(tracks, choose_window(study, clip.recording_id, tracks, steady), "paths figure")
with left:
    seek = int(listed["frame"].iloc[picked[0]]) if picked else None
    play_clip(study, clip, version=tracks_version(study, clip.id), seek=seek, steady=steady)
    st.caption(
        "Click a box, or press T, to relabel its track. Space plays, and the arrows step a frame. "
        "Select a track in the table to jump to it. "
        f"Boxes by {literal(clips.at[clip.id, 'detector'])}."
    )
    with st.container(horizontal=True):
        if overlay := find_overlay(study, clip):
            address = f"api/videos/{overlay}?download"
            st.link_button("overlay.mp4", address, icon=":material/download:")
        elif clips.at[clip.id, "has_video"] and st.button(
            "Make an overlay MP4", disabled=is_active("overlay", clip_id=clip.id)
        ):
            start("overlay", f"Drawing the overlay of {clip.name}", clip_id=clip.id)
        download_table(study, "tracks.csv", lambda: get_tracks(study, clip.id))
        download(
            "features.simulated.json" if study.simulated else "features.json",
            lambda: features_as_json(compute_features(get_tracks(study, clip.id))),
        )
show_features(features.reset_index(), "label", steady)
