"""The items that are rated, and the scale of each."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from sqlite_utils import Database

from surgiskill.errors import InputError, InputWarning
from surgiskill.formats.ratings import refuse_off_scale
from surgiskill.rating.rubrics import Rubric, order_items
from surgiskill.study.rating.rubrics import all_rubrics
from surgiskill.study.store import Study
from surgiskill.words import plain_name

Scale = tuple[float, float]
DEFAULT_SCALE = (1.0, 5.0)
_TYPOS = 0.2  # with more of the scores than this outside a scale, it is the scale that is wrong


@dataclass(frozen=True)
class Item:
    name: str
    scale: Scale


def list_items(study: Study, task: str | None = None) -> list[Item]:
    """The items that have ratings, totals first."""
    rows = study.rows(
        """
        select * from items where exists (
            select 1 from ratings join clips on clips.id = clip_id
            where item = items.name and kind != 'practice' and (?1 is null or task = ?1)
        )
        """,
        [task],
    )
    scales = {row["name"]: (row["low"], row["high"]) for row in rows}
    return [Item(name, scales[name]) for name in order_items(scales, all_rubrics(study))]


def find_item(study: Study, task: str, name: str | None) -> Item:
    """The named item of a task, or its total."""
    if not (items := {item.name: item for item in list_items(study, task)}):
        raise InputError(
            f"No clip of the task {task} has a rating, so there can be no score. "
            "Run a round, or import a table with the columns clip, rater and score."
        )
    if name is not None and plain_name(name) not in items:
        raise InputError(f"{task} has no ratings of {name!r}; choose from {', '.join(items)}.")
    return items[plain_name(name)] if name else next(iter(items.values()))


def stored_scales(db: Database) -> dict[str, Scale]:
    return {
        name: (low, high) for name, low, high in db.execute("select name, low, high from items")
    }


def store_rubric_scales(db: Database, rubric: Rubric) -> None:
    known = stored_scales(db)
    for name, scale in rubric.scales.items():
        if (stored := known.get(name, scale)) != scale:
            raise InputError(
                f"The study's {name} runs from {stored[0]:g} to {stored[1]:g}, unlike the rubric "
                f"{rubric.name}. Save the rubric under another name, and use that."
            )
        _upsert(db, name, scale, guessed=False)


def store_scale(
    db: Database, rows: pd.DataFrame, source: str, given: Scale | None, rubrics: Sequence[Rubric]
) -> None:
    """Settle the scale of one item's new ratings, and refuse any that lie outside it."""
    item, scores = rows["item"].iloc[0], rows["score"]
    usual = next((each.scales[item] for each in rubrics if item in each.scales), DEFAULT_SCALE)
    known = db.execute("select low, high, guessed from items where name = ?", [item]).fetchone()
    low, high, guessed = known or (*usual, False)
    if given is not None:
        if tuple(given) != (low, high) and not _can_rescale(db, item, given):
            raise InputError(
                f"{source}: {given[0]:g} to {given[1]:g} is no scale for the study's {item}."
            )
        (low, high), guessed = given, False
    elif (guessed or not known) and (~scores.between(low, high)).sum() > max(
        1, _TYPOS * len(scores)
    ):
        ends = [math.floor(scores.min()), math.ceil(scores.max()), *[low, high] * guessed]
        low, high, guessed = min(*ends, max(ends) - 1), max(ends), True
        message = f"took {item} to run from {low} to {high}, as its values do"
        warnings.warn(f"{source}: {message}. Give its scale to be exact.", InputWarning, 2)
    refuse_off_scale(rows, (low, high), source)
    if known != (low, high, guessed):
        _upsert(db, item, (low, high), guessed=guessed)


def _can_rescale(db: Database, item: str, scale: Scale) -> bool:
    used = db.execute("select definition from rubrics where id in (select rubric_id from rounds)")
    outside = "select 1 from ratings where item = ? and score not between ? and ?"
    return (
        scale[0] < scale[1]
        and not any(item in Rubric.from_json(text).scales for (text,) in used.fetchall())
        and not db.execute(outside, [item, *scale]).fetchone()
    )


def _upsert(db: Database, name: str, scale: Scale, *, guessed: bool) -> None:
    db.execute(
        "insert into items values (?1, ?2, ?3, ?4) on conflict do update "
        "set (low, high, guessed) = (?2, ?3, ?4) where (low, high, guessed) != (?2, ?3, ?4)",
        [name, *map(float, scale), int(guessed)],
    )
