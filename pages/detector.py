"""Detector: label the most useful frames, train on them, and switch when it is better."""

import streamlit as st

from surgiskill.detect.split import SHARES, SIDES
from surgiskill.errors import InputError
from surgiskill.runtime import check_torch
from surgiskill.study.annotation.sheets import own_sheets
from surgiskill.study.detection import detector_runs as runs
from surgiskill.study.detection.picking import COUNT, MAX_COUNT
from surgiskill.ui.annotating import show_own_work
from surgiskill.ui.detectors import show_versions
from surgiskill.ui.jobs import start
from surgiskill.ui.session import current_person, literal, open_study, point_to
from surgiskill.ui.show import show_tabs

RECIPES = {
    runs.FINE_TUNE: "From the starter detector, in a few minutes",
    runs.FROM_SCRATCH: "The same network from ImageNet: hours, and thousands of frames",
    runs.PAPER: "Faster R-CNN as in Lavanchy et al.: needs a GPU, and is far slower to run",
}

study, person = open_study(), current_person()


def show_label() -> None:
    if sheets := [sheet for sheet in own_sheets(study, person) if sheet.picked]:
        show_own_work(study, sheets)
    else:
        st.caption(
            "Suggested frames are those where the detector is in doubt, and that differ from "
            "each other. Correct its proposals on them, and then train."
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        count = st.number_input("Frames", 1, MAX_COUNT, COUNT, width=160)
        if st.button("Suggest frames to label"):
            start("suggest", "Choosing frames", count=count, person=person.name)


def show_train() -> None:
    check_torch()
    left, right = st.columns(2, gap="large")
    with left:
        recipe = st.radio("Recipe", list(RECIPES), captions=list(RECIPES.values()))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            kept = [
                st.number_input(f"{side.title()} (% of operations)", 5, 45, round(100 * share), 5)
                for side, share in zip(SIDES[1:], SHARES[1:], strict=True)
            ]
            epochs = st.number_input("Epochs", 1, runs.MAX_EPOCHS, None, placeholder="Usual")
        shares, weights = [each / 100 for each in (100 - sum(kept), *kept)], ""
        if recipe == runs.PAPER:
            hint = "A path on this computer. Without one, torchvision downloads them."
            weights = st.text_input("COCO weights", help=hint).strip()
    with right:
        try:
            frames, boxes = runs.split_examples(study, shares)
        except InputError as error:
            point_to("annotate", literal(str(error)))
            return
        table = boxes.merge(frames).value_counts(["label", "side"]).unstack(fill_value=0)
        st.dataframe(table.reindex(columns=SIDES, fill_value=0))
        st.caption("Boxes on each side, counting relabelled tracks. An operation is on one side.")
        with st.expander("Operations"):
            st.dataframe(frames.value_counts(["side", "operation"], sort=False).rename("frames"))
    if left.button("Start training", type="primary"):
        detector_id = runs.plan_run(study, recipe, shares=shares, epochs=epochs, weights=weights)
        st.session_state["training started"] = True
        start("train", f"Training detector {detector_id}", detector_id=detector_id)


st.title("Detector")
if st.session_state.pop("training started", None):
    st.session_state["detector tab"] = "Versions"
views = {"Versions": lambda: show_versions(study), "Label": show_label, "Train": show_train}
show_tabs("detector tab", views)
