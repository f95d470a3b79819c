"""Backup and check, on the Study page."""

from pathlib import Path

import streamlit as st

from surgiskill.errors import InputError
from surgiskill.study import audit
from surgiskill.study.privacy.audit_log import get_audit_log
from surgiskill.study.store import Study
from surgiskill.ui.session import literal_lines, showing_errors

_FOLDER = "backup_folder"


def show_safekeeping(study: Study) -> None:
    from surgiskill.study.safekeeping.backups import backup_study
    from surgiskill.study.safekeeping.checking import check_study

    with st.form("backup", border=False), showing_errors():
        typed = st.text_input(
            "Folder for backups",
            study.setting(_FOLDER),
            help="On the computer that runs surgiskill, and best on another disk than the study.",
        )
        if st.form_submit_button("Back up now", type="primary"):
            if not typed.strip():
                raise InputError("Type the folder that the backup should go to.")
            with st.spinner("Backing up. People can go on working."):
                made = backup_study(study, _path(typed))
            _show(str(made), made.problems)
            study.set_setting(_FOLDER, str(made.path.parent))
    backups = get_audit_log(study, action=audit.BACKUP).query("what == 'backup'")
    st.caption(
        f"The last backup: {next(iter(backups['at']), 'none')[:10]}. A backup has real names and "
        "is not encrypted. Videos that were added by their path are not in it."
    )
    with st.form("check", border=False), showing_errors():
        typed = st.text_input("Folder to search for moved videos", placeholder="Optional")
        if st.form_submit_button("Check the study"):
            with st.spinner("Checking"):
                checked = check_study(study, [_path(typed)] if typed.strip() else [], quick=True)
            _show(str(checked), checked.problems)
    st.caption(
        "This check trusts videos whose size and date are unchanged; `surgiskill check` reads them "
        "all. `surgiskill restore` brings a backup back."
    )


def _path(typed: str) -> Path:
    return Path(typed.strip().strip("\"'")).expanduser()


def _show(summary: str, problems: list[str]) -> None:
    (st.error if problems else st.success)(literal_lines([summary, *problems]))
