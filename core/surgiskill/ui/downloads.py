"""Files that are made when their button is clicked.

Streamlit's own button gets a new address on every run, and fails if a run overtakes the click.
These keep theirs for as long as the tab is open.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakValueDictionary

import pandas as pd
import streamlit as st

from surgiskill.formats.tables import to_csv
from surgiskill.formats.workbooks import to_workbook
from surgiskill.study import audit
from surgiskill.study.exchange.tables import for_export
from surgiskill.study.store import Study
from surgiskill.ui.served import current_study
from surgiskill.ui.session import current_person


@dataclass(frozen=True)
class Download:
    key: str
    person_id: int
    name: str
    make: Callable[[], str | bytes]


REAL_NAMES = "real names"  # in the session, from the Privacy page
OFFERED: WeakValueDictionary[str, Download] = WeakValueDictionary()  # sessions keep them alive


def download(name: str, make: Callable[[], str | bytes], label: str | None = None) -> None:
    def make_and_record() -> str | bytes:
        content = make()
        audit.record(current_study(), audit.EXPORT, name)
        return content

    offer(name, make_and_record, label)


def offer(name: str, make: Callable[[], str | bytes], label: str | None = None) -> None:
    """For a file that makes its own entry in the audit log."""
    before = st.session_state.get(f"download {name}")
    key = before.key if before else secrets.token_hex(16)
    offered = Download(key, current_person().id, name, make)
    st.session_state[f"download {name}"] = OFFERED[key] = offered
    st.link_button(label or name, f"api/downloads/{key}", icon=":material/download:")


def wants_names() -> bool:
    return st.session_state.get(REAL_NAMES, False)


def download_table(study: Study, name: str, table: Callable[[], pd.DataFrame]) -> None:
    """With pseudonyms, unless this tab has asked for real names."""
    what = name.rpartition(".")[0]
    download_export(name, lambda names: for_export(study, table(), what, names=names))


def download_export(name: str, make: Callable[[bool], pd.DataFrame]) -> None:
    """As CSV or Excel, by the name. `make` is told whether to keep real names."""
    write, names = to_workbook if name.endswith(".xlsx") else to_csv, wants_names()
    offer(name, lambda: write(make(names)), name + " (real names)" * names)
