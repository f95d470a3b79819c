"""The prices behind a clip's default highlights, fitted on the task's other rated clips."""

import json

import pandas as pd

from surgiskill.errors import InputError
from surgiskill.skill.costs import Prices, measure_spending
from surgiskill.skill.data import MIN_CLIPS
from surgiskill.study.store import Study
from surgiskill.study.traces import Trace, keep_measures

_VERSION = 2  # of `measure_spending`


def fit_prices(study: Study, traces: dict[int, Trace], truth: pd.Series) -> Prices:
    """From the clips that `truth` has."""
    totals = total_spending(study, [traces[i] for i in truth.index])
    if len(totals) < MIN_CLIPS:
        raise InputError(f"a model needs {MIN_CLIPS} rated clips whose motion can be measured")
    return Prices.fit(totals, truth[totals.index].to_numpy())


def total_spending(study: Study, traces: list[Trace]) -> pd.DataFrame:
    """A row for each clip that can be measured. Each is worked out once and kept in the study."""
    kept = keep_measures(study, f"spending {_VERSION}", traces, lambda each: _measure(study, each))
    rows = {i: json.loads(text) for i, text in kept.items()}
    return pd.DataFrame.from_dict({i: row for i, row in rows.items() if row}, orient="index")


def _measure(study: Study, trace: Trace) -> bytes:
    try:
        return json.dumps(measure_spending(trace.load(study)).sum().to_dict()).encode()
    except InputError:  # a video in which no instrument could be followed
        return b"{}"
