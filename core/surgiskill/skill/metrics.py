"""How well held-out predictions match the ratings."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from surgiskill.skill.correlation import correlate_predictions
from surgiskill.skill.data import BASELINES, SEED

GOOD = 3  # on a scale of 1 to 5
RESAMPLES = 400
_ROUNDING = 1e-9


def summarise(predictions: pd.DataFrame, kind: str, scale: Sequence[float] | None) -> pd.DataFrame:
    """A row for each model and metric: `value, low, high, fold_mean, fold_sd`.

    `value` pools all folds, and `low` to `high` is its 95% interval from resampling groups.
    With no scale, the predictions are levels.
    """
    groups, folds = pd.factorize(predictions["group"])[0], predictions["fold"].to_numpy()
    size = groups.max() + 1
    draws = np.random.default_rng(SEED).multinomial(size, np.full(size, 1 / size), RESAMPLES)
    truth, tables = predictions["truth"].to_numpy(), {}
    for name in dict.fromkeys([kind, *BASELINES]):
        predicted = predictions["predicted" if name == kind else name]
        measure = _measurer(truth, predicted, scale) if scale else _level_measurer(truth, predicted)
        if name == kind and "low" in predictions and predictions["low"].notna().any():
            measure = _with_interval(measure, predictions)
        resampled = pd.DataFrame([measure(draw[groups].astype(float)) for draw in draws])
        by_fold = pd.DataFrame([measure((folds == fold) * 1.0) for fold in np.unique(folds)])
        tables[name] = pd.DataFrame(
            {
                "value": measure(np.ones(len(truth))),
                "low": resampled.quantile(0.025),
                "high": resampled.quantile(0.975),
                "fold_mean": by_fold.mean(),
                "fold_sd": by_fold.std(),
            }
        )
        if scale:
            clips = predictions["clip"].nunique()
            tables[name].loc["spearman", "p"] = correlate_predictions(
                truth, predicted.to_numpy(), clips
            )[1]
    return pd.concat(tables, names=["model", "metric"]).reset_index()


def _with_interval(
    measure: Callable[[np.ndarray], dict[str, float]], predictions: pd.DataFrame
) -> Callable[[np.ndarray], dict[str, float]]:
    truth, low, high = predictions[["truth", "low", "high"]].to_numpy(float).T
    known, widths = ~np.isnan(low), np.nan_to_num(high - low)
    inside = (low - _ROUNDING <= truth) & (truth <= high + _ROUNDING)

    def measure_more(weights: np.ndarray) -> dict[str, float]:
        total = weights @ known or np.nan
        more = {"coverage": weights @ inside / total, "interval_width": weights @ widths / total}
        return measure(weights) | more

    return measure_more


def _level_measurer(
    truth: np.ndarray, predicted: pd.Series
) -> Callable[[np.ndarray], dict[str, float]]:
    levels, right = pd.factorize(truth)[0], (predicted == truth).to_numpy(float)

    def measure(weights: np.ndarray) -> dict[str, float]:
        sizes, hits = np.bincount(levels, weights), np.bincount(levels, weights * right)
        balanced = np.mean(hits[sizes > 0] / sizes[sizes > 0])
        return {"level_accuracy": hits.sum() / sizes.sum(), "balanced_accuracy": balanced}

    return measure


def _measurer(
    truth: np.ndarray, predictions: pd.Series, scale: Sequence[float]
) -> Callable[[np.ndarray], dict[str, float]]:
    """The metrics as a function of how often each row counts, which makes resampling cheap."""
    predicted = predictions.to_numpy()
    rated, guessed = (np.interp(values, scale, (1, 5)) for values in (truth, predicted))
    good = rated >= GOOD - _ROUNDING
    right = (good == (guessed >= GOOD - _ROUNDING)) * 1.0
    close, errors = (np.abs(rated - guessed) <= 1 + _ROUNDING) * 1.0, np.abs(truth - predicted)
    orders = [np.unique(values, return_inverse=True)[1] for values in (truth, predicted)]

    def mean(values: np.ndarray, weights: np.ndarray) -> float:
        return values @ weights / total if (total := weights.sum()) else np.nan

    def centred_ranks(order: np.ndarray, weights: np.ndarray) -> np.ndarray:
        ties = np.bincount(order, weights)
        return (ties.cumsum() - ties / 2 - ties.sum() / 2)[order]

    def measure(weights: np.ndarray) -> dict[str, float]:
        a, b = (centred_ranks(order, weights) for order in orders)
        spread = np.sqrt(mean(a * a, weights) * mean(b * b, weights))
        return {
            "accuracy": mean(right, weights),
            "balanced_accuracy": (mean(right, weights * good) + mean(right, weights * ~good)) / 2,
            "accuracy_within_1": mean(close, weights),
            "mean_absolute_error": mean(errors, weights),
            "spearman": mean(a * b, weights) / spread if spread else np.nan,
        }

    return measure
