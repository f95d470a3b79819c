"""How well predicted gestures match the labels: frame accuracy, edit score and F1@10.

The last two are those of Lea et al. (2016, 2017). All count labelled frames only.
"""

import numpy as np
import pandas as pd

from surgiskill.skill.recognition.recogniser import find_runs

METRICS = {"accuracy": "Frame accuracy", "edit": "Edit score", "f1_10": "F1@10"}
_RESAMPLES = 2000


def measure_trial(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Each of `METRICS`, from 0 to 100."""
    real, found = find_runs(truth), find_runs(predicted)
    return {
        "accuracy": 100 * float(np.mean(truth == predicted)),
        "edit": 100 * (1 - _edits(real[2], found[2]) / max(len(real[2]), len(found[2]))),
        "f1_10": 200 * _matches(real, found, 0.1) / (len(real[2]) + len(found[2])),
    }


def summarise(predictions: pd.DataFrame, models: list[str]) -> pd.DataFrame:
    """`model, metric, value, low, high`: the mean over trials, and its 95% interval.

    `models` are columns of the predictions. The interval comes from resampling their `group`.
    """
    tables = {}
    for model in models:
        trials = pd.DataFrame.from_dict(
            {
                key: measure_trial(rows["truth"].to_numpy(), rows[model].to_numpy())
                for key, rows in predictions.groupby(["group", "clip", "fold"])
            },
            orient="index",
        )
        groups = trials.groupby(level=[0, 1]).mean().groupby(level=0)
        sums, sizes = groups.sum(), groups.size().to_numpy()
        even = np.full(len(sizes), 1 / len(sizes))
        draws = np.random.default_rng(0).multinomial(len(sizes), even, _RESAMPLES)
        low, high = np.quantile(
            draws @ sums.to_numpy() / (draws @ sizes)[:, None], [0.025, 0.975], 0
        )
        tables[model] = pd.DataFrame({"value": sums.sum() / sizes.sum(), "low": low, "high": high})
    return pd.concat(tables, names=["model", "metric"]).reset_index()


def _edits(a: np.ndarray, b: np.ndarray) -> int:
    """Levenshtein's distance."""
    places = row = np.arange(len(b) + 1)
    for i, name in enumerate(a, 1):
        row = np.append(i, np.minimum(row[1:] + 1, row[:-1] + (b != name)))
        row = np.minimum.accumulate(row - places) + places
    return int(row[-1])


def _matches(real: tuple, found: tuple, least: float) -> int:
    """The real runs that a found run of the same gesture overlaps best, and by enough."""
    (starts, ends, names), matched = real, set()
    for start, end, name in zip(*found, strict=True):
        shared = np.minimum(ends, end) - np.maximum(starts, start)
        overlaps = (names == name) * shared / (np.maximum(ends, end) - np.minimum(starts, start))
        if overlaps.max() >= least:
            matched.add(overlaps.argmax())
    return len(matched)
