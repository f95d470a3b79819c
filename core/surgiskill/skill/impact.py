"""The paper's impact of a window: the DCT model's score, less that had the window not been seen."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

COEFFICIENTS = 50
RIDGE = 0.05  # which makes it stable
_CHUNK = 512


def dct_impact(
    values: np.ndarray, weights: np.ndarray, window: int, ridge: float = 0
) -> np.ndarray:
    """For a model with these weights, channel by DCT coefficient. With no ridge, it is the paper's.

    It gives a value for each place of the window, from the first frame on.

    The paper refits the coefficients without the window, by a pseudo-inverse. Within one window
    the slow cosines span only a few directions, so the same result takes a small solve.
    """
    length, count = len(values), weights.shape[1]
    rates = np.pi * np.arange(count) / length
    basis = np.cos(np.outer(np.arange(length) + 0.5, rates)) * np.sqrt((2 - (rates == 0)) / length)
    missed = (values - basis @ (basis.T @ values)) @ weights
    phases = np.outer(np.arange(window), rates)
    span, sizes, _ = np.linalg.svd(np.hstack([np.cos(phases), np.sin(phases)]), full_matrices=False)
    span = span[:, sizes > 1e-9 * sizes[0]]
    whole, impacts = (1 + ridge) * np.eye(span.shape[1]), []
    for start in range(0, length - window + 1, _CHUNK):
        rows = slice(start, start + _CHUNK + window - 1)
        seen, lost = (sliding_window_view(each[rows], window, 0) @ span for each in (basis, missed))
        solved = np.linalg.solve(whole - seen.mT @ seen, lost.mT @ seen)
        impacts.append(np.trace(solved, axis1=1, axis2=2))
    return np.concatenate(impacts)


def fit_dct(trials: list[np.ndarray], truth: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The weights of the paper's DCT model of these trials, channel by coefficient."""
    from surgiskill.features.holistic import TRANSFORMERS  # scikit-learn is slow to import
    from surgiskill.skill.svr import COMPONENTS, fit_svr

    inputs = np.array([TRANSFORMERS["dct"].measure(values).ravel() for values in trials])
    channels = np.arange(inputs.shape[1]) // COEFFICIENTS
    fitted = fit_svr(inputs, channels, truth[:, None], COMPONENTS["dct"], groups)
    return fitted.weights.reshape(-1, COEFFICIENTS)
