"""Tables of ratings: a row for each rating, a column for each item, or one for each rater."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from surgiskill.errors import InputError
from surgiskill.formats.cells import Table
from surgiskill.formats.columns import choose_columns, is_aside
from surgiskill.formats.tables import column_name, read_table
from surgiskill.rating.rubrics import TOTAL, Rubric, builtin_rubrics, match_titles
from surgiskill.rating.table import (
    KINDS,
    OCCASION,
    RATING,
    add_totals,
    find_order,
    find_totals,
    sum_items,
)
from surgiskill.words import fold, plain_name

UNNAMED_RATER = "unnamed"
DETAILS = ["clip", "rater", "item", "round", "repeat", "kind", "operation", "simulated"]
_YES_NO = {"no": "0", "n": "0", "false": "0", "yes": "1", "y": "1", "true": "1"}
_FAR = 8  # interquartile ranges


def read_ratings(path: Path | str, *, scale: tuple[float, float] | None = None) -> pd.DataFrame:
    """A CSV or Excel file's ratings, a row each, with the total where there are several items."""
    table, rubrics = read_table(Path(path), ["clip"]), builtin_rubrics()
    ratings = take_ratings(table, rubrics)
    items = ratings["item"].unique()
    known = {key: each.scales[key] for each in rubrics if each.items[1:] for key in each.scales}
    totals = {t: parts for t, parts in find_totals(items, rubrics).items() if t in items}
    for item, rows in ratings.groupby("item"):
        if item in totals and item != TOTAL:
            refuse_wrong_sums(rows, sum_items(ratings, totals[item], item), table.name)
        elif own := (None if item in totals else scale or known.get(item)):
            refuse_off_scale(rows, own, table.name)
        else:
            _refuse_far(rows, table.name)
    return add_totals(ratings, rubrics)


def take_ratings(table: Table, rubrics: Sequence[Rubric]) -> pd.DataFrame:
    """As `take_scores`, for a table of nothing but ratings."""
    clips = table.text("clip", needed=True)
    items, raters = choose_columns(table, DETAILS, item_columns(table, rubrics))
    if raters:
        details = _details(table, clips)
        parts = [_scored(details, table, name, rater=table.headings[name]) for name in raters]
        ratings = _join(table, details, parts, rubrics)
    else:
        ratings = take_scores(table, clips, items, rubrics)
    if ratings.empty:
        expected = "columns clip, rater and score, or clip and a column for each rater"
        raise InputError(f"{table.name}: holds no rating; expected {expected}.")
    return ratings


def item_columns(table: Table, rubrics: Sequence[Rubric]) -> list[str]:
    """The columns that name a rubric's item or total, and any `score_NAME`."""
    known = {key for rubric in rubrics for key in rubric.scales}
    known |= set(match_titles(table.cells, rubrics))
    return [name for name in table.cells if name in known or name.startswith("score_")]


def take_scores(
    table: Table, clips: pd.Series, columns: list[str], rubrics: Sequence[Rubric]
) -> pd.DataFrame:
    """`clip, rater, item, score, round, repeat, kind, operation, line`. A blank is no rating."""
    details = _details(table, clips)
    parts = [_scored(details, table, column) for column in columns]
    for column, part in zip(columns, parts, strict=True):
        if column != "score":
            part["item"] = column.removeprefix("score_")
    return _join(table, details, parts, rubrics)


def _scored(details: pd.DataFrame, table: Table, column: str, **more: str) -> pd.DataFrame:
    """The rows that have a score in the column. Most of a wide table can be blank."""
    scores = table.numbers(column).dropna()
    return details.loc[scores.index].assign(score=scores, **more)


def _details(table: Table, clips: pd.Series) -> pd.DataFrame:
    rounds = table.cells.get("round", table.text("round")).fillna("")
    rounds = rounds.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    named = rounds.str.casefold().where(rounds.str.casefold().isin(KINDS), RATING)
    kinds = table.text("kind").str.casefold().fillna(named)
    table.refuse(~kinds.isin(KINDS), "kind", f"is none of {', '.join(KINDS)}")
    repeats = table.text("repeat").str.casefold().replace(_YES_NO).fillna("0")
    table.refuse(~repeats.str.fullmatch(r"\d{1,4}(\.0+)?"), "repeat", "is not a count, yes or no")
    details = {
        "clip": clips,
        "rater": table.text("rater", needed="rater" in table).fillna(UNNAMED_RATER),
        "item": table.text("item", needed="item" in table).fillna("score").map(plain_name),
        "score": float("nan"),
        "round": rounds,
        "repeat": repeats.astype(float).astype(int),
        "kind": kinds,
        "operation": table.text("operation"),
        "line": clips.index,
    }
    if "simulated" in table:
        details["simulated"] = table.text("simulated").str.casefold().map(_YES_NO) == "1"
    return pd.DataFrame(details)


def _join(
    table: Table, details: pd.DataFrame, parts: list[pd.DataFrame], rubrics: Sequence[Rubric]
) -> pd.DataFrame:
    ratings = pd.concat(parts or [details]).dropna(subset="score")
    ratings = ratings.sort_values("line", kind="stable", ignore_index=True)
    for column in ("clip", "rater", "round", "operation"):  # each name keeps its first spelling
        firsts: dict[str, str] = {}
        typed = ratings[column].dropna().unique()
        names = {name: firsts.setdefault(fold(name), " ".join(name.split())) for name in typed}
        ratings[column] = ratings[column].map(names).astype("str")
    ratings["item"] = ratings["item"].replace(match_titles(ratings["item"].unique(), rubrics))
    refuse_duplicates(ratings, table.name)
    return ratings.iloc[find_order(ratings)]


def refuse_duplicates(ratings: pd.DataFrame, source: str) -> None:
    key = [*OCCASION, "item"]
    if (again := ratings.duplicated(key)).any():
        row = ratings[again].iloc[0]
        first = ratings["line"][(ratings[key] == row[key]).all(axis=1)].iloc[0]
        raise InputError(
            f"{source}, line {row['line']}: a duplicate: {row['rater']} rated {row['clip']} "
            f"on line {first} too. Remove one, or tell them apart in a round or repeat column."
        )


def refuse_off_scale(ratings: pd.DataFrame, scale: tuple[float, float], source: str) -> None:
    for row in ratings[~ratings["score"].between(*scale)].sort_values("line").itertuples():
        raise InputError(
            f"{source}, line {row.line}: {row.item} {row.score:g} is outside its scale of "
            f"{scale[0]:g} to {scale[1]:g}. Correct it, or give the scale (--scale LOW HIGH)."
        )


def _refuse_far(ratings: pd.DataFrame, source: str) -> None:
    """With no scale to go by, this still catches a typo, or 99 for a missing score."""
    low, high = ratings["score"].quantile([0.25, 0.75])
    reach = _FAR * max(1, high - low, high / 10)
    for row in ratings[~ratings["score"].between(low - reach, high + reach)].itertuples():
        raise InputError(
            f"{source}, line {row.line}: {row.item} {row.score:g} is far from the other scores. "
            "Correct it, or give the scale (--scale LOW HIGH)."
        )


def refuse_wrong_sums(ratings: pd.DataFrame, sums: pd.DataFrame, source: str) -> None:
    key = [*OCCASION, "item"]
    both = ratings.merge(sums[[*key, "score"]].rename(columns={"score": "sum"}), on=key)
    for row in both[(both["score"] - both["sum"]).abs() > 1e-6].itertuples():
        raise InputError(
            f"{source}, line {row.line}: {row.item} is {row.score:g}, "
            f"but its items add up to {row.sum:g}."
        )


def widen_ratings(ratings: pd.DataFrame) -> pd.DataFrame:
    """A column for each rater, in a form that reads back the same."""
    known = {key for rubric in builtin_rubrics() for key in rubric.scales}
    for rater in ratings["rater"].unique():
        name = column_name(rater)
        if name in {*DETAILS, *known, "file", ""} or is_aside(name):
            raise InputError(f"The rater {rater!r} would not read back as a column; export long.")
    rest = [name for name in ratings if name not in ("rater", "score")]
    rows = ratings.groupby(rest, sort=False, dropna=False).ngroup()
    scores = ratings.assign(_row=rows).pivot(index="_row", columns="rater", values="score")
    return ratings[rest].drop_duplicates(ignore_index=True).join(scores)
