"""Feedback: a trainee's own attempts, what to practise, and a place to add a recording."""

import streamlit as st

from surgiskill.study.people import TRAINEE
from surgiskill.study.trainees.attempts import list_attempts
from surgiskill.ui.feedback import ask_removal, ask_upload, choose_attempt, show_feedback
from surgiskill.ui.session import current_person, open_study

study, person = open_study(TRAINEE), current_person()
attempts = list_attempts(study, person)
st.html("<style>[data-testid=stMainBlockContainer] { max-width: 72rem !important; }</style>")
st.title("Feedback", anchor=False)
with st.container():
    if attempts.empty:
        st.info("The study has no clip of yours yet. Add a recording to get feedback on it.")
ask_upload(study, attempts)
if not attempts.empty:
    clip_id = choose_attempt(attempts)
    show_feedback(study, person, clip_id)
    if attempts.at[clip_id, "is_upload"]:
        ask_removal(study, clip_id)
