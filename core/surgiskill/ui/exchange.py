"""Import and export annotations from a page."""

from datetime import datetime

import streamlit as st

from surgiskill.formats.annotations import WRITERS
from surgiskill.study.exchange.exporting import FORMATS, list_exports
from surgiskill.study.exchange.sources import Sources
from surgiskill.study.pictures import list_folders
from surgiskill.study.store import Study
from surgiskill.ui.jobs import is_active, paths_to_import, start
from surgiskill.ui.session import open_study, showing_errors


def show_exchange(study: Study) -> None:
    open_study()  # for researchers only
    names = Sources(study).recordings["source"].to_dict()
    left, right = st.columns(2, gap="large")
    with left, showing_errors():
        _show_import(study, list(names.values()))
    with right, showing_errors():
        _show_export(study, names | list_folders(study)["name"].to_dict())


def _show_import(study: Study, videos: list[str]) -> None:
    st.subheader("Import")
    with st.form("import annotations", clear_on_submit=True, border=False):
        uploads = st.file_uploader(
            "Upload annotations, or a zip with their pictures", accept_multiple_files=True
        )
        typed = st.text_input("Or a file or folder on this computer", help="Its full path.")
        video = st.selectbox("Video", videos, None, placeholder="As the file names it")
        submitted = st.form_submit_button("Import", type="primary")
    st.caption(
        "COCO, Pascal VOC, YOLO, CVAT XML, MOT, tables of boxes or ranges, JIGSAWS transcriptions, "
        "and stills. Zip a format that has several files. People's own work is never overwritten."
    )
    if submitted:
        start("import", "Importing", paths=paths_to_import(uploads, typed), video=video)


def _show_export(study: Study, names: dict[int, str]) -> None:
    st.subheader("Export")
    format = st.selectbox("Format", list(FORMATS), format_func=FORMATS.__getitem__)
    chosen = st.multiselect(
        "Videos and folders", list(names), format_func=names.__getitem__, placeholder="All"
    )
    with st.container(horizontal=True):
        pictures = st.checkbox("With the pictures", True, disabled=format not in WRITERS)
        approved = st.checkbox("Approved work only")
        real = st.checkbox(
            "Real names", help="Of videos, stills and people, in place of pseudonyms."
        )
    request = {
        "format": format,
        "recordings": chosen or None,
        "approved": approved,
        "pictures": pictures,
        "names": real,
    }
    if st.button("Export", type="primary", disabled=is_active("export", **request)):
        start("export", f"Exporting {FORMATS[format]}", **request)
    for name, path in list_exports(study).items():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.link_button(name, f"api/exports/{name}", icon=":material/download:")
            made = datetime.fromtimestamp((status := path.stat()).st_mtime)
            st.caption(f"{status.st_size / 1e6:,.1f} MB, {made:%Y-%m-%d %H:%M}")
            if st.button("Delete", key=f"delete {name}", type="tertiary"):
                path.unlink(missing_ok=True)
                st.rerun()
