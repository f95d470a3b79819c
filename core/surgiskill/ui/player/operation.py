"""The player of a whole recording, over its timeline and proposals."""

import streamlit as st

from surgiskill.study.recordings import Recording
from surgiskill.study.store import Study
from surgiskill.ui.player import _find_video, _outbox, _read
from surgiskill.ui.session import current_person


def review_operation(study: Study, recording: Recording) -> None:
    """Boxes stand in for a video that is not there, or not ready. It talks to the routes alone."""
    recording_id, frames = recording.id or 0, range(len(recording.timeline.times))
    video = _find_video(study, recording_id, frames) if recording.has_pictures else None
    player = st.components.v2.component(
        "surgiskill_operation",
        html=f'<div class="operation">{_read("player.html", "operation.html")}</div>',
        css=_read("player.css", "operation.css"),
        js=_read("outbox.js", "player.js", "clock.js", "operation.js"),
    )
    address = f"api/operations/{recording_id}"
    data = {
        "video": video,
        "timeline": address if video else f"{address}?boxes",
        "outbox": _outbox(study, current_person(), address),
    }
    player(key=f"operation-{recording_id}-{bool(video)}", data=data)
