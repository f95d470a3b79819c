"""Operations: when each instrument is in view, and the clip applications to confirm."""

import streamlit as st

from surgiskill.study.copies import ask_for_playback
from surgiskill.study.motion.operations import find_whole_clip, get_instrument_use
from surgiskill.study.motion.proposals import list_proposals
from surgiskill.study.recordings import get_recording, list_recordings
from surgiskill.ui.downloads import download_table
from surgiskill.ui.jobs import is_active, start
from surgiskill.ui.player.operation import review_operation
from surgiskill.ui.session import literal, open_study, point_to

study = open_study()
st.title("Operations")
recordings = list_recordings(study, boxes=True).sort_values("duration_s", ascending=False)
if recordings.empty:
    point_to("study", "This study has no recording yet. Add a video, or a table of boxes.")
    st.stop()

names = {
    row.Index: f"{row.name}, {row.duration_s / 60:.1f} min ({row.Index})"
    for row in recordings.itertuples()
}
recording_id = st.selectbox(
    "Recording",
    list(names),
    format_func=names.__getitem__,
    key="recording",
    persist_state="session",
    width=420,
)
recording = get_recording(study, recording_id)
whole = find_whole_clip(study, recording)
if whole is None or whole["detector"] is None:
    st.info("The instruments of this recording have not been tracked from start to end yet.")
    busy = is_active("operation", recording_id=recording_id)
    if st.button("Find the instruments", type="primary", disabled=busy):
        if recording.has_pictures:
            frames = range(len(recording.timeline.times))
            ask_for_playback(study, recording_id, frames, masked=False)
        start("operation", f"Analysing {recording.video.path.stem}", recording_id=recording_id)
    st.stop()

review_operation(study, recording)
st.caption(
    "A proposal is a stretch with the clipper in view. It may hold several applications, or none, "
    "and one that the detector missed is not proposed. Confirming makes it a clip. The up and down "
    f"arrows choose a proposal, and space pauses. Tracked from: {literal(whole['detector'])}."
)
with st.container(horizontal=True):
    download_table(study, "instrument_use.csv", lambda: get_instrument_use(study, recording_id))
    download_table(
        study, "proposals.csv", lambda: list_proposals(study, recording_id).reset_index()
    )
