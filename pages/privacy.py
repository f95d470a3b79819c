"""Privacy: the audit log, the key to pseudonyms, and deleting for good."""

import streamlit as st

from surgiskill.formats.tables import to_csv
from surgiskill.study.audit import ACTIONS
from surgiskill.study.exchange.tables import for_export, take_key
from surgiskill.study.people import OWNER, list_people
from surgiskill.study.privacy.audit_log import get_audit_log
from surgiskill.study.privacy.deleting import delete, plan_deletion
from surgiskill.study.privacy.pseudonyms import PERSON, VIDEO, Pseudonyms
from surgiskill.ui.downloads import REAL_NAMES, offer, wants_names
from surgiskill.ui.session import current_person, literal, open_study, showing_errors
from surgiskill.ui.show import show_tabs
from surgiskill.words import fold

SHOWN = 1000

study = open_study()
recordings = dict(sorted(Pseudonyms(study).names(VIDEO), key=lambda pair: fold(pair[1])))


def name_recording(recording_id: int) -> str:
    return f"{recordings[recording_id]} ({recording_id})"


def show_log() -> None:
    with st.container(horizontal=True):
        chosen: dict = {
            "action": st.selectbox("Action", ACTIONS, None, placeholder="All"),
            "person": st.selectbox("Person", list_people(study)["name"], None, placeholder="All"),
            "recording": st.selectbox(
                "Recording", recordings, None, name_recording, placeholder="All"
            ),
            "since": st.date_input("Since", None, format="YYYY-MM-DD"),
        }
    log = get_audit_log(study, **chosen, limit=SHOWN)
    config = {"at": "at (UTC)"}
    st.dataframe(log, hide_index=True, placeholder="", height=520, column_config=config)
    st.caption(f"The newest {SHOWN:,} at most. The download has them all, with real names.")
    offer(
        "audit.csv",
        lambda: to_csv(for_export(study, get_audit_log(study, **chosen), "audit log", names=True)),
    )


def show_names() -> None:
    st.write(
        "Downloads and exports call people, clips, operations and files by pseudonyms, which are "
        "the same every time. The key says which name each stands for. Never send it with them."
    )
    offer("key.csv", lambda: to_csv(take_key(study)))
    st.toggle(
        "Real names in the tables that I download",
        wants_names(),
        key="names toggle",
        on_change=lambda: st.session_state.update({REAL_NAMES: st.session_state["names toggle"]}),
        help="In this tab, until it is closed or reloaded.",
    )


def choose_what() -> dict:
    turn = st.session_state.get("deletions", 0)  # so that nothing stays chosen after one
    if st.radio("What to delete", ["Recordings", "A person"], horizontal=True) == "Recordings":
        ids = st.multiselect(
            "Recordings", recordings, None, name_recording, key=f"videos {turn}", select_all=False
        )
        return {"recordings": ids} if ids else {}
    names = {fold(name): name for _, name in Pseudonyms(study).names(PERSON)}
    others = [names[each] for each in sorted(set(names) - {OWNER, fold(current_person().name)})]
    person = st.selectbox("Rater, trainee or surgeon", others, None, key=f"person {turn}")
    keep = st.checkbox("Keep what they operated, without their name")
    return {"person": person, "keep_operations": keep} if person else {}


def show_delete() -> None:
    shown = st.session_state.pop("plan", None)
    if done := st.session_state.pop("deleted", None):
        st.success("  \n".join(["**Deleted.**", *map(literal, done.lines())]))
    if not (what := choose_what()):
        st.caption("You will see what would go before anything does.")
        return
    with_models = st.checkbox("Delete the models fitted on it too")
    plan = st.session_state["plan"] = plan_deletion(study, **what, with_models=with_models)
    st.warning("  \n".join(["**This would go for good.**", *map(literal, plan.lines())]))
    is_sure = st.checkbox("I know that this cannot be undone", key=f"sure {what} {with_models}")
    if st.button("Delete for good", type="primary", disabled=not is_sure) and is_sure and shown:
        with st.spinner("Deleting"):
            state = {"deleted": delete(study, shown)}
        st.session_state.update(state, deletions=st.session_state.get("deletions", 0) + 1)
        st.rerun()


st.title("Privacy")
with showing_errors():
    views = {"Audit log": show_log, "Pseudonyms": show_names, "Delete": show_delete}
    show_tabs("privacy tab", views)
