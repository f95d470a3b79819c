"""Rubrics: read the built-in ones, reword them, or write the study's own."""

from dataclasses import asdict

import pandas as pd
import streamlit as st

from surgiskill.rating.rubrics import MAX_SCORE, Rubric, RubricItem
from surgiskill.study.rating.rubrics import list_rubrics, save_rubric
from surgiskill.ui.session import literal, open_study

NEW = "A new rubric"
COLUMNS = {
    "title": "item",
    "low": "the lowest score means",
    "middle": "the middle means",
    "high": "the highest score means",
}

study = open_study()
st.title("Rubrics")
rubrics = {rubric.name: rubric for rubric in list_rubrics(study)}
chosen = st.selectbox("Start from", [*rubrics, NEW], width=320)
rubric = rubrics.get(chosen, Rubric("", [RubricItem("")]))
with st.form(f"rubric {rubric.name} {rubric.version}", border=False):
    with st.container(horizontal=True):
        name = st.text_input("Name", rubric.name)
        low = st.number_input("Lowest score", 0, MAX_SCORE - 1, rubric.low)
        high = st.number_input("Highest score", 1, MAX_SCORE, rubric.high)
    rows = st.data_editor(
        pd.DataFrame(map(asdict, rubric.items))[list(COLUMNS)],
        num_rows="dynamic",
        hide_index=True,
        placeholder="",
        row_height=58,
        height="content",
        column_config=COLUMNS,
    )
    credit = st.text_area("Credit, shown to raters", rubric.credit, height=68)
    st.caption(
        "Under the same name, this becomes the next version; under another, a new rubric. Rounds "
        "keep the version that they began with. Ratings from two versions are pooled only if the "
        "items' names and the scale are the same."
    )
    submitted = st.form_submit_button("Save", type="primary")
if submitted:
    texts = [[cell.strip() for cell in row] for row in rows.fillna("").astype(str).to_numpy()]
    items = [RubricItem(*row) for row in texts if any(row)]
    saved = save_rubric(study, Rubric(name, items, low, high, credit))
    st.toast(literal(f"{saved.name} is at version {saved.version}."))
    st.rerun()
