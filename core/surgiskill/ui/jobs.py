"""Start jobs from a page, and show their progress on every page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from surgiskill.errors import InputError
from surgiskill.study import audit, jobs
from surgiskill.study.recordings import save_upload
from surgiskill.ui.session import literal, literal_lines, open_study

_REFRESH_S = 0.5
_SHOWN = 5


def start(kind: str, title: str, **arguments: Any) -> None:
    """Queue a job, clear away the messages of earlier ones, and draw the page again."""
    study = open_study()
    jobs.dismiss(study, [job.id for job in jobs.open_jobs(study) if not job.active])
    jobs.submit(study, kind, title, **arguments)
    action = audit.EXPORT if kind in ("export", "paper") else audit.CHANGE
    audit.record(study, action, f"asked for a job: {kind}")
    st.rerun()


def paths_to_import(uploads: Sequence[UploadedFile], typed: str) -> list[str]:
    """For the import job: the uploads, saved in the study, and a path that was typed."""
    paths = [save_upload(open_study(), upload.name, upload) for upload in uploads]
    if typed := typed.strip().strip("\"'"):
        paths.append(Path(typed).expanduser().absolute())
    if not paths:
        raise InputError("Choose a file to upload, or type a path.")
    return [str(path) for path in paths]


def is_active(kind: str, **arguments: Any) -> bool:
    job = jobs.last_job(open_study(), kind, **arguments)
    return job is not None and job.active


def show_jobs() -> None:
    """Progress and outcomes. The page is drawn again when a job ends."""
    listed = jobs.open_jobs(open_study())
    active = {job.id for job in listed if job.active}
    with st.container():
        if active:
            st.fragment(_show_progress, run_every=_REFRESH_S)(active)
        for job in listed:
            if not job.active:
                _show_outcome(job)


def _show_progress(watched: set[int]) -> None:
    study = open_study()
    active = [job for job in jobs.open_jobs(study) if job.active]
    if watched - {job.id for job in active}:
        st.rerun()
    for job in active[:_SHOWN]:
        with st.container(horizontal=True, vertical_alignment="center"):
            state = "waiting" if job.state == "queued" else f"{job.progress:.0%}"
            st.progress(min(job.progress, 1.0), literal(f"{job.title}: {state}"))
            if st.button("Cancel", key=f"cancel {job.id}"):
                jobs.cancel(study, job.id)
                st.rerun()
    if len(active) > _SHOWN:
        st.caption(f"and {len(active) - _SHOWN} more")


def _show_outcome(job: jobs.Job) -> None:
    lines = job.message.splitlines()
    show = st.error if job.state == "failed" else st.warning if len(lines) > 1 else st.success
    with st.container(horizontal=True, vertical_alignment="center"):
        show(literal_lines(lines))
        if st.button("Dismiss", key=f"dismiss {job.id}"):
            jobs.dismiss(open_study(), [job.id])
            st.rerun()
