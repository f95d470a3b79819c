"""Masks: see, correct and confirm what raters are not shown."""

import streamlit as st

from surgiskill.study.privacy import mask_review
from surgiskill.study.privacy.masks import count_frames
from surgiskill.ui.jobs import is_active, start
from surgiskill.ui.masks import choose_frame, edit_table, open_draft, show_frame
from surgiskill.ui.player.masks import play_masked
from surgiskill.ui.session import current_person, literal, open_study, point_to, showing_errors

study = open_study()
st.title("Masks")
listed = mask_review.list_masks(study)
if listed.empty:
    point_to("study", "This study has no video or stills yet.")
    st.stop()
st.caption(
    "Raters, examples and exports get no text in the picture, and nothing outside the body. The "
    "search can miss things, so look through each recording."
)

bar = st.container(horizontal=True, vertical_alignment="bottom")
names = {i: f"{name} ({i})" for i, name in listed["name"].items()}
recording_id = bar.selectbox(
    "Recording", list(names), format_func=names.__getitem__, key="masked", persist_state="session"
)
about, (count, are_stills) = listed.loc[recording_id], count_frames(study, recording_id)
draft, is_searched = open_draft(study, recording_id), about["searched"] == 1
busy = is_active("mask", recording_id=recording_id)
if bar.button("Search again" if is_searched else "Search it all", disabled=busy):
    if is_searched:
        mask_review.reset_mask(study, recording_id)
    start("mask", f"Searching {about['name']}", recording_id=recording_id)
waiting = mask_review.list_unconfirmed(listed)
later = listed.index[listed.index.get_loc(recording_id) + 1 :].intersection(waiting, sort=False)
following = next((i for i in [*later, *waiting] if i != recording_id), None)
bar.button(
    "Next to confirm",
    disabled=following is None,
    on_click=st.session_state.update,
    args=[{"masked": following}],
)
left = int((listed["searched"] < 1).sum())
if left > (not is_searched) and bar.button(
    f"Search all {left:,} that are left", disabled=is_active("masks")
):
    start("masks", "Searching all recordings")

status, pictures = st.container(), st.container()
with st.container(horizontal=True, vertical_alignment="bottom"):
    first = st.number_input("From frame", 0, count - 1, key=f"first {recording_id}", width=150)
    last = st.number_input("To frame", 0, count - 1, key=f"last {recording_id}", width=150)
    if st.button("Hide this stretch"):
        draft.add(range(min(first, last), max(first, last) + 1))
edit_table(draft, recording_id)
st.caption(
    "A row with no box hides the whole picture. It ends just before `end_frame`. To show something "
    "again, select its row and delete it."
)
with pictures, showing_errors():
    mask = mask_review.check_mask(study, recording_id, draft.table)
    frame = choose_frame(mask, count, f"frame {recording_id}") if count > 1 else 0
    if box := show_frame(study, recording_id, frame, mask, f"drag {recording_id} {draft.turn}"):
        draft.add(range(frame, frame + 1) if are_stills else range(count), box)
        st.rerun()

with status.container(horizontal=True, vertical_alignment="center"):
    if draft.is_changed:
        st.warning("Your changes apply once you confirm them.")
    elif not is_searched:
        st.info(
            f"{int(100 * about['searched'])}% is searched. Each part will be before a rater gets "
            "it. To confirm the mask, search it all."
        )
    elif about["state"] == mask_review.CONFIRMED:
        by = about.fillna({"confirmed_by": "a researcher"})["confirmed_by"]
        st.success(literal(f"Confirmed by {by} on {about['confirmed'][:10]}."))
    else:
        st.info("This mask is in use as it was found. Nobody has confirmed it yet.")
    if st.button("Discard changes", disabled=not draft.is_changed):
        open_draft(study, recording_id, afresh=True)
        st.rerun()
    is_done = about["state"] == mask_review.CONFIRMED or not is_searched
    if st.button("Confirm the mask", type="primary", disabled=is_done and not draft.is_changed):
        mask_review.confirm_mask(
            study, recording_id, draft.table, person=current_person(), version=draft.version
        )
        open_draft(study, recording_id, afresh=True)
        st.rerun()

if not are_stills and st.toggle("Watch it as raters get it now"):
    play_masked(study, recording_id, count)
with st.expander(f"All recordings: {len(listed) - len(waiting)} of {len(listed)} confirmed"):
    columns: dict = {
        "searched": st.column_config.NumberColumn(format="percent", step=0.01),
        "confirmed_by": "confirmed by",
        "confirmed": "at (UTC)",
    }
    st.dataframe(listed, placeholder="", column_config=columns)
