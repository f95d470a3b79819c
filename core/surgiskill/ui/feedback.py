"""The parts of the Feedback page. The Cohort page shows a researcher the same."""

import pandas as pd
import streamlit as st

from surgiskill.errors import InputError
from surgiskill.study.people import TRAINEE, Person
from surgiskill.study.store import Study
from surgiskill.study.trainees import uploads
from surgiskill.study.trainees.feedback import get_feedback, make_report
from surgiskill.ui.downloads import download
from surgiskill.ui.player.feedback import play_feedback
from surgiskill.ui.session import current_person, literal, open_study, showing_errors

_REFRESH_S = 1
_CHOICE = "attempt"


def ask_upload(study: Study, attempts: pd.DataFrame) -> None:
    """A new upload becomes the chosen attempt."""
    tasks, done = uploads.upload_tasks(study), st.session_state.get("uploads", 0)
    usual = tasks.index(attempts["task"].iloc[-1]) if len(attempts) else 0
    with (
        st.expander(
            "Add a recording", attempts.empty, key=f"adding {done}", icon=":material/upload:"
        ),
        st.form(f"upload {done}", clear_on_submit=True, border=False),
    ):
        file = st.file_uploader("A video or a sensor table", max_upload_size=uploads.MAX_MB)
        with st.container(horizontal=True):
            task = st.selectbox("Task", tasks, usual, lambda name: name.replace("_", " "))
            hz = st.number_input(
                "Samples a second",
                0.1,
                value=None,
                step=1.0,
                placeholder="Optional",
                help="Only for a table with no time column, recorded at another rate than usual.",
            )
        st.caption(
            f"{uploads.LIMITS} Only you and the study's researchers see it, unless they have it "
            "rated. No patient may be identifiable in it."
        )
        if st.form_submit_button("Get feedback", type="primary"):
            with showing_errors(), st.spinner("Reading it"):
                if file is None:
                    raise InputError("Choose a file first, and wait until it has arrived.")
                clip = uploads.receive_upload(study, current_person(), file, task, hz)
                st.session_state.update({_CHOICE: clip.id, "uploads": done + 1})
                st.rerun()


def choose_attempt(attempts: pd.DataFrame, key: str = _CHOICE) -> int:
    """The newest comes first."""
    has_tasks = attempts["task"].nunique() > 1
    names = {
        row.Index: f"{row.task.replace('_', ' ').capitalize() if has_tasks else 'Attempt'} "
        f"{row.attempt}: {row.title}"
        for row in attempts[::-1].itertuples()
    }
    if st.session_state.get(key) not in names:
        st.session_state[key] = next(iter(names))
    return st.selectbox(
        "Attempt",
        list(names),
        format_func=names.__getitem__,
        key=key,
        label_visibility="collapsed",
        filter_mode=None,
    )


def show_feedback(study: Study, trainee: Person, clip_id: int) -> None:
    with st.container():
        if (job := uploads.find_analysis_job(study, clip_id)) and job.active:
            st.fragment(_wait_for_analysis, run_every=_REFRESH_S)(clip_id)
        elif job and job.state != "done":
            st.warning(literal(f"The video has not been analysed. {job.message}"))
            if st.button("Try again"):
                uploads.ask_for_analysis(study, clip_id)
                st.rerun()
    feedback = get_feedback(study, trainee, clip_id)
    play_feedback(study, feedback)

    def report() -> str:  # afresh, since a release can be taken back while the tab is open
        return make_report(study, get_feedback(study, trainee, clip_id))

    download("feedback.html", report, "Download the report")


def _wait_for_analysis(clip_id: int) -> None:
    job = uploads.find_analysis_job(open_study(TRAINEE), clip_id)
    if job is None or not job.active:
        st.rerun()
    st.progress(min(job.progress, 1.0), "Following your instruments. You can leave and come back.")


def ask_removal(study: Study, clip_id: int) -> None:
    with st.popover("Remove this upload", icon=":material/delete:", key=f"remove {clip_id}"):
        st.write("The recording and its feedback are deleted from the study for good.")
        if st.button("Delete it"):
            with showing_errors():
                uploads.remove_upload(study, current_person(), clip_id)
                st.rerun()
