"""The player with the tools that edit a sheet."""

import streamlit as st

from surgiskill.study.annotation.sheets import find_sheet
from surgiskill.study.people import RESEARCHER
from surgiskill.study.store import Study
from surgiskill.ui.player import _find_video, _outbox, _read
from surgiskill.ui.session import current_person
from surgiskill.video.timeline import DEFAULT_RATE_HZ

_SHARED = ["outbox", "player", "clock", "paths"]
_OWN = "sheet stills signal suggestions view pointers boxes ranges timeline annotate"


def annotate(
    study: Study, key: str, kind: str, rate_hz: float = DEFAULT_RATE_HZ, seek: int | None = None
) -> None:
    """Edit a sheet's boxes or ranges. Only handing in runs the page again."""
    person = current_person()
    if (sheet := find_sheet(study, person, key)) is None:
        return
    if sheet.has_video and not _find_video(study, sheet.recording_id, sheet.frames, masked=True):
        return
    tool = st.components.v2.component(
        "surgiskill_annotate",
        html=_read("annotate/annotate.html"),
        css=_read("player.css", "annotate/annotate.css"),
        js=_read(*(f"{name}.js" for name in _SHARED + [f"annotate/{own}" for own in _OWN.split()])),
    )
    data = {
        "sheet": key,
        "address": f"api/sheets/{key}",
        "outbox": _outbox(study, person, "api/sheets"),
        "player": _read("player.html"),
        "kind": kind,
        "rate_hz": rate_hz,
        "seek": seek,
        "has_video": bool(sheet.has_video),
        "is_signal": bool(sheet.is_signal),
        "may_cut": person.role == RESEARCHER and not sheet.is_signal,
        "may_hand_in": sheet.kind is not None and sheet.person_id == person.id,
    }
    tool(key=f"annotate-{key}-{kind}-{rate_hz}", data=data, on_done_change=lambda: None)
