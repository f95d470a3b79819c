"""A researcher's view of rounds: answers, comments, flags and progress."""

import pandas as pd

from surgiskill.rating.answers import Answer
from surgiskill.study.store import Study

_FROM = """
    from assignments join rounds on rounds.id = round_id join people on people.id = person_id
        join clips on clips.id = clip_id
"""
_WHO = "clips.name as clip, people.name as rater, rounds.name as round, repeat"
_MEASURES = [name for name, kind in Answer.__annotations__.items() if kind is float]
_CANNOT_ASSESS = (
    "is_done and not exists (select 1 from json_each(answer, '$.scores') where value is not null)"
)


def get_answers(study: Study) -> pd.DataFrame:
    """A row for each assignment: its state, flags, time spent, share watched and speed."""
    measures = ", ".join(f"json_extract(answer, '$.{name}') as {name}" for name in _MEASURES)
    answers = study.table(
        f"""
        select {_WHO}, position + 1 as position, reference is not null as practice,
            is_done as done, {_CANNOT_ASSESS} as cannot_assess,
            (select group_concat(flag, ' ') from flags where assignment_id = assignments.id)
                as flags, {measures}
        {_FROM} order by round_id, people.folded_name, position
        """
    )
    states = dict.fromkeys(["practice", "done", "cannot_assess"], bool)
    return answers.astype(states | dict.fromkeys(_MEASURES, float))


def get_progress(study: Study, round: str | None = None) -> pd.DataFrame:
    """By round and rater: `done` of `assigned`, `cannot_assess`, and median time and watching."""
    answers = get_answers(study)
    answers = answers if round is None else answers[answers["round"] == round]
    answers.loc[~answers["done"], _MEASURES] = float("nan")
    return answers.groupby(["round", "rater"], sort=False, as_index=False).agg(
        done=("done", "sum"),
        assigned=("done", "size"),
        cannot_assess=("cannot_assess", "sum"),
        seconds_spent=("seconds_spent", "median"),
        share_watched=("share_watched", "median"),
    )


def get_comments(study: Study, clip_id: int | None = None) -> pd.DataFrame:
    """`clip, rater, round, repeat, time_s, text`, with times from the start of the clip."""
    return study.table(
        f"""
        select {_WHO}, json_extract(value, '$.time_s') as time_s,
            json_extract(value, '$.text') as text
        {_FROM}, json_each(answer, '$.comments')
        where ?1 is null or clip_id = ?1 order by clips.folded_name, time_s
        """,
        [clip_id],
    )


def list_flags(study: Study) -> pd.DataFrame:
    """`clip, rater, round, flag, is_cleared`, those that nobody has dealt with first."""
    return study.table(
        f"select {_WHO}, flag, is_cleared {_FROM} join flags on assignment_id = assignments.id "
        "order by is_cleared, clips.folded_name"
    ).astype({"is_cleared": bool})


def clear_flags(study: Study, clip_id: int) -> None:
    """Mark a clip's flags as dealt with, so that raters are shown it again."""
    with study.write() as db:
        db.execute(
            "update flags set is_cleared = 1 "
            "where assignment_id in (select id from assignments where clip_id = ?)",
            [clip_id],
        )
