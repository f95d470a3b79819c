"""What every page needs: the study, the person, and safe ways to show people's text."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from surgiskill.errors import InputError, describe
from surgiskill.resources import ROOT
from surgiskill.skill.data import KINEMATICS, SOURCES, VIDEO, default_source
from surgiskill.study import audit
from surgiskill.study.clips import list_clips, list_tasks
from surgiskill.study.people import RESEARCHER, Person
from surgiskill.study.skill.models import list_models
from surgiskill.study.store import Study
from surgiskill.ui.served import current_study, person_from


def current_person() -> Person:
    """Who is signed in. A link can expire while its tab is open, so this is asked on each run."""
    if (person := person_from(st.context.cookies)) is None:
        st.error("You are no longer signed in. Open a new link.")
        st.stop()
    audit.act_as("app", person.id)
    return person


def open_study(*roles: str) -> Study:
    """The study, for a researcher or one of the `roles`. Fragments and callbacks ask too."""
    if current_person().role not in (RESEARCHER, *roles):
        st.error("This page is not for your role.")
        st.stop()
    return current_study()


def literal(text: str) -> str:
    """Text for a Markdown element, to be shown exactly as it is."""
    # The word joiner stops Streamlit from reading :name: as an icon or a bare address as a link.
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text).replace(":", ":\u2060")


def literal_lines(lines: list[str], most: int = 30) -> str:
    """The first of them, each on a line of its own."""
    rest = [f"and {len(lines) - most} more"] * (len(lines) > most)
    return "  \n".join(map(literal, [*lines[:most], *rest]))


@contextmanager
def showing_errors() -> Iterator[None]:
    """Show an InputError in place, and let the rest of the page go on."""
    try:
        yield
    except (InputError, OSError) as error:
        st.error(literal(describe(error)))


def point_to(page: str, text: str) -> None:
    """Say what is missing, and link to the page that provides it."""
    st.info(text)
    link_to(page, f"Go to {page.title()}")


def link_to(page: str, label: str) -> None:
    path = ROOT / "pages" / f"{page}.py"
    st.page_link(path, label=label, icon=":material/arrow_forward:", icon_position="right")


def choose_task(study: Study) -> str:
    """A picker for the task, where there is a choice. Stops the page in a study without clips."""
    if not (tasks := list_tasks(study)):
        point_to("study", "This study has no clips yet. Add videos first.")
        st.stop()
    if len(tasks) == 1:
        return tasks[0]
    return st.selectbox("Task", tasks, key="task", persist_state="session", width=320)


def choose_source(study: Study, task: str) -> str:
    """A picker between video and kinematics, where the task has both.

    It opens on the newest model's source, or the default.
    """
    clips = list_clips(study, task)
    if not ((clips["has_video"] | clips["has_boxes"]).any() and clips["has_signals"].any()):
        return KINEMATICS if clips["has_signals"].any() else VIDEO
    fitted = list_models(study, task)["source"].tolist()
    first = SOURCES.index(next((each for each in fitted if each in SOURCES), default_source(clips)))
    return st.selectbox(
        "Source", SOURCES, first, key=f"source {task}", persist_state="session", width=200
    )
