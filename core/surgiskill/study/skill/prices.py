"""The prices behind a clip's default highlights, fitted on the task's other rated clips."""

import json

import numpy as np
import pandas as pd

from surgiskill.errors import InputError
from surgiskill.skill.costs import Prices, measure_spending
from surgiskill.skill.data import MIN_CLIPS
from surgiskill.study.motion.traces import Trace, keep_measures
from surgiskill.study.store import Study

MAX_CLIPS = 200  # plenty for a handful of prices
_VERSION = 2  # of `measure_spending`


def fit_prices(study: Study, traces: dict[int, Trace], truth: pd.Series) -> Prices:
    """From the clips that `truth` has, or `MAX_CLIPS` of them."""
    totals = total_spending(study, [traces[i] for i in _draw(truth.index, MAX_CLIPS)])
    if len(totals) < MIN_CLIPS:
        raise InputError(f"a model needs {MIN_CLIPS} rated clips whose motion can be measured")
    return Prices.fit(totals, truth[totals.index].to_numpy())


def prepare_prices(study: Study, traces: dict[int, Trace], rated: pd.Index) -> None:
    """Measure ahead what `fit_prices` will ask for, so that no page waits for it."""
    spare = MAX_CLIPS // 4  # these take the place of the clips of a surgeon who is left out
    total_spending(study, [traces[i] for i in _draw(rated, MAX_CLIPS + spare) if i in traces])


def _draw(ids: pd.Index, size: int) -> pd.Index:
    """By a hash of the id, so that leaving some clips out changes no more than it must."""
    return ids[np.sort(np.argsort(pd.util.hash_array(ids.to_numpy()))[:size])]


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
