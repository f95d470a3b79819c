"""Take the jitter of boxes out of paths. A point is x + iy."""

import numpy as np

SMOOTHING_S = 0.05  # the moving average's time constant: a new sample weighs 0.75 at 5 Hz
SLACK = 0.04  # in instrument lengths: about a detector's jitter


def smooth(points: np.ndarray, elapsed_s: np.ndarray) -> np.ndarray:
    """The exponential moving average of the straight lines between samples.

    It trails steady motion by SMOOTHING_S however the samples are spaced, so dropped frames do
    not show up as changes of speed. It starts afresh where `elapsed_s` is NaN.
    """
    kept = np.nan_to_num(np.exp(-elapsed_s / SMOOTHING_S))
    added = np.nan_to_num(np.diff(points, prepend=0) * (SMOOTHING_S * (1 - kept) / elapsed_s))
    lags, lag = [], 0j
    for share, more in zip(kept.tolist(), added.tolist(), strict=True):
        lags.append(lag := share * lag + more)
    return points - np.array(lags, complex)


def drag(steps: np.ndarray) -> np.ndarray:
    """The steps of a point that is dragged along a path on a string of length SLACK.

    Jitter in one place moves it not at all, and a real movement nearly in full. A step that is
    NaN stays so, and the string starts afresh after it.
    """
    taken, ahead = [], 0j
    for step in steps.tolist():
        ahead += step
        if ahead != ahead:
            step, ahead = ahead, 0j
        else:
            step = ahead * (1 - SLACK / max(abs(ahead), SLACK))
            ahead -= step
        taken.append(step)
    return np.array(taken, complex)
