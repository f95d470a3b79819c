"""Cohort: everyone's progress, and what is released to trainees."""

import streamlit as st

from surgiskill.study.access import upload_ids
from surgiskill.study.clips import get_clip, list_clips
from surgiskill.study.rating.items import list_items
from surgiskill.study.rating.ratings import get_truth
from surgiskill.study.trainees import examples, releases
from surgiskill.study.trainees.attempts import list_attempts
from surgiskill.study.trainees.cohort import get_cohort, number_attempts, summarise_surgeons
from surgiskill.study.trainees.feedback import find_trainee
from surgiskill.ui.cohort_figures import learning_curves
from surgiskill.ui.downloads import download_table
from surgiskill.ui.feedback import choose_attempt, show_feedback
from surgiskill.ui.player import play_clip
from surgiskill.ui.session import choose_task, current_person, literal, open_study, point_to
from surgiskill.ui.show import show_figure, show_tabs
from surgiskill.words import count

SOURCES = {"rated": "Raters", "estimate": "Model"}
MAX_CURVES = 10
study = open_study()
st.title("Cohort")
task = choose_task(study)
items = {item.name: item for item in list_items(study, task)}


def show_progress() -> None:
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    item = (
        controls.selectbox("Rating", list(items), width=260)
        if len(items) > 1
        else next(iter(items), None)
    )
    if (cohort := get_cohort(study, task, item)).empty:
        point_to("study", "No clip of this task has a surgeon. Fill them in on the Study page.")
        return
    surgeons = summarise_surgeons(cohort)
    if scale := cohort.attrs["scale"]:
        sources = [name for name in SOURCES if cohort[name].count()] or ["rated"]
        source = controls.selectbox(
            "Scores by", sources, format_func=SOURCES.__getitem__, width=160
        )
        chosen = controls.multiselect(
            "Surgeons", surgeons.index, surgeons.index[:MAX_CURVES], max_selections=MAX_CURVES
        )
        show_figure(learning_curves(cohort, source, scale, chosen), "curves")
        st.caption(
            "Upright lines and brackets are 90% intervals. Attempts are in order of date, or else "
            "of name. A trainee sees only their own curve, over the others' released scores."
        )
    st.dataframe(surgeons.rename(columns=lambda name: name.replace("_", " ")), placeholder="")
    download_table(study, "cohort.csv", lambda: cohort)


def show_release() -> None:
    if (listed := releases.list_releases(study, task)).empty:
        point_to("rounds", "No clip of this task has a rating or a comment yet.")
        return
    st.caption(
        "A trainee sees no score or comment until you release it, and never a rater's name. A "
        "release shows the clip as it is rated now; later ratings wait for the next one."
    )
    states = listed["state"].value_counts()
    st.write(" · ".join(f"**{number:,}** {state}" for state, number in states.items()))
    st.dataframe(
        listed.drop(columns="task"),
        hide_index=True,
        placeholder="",
        height=250,
        column_config={"waiting": "ratings to come"},
    )
    names = st.multiselect("Clips", listed["clip"], placeholder=f"All {len(listed)}")
    chosen = listed[listed["clip"].isin(names)] if names else listed
    if waiting := int((chosen["waiting"] > 0).sum()):
        st.warning(f"Raters have not finished {waiting:,} of these clips.")
    if not (comments := releases.review_comments(study, chosen.index.tolist())).empty:
        st.caption("Read the comments first. One that seems to name a rater starts unticked.")
        # Ticks go by row number, so other comments get another editor.
        key, fixed = f"comments {hash(comments.to_json())}", ["clip", "time_s", "text", "rater"]
        comments = st.data_editor(
            comments,
            hide_index=True,
            column_order=["shared", *fixed],
            disabled=fixed,
            key=key,
            column_config={"time_s": st.column_config.NumberColumn("time (s)", format="%.1f")},
        )
    seen, now = (
        st.session_state.get("comments seen"),
        set(zip(comments["clip_id"], comments["text"], strict=True)),
    )
    st.session_state["comments seen"] = now
    with st.container(horizontal=True):
        if st.button(f"Release {count(len(chosen), 'clip')}", type="primary"):
            if now - (seen or set()):
                st.warning("A new comment has arrived. Read it, and then release again.")
                return
            releases.release_ratings(
                study, chosen.index.tolist(), comments=comments, person=current_person()
            )
            st.rerun()
        if st.button("Take back", disabled=bool((chosen["state"] == releases.NOT_RELEASED).all())):
            releases.withdraw_ratings(study, chosen.index.tolist())
            st.rerun()


def show_example() -> None:
    clips = list_clips(study, task).query("has_video or has_signals")
    if (clips := clips[~clips.index.isin(upload_ids(study))]).empty:
        st.info("An example needs a clip with a video or kinematics, other than an upload.")
        return
    if present := examples.find_example(study, task=task):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.success(literal(f"Every trainee can watch {present.clip.name}, without its name."))
            if st.button("Take it back"):
                examples.withdraw_example(study, task)
                st.rerun()
    if items:
        best = get_truth(study, next(iter(items)))["truth"]
        clips = clips.join(best).sort_values("truth", ascending=False, kind="stable")
    left, right = st.columns([2, 3])
    first = int((clips.index == present.clip.id).argmax()) if present else 0
    clip = get_clip(study, left.selectbox("Clip, best rated first", clips["clip"], first))
    about = clips.loc[clip.id]
    if about["has_video"]:
        with right:
            play_clip(study, clip)
    video = left.checkbox(
        "With its video",
        bool(about["has_video"]),
        disabled=not (about["has_video"] and about["has_signals"]),
    )
    left.caption(
        "Trainees get its pictures, paths and gestures, with no sound, name, date or score. Ask "
        "its surgeon first. They get it masked: check on the Masks page that no name, face or "
        "date remains."
    )
    if left.button("Release it as the example", type="primary"):
        examples.release_example(study, clip.id, video=video, person=current_person())
        st.rerun()


def show_preview() -> None:
    if (clips := number_attempts(study, task)).empty:
        point_to("study", "No clip of this task has a surgeon. Fill them in on the Study page.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        trainee = find_trainee(study, st.selectbox("Surgeon", sorted(clips["surgeon"].unique())))
        attempts = list_attempts(study, trainee).query("task == @task")
        clip_id = None if attempts.empty else choose_attempt(attempts, "previewed")
    if clip_id:
        show_feedback(study, trainee, clip_id)


views = {
    "Progress": show_progress,
    "Release": show_release,
    "Expert example": show_example,
    "As a trainee sees it": show_preview,
}
show_tabs("cohort tab", views)
