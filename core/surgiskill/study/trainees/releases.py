"""Releasing raters' scores and comments to trainees.

A release is a copy, without the raters' names, of what there was when it was made. So a trainee
reads only what a researcher has had the chance to read first.
"""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from surgiskill.errors import InputError
from surgiskill.feedback.rated import Comment, Rated, add_intervals
from surgiskill.study import audit
from surgiskill.study.clips import find_task, get_clip, list_clips
from surgiskill.study.people import Person, get_owner
from surgiskill.study.rating.items import Item, list_items
from surgiskill.study.rating.ratings import get_consensus
from surgiskill.study.rating.rubrics import all_rubrics
from surgiskill.study.remembering import until_changed
from surgiskill.study.store import Study

NOT_RELEASED, RELEASED, CHANGED = "not released", "released", "changed since its release"
_COUNTED = "is_done and reference is null"
_STATE = f"""
    with counted as materialized (select id,
        (select count(distinct rater) from ratings where clip_id = clips.id and kind != 'practice')
            as ratings,
        (select total(id * (score + 1)) from ratings
            where clip_id = clips.id and kind != 'practice') as checksum,
        (select count(*) from assignments, json_each(answer, '$.comments')
            where clip_id = clips.id and {_COUNTED}) as comments,
        (select count(*) from assignments join rounds on rounds.id = round_id
            where clip_id = clips.id and is_open and not is_done and reference is null) as waiting
    from clips where {{clips}})
    select id, ratings, comments, waiting, ratings || ' ' || checksum || ' ' || comments as basis
    from counted
"""


@dataclass(frozen=True)
class Release:
    """`scores` is by item, the total first."""

    scores: dict[str, Rated]
    comments: list[Comment]


def get_release(study: Study, clip_id: int) -> Release | None:
    return get_releases(study, [clip_id]).get(int(clip_id))


def get_releases(study: Study, clip_ids: Sequence[int]) -> dict[int, Release]:
    """Those of the clips that have one."""
    return {
        row["clip_id"]: Release(
            {item: Rated(**rated) for item, rated in json.loads(row["scores"]).items()},
            [Comment(*each) for *each, is_shared in json.loads(row["comments"]) if is_shared],
        )
        for row in _stored(study, clip_ids)
        if row["basis"]
    }


def get_released_scores(study: Study, item: str) -> pd.Series:
    """One item's score for each clip that has it released, by id."""
    sql = (
        "select clip_id, json_extract(value, '$.score') as score "
        "from releases, json_each(scores) where key = ? and basis != ''"
    )
    return study.table(sql, [item]).set_index("clip_id")["score"].astype(float)


@until_changed
def list_releases(study: Study, task: str | None = None) -> pd.DataFrame:
    """By clip id: `clip, surgeon, task`, the number of `raters`, `comments` and ratings still
    `waiting`, and the `state`. Clips with neither a rating nor a comment are left out."""
    now = _STATE.format(clips="true")
    table = study.table(
        f"select now.*, nullif(releases.basis, '') as released from ({now}) as now "
        "left join releases on clip_id = id where now.ratings or now.comments or released not null"
    ).set_index("id")
    state = pd.Series(CHANGED, table.index).mask(table["released"] == table["basis"], RELEASED)
    table = table.assign(
        raters=table["ratings"], state=state.mask(table["released"].isna(), NOT_RELEASED)
    )
    clips = list_clips(study, task)[["clip", "surgeon", "task"]]
    return clips.join(table[["raters", "comments", "waiting", "state"]], how="inner")


def review_comments(study: Study, clips: Sequence[int | str]) -> pd.DataFrame:
    """`clip_id, clip, rater, time_s, text`, and whether a release would have it `shared`.

    That is as it was last decided. A new comment is shared unless it seems to name a rater.
    """
    ids = _ids(study, clips)
    comments = study.table(
        f"""
        select clip_id, clips.name as clip, people.name as rater,
            json_extract(value, '$.time_s') as time_s, trim(json_extract(value, '$.text')) as text
        from assignments join people on people.id = person_id join clips on clips.id = clip_id,
            json_each(answer, '$.comments')
        where {_COUNTED} and text != '' and clip_id in (select value from json_each(?))
        order by clips.folded_name, time_s, text
        """,
        [json.dumps(ids)],
    ).drop_duplicates(["clip_id", "time_s", "text"], ignore_index=True)
    decided = {
        (row["clip_id"], time_s, text): is_shared
        for row in _stored(study, ids)
        for time_s, text, is_shared in json.loads(row["comments"])
    }
    names = _rater_names(study)
    keys = comments[["clip_id", "time_s", "text"]].itertuples(index=False)
    shared = [decided.get(tuple(key), not names.search(key.text)) for key in keys]
    return comments.assign(shared=pd.Series(shared, dtype=bool))


def _rater_names(study: Study) -> re.Pattern:
    """A whole name in any case, or one of its words as it is written, such as Ann of Ann Lee."""
    sql = "select name from people where id in (select person_id from assignments)"
    names = [row["name"] for row in study.rows(sql)]
    words = {word for name in names for word in re.findall(r"\w{3,}", name) if not word.islower()}
    choices = [f"(?i:{re.escape(name)})" for name in names if len(name) > 1] + sorted(words)
    return re.compile(rf"(?<!\w)({'|'.join(choices) or '(?!)'})(?!\w)")


def release_ratings(
    study: Study,
    clips: Sequence[int | str] | None = None,
    *,
    task: str | None = None,
    comments: bool | pd.DataFrame = True,
    person: Person | None = None,
) -> int:
    """Show each clip's surgeon its scores and comments as they now are, and count the clips.

    By default these are all the rated clips, or a task's. `comments` is False for scores alone, or
    the table of `review_comments` with `shared` changed.
    """
    listed = list_releases(study, task and find_task(study, task))
    ids = listed.index.tolist() if clips is None else _ids(study, clips)
    for clip_id in set(ids) - set(listed.index):
        raise InputError(f"{get_clip(study, clip_id).name} has no rating or comment to release.")
    if not isinstance(comments, pd.DataFrame):
        reviewed = review_comments(study, ids)
        comments = reviewed if comments else reviewed[~reviewed["shared"]]
    said: dict[int, list] = {}
    for clip_id, *row in comments[["clip_id", "time_s", "text", "shared"]].itertuples(False):
        said.setdefault(clip_id, []).append(row)
    scores: dict[int, dict] = {clip_id: {} for clip_id in listed.index}
    for name in listed.loc[ids, "task"].unique():
        for item in list_items(study, name):
            for clip_id, rated in summarise_ratings(study, name, item).items():
                scores.setdefault(clip_id, {})[item.name] = vars(rated)
    by = (person or get_owner(study)).id
    with study.write() as db:
        db.conn.executemany(
            "replace into releases (clip_id, scores, comments, basis, person_id) "
            f"select id, ?2, ?3, basis, ?4 from ({_STATE.format(clips='id = ?1')})",
            [(i, json.dumps(scores[i]), json.dumps(said.get(i, [])), by) for i in ids],
        )
        for clip_id in ids:
            audit.about(clip=clip_id)
    return len(ids)


def withdraw_ratings(
    study: Study, clips: Sequence[int | str] | None = None, *, task: str | None = None
) -> int:
    """Take back the release of the named clips, or a task's, or all, and count them.

    Its row stays, with no basis, so that a comment that was held back is so next time too.
    """
    listed = list_clips(study, task and find_task(study, task)).index.tolist()
    ids = json.dumps(listed if clips is None else _ids(study, clips))
    with study.write() as db:
        sql = (
            "update releases set scores = '{}', basis = '' "
            "where basis != '' and clip_id in (select value from json_each(?))"
        )
        return db.execute(sql, [ids]).rowcount


@until_changed
def summarise_ratings(study: Study, task: str, item: Item) -> dict[int, Rated]:
    """One item's score as it now is, for each of the task's rated clips."""
    rubrics = all_rubrics(study)
    titles = {rubric.total: "Total" for rubric in rubrics}
    titles |= {each.key: each.title for rubric in rubrics for each in rubric.items}
    title = titles.get(item.name) or item.name.replace("_", " ").capitalize()
    table = get_consensus(study, item.name)
    table = add_intervals(table[table.index.isin(list_clips(study, task).index)], item.scale)
    table = table.fillna({"ratings": 0}).round(2).assign(adjudicated=table["adjudicated"].notna())
    rows = table[["consensus", "low", "high", "ratings", "adjudicated"]].itertuples(name=None)
    return {
        i: Rated(
            title,
            score,
            None if math.isnan(low) else low,
            None if math.isnan(high) else high,
            list(item.scale),
            int(ratings),
            is_settled,
        )
        for i, score, low, high, ratings, is_settled in rows
    }


def _ids(study: Study, clips: Sequence[int | str]) -> list[int]:
    ids = (get_clip(study, clip).id if isinstance(clip, str) else int(clip) for clip in clips)
    return list(dict.fromkeys(ids))


def _stored(study: Study, clip_ids: Sequence[int]) -> list[dict]:
    sql = "select * from releases where clip_id in (select value from json_each(?))"
    return study.rows(sql, [json.dumps([int(each) for each in clip_ids])])
