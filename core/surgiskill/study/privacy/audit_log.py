"""Read the audit log. Names are looked up now, so a deleted one is never shown."""

import datetime

import pandas as pd

from surgiskill.errors import InputError
from surgiskill.study.audit import ACTIONS
from surgiskill.study.exchange.sources import Sources
from surgiskill.study.people import get_person
from surgiskill.study.store import Study

_ENTRIES = """
    select audit.id, at, actor.name as person, account, via, action, what,
        coalesce(clips.name, 'deleted clip ' || clip_id) as clip,
        coalesce(recordings.name, 'deleted recording ' || audit.recording_id) as recording,
        subject.name as about
    from audit left join people as actor on actor.id = person_id
        left join people as subject on subject.id = subject_id
        left join clips on clips.id = clip_id
        left join recordings on recordings.id = coalesce(audit.recording_id, clips.recording_id)
    where (?1 is null or action = ?1) and (?2 is null or ?2 in (person_id, subject_id))
        and (?3 is null or ?3 in (audit.recording_id, clips.recording_id)) and at >= ?4
    order by audit.id desc limit ?5
"""


def get_audit_log(
    study: Study,
    *,
    action: str | None = None,
    person: str | None = None,
    recording: int | str | None = None,
    since: datetime.date | None = None,
    limit: int | None = None,
) -> pd.DataFrame:
    """`at` (UTC), `person, account, via, action, what, clip, recording, about`, the newest first.

    `person` keeps what they did, and what was done about them.
    """
    if action not in (None, *ACTIONS):
        raise InputError(f"There is no action {action!r}; choose from {', '.join(ACTIONS)}.")
    values = [
        action,
        person and get_person(study, person).id,
        recording and Sources(study).recording_id(recording),
        f"{since:%Y-%m-%d}" if since else "",
        limit or -1,
    ]
    return study.table(_ENTRIES, values).set_index("id").astype("str")
