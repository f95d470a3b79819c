"""What the gesture network sees of a signal: each channel's level and its change, at one rate."""

import itertools
from dataclasses import dataclass

import numpy as np

from surgiskill.signals import Signal
from surgiskill.skill.sensors import find_paths, group_channels

MARGIN = 8  # blank steps before and after a trial
_MAX_PATHS = 4
_EDGE_STEPS = 80


@dataclass(frozen=True)
class Layout:
    """The training trials' channels, and the usual mean and spread of what is made from them."""

    channels: list[str]
    hz: float
    means: list[float]
    spreads: list[float]

    @classmethod
    def fit(cls, signals: list[Signal], channels: list[str], hz: float) -> Layout:
        series = [_series(signal, channels, hz) for signal in signals]
        means = np.median([each.mean(axis=0) for each in series], axis=0)
        spreads = np.median([each.std(axis=0) for each in series], axis=0)
        return cls(channels, hz, means.tolist(), spreads.tolist())

    def inputs(self, signal: Signal) -> np.ndarray:
        """Step by input. A trial's own mean and spread count as much as the usual ones.

        So a surgeon's size of movement matters less. A position has only the trial's own mean.
        """
        series, usual = _series(signal, self.channels, self.hz), np.array(self.spreads)
        centre = (series.mean(axis=0) + self.means) / 2
        for columns in find_paths(self.channels).values():
            centre[columns] = series[:, columns].mean(axis=0)
        spread = np.sqrt(usual * np.maximum(series.std(axis=0), usual / 4))
        scaled = np.divide(series - centre, spread, out=np.zeros_like(series), where=spread > 0)
        steps = np.arange(len(series))
        place = [(steps + 0.5) / len(steps), *np.exp(-np.array([steps, steps[::-1]]) / _EDGE_STEPS)]
        return np.column_stack([np.arcsinh(scaled), *place]).astype(np.float32)

    def sizes(self, signal: Signal) -> np.ndarray:
        """How much each channel varies, as a multiple of the usual. NaN where none ever did."""
        usual = np.array(self.spreads[: len(self.channels)])
        own = _series(signal, self.channels, self.hz)[:, : len(usual)].std(axis=0)
        return own / np.where(usual > 0, usual, np.nan)

    def groups(self) -> np.ndarray:
        """A number for each input. Those of one sensor's axes share it."""
        own = group_channels(self.channels)
        levels = np.append(own, own.max() + 1 + np.arange(len(self.means) // 2 - len(own)))
        changes = levels + levels.max() + 1
        return np.concatenate([levels, changes, changes.max() + np.arange(1, 4)])


def resample(values: np.ndarray, hz: float, to_hz: float) -> np.ndarray:
    """The mean over each step of the new rate, so that fast motion cannot pass for slow."""
    count = max(2, round(len(values) * to_hz / hz))
    sums = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
    edges = np.linspace(0, len(values), count + 1)
    return np.diff(take(sums, edges), axis=0) * count / len(values)


def take(rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Rows at fractional places, along straight lines. Beyond an end it is that end."""
    places = places.clip(0, len(rows) - 1)
    before = places.astype(int)
    share = (places - before).astype(rows.dtype)[:, None]
    return rows[before] * (1 - share) + rows[np.minimum(before + 1, len(rows) - 1)] * share


def _series(signal: Signal, channels: list[str], hz: float) -> np.ndarray:
    """The channels, the paths' speeds and their distances apart; then the change of each."""
    chosen = signal.values[:, [signal.channels.index(name) for name in channels]]
    values = resample(chosen - chosen[0], signal.hz, hz) + chosen[0]  # a constant stays exact
    paths = [values[:, columns] for columns in find_paths(channels).values()][:_MAX_PATHS]
    moves = [np.gradient(path, axis=0) for path in paths]
    gaps = [a - b for a, b in itertools.combinations(paths, 2) if a.shape == b.shape]
    levels = np.column_stack([values, *(np.linalg.norm(each, axis=1) for each in moves + gaps)])
    return np.hstack([levels, np.gradient(levels, axis=0)])
