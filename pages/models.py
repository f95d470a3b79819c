"""Models: fit a skill model, see how it does on surgeons it has not seen, and score clips."""

from datetime import datetime
from urllib.parse import quote

import streamlit as st

from surgiskill.skill.data import (
    BOTH,
    COMBINATIONS,
    KINEMATICS,
    MIN_CLIPS,
    MIN_GROUPS,
    MODELS,
    SCHEMES,
)
from surgiskill.skill.report import (
    HOW_TO_READ,
    OUTDATED,
    describe_baselines,
    describe_metrics,
    describe_model,
)
from surgiskill.study.clips import get_instruments, list_clips
from surgiskill.study.motion.analyses import list_labels
from surgiskill.study.rating.items import list_items
from surgiskill.study.skill.models import get_held_out, get_model, list_models
from surgiskill.study.skill.publishing import paper_path
from surgiskill.study.skill.scores import score_clips
from surgiskill.ui import figures
from surgiskill.ui.downloads import download_table
from surgiskill.ui.jobs import is_active, start
from surgiskill.ui.kinematics import show_comparison
from surgiskill.ui.session import (
    choose_source,
    choose_task,
    literal,
    open_study,
    point_to,
)
from surgiskill.ui.show import show_figure

NAMES = {
    "best": "best: chosen for new surgeons",
    "paper": "paper: as published",
    "constant": "constant: the mean rating",
    "duration": "duration: clip length alone",
    "monte-carlo": "Ten 70/30 splits",
    "louo": "Leave one surgeon out",
    "loso": "Leave one clip of each surgeon out",
}

study = open_study()
st.title("Models")
with st.container(horizontal=True):
    task = choose_task(study)
    source = choose_source(study, task)
if source == KINEMATICS:
    with st.expander("The feature sets compared"):
        show_comparison(study, task)

if not (items := [item.name for item in list_items(study, task)]):
    point_to(
        "study",
        f"No clip of this task has a rating, so there is no score. A model needs {MIN_CLIPS} rated "
        f"clips from {MIN_GROUPS} surgeons or more. Run a round, or import a table of ratings.",
    )
    st.stop()

with st.form("fit"):
    choices = st.container(horizontal=True)
    actions = st.container(horizontal=True, vertical_alignment="center")
    kinds = [*MODELS, *COMBINATIONS] if source == KINEMATICS else list(MODELS)
    options: dict = {
        "model": choices.selectbox("Model", kinds, format_func=lambda kind: NAMES.get(kind, kind)),
        "target": choices.selectbox("Rating", items),
        "scheme": choices.selectbox("Validation", SCHEMES, format_func=NAMES.__getitem__),
    }
    if source != KINEMATICS:
        named = get_instruments(study, task)
        labels, hint = sorted({*list_labels(study), *named}), "The clipper, or the commonest"
        options["instruments"] = choices.multiselect("Instruments", labels, named, placeholder=hint)
    can_join = list_clips(study, task)[["has_video", "has_signals"]].all(axis=1).any()
    submitted = actions.form_submit_button("Fit and validate", type="primary")
    joins = can_join and actions.checkbox("Join video and kinematics")
    if submitted:
        start("fit", "Fitting the model", task=task, source=BOTH if joins else source, **options)

models = list_models(study, task)
if (models := models[models["source"].isin([source, BOTH])]).empty:
    st.info(f"There is no {source} model yet, so no clip has a score from one. Fit one above.")
    st.stop()

titles = {
    i: f"{i}: {m.kind} on {m.target}{', from both' * (m.source == BOTH)}, {m.created[:10]}"
    for i, m in models.iterrows()
}
model_id = st.selectbox("Fitted model", list(titles), format_func=titles.__getitem__, width=400)
stored, scores = get_model(study, task, model_id), score_clips(study, task, model_id)
if scores.attrs["outdated"]:
    st.warning(OUTDATED)
(st.caption if stored.model.beats_constant else st.warning)(describe_model(stored.model))

st.subheader("Validation", anchor=False)
st.caption(f"{stored.validation}.")
st.table(describe_metrics(stored.metrics))
if stored.model.beats_constant and (warning := describe_baselines(stored.metrics)):
    st.warning(warning)
st.caption(HOW_TO_READ)

left, right = st.columns(2)
with left:
    st.subheader("Predicted against rated", anchor=False)
    held_out = get_held_out(study, stored)
    show_figure(figures.predicted_against_rated(held_out, stored.model.scale), "predicted")
    st.caption("Each clip is predicted by a fit that left out its surgeon.")
with right:
    if stored.model.columns and (source != KINEMATICS or stored.model.log):
        st.subheader("Coefficients", anchor=False)
        coefficients = stored.coefficients
        show_figure(figures.bars(coefficients, "points for one SD"), "coefficients")
        summed = " A statistic is summed over the channels; their means and courses are not shown."
        st.caption(
            "Related features share their weight, so read them together."
            + summed * bool(stored.model.limit and stored.model.sets)
        )

st.subheader("Scores", anchor=False)
low, high = stored.model.scale
st.caption(
    literal(
        f"{stored.target}, from {low:g} to {high:g}, with a 90% interval. Unrated clips come first."
    )
)
names = {"rated": "consensus rating", "score": "score", "low": "from", "high": "to"}
st.dataframe(
    scores.sort_values("held_out", kind="stable").drop(columns="held_out"),
    hide_index=True,
    placeholder="",
    column_config={
        **{key: st.column_config.NumberColumn(name, format="%.1f") for key, name in names.items()},
        "withheld": "no score, because",
    },
)
download_table(study, "scores.csv", lambda: scores)

st.subheader("For a paper", anchor=False)
st.caption(
    "This kind of model validated afresh under LOUO and LOSO: tidy tables with their dictionary, "
    "figures and a methods text. People and clips get pseudonyms. `surgiskill reproduce` gives the "
    "same numbers again from the zip alone."
)
request = {
    "task": task,
    "model": stored.model.kind,
    "targets": [stored.target],
    "source": stored.source,
}
with st.container(horizontal=True, vertical_alignment="center"):
    if st.button("Export for a paper", disabled=is_active("paper", **request)):
        start("paper", "Exporting for a paper", **request)
    if (path := paper_path(study, task)).is_file():
        st.link_button(path.name, f"api/exports/{quote(path.name)}", icon=":material/download:")
        st.caption(f"Made on {datetime.fromtimestamp(path.stat().st_mtime):%Y-%m-%d at %H:%M}")
