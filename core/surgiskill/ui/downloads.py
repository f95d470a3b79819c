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
from surgiskill.study.store import Study
from surgiskill.ui.session import current_person


@dataclass(frozen=True)
class Download:
    key: str
    person_id: int
    name: str
    make: Callable[[], str | bytes]


OFFERED: WeakValueDictionary[str, Download] = WeakValueDictionary()  # sessions keep them alive


def download(name: str, make: Callable[[], str | bytes], label: str | None = None) -> None:
    before = st.session_state.get(f"download {name}")
    key = before.key if before else secrets.token_hex(16)
    offer = Download(key, current_person().id, name, make)
    st.session_state[f"download {name}"] = OFFERED[key] = offer
    st.link_button(label or name, f"api/downloads/{key}", icon=":material/download:")


def download_table(study: Study, name: str, table: Callable[[], pd.DataFrame]) -> None:
    """As CSV or Excel, by the name."""
    write = to_workbook if name.endswith(".xlsx") else to_csv
    download(name, lambda: write(study.mark(table())))
