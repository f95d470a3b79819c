"""What a stretch of a trial cost, in points: the default highlights.

A trial spends time, and on each sensor travel and roughness. Ratings give each a price, which is
never a reward. A window's impact is the price of what it spent beyond its due.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from surgiskill.signals import Signal
from surgiskill.skill.sensors import group_channels

TIME = "time"
_SMOOTHING_S = 0.1  # the SD of a Gaussian: what it keeps is travel, and the rest is roughness
_PENALTY = 0.5  # for each clip
_LEAST_SD = 0.1  # of a logarithm, so that what hardly differs between clips gets no great price
_LEAST_SHARE = 0.1


def measure_spending(signal: Signal) -> pd.DataFrame:
    """What each frame spent: `time`, and `travel:` and `roughness:` before each sensor's name."""
    from scipy.ndimage import gaussian_filter1d  # slow to import

    values = signal.values - signal.values[0]
    # Beyond its ends a channel is taken to go straight on, which is not rough.
    sd = max(_SMOOTHING_S * signal.hz, 1)
    pad = int(4 * sd) + 1
    padded = np.pad(values, [(pad, pad), (0, 0)], "reflect", reflect_type="odd")
    smooth = gaussian_filter1d(padded, sd, axis=0)
    amounts = {
        "travel": np.gradient(smooth, axis=0)[pad:-pad],
        "roughness": (padded - smooth)[pad:-pad] / signal.hz,
    }
    groups, spent = group_channels(signal.channels), {TIME: np.full(len(values), 1 / signal.hz)}
    for group in np.unique(groups[values.any(axis=0)]):
        name = min(np.array(signal.channels)[groups == group])
        for kind, amount in amounts.items():
            spent[f"{kind}:{name}"] = np.linalg.norm(amount[:, groups == group], axis=1)
    return pd.DataFrame(spent)


@dataclass(frozen=True)
class Prices:
    """The points lost for each unit of the logarithm of each total."""

    points: dict[str, float]

    @classmethod
    def fit(cls, totals: pd.DataFrame, truth: np.ndarray) -> "Prices":
        """Ridge regression with no negative price. Time, travel and roughness count equally."""
        from scipy.optimize import nnls  # slow to import

        logs = np.log(totals.where(totals > 0))
        logs = logs.loc[:, logs.count() >= len(logs) / 2]
        kinds = logs.columns.str.partition(":").get_level_values(0)
        even = 1 / np.sqrt(kinds.value_counts()[kinds].to_numpy())
        scales = logs.std().clip(_LEAST_SD) / even
        inputs = ((logs - logs.mean()) / scales).fillna(0).to_numpy()
        ridge = np.sqrt(_PENALTY * len(inputs)) * np.eye(len(scales))
        lost = np.append(truth.mean() - truth, np.zeros(len(scales)))
        fitted = nnls(np.vstack([inputs, ridge]), lost)[0]
        # A few dozen ratings cannot tell which sensor matters, so half of the whole is shared evenly.
        shared = even * (fitted @ even) / (even @ even)
        return cls(((fitted + shared) / 2 / scales).to_dict())

    def spread_over(self, names: pd.Index) -> "Prices":
        """For other sensors on the same task: each kind's whole price, shared evenly."""
        kinds = names.str.partition(":").get_level_values(0)
        whole = pd.Series(self.points).groupby(lambda name: name.partition(":")[0]).sum()
        return Prices(
            dict(zip(names, (whole / kinds.value_counts())[kinds].fillna(0), strict=True))
        )

    def impacts(self, spent: pd.DataFrame, due: np.ndarray, window: int) -> np.ndarray:
        """For each place of the window: the score, less the score had it spent only its due."""
        shares = (spent / spent.sum()).fillna(0).to_numpy()
        dues = np.nan_to_num(due / due.sum(axis=0))
        sums = np.vstack([np.zeros(shares.shape[1]), (shares - dues).cumsum(axis=0)])
        left = (1 - sums[window:] + sums[:-window]).clip(_LEAST_SHARE)
        return np.log(left) @ pd.Series(self.points).reindex(spent.columns, fill_value=0).to_numpy()


def find_dues(spent: pd.DataFrame, times_s: np.ndarray, gestures: pd.DataFrame) -> np.ndarray:
    """What each frame should have spent, up to a factor.

    `gestures` has `start_s, end_s` and the share that an expert would have `needed`; a gap between
    two is all needed. Within a gesture or gap, a frame is due more the more it moves the work on:
    nothing for a pause, and no more for haste than for the usual speed. Roughness is due in step
    with time and travel.
    """
    edges_s = np.maximum.accumulate(gestures[["start_s", "end_s"]].to_numpy().ravel())
    stretches = np.searchsorted(edges_s, times_s, side="right")
    needed = np.ones(len(edges_s) + 1)
    needed[1::2] = gestures["needed"]
    travel = spent.filter(like="travel:")
    speed = (travel / travel.mean()).mean(axis=1).fillna(1)
    progress = speed.clip(upper=speed.median() or speed.mean()) + 1e-9
    shares = needed[stretches] * progress / progress.groupby(stretches).transform("sum")
    due = spent.groupby(stretches).transform("sum").mul(shares, axis=0)
    # Each gesture has its own bursts of travel, so there only the total is judged.
    in_gesture = stretches % 2 == 1
    due.loc[in_gesture, travel.columns] = travel.mul(needed[stretches], axis=0)[in_gesture]
    due /= due.sum()
    for name in travel:  # a gesture that shakes throughout is not due its own roughness
        due[name.replace("travel:", "roughness:", 1)] = due[name] + due[TIME]
    return due.to_numpy()
