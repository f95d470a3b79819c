"""People: invite raters, trainees and researchers by link, and revoke links."""

import segno
import streamlit as st

from surgiskill.study.clips import list_clips
from surgiskill.study.people import (
    LINK_DAYS,
    MAX_LINK_DAYS,
    ROLES,
    get_address,
    get_person,
    invite,
    list_people,
    revoke,
)
from surgiskill.ui.session import current_person, literal, open_study, showing_errors

study = open_study()
st.title("People")


def keep_link(name: str, link: str) -> None:
    st.session_state["link"] = name, get_person(study, name).role, link


def show_link(name: str, role: str, link: str) -> None:
    with st.container(border=True, horizontal=True):
        st.image(segno.make(link).png_data_uri(scale=5, light="white"))
        with st.container():
            st.markdown(f"**The link for {literal(name)}**, a {role}")
            st.code(link, None, wrap_lines=True)
            st.caption(
                "Send it now: the study does not keep it. Whoever has it signs in as this person."
            )
            st.button("Hide it", on_click=st.session_state.pop, args=["link", None])
            if get_address(study).startswith("http:"):
                st.warning(
                    "This link works on this computer only. For phones and other computers, start "
                    "`surgiskill serve` with `--host` and `--cert`, or with `--proxy`."
                )


with st.form("invite", clear_on_submit=True):
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name")
        role = st.selectbox("Role", ROLES, None, placeholder="rater, if new")
        surgeon = st.selectbox(
            "Operates as",
            sorted(list_clips(study)["surgeon"].dropna().unique()),
            None,
            placeholder="Their own name",
            accept_new_options=True,
            help="Their name in the clips' surgeon column. A rater is never given these "
            "operations, and a trainee sees only these clips.",
        )
        days = st.number_input("Link lasts (days)", 1, MAX_LINK_DAYS, LINK_DAYS)
        submitted = st.form_submit_button("Invite", type="primary")
    st.caption(
        "A researcher sees everything, a rater only clips to rate, a trainee only their own."
    )
place = st.container()
if submitted:
    with place, showing_errors():
        keep_link(name, invite(study, name, role, surgeon=surgeon, days=days))

table = st.empty()
with st.container(horizontal=True, vertical_alignment="bottom"), showing_errors():
    chosen = st.selectbox("Person", list_people(study)["name"], None, width=320)
    if st.button("Make a new link", disabled=chosen is None) and chosen:
        keep_link(chosen, invite(study, chosen))
    is_other = chosen not in (None, current_person().name)
    if st.button("Revoke their links", disabled=not is_other) and chosen:
        revoke(study, chosen)
        st.session_state.pop("link", None)
        place.success(literal(f"No link of {chosen} works any more. Their work stays."))
if "link" in st.session_state:
    with place:
        show_link(*st.session_state["link"])
table.dataframe(
    list_people(study).fillna({"expires": "no link"}),
    hide_index=True,
    placeholder="",
    column_config={"surgeon": "operates as", "expires": "link ends (UTC)"},
)
