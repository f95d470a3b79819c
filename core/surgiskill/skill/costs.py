"""What a stretch of a trial cost, in points: the default highlights.

A trial spends time, and on each sensor travel and roughness. Ratings give each a price, which is
never a reward. A window's impact is the price of what it spent beyond its due.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from surgiskill.signals import Signal
from surgiskill.skill.sensors import find_paths, group_channels

TIME, TRAVEL, ROUGHNESS = "time", "travel", "roughness"
_TOOL = ":tool:"
_SMOOTHING_S = 0.1  # the SD of a Gaussian: what it keeps is travel, and the rest is roughness
_PENALTY = 0.5  # for each clip
_LEAST_SD = 0.1  # of a logarithm, so that what hardly differs between clips gets no great price
_LEAST_SHARE, _TINY = 0.1, 1e-9
_HALT = 0.4  # of the trial's median speed
_DASH = 2  # times the speed that the trial passes a tenth of the time
_SHAKE = 2.5  # times the trial's usual roughness at that speed


def measure_spending(signal: Signal) -> pd.DataFrame:
    """What each frame spent: `time`, and such as `travel:tool:left_x` or `roughness:sensor:jaw`."""
    from scipy.ndimage import gaussian_filter1d  # slow to import

    groups, paths = group_channels(signal.channels), find_paths(signal.channels)
    tools = {groups[paths[name][0]] for name in signal.tools()}
    spent, sd = {TIME: np.full(len(signal.values), 1 / signal.hz)}, max(_SMOOTHING_S * signal.hz, 1)
    pad = int(4 * sd) + 1
    for group in np.unique(groups[np.ptp(signal.values, axis=0) > 0]):
        # Beyond its ends a channel is taken to go straight on, which is not rough.
        values = signal.values[:, groups == group]
        values = np.pad(values - values[0], [(pad, pad), (0, 0)], "reflect", reflect_type="odd")
        smooth = gaussian_filter1d(values, sd, axis=0)
        amounts = {TRAVEL: np.gradient(smooth, axis=0), ROUGHNESS: (values - smooth) / signal.hz}
        name = min(np.array(signal.channels)[groups == group])
        for kind, amount in amounts.items():
            column = f"{kind}{_TOOL if group in tools else ':sensor:'}{name}"
            spent[column] = np.linalg.norm(amount[pad:-pad], axis=1)
    return pd.DataFrame(spent)


@dataclass(frozen=True)
class Prices:
    """The points lost for each unit of the logarithm of each total."""

    points: dict[str, float]

    @classmethod
    def fit(cls, totals: pd.DataFrame, truth: np.ndarray) -> Prices:
        """Ridge regression with no negative price. Time, travel and roughness count equally."""
        from scipy.optimize import nnls  # slow to import

        logs = np.log(totals.where(totals > 0))
        logs = logs.loc[:, logs.count() >= len(logs) / 2]
        even = np.sqrt(_weigh(logs.columns))
        scales = logs.std().clip(_LEAST_SD) / even
        inputs = ((logs - logs.mean()) / scales).fillna(0).to_numpy()
        ridge = np.sqrt(_PENALTY * len(inputs)) * np.eye(len(scales))
        lost = np.append(truth.mean() - truth, np.zeros(len(scales)))
        fitted = nnls(np.vstack([inputs, ridge]), lost)[0]
        # A few dozen ratings cannot tell which sensor matters, so half is shared out by weight.
        shared = even * (fitted @ even) / (even @ even)
        return cls(((fitted + shared) / 2 / scales).to_dict())

    def spread_over(self, names: pd.Index) -> Prices:
        """For other sensors on the same task: each kind's whole price, shared evenly."""
        whole = pd.Series(self.points).groupby(lambda name: name.split(":")[0]).sum()
        shares = whole.reindex(names.str.split(":").str[0], fill_value=0) * _weigh(names)
        return Prices(dict(zip(names, shares, strict=True)))

    def impacts(self, spent: pd.DataFrame, due: np.ndarray, window: int) -> np.ndarray:
        """For each place of the window: the score, less the score had it spent only its due."""
        shares = (spent / spent.sum()).fillna(0).to_numpy()
        dues = np.nan_to_num(due / due.sum(axis=0))
        sums = np.vstack([np.zeros(shares.shape[1]), (shares - dues).cumsum(axis=0)])
        left = (1 - sums[window:] + sums[:-window]).clip(_LEAST_SHARE)
        return np.log(left) @ pd.Series(self.points).reindex(spent.columns, fill_value=0).to_numpy()


def find_dues(spent: pd.DataFrame, times_s: np.ndarray, gestures: pd.DataFrame) -> np.ndarray:
    """What each frame should have spent, up to a factor: what it did, less any waste.

    `gestures` has `start_s, end_s` and the share of each that an expert would have `needed`. Waste
    is the rest of a gesture, and whatever stands out in the trial: a halt, a dash or a shake.
    """
    from scipy.ndimage import uniform_filter1d  # slow to import

    edges_s = np.maximum.accumulate(gestures[["start_s", "end_s"]].to_numpy().ravel())
    stretches = np.searchsorted(edges_s, times_s, side="right")
    needed = np.ones(len(edges_s) + 1)
    needed[1::2] = gestures["needed"]
    # Each as a multiple of its mean, over about a second.
    size = max(1, round(1 / spent[TIME].iloc[0]))
    rates = uniform_filter1d((spent / spent.mean()).fillna(0).to_numpy(), size, axis=0) + _TINY
    is_travel, is_rough = (spent.columns.str.startswith(kind) for kind in (TRAVEL, ROUGHNESS))
    travel, rough, kept = rates[:, is_travel], rates[:, is_rough], np.ones(rates.shape)
    if is_travel.any():
        speed, usual = travel.mean(axis=1), rough / (1 + travel)
        kept[:, spent.columns.get_loc(TIME)] = speed / (_HALT * np.median(speed))
        kept[:, is_travel] = _DASH * np.quantile(travel, 0.9, axis=0).clip(1) / travel
        kept[:, is_rough] = _SHAKE * np.median(usual, axis=0) / usual
    kept = (1 + kept**-4.0) ** -0.25  # the lesser of it and 1, with a rounded corner
    return spent.to_numpy() * kept * needed[stretches, None]


def _weigh(names: pd.Index) -> np.ndarray:
    """Each kind has a weight of 1. The tools' paths have half of it, if there are other sensors."""
    parts = pd.DataFrame({"kind": names.str.split(":").str[0], "tool": names.str.contains(_TOOL)})
    halves = parts.groupby("kind")["tool"].transform("nunique")
    return (1 / halves / parts.groupby(["kind", "tool"]).transform("size")).to_numpy()
