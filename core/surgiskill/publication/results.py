"""An export's results, worked out from its input tables alone."""

import pandas as pd

from surgiskill.progress import Progress, each_with_progress, no_progress
from surgiskill.publication.inputs import Tables, rebuild
from surgiskill.rating.agreement import Undefined, compute_agreement
from surgiskill.skill.metrics import summarise
from surgiskill.skill.validation import validate

ANALYSIS = ["task", "target", "source", "scheme"]
RESULTS = ("predictions", "metrics", "agreement")


def compute_results(tables: Tables, settings: dict, progress: Progress = no_progress) -> Tables:
    runs = [(each, scheme) for each in settings["analyses"] for scheme in settings["schemes"]]
    predictions, metrics = [], []
    for (analysis, scheme), part in each_with_progress(runs, progress):
        rated = rebuild(tables, analysis)
        rows = validate(rated, scheme, progress=part)
        key = dict(zip(ANALYSIS, (rated.task, rated.target, rated.source, scheme), strict=True))
        predictions.append(_lead_with(key | {"model": rated.model}, rows))
        metrics.append(_lead_with(key, summarise(rows, rated.model, rated.scale)))
    return {
        "predictions": pd.concat(predictions, ignore_index=True),
        "metrics": pd.concat(metrics, ignore_index=True),
        "agreement": _agreement(tables, settings["analyses"]),
    }


def _agreement(tables: Tables, analyses: list[dict]) -> pd.DataFrame:
    """For each target that two raters or more have rated."""
    clips = tables["clips"].set_index("clip")
    details = clips[["task"]].assign(operation=clips["operation"].fillna(clips["recording"]))
    ratings, rows = tables["ratings"].join(details, on="clip").fillna({"round": ""}), []
    for task, target in dict.fromkeys((each["task"], each["target"]) for each in analyses):
        own = ratings[(ratings["task"] == task) & (ratings["item"] == target)]
        try:
            statistics = compute_agreement(own, target).statistics[["value", "low", "high"]]
        except Undefined:
            continue
        rows += [(task, target, *row) for row in statistics.itertuples()]
    return pd.DataFrame(rows, columns=["task", "target", "statistic", "value", "low", "high"])


def _lead_with(key: dict, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**key)[[*key, *table.columns]]
