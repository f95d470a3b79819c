"""Annotate: boxes, phases, events and gestures; alone or as a team."""

import streamlit as st

from surgiskill.study.annotation.sheets import BOXES, RANGES, own_sheets
from surgiskill.study.people import RATER
from surgiskill.ui.annotating import show_labels, show_own_work, show_sheet
from surgiskill.ui.batches import show_batches, show_new_batch
from surgiskill.ui.exchange import show_exchange
from surgiskill.ui.gesture_models import show_gesture_model
from surgiskill.ui.session import current_person, open_study
from surgiskill.ui.show import show_tabs

study, person = open_study(RATER), current_person()
sheets = own_sheets(study, person)
if person.role == RATER:
    show_own_work(study, sheets)
    st.stop()

st.title("Annotate")
views = {
    "Boxes": lambda: show_sheet(study, person, BOXES),
    "Timeline": lambda: show_sheet(study, person, RANGES),
    "Gesture model": lambda: show_gesture_model(study),
    "Team": lambda: show_batches(study),
    "New batch": lambda: show_new_batch(study),
    "Labels": lambda: show_labels(study),
    "Import and export": lambda: show_exchange(study),
}
if sheets:
    views["My work"] = lambda: show_own_work(study, sheets)
if st.session_state.pop("batch started", None):
    st.session_state["annotate tab"] = "Team"
if "open frame" in st.session_state:
    st.session_state["annotate tab"] = "Boxes"
if "open clip" in st.session_state:
    st.session_state["annotate tab"] = "Timeline"
show_tabs("annotate tab", views)
