"""The Annotate page's view of a task's gesture model."""

import streamlit as st

from surgiskill.errors import InputError
from surgiskill.gestures import describe_gesture
from surgiskill.skill.recognition.trials import MIN_TRIALS
from surgiskill.study.clips import list_clips
from surgiskill.study.skill.gesture_models import HOW_TO_READ, count_labels, get_report
from surgiskill.study.skill.gestures import find_model, open_model
from surgiskill.study.store import Study
from surgiskill.ui.jobs import is_active, start
from surgiskill.ui.session import literal, point_to
from surgiskill.words import count


def show_gesture_model(study: Study) -> None:
    if (clips := list_clips(study).query("has_signals")).empty:
        point_to("study", "Gestures are recognised from kinematics. Import sensor tables first.")
        return
    task = st.selectbox("Task", sorted(set(clips["task"])), key="gesture task", width=320)
    try:
        state = f"Gestures are predicted by {open_model(find_model(study, task)).about['name']}."
    except InputError as error:
        state = f"No gestures are predicted: {error}."
    labels, total = count_labels(study, task), (clips["task"] == task).sum()
    st.info(literal(f"{state} {labels.attrs['clips']} of {count(total, 'clip')} have labels."))
    with st.container(horizontal=True):
        for measure, button, title in [
            (False, "Train on the labelled clips", "Training the gesture model"),
            (True, "Measure on surgeons left out", "Measuring gesture recognition"),
        ]:
            is_busy = is_active("gestures", task=task, measure=measure)
            if st.button(button, disabled=is_busy or labels.attrs["clips"] < MIN_TRIALS):
                start("gestures", title, task=task, measure=measure)
    st.caption(
        "Mark a few clips on the Timeline tab, train, then correct what the model predicts for "
        "the others and train again. Training takes about a minute, and measuring as long for "
        "each surgeon."
    )
    if report := get_report(study, task):
        st.dataframe(report[1])
        st.caption(literal(f"Measured by {report[0]}. {HOW_TO_READ.replace('`', '')}"))
    if not labels.empty:
        st.dataframe(labels.rename(index=describe_gesture).round(), height="content")
