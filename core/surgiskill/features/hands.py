"""The usual motion metrics, for each position among a signal's channels."""

import re

import numpy as np
import pandas as pd

from surgiskill.signals import Signal

# "Units" are those of the position channels.
METRICS = {
    "time_s": "s",
    "path_length": "units",
    "mean_speed": "units/s",
    "movements": "count",
    "idle_share": "share of frames",
    "sparc": "nearer 0 is smoother",
    "log_dimensionless_jerk": "nearer 0 is smoother",
    "coordination": "correlation with the other hand",
}
SMOOTHING_S = 0.04  # the SD of a Gaussian, which halves a motion at about 5 Hz
_IDLE, _MOVING = 0.1, 0.25  # of the 95th percentile of the speed


def compute_hand_metrics(signal: Signal) -> pd.DataFrame:
    """A row for each position. What a still or very short path cannot show is NaN."""
    speeds = {name: speed_of(path, signal.hz) for name, path in signal.paths().items()}
    rows = {}
    for name, speed in speeds.items():
        rows[name] = {"time_s": signal.duration_s}
        if len(speed) > 3:
            rows[name] |= measure_speed(speed, signal.hz)
            other = speeds.get(_other_hand(name, list(speeds)))
            if other is not None:
                rows[name]["coordination"] = coordination(speed, other)
    table = pd.DataFrame.from_dict(rows, orient="index").reindex(columns=list(METRICS))
    return table.rename_axis("hand")


def speed_of(path: np.ndarray, hz: float) -> np.ndarray:
    """The smoothed speed of each step."""
    from scipy.ndimage import gaussian_filter1d  # slow to import

    steps = gaussian_filter1d(np.diff(path, axis=0), SMOOTHING_S * hz, axis=0)
    return np.linalg.norm(steps, axis=1) * hz


def measure_speed(speed: np.ndarray, hz: float) -> dict[str, float]:
    """The metrics that need nothing but one hand's speed on each step."""
    fast = _fast(speed)
    # A movement starts on passing the higher threshold, and lasts until the hand is idle again.
    states = (speed > _MOVING * fast)[(speed > _MOVING * fast) | (speed <= _IDLE * fast)]
    metrics = {
        "path_length": speed.sum() / hz,
        "mean_speed": speed.mean(),
        "movements": (np.diff(states.astype(int), prepend=0) == 1).sum(),
        "idle_share": (speed <= _IDLE * fast).mean(),
    }
    if np.ptp(speed) > 1e-9 * fast:
        metrics |= {"sparc": sparc(speed, hz), "log_dimensionless_jerk": log_jerk(speed, hz)}
    return metrics


def _fast(speed: np.ndarray) -> float:
    return np.percentile(speed, 95) or speed.max()


def coordination(speed: np.ndarray, other: np.ndarray) -> float:
    """The correlation of two hands' speeds, or NaN if one never changes."""
    return np.corrcoef(speed, other)[0, 1] if np.ptp(speed) and np.ptp(other) else np.nan


def economy(steps: np.ndarray) -> float:
    """The straight lines from each pause to the next, over the way taken. A step is a row."""
    lengths = np.linalg.norm(steps, axis=1)
    moving = lengths > _IDLE * _fast(lengths)
    if not moving.any():
        return np.nan
    movement = np.cumsum(~moving)[moving]
    straight = [np.bincount(movement, axis) for axis in steps[moving].T]
    return np.linalg.norm(straight, axis=0).sum() / lengths[moving].sum()


def sparc(speed: np.ndarray, hz: float) -> float:
    """Spectral arc length, up to 10 Hz or Nyquist's limit, and while over 5% of the peak."""
    size = 2 ** (int(np.ceil(np.log2(len(speed)))) + 4)
    spectrum = np.abs(np.fft.rfft(speed, size))[np.fft.rfftfreq(size, 1 / hz) <= 10]
    spectrum /= spectrum.max()
    first, last = np.flatnonzero(spectrum >= 0.05)[[0, -1]]
    return -np.hypot(1 / max(1, last - first), np.diff(spectrum[first : last + 1])).sum()


def log_jerk(speed: np.ndarray, hz: float) -> float:
    """Log dimensionless jerk, from the speed profile."""
    jerk, duration_s = np.diff(speed, 2) * hz**2, len(speed) / hz
    return -np.log(duration_s**3 / speed.max() ** 2 * (jerk**2).sum() / hz)


def _other_hand(name: str, names: list[str]) -> str:
    sides = {"left": "right", "right": "left", "l": "r", "r": "l"}
    mirrored = re.sub(r"left|right|(?<![a-z])[lr](?![a-z])", lambda side: sides[side[0]], name)
    if mirrored != name and mirrored in names:
        return mirrored
    return names[1 - names.index(name)] if len(names) == 2 else ""
