"""The cohort as a researcher sees it: every surgeon's attempts, released or not."""

from collections.abc import Mapping

import pandas as pd

from surgiskill.feedback.rated import Rated
from surgiskill.skill.report import Score
from surgiskill.study.clips import find_task, list_clips
from surgiskill.study.people import TRAINEE, get_people
from surgiskill.study.rating.items import Item, find_item, list_items
from surgiskill.study.remembering import until_changed
from surgiskill.study.store import Study
from surgiskill.study.trainees.attempts import order_attempts
from surgiskill.study.trainees.estimates import estimate_attempts
from surgiskill.study.trainees.releases import list_releases, summarise_ratings
from surgiskill.words import fold

_ENDS = {"score": "", "low": "_low", "high": "_high"}


@until_changed
def number_attempts(study: Study, task: str) -> pd.DataFrame:
    """The task's clips that have a surgeon, in one spelling each, and which `attempt` each is."""
    clips = order_attempts(study, list_clips(study, task).dropna(subset="surgeon"))
    own = clips["surgeon"].groupby(clips["surgeon"].map(fold))
    return clips.assign(surgeon=own.transform("first"), attempt=own.cumcount() + 1)


def choose_scale(item: Item | None, estimates: Mapping[int, Score]) -> tuple[str, list | None]:
    """The name and scale of the rated item or, with no ratings, of a starter's estimates."""
    if item:
        return item.name, list(item.scale)
    shown = ((each.target, each.scale) for each in estimates.values() if not each.withheld)
    return next(shown, ("", None))


def tabulate_scores(
    ids: pd.Index, rated: Mapping[int, Rated], estimates: Mapping[int, Score], item: str
) -> pd.DataFrame:
    """By clip id, one item's `rated` and `estimate`, each with its `_low` and `_high`."""
    shown = {i: each for i, each in estimates.items() if each.target == item and not each.withheld}
    columns = {
        name + suffix: [getattr(scores.get(i), end, None) for i in ids]
        for name, scores in {"rated": rated, "estimate": shown}.items()
        for end, suffix in _ENDS.items()
    }
    return pd.DataFrame(columns, ids, dtype=float)


def get_cohort(study: Study, task: str | None = None, item: str | None = None) -> pd.DataFrame:
    """A row for each attempt at a task, for one item or the total.

    The columns are `surgeon, trainee, attempt, clip, date, is_upload, release`, then the raters'
    mean `rated` and the model's `estimate`, each with the `_low` and `_high` of a 90% interval.
    `attrs["scale"]` is theirs, or None where there is no score.
    """
    task = find_task(study, task)
    clips = number_attempts(study, task)
    trainees = {fold(p.surgeon or p.name): p.name for p in get_people(study) if p.role == TRAINEE}
    table = clips.assign(
        trainee=clips["surgeon"].map(fold).map(trainees).astype("str"),
        release=list_releases(study, task)["state"].reindex(clips.index),
    )[["surgeon", "trainee", "attempt", "clip", "date", "is_upload", "release"]]
    found = find_item(study, task, item) if item or list_items(study, task) else None
    rated = summarise_ratings(study, task, found) if found else {}
    estimates = estimate_attempts(study, clips.index.tolist(), found.name if found else None)
    name, scale = choose_scale(found, estimates)
    table = table.join(tabulate_scores(clips.index, rated, estimates, name))
    table = table.sort_values(["surgeon", "attempt"])
    table.attrs["scale"] = scale
    return table


def summarise_surgeons(cohort: pd.DataFrame) -> pd.DataFrame:
    """A row for each surgeon of `get_cohort`: counts, and their first and latest rated attempt."""

    def describe(name: str, keep: str) -> pd.Series:
        rows = cohort.dropna(subset=name).drop_duplicates("surgeon", keep=keep)
        text = [
            f"{score:.1f}"
            + (f" ({low:.1f} to {high:.1f})" if pd.notna(low) else " (spread unknown)")
            for score, low, high in rows[[name + end for end in _ENDS.values()]].to_numpy()
        ]
        return pd.Series(text, rows["surgeon"], dtype="str")

    return (
        cohort.groupby("surgeon")
        .agg(
            trainee=("trainee", "first"),
            attempts=("attempt", "size"),
            uploads=("is_upload", "sum"),
            rated=("rated", "count"),
        )
        .assign(
            first_rated=describe("rated", "first"),
            latest_rated=describe("rated", "last"),
            latest_estimate=describe("estimate", "last"),
        )
    )
