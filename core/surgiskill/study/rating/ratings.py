"""A study's ratings, from rounds, files and adjudication."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PureWindowsPath

import pandas as pd
from sqlite_utils import Database

from surgiskill.errors import InputError
from surgiskill.formats.ratings import refuse_duplicates, refuse_wrong_sums
from surgiskill.rating.rubrics import Rubric
from surgiskill.rating.table import (
    ADJUDICATION,
    OCCASION,
    OWN,
    RATING,
    compute_consensus,
    find_totals,
    sum_items,
)
from surgiskill.study import audit
from surgiskill.study.access import own_operations
from surgiskill.study.clips import get_clip
from surgiskill.study.people import Person, get_owner, get_people
from surgiskill.study.privacy.pseudonyms import restore_names
from surgiskill.study.rating.items import Scale, store_rubric_scales, store_scale, stored_scales
from surgiskill.study.rating.rubrics import all_rubrics
from surgiskill.study.remembering import until_changed
from surgiskill.study.store import Study
from surgiskill.video.probe import VIDEO_SUFFIXES
from surgiskill.words import fold, plain_name

_KEY = [*OCCASION, "item"]
_COLUMNS = "rater, round, repeat, kind, item, score"


def get_ratings(
    study: Study,
    *,
    task: str | None = None,
    round: str | None = None,
    item: str | None = None,
    clip: int | str | None = None,
) -> pd.DataFrame:
    """`clip, operation, rater, round, repeat, kind, item, score`, oldest first.

    A clip with no operation takes its recording as one. Adjudications belong to every round.
    """
    if round is not None:
        rounds = {fold(name): name for name in list_rated_rounds(study)}
        if (round := rounds.get(fold(round))) is None:
            raise InputError(
                f"That round has no ratings; choose from: {', '.join(rounds.values())}."
            )
    filters = {
        "task = ?": task and plain_name(task),
        f"(round = ? or kind = '{ADJUDICATION}')": round,
        "item = ?": item and plain_name(item),
        "clip_id = ?": clip and get_clip(study, clip).id,
    }
    filters = {sql: value for sql, value in filters.items() if value is not None}
    return study.table(
        f"select name as clip, coalesce(operation, 'recording ' || recording_id) as operation, "
        f"{_COLUMNS} from ({_judged(study)}) as ratings join clips on clips.id = clip_id "
        f"where {' and '.join(filters) or 1} order by ratings.id",
        list(filters.values()),
    ).astype({"score": float})


def _judged(study: Study) -> str:
    """SQL for the ratings, with the kind `own` where a round gave a rater their own work."""
    sql = (
        "select id from people where exists (select 1 from assignments where person_id = people.id)"
    )
    raters = {row["id"] for row in study.rows(sql)}
    people = [person for person in get_people(study) if person.id in raters]
    cases = [
        f"when clip_id in ({', '.join(map(str, ids))}) and source = 'round' "
        f"and rater = (select name from people where id = {person.id}) then '{OWN}'"
        for person, ids in zip(people, own_operations(study, people), strict=True)
        if ids
    ]
    kind = f"case when kind != '{RATING}' then kind {' '.join(cases)} else kind end"
    return f"select id, clip_id, rater, round, repeat, {kind} as kind, item, score from ratings"


def list_rated_rounds(study: Study) -> list[str]:
    sql = "select round from ratings where round != '' group by round order by min(id)"
    return [row["round"] for row in study.rows(sql)]


@until_changed
def get_consensus(study: Study, item: str, *, only: int | None = None) -> pd.DataFrame:
    """By clip id: `mean, sd, ratings, adjudicated, consensus`."""
    ratings = study.table(
        f"select clip_id as clip, rater, round, repeat, kind, score from ({_judged(study)}) "
        f"where item = ? and {1 if only is None else f'clip_id = {int(only)}'} order by id",
        [plain_name(item)],
    )
    return compute_consensus(ratings.astype({"clip": int, "score": float}))


def get_truth(study: Study, item: str, *, only: int | None = None) -> pd.DataFrame:
    """By clip id: the consensus that models learn from as `truth`, and the number of `ratings`."""
    table = get_consensus(study, item, only=only).rename(columns={"consensus": "truth"})
    return table[["truth", "ratings"]].astype(float)


def adjudicate(
    study: Study,
    clip: int | str,
    scores: Mapping[str, float | None],
    *,
    person: Person | None = None,
) -> None:
    """Settle a clip's score for each item given. None takes a settlement back.

    The raters' own ratings stay as they are. A rubric is settled whole: its other items keep their
    consensus as it now is, and the total is the sum.
    """
    clip_id, rater = get_clip(study, clip).id, (person or get_owner(study)).name
    with study.write() as db:
        audit.about(clip=clip_id)
        scales, settled = stored_scales(db), dict(scores)
        for item, score in scores.items():
            if item not in scales:
                raise InputError(f"The study has no ratings of {item!r}.")
            if score is not None and not scales[item][0] <= score <= scales[item][1]:
                raise InputError("{} runs from {:g} to {:g}.".format(item, *scales[item]))
        for rubric in _complete_rubrics(db, all_rubrics(study)):
            if set(rubric.keys) & set(scores):
                settled |= _settle_rubric(study, clip_id, rubric, scores)
        db.execute(
            "delete from ratings where clip_id = ? and kind = ? "
            "and item in (select value from json_each(?))",
            [clip_id, ADJUDICATION, json.dumps(list(settled))],
        )
        occasion = (clip_id, rater, "", 0, ADJUDICATION)
        rows = [(*occasion, item, score) for item, score in settled.items() if score is not None]
        write_ratings(db, rows, ADJUDICATION)


def _settle_rubric(
    study: Study, clip_id: int, rubric: Rubric, scores: Mapping[str, float | None]
) -> dict[str, float | None]:
    if all(scores.get(key) is None for key in rubric.keys):
        return dict.fromkeys(rubric.scales)
    now = {key: get_consensus(study, key, only=clip_id).mean() for key in rubric.keys}
    given = {key: scores.get(key, now[key]["adjudicated"]) for key in rubric.keys}
    parts = pd.Series({k: now[k]["mean"] if pd.isna(v) else v for k, v in given.items()})
    return parts.dropna().to_dict() | {rubric.total: parts.sum() if parts.notna().all() else None}


def store_ratings(
    study: Study,
    db: Database,
    ratings: pd.DataFrame,
    source: str,
    scale: Scale | None,
    *,
    replace: bool,
) -> int:
    """Store a file's ratings with their rubrics' totals, and count those that are new or changed.

    A rating that differs from a stored one is refused, unless `replace` is set.
    """
    if ratings.empty:
        return 0
    if "simulated" in ratings and ratings["simulated"].any() and not study.simulated:
        raise InputError(f"{source}: holds simulated ratings, and this study is a real one.")
    ratings = restore_names(study, ratings)
    rubrics = all_rubrics(study)
    totals = find_totals(ratings["item"].unique(), rubrics)
    for item, rows in ratings.groupby("item"):
        store_scale(db, rows, source, None if item in totals else scale, rubrics)
    clips = dict(db.execute("select folded_name, id from clips").fetchall())
    ids = {
        name: clips.get(fold(name)) or clips.get(fold(_without_suffix(name)))
        for name in ratings["clip"].unique()
    }
    for row in ratings[ratings["clip"].map(ids).isna()].sort_values("line").itertuples():
        raise InputError(
            f"{source}, line {row.line}: the study has no clip {row.clip!r}. Import it first."
        )
    ratings = ratings.assign(
        clip=ratings["clip"].map(ids).map({i: name for name, i in ids.items()}),
        rater=_respell(db, ratings["rater"], "people"),
        round=_respell(db, ratings["round"], "rounds"),
    )
    refuse_duplicates(ratings, source)
    ratings = ratings.assign(name=ratings["clip"], clip=ratings["clip"].map(ids))
    return _store(db, ratings, source, rubrics, replace=replace)


def _without_suffix(name: str) -> str:
    path = PureWindowsPath(name)  # which takes either kind of slash
    return path.stem if path.suffix.lower() in VIDEO_SUFFIXES else name


def _respell(db: Database, names: pd.Series, table: str) -> pd.Series:
    known = db.execute(f"select {names.name} from ratings union select name from {table}")
    spellings = {fold(name): name for (name,) in known}
    return names.map({name: spellings.get(fold(name), name) for name in names.unique()})


def _store(
    db: Database, new: pd.DataFrame, source: str, rubrics: Sequence[Rubric], *, replace: bool
) -> int:
    stored = pd.read_sql_query(
        f"select clip_id as clip, {_COLUMNS} from ratings "
        "where clip_id in (select value from json_each(?))",
        db.conn,
        params=[json.dumps(new["clip"].unique().tolist())],
    ).astype(new[[*_KEY, "score"]].dtypes)

    def changes(rows: pd.DataFrame, old: pd.DataFrame) -> pd.DataFrame:
        rows = rows.merge(old[[*_KEY, "score"]], "left", _KEY, suffixes=("", "_old"))
        return rows[(rows["score"] - rows["score_old"]).abs().fillna(1) > 1e-6]

    changed = changes(new, stored)
    for row in changed.dropna(subset="score_old")[: 0 if replace else 1].itertuples():
        raise InputError(
            f"{source}, line {row.line}: the study has {row.score_old:g} from {row.rater} for "
            f"{row.name}, not {row.score:g}. Choose to replace ratings (--replace) if the file "
            "is right, or give it another round."
        )
    rows, merged = [changed], pd.concat([new, stored]).drop_duplicates(_KEY)
    for rubric in _complete_rubrics(db, rubrics):
        sums = sum_items(merged[[*_KEY, "score"]], rubric.keys, rubric.total)
        refuse_wrong_sums(new, sums, source)
        rows.append(changes(sums, stored))
    write_ratings(db, pd.concat(rows)[[*_KEY, "score"]].itertuples(index=False), source)
    return len(changed)


def _complete_rubrics(db: Database, rubrics: Sequence[Rubric]) -> list[Rubric]:
    """Those with several items, all of which the study has on the rubric's own scale."""
    scales, found = stored_scales(db), []
    for rubric in rubrics:
        if len(rubric.items) > 1 and all(scales.get(k) == rubric.scales[k] for k in rubric.keys):
            store_rubric_scales(db, rubric)
            found.append(rubric)
    return found


def write_ratings(db: Database, rows: Iterable[tuple], source: str) -> None:
    """Rows are a clip's id, then `rater, round, repeat, kind, item, score`."""
    db.conn.executemany(
        f"insert into ratings (clip_id, {_COLUMNS}, source) values (?, ?, ?, ?, ?, ?, ?, ?) "
        "on conflict do update set score = excluded.score, source = excluded.source",
        ((*row, source) for row in rows),
    )
