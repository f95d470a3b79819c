"""The Streamlit entry: sign-in, navigation by role, and routes. `surgiskill serve` runs it."""

from html import escape

import streamlit as st
from starlette.middleware import Middleware

from surgiskill.resources import ROOT
from surgiskill.study import audit
from surgiskill.study.annotation.sheets import own_sheets
from surgiskill.study.people import RATER, RESEARCHER, Person
from surgiskill.study.rating.assignments import is_in_a_round
from surgiskill.ui.gate import Gate
from surgiskill.ui.jobs import show_jobs
from surgiskill.ui.launch import lifespan
from surgiskill.ui.routes import ROUTES
from surgiskill.ui.served import current_study
from surgiskill.ui.session import current_person, showing_errors

SECTIONS = {  # a researcher's pages, in the order of the work
    "Set up": ["study", "masks", "people", "privacy"],
    "Collect ratings": ["rubrics", "rounds", "rate", "agreement"],
    "Find instruments": ["annotate", "detector", "operations", "tracking"],
    "Assess skill": ["motion", "models", "highlights", "cohort"],
}
SIDEBAR_PX = 200


def rater_pages(person: Person) -> list[str]:
    """Annotate only for those who have been given some, and alone if they are in no round."""
    study = current_study()
    if not own_sheets(study, person):
        return ["rate"]
    return ["rate", "annotate"] if is_in_a_round(study, person) else ["annotate"]


def make_pages(names: list[str]) -> list[st.Page]:
    return [st.Page(ROOT / "pages" / f"{name}.py", title=name.title()) for name in names]


def navigate(person: Person) -> st.Page:
    """The open page. Researchers choose it in a sidebar, and others at the top if at all."""
    if person.role == RESEARCHER:
        sections = {title: make_pages(names) for title, names in SECTIONS.items()}
        return st.navigation(sections, expanded=True)
    names = rater_pages(person) if person.role == RATER else ["feedback", "highlights"]
    if len(names) == 1:
        st.html(ROOT / "pages" / "single.css")
    return st.navigation(make_pages(names), position="top")


def main() -> None:
    st.set_page_config(page_title="surgiskill", layout="wide", initial_sidebar_state=SIDEBAR_PX)
    person = current_person()
    st.html(ROOT / "pages" / "style.css")
    page = navigate(person)
    with st.container():  # always there, so that the elements after it keep their state
        if current_study().simulated:
            st.warning("**Simulated study.** Its videos, people and ratings are made up.")
        if person.role == RESEARCHER and page.title != "Rate":  # titles of jobs name clips
            show_jobs()
    body = st.container()
    st.html(f'<p class="who">{escape(person.name)} · <a href="signout">Sign out</a></p>')
    with body, showing_errors():
        audit.record(current_study(), audit.VIEW, f"{page.title} page")
        page.run()


# `main` is a callable, not a path: with a path, Streamlit opens pages/ without the checks above.
app = st.App(main, routes=ROUTES, middleware=[Middleware(Gate)], lifespan=lifespan)
