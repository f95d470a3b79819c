"""How each channel of a signal moves, whatever it measures and whatever it is called."""

import numpy as np

from surgiskill.signals import Signal, need_frames

STATISTICS = {
    "mean": "its mean, in its own units",
    "log_sd": "its standard deviation",
    "log_travel": "the sum of its smoothed steps",
    "log_movements": "one more than its rises from idle to over a quarter of fast",
    "log_swings": "one more than its passes from half an SD below its mean to as far above",
    "log_tremor": "what smoothing takes away, over its mean speed",
    "log_detour": "its travel, over that left by smoothing for a second",
    "log_bursts": "its root mean square speed, over its mean speed",
    "log_abruptness": "its mean acceleration, over its mean speed",
    "idle": "the share of frames at or under a tenth of fast",
}
COURSE = tuple(f"course_{i}" for i in range(16))  # its lowest DCT coefficients, in its own units
MEASURES = (*STATISTICS, *COURSE)
_FINE_S, _COARSE_S = 0.1, 1.0  # the SDs of two Gaussians
_TINY = 1e-9


def measure_channels(signal: Signal) -> np.ndarray:
    """A row of `MEASURES` for each channel. A constant channel has none."""
    need_frames(signal.values, len(COURSE), "the model")
    length, waves = len(signal.values), np.arange(len(COURSE))
    basis = np.cos(np.outer(np.pi * waves / length, np.arange(length) + 0.5))
    course = (basis @ signal.values).T * np.sqrt((2 - (waves == 0)) / length)
    statistics = np.array([_measure(channel, signal.hz) for channel in signal.values.T])
    return np.hstack([statistics, np.where(np.isnan(statistics[:, :1]), np.nan, course)])


def _measure(values: np.ndarray, hz: float) -> list[float]:
    from scipy.ndimage import gaussian_filter1d, uniform_filter1d  # slow to import

    mean, sd = values.mean(), values.std()
    if sd <= _TINY * abs(mean) or not np.ptp(values):
        return [np.nan] * len(STATISTICS)
    standard = (values - mean) / sd
    fine = coarse = gaussian_filter1d(standard, max(0.5, _FINE_S * hz))
    for _ in range(3):  # three running means are nearly a Gaussian, and take no longer when wide
        coarse = uniform_filter1d(coarse, max(1, round(2 * _COARSE_S * hz)))
    velocity = np.diff(fine) * hz
    speed = np.abs(velocity)
    pace, fast = speed.mean() + _TINY, np.percentile(speed, 95) + _TINY
    amounts = [
        sd,
        sd * pace * len(speed) / hz,
        1 + _count_rises(speed, 0.1 * fast, 0.25 * fast),
        1 + _count_rises(fine, -0.5, 0.5),
        np.abs(standard - fine).mean() / pace,
        pace / (np.abs(np.diff(coarse)).mean() * hz + _TINY),
        np.sqrt(np.mean(speed**2)) / pace,
        np.abs(np.diff(velocity)).mean() * hz / pace,
    ]
    return [mean, *np.log(np.maximum(amounts, 1e-300)), np.mean(speed <= 0.1 * fast)]


def _count_rises(series: np.ndarray, low: float, high: float) -> int:
    """Two thresholds, so that noise about either is not counted."""
    is_high = (series > high)[(series > high) | (series <= low)]
    return int((is_high[1:] & ~is_high[:-1]).sum())
