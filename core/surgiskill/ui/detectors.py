"""The Detector page's view of the versions: their training, their figures, and switching."""

import pandas as pd
import streamlit as st

from surgiskill.files import remove
from surgiskill.resources import ROOT
from surgiskill.study.detection import detectors
from surgiskill.study.motion.analyses import list_outdated
from surgiskill.study.recordings import save_upload
from surgiskill.study.store import Study
from surgiskill.ui.detector_figures import by_epoch, precision_by_recall
from surgiskill.ui.jobs import is_active, start
from surgiskill.ui.session import literal, open_study
from surgiskill.ui.show import show_figure
from surgiskill.words import count

_REFRESH_S = 3.0
_FIGURES = {"ap50": "AP50", "ar50": "AR50", "ap": "AP", "ar": "AR"}


def show_versions(study: Study) -> None:
    listed = detectors.list_detectors(study)
    names = listed["version"].fillna("unfinished") + " (" + listed["recipe"] + ")"
    names += listed["in_use"].map({True: ", in use", False: ""})
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = f"version {hash(tuple(names))}"  # a new one is opened at once
        chosen = st.selectbox("Version", listed.index[::-1], 0, names.get, key=key, width=380)
        _show_actions(study, chosen, listed.loc[chosen])
    if outdated := list_outdated(study):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(f"Tracks made by another version: {count(len(outdated), 'clip')}.")
            if st.button("Analyse them again", help="Relabelled tracks keep their labels."):
                start("analyze", "Analysing clips", clips=outdated)
    if chosen == detectors.STARTER_ID:
        labels = ", ".join(detectors.get_detector(study, chosen).labels)
        st.info(f"The starter detector knows: {labels}. To teach it yours, go to Label.")
    elif is_active("train", detector_id=chosen):
        st.fragment(_show_curves, run_every=_REFRESH_S)(chosen)
    elif report := detectors.get_run(study, chosen)["report"]:
        _show_report(report)
        _show_curves(chosen)
        _show_mistakes(study, chosen, report["mistakes"])
    elif listed.at[chosen, "recipe"] == detectors.ADDED:
        st.info("This version came from a file, and has not been measured on this study.")
    else:
        _show_curves(chosen)


def _show_actions(study: Study, chosen: int, row: pd.Series) -> None:
    is_training, is_finished = is_active("train", detector_id=chosen), pd.notna(row["version"])
    if is_finished and not row["in_use"] and st.button("Use this version", type="primary"):
        detectors.use_detector(study, chosen)
        st.rerun()
    if not (is_finished or is_training) and st.button("Resume training", type="primary"):
        start("train", f"Training detector {chosen}", detector_id=chosen)
    if chosen != detectors.STARTER_ID and not (row["in_use"] or is_training):
        with st.popover("Remove"):
            if st.button("Remove it for good"):
                detectors.remove_detector(study, chosen)
                st.rerun()
    with st.popover("Add a model file"), st.form("model", clear_on_submit=True, border=False):
        upload = st.file_uploader("An ONNX file made by `surgiskill train`, or by another study")
        is_added = st.form_submit_button("Add")
    if is_added and upload:
        try:
            detectors.add_detector(study, path := save_upload(study, upload.name, upload))
        finally:
            remove(path.parent)
        st.rerun()


def _show_curves(detector_id: int) -> None:
    if (curve := pd.DataFrame(detectors.get_run(open_study(), detector_id)["curve"])).empty:
        st.caption("The curves start when the first epoch ends.")
        return
    titles = {"loss": "training loss", "map50": "validation mAP50"}
    for place, (column, title) in zip(st.columns(2), titles.items(), strict=True):
        if column in curve:
            with place:
                show_figure(by_epoch(curve, column, title), column)


def _show_report(report: dict) -> None:
    new, current = (pd.DataFrame(report[name]["labels"]).T for name in ("new", "current"))
    table = new.rename(columns=_FIGURES)
    table.insert(2, "AP50 before", current["ap50"])
    table.insert(3, "gain", new["ap50"] - current["ap50"])
    left, right = st.columns(2)
    with left:
        formats = dict.fromkeys(table, "%.2f") | {"boxes": "%d", "gain": "%+.2f"}
        columns = {name: st.column_config.NumberColumn(format=f) for name, f in formats.items()}
        st.dataframe(table.rename_axis("label"), column_config=columns)
        sides = "; ".join(
            f"{side} had {count(frames, 'frame')} of {count(operations, 'operation')}"
            for side, (operations, frames) in report["counts"].items()
        )
        st.caption(
            f"On the test operations, which took no part in this run ({sides}). *Before*, and the "
            f"dotted curves, are {literal(report['current']['version'])} on the same frames. A "
            "label with few boxes, or a test of one operation, can be off by 0.1 or more."
        )
        if report["seen"]:
            seen = literal(", ".join(report["seen"]))
            st.warning(
                f"The starter, or the earlier version, learnt from operations named {seen}. "
                "If those are the same as the test's, these figures are too good."
            )
    with right:
        curves = (report[name]["precision"] for name in ("new", "current"))
        show_figure(precision_by_recall(*curves), "precision")


def _show_mistakes(study: Study, detector_id: int, mistakes: list[dict]) -> None:
    st.subheader("Worst mistakes", anchor=False)
    st.caption("Annotated boxes are white, and the detector's yellow." if mistakes else "None.")
    folder = detectors.model_path(study, detector_id).parent
    with st.container(horizontal=True):
        for i, each in enumerate(mistakes):
            with st.container(width=290, gap=None):
                st.image(folder / f"mistake-{i}.jpg", width="stretch")
                title, hint = literal(each["mistake"]), "Open this frame on the Annotate page"
                if st.button(title, key=f"mistake {i}", type="tertiary", help=hint):
                    st.session_state["open frame"] = each["recording_id"], each["frame"]
                    st.switch_page(ROOT / "pages" / "annotate.py")
