"""Rate: the next clip, already playing, and one key for its score."""

import streamlit as st

from surgiskill.resources import ROOT
from surgiskill.study.people import RATER, RESEARCHER
from surgiskill.ui.player import rate_clips
from surgiskill.ui.session import current_person, link_to, open_study

study, person = open_study(RATER), current_person()
st.html(ROOT / "pages" / "rate.css")
rate_clips(study, person)
if person.role == RESEARCHER:
    link_to("rounds", "You get the clips of each round that has you as a rater")
