"""Rounds: a set of clips, shared out among raters, to be rated on one rubric."""

import json
import secrets
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from surgiskill.errors import InputError, InputWarning
from surgiskill.rating.design import assign_raters, order_clips
from surgiskill.rating.rubrics import MAX_NAME, Rubric
from surgiskill.rating.table import KINDS
from surgiskill.study import jobs
from surgiskill.study.access import own_operations, upload_ids
from surgiskill.study.clips import find_task, list_clips
from surgiskill.study.people import TRAINEE, Person, get_person
from surgiskill.study.rating.items import store_rubric_scales
from surgiskill.study.rating.ratings import get_consensus, list_rated_rounds
from surgiskill.study.rating.rubrics import get_rubric, store_rubric
from surgiskill.study.store import Study
from surgiskill.words import count, fold

REPEAT_SHARE, MAX_REPEAT_SHARE = 0.1, 0.5
MAX_ASSIGNMENTS = 200_000
_WHY = "since nobody rates their own operation or an earlier practice clip"
Reference = Mapping[str, float] | float | None


def create_round(
    study: Study,
    name: str,
    raters: Sequence[str],
    *,
    rubric: str = "score",
    clips: Sequence[str] | None = None,
    task: str | None = None,
    per_clip: int | None = None,
    repeat_share: float = REPEAT_SHARE,
    practice: Mapping[str, Reference] | None = None,
    seed: int | None = None,
) -> int:
    """Share out the named clips, or a task's, or all, and give the number of ratings to be made.

    By default everyone rates every clip, but a trainee's upload only if it is named. `practice`
    maps clips that come first to their reference: a score, a score for each item, or None for the
    study's consensus.
    """
    if not 0 < len(name := name.strip()) <= MAX_NAME or fold(name) in KINDS:
        raise InputError(
            f"A round needs a name of 1 to {MAX_NAME} characters, other than a kind of rating."
        )
    people = list(dict.fromkeys(get_person(study, rater) for rater in raters))
    for trainee in (person for person in people if person.role == TRAINEE):
        raise InputError(f"{trainee.name} is a trainee, and trainees see only their own work.")
    if not 0 < (per_clip := len(people) if per_clip is None else per_clip) <= len(people):
        raise InputError(
            f"With {count(len(people), 'rater')}, a clip cannot have {per_clip} ratings."
        )
    if not 0 <= repeat_share <= MAX_REPEAT_SHARE:
        raise InputError(f"The share of repeats is from 0 to {MAX_REPEAT_SHARE}.")
    form, listed, practice = get_rubric(study, rubric), list_clips(study), practice or {}
    references = {
        clip_id: _reference(study, form, clip_id, clip, given)
        for clip_id, (clip, given) in zip(
            _find(listed[listed["has_video"]], list(practice)), practice.items(), strict=True
        )
    }
    usual = listed[~listed.index.isin(upload_ids(study))]
    chosen = usual if clips is None else listed.loc[_find(listed, clips)]
    chosen = chosen[chosen["task"] == find_task(study, task)] if task else chosen
    chosen = chosen[
        ~chosen.index.duplicated() & ~chosen.index.isin(references) & chosen["has_video"]
    ]
    if not 0 < len(chosen) * per_clip <= MAX_ASSIGNMENTS:
        raise InputError(
            f"A round needs a clip with video, and holds {MAX_ASSIGNMENTS:,} ratings at most."
        )

    rng, barred = np.random.default_rng(seed and abs(seed)), _barred(study, people)
    allowed = np.column_stack([~chosen.index.isin(ids) for ids in barred])
    _check_allowed(chosen["clip"], allowed.sum(axis=1), per_clip)
    design, rows = assign_raters(allowed, per_clip, rng), []
    for person, ids, own in zip(people, barred, design.T, strict=True):
        first = [(clip_id, 0) for clip_id in references if clip_id not in ids and own.any()]
        entries = first + order_clips(chosen.index[own].to_numpy(), repeat_share, rng)
        rows += [
            (secrets.token_hex(16), person.id, clip_id, position, repeat, references.get(clip_id))
            for position, (clip_id, repeat) in enumerate(entries)
        ]
    with study.write() as db:
        taken = [*list_rated_rounds(study), *list_rounds(study).index]
        if fold(name) in map(fold, taken):
            raise InputError(f"There is already a round named {name!r}.")
        store_rubric_scales(db, form)
        names = {"name": name, "folded_name": fold(name)}
        settings = {"rubric_id": store_rubric(db, form), "per_clip": per_clip}
        round_id = db.table("rounds").insert(names | settings).last_pk
        db.conn.executemany(
            "insert into assignments (round_id, key, person_id, clip_id, position, repeat, "
            f"reference) values ({round_id}, ?, ?, ?, ?, ?, ?)",
            rows,
        )
    prepare_videos(study, name)
    return len(rows)


def _find(clips: pd.DataFrame, names: Sequence[str]) -> list[int]:
    ids = {fold(name): int(clip_id) for clip_id, name in clips["clip"].items()}
    for name in (name for name in names if fold(name) not in ids):
        raise InputError(f"The study has no clip {name!r}.")
    return [ids[fold(name)] for name in names]


def _reference(study: Study, rubric: Rubric, clip_id: int, clip: str, given: Reference) -> str:
    if given is None:
        scores = [
            get_consensus(study, key, only=clip_id)["consensus"].mean() for key in rubric.keys
        ]
    else:
        scores = [given.get(key) for key in rubric.keys] if isinstance(given, Mapping) else [given]
    known = pd.Series(scores, dtype=float)
    if len(known) != len(rubric.keys) or not known.between(rubric.low, rubric.high).all():
        raise InputError(
            f"The practice clip {clip} needs a reference from {rubric.low} to {rubric.high} for "
            f"each of: {', '.join(rubric.keys)}."
        )
    return json.dumps(dict(zip(rubric.keys, known.round(1), strict=True)))


def _barred(study: Study, people: Sequence[Person]) -> list[set[int]]:
    """Each person's own operations, and the clips whose reference they have been shown."""
    sql = "select clip_id from assignments where person_id = ? and reference is not null"
    return [
        own | {row["clip_id"] for row in study.rows(sql, [person.id])}
        for person, own in zip(people, own_operations(study, people), strict=True)
    ]


def _check_allowed(clips: pd.Series, raters: np.ndarray, per_clip: int) -> None:
    for clip in clips[raters == 0]:
        raise InputError(f"{clip} has no rater, {_WHY}. Add a rater, or leave it out.")
    if short := int((raters < per_clip).sum()):
        warnings.warn(describe_short(short, per_clip), InputWarning, stacklevel=3)


def describe_short(clips: int, per_clip: int) -> str:
    return f"{count(clips, 'clip')} will have fewer than {per_clip} ratings, {_WHY}."


def list_rounds(study: Study) -> pd.DataFrame:
    """By name: `rubric, version, per_clip, is_open, clips, assigned, done`, and `short` clips."""
    rounds = study.table(
        """
        select rounds.name as round, rubrics.name as rubric, version, per_clip, is_open,
            sum(raters > 0) as clips, sum(assigned) as assigned, sum(done) as done,
            sum(raters between 1 and per_clip - 1) as short
        from (
            select round_id, count(*) as assigned, sum(is_done) as done,
                sum(repeat = 0 and reference is null) as raters
            from assignments group by round_id, clip_id
        ) join rounds on rounds.id = round_id join rubrics on rubrics.id = rubric_id
        group by round_id order by round_id
        """
    )
    return rounds.set_index("round").astype({"is_open": bool})


def prepare_videos(study: Study, name: str) -> None:
    """Have the server's worker make the round's playback copies."""
    title = f"Preparing the videos of {name}"
    jobs.submit(study, "round", title, round_id=_round_id(study, name))


def close_round(study: Study, name: str, *, reopen: bool = False) -> None:
    """Raters get no more of a closed round's clips. Their ratings stay."""
    with study.write() as db:
        db.execute("update rounds set is_open = ? where id = ?", [reopen, _round_id(study, name)])


def remove_round(study: Study, name: str) -> None:
    """Remove a round that nobody has begun."""
    with study.write() as db:
        key = [_round_id(study, name)]
        begun = "select 1 from assignments where round_id = ? and answer is not null"
        if db.execute(begun, key).fetchone():
            raise InputError(f"{name} has answers, so it stays. Close it instead.")
        db.execute("delete from rounds where id = ?", key)


def _round_id(study: Study, name: str) -> int:
    row = study.row("select id from rounds where folded_name = ?", [fold(name)])
    if row is None:
        raise InputError(f"The study has no round {name!r}.")
    return row["id"]
