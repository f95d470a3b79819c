"""Features of a whole signal, as scikit-learn transformers. The four of Zia and Essa, and one more.

Each takes a list of trials, which are frame by channel and may differ in length, and gives a row
for each trial, channel after channel.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.fft
from sklearn.base import BaseEstimator, TransformerMixin

from surgiskill.features.texture import motion_texture
from surgiskill.signals import need_frames


class _Holistic(TransformerMixin, BaseEstimator):
    """Nothing is learnt, so a trial's features can be worked out once and kept."""

    def fit(self, trials: Sequence[np.ndarray], y: Any = None) -> Self:
        return self

    def transform(self, trials: Sequence[np.ndarray]) -> np.ndarray:
        columns = (np.asarray(trial, float).reshape(len(trial), -1) for trial in trials)
        return np.array([self.measure(values).ravel() for values in columns])

    def measure(self, values: np.ndarray) -> np.ndarray:
        """One trial's features, with a row for each channel (for SMT, each window)."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return True


class DCT(_Holistic):
    """The lowest coefficients of each channel's orthonormal DCT-II."""

    def __init__(self, components: int = 50) -> None:
        self.components = components

    def measure(self, values: np.ndarray) -> np.ndarray:
        need_frames(values, self.components, "DCT")
        return scipy.fft.dct(values, norm="ortho", axis=0)[: self.components].T


class DFT(_Holistic):
    """The magnitudes of the lowest coefficients of each channel's orthonormal DFT."""

    def __init__(self, components: int = 50) -> None:
        self.components = components

    def measure(self, values: np.ndarray) -> np.ndarray:
        need_frames(values, 2 * self.components - 2, "DFT")
        return np.abs(scipy.fft.rfft(values, norm="ortho", axis=0)[: self.components]).T


class ApEn(_Holistic):
    """Each channel's approximate entropy, with m = 1, at radii that are multiples of its SD."""

    def __init__(self, radii: Sequence[float] = (0.1, 0.13, 0.16, 0.19, 0.22, 0.25)) -> None:
        self.radii = radii

    def measure(self, values: np.ndarray) -> np.ndarray:
        from surgiskill.features.entropy import approximate_entropy  # numba is slow to import

        need_frames(values, 3, "ApEn")
        return approximate_entropy(values, np.array(self.radii, float))


class SMT(_Holistic):
    """Twenty texture statistics of each window's frame kernel matrix."""

    def __init__(self, windows: int = 10, levels: int = 8) -> None:
        self.windows, self.levels = windows, levels

    def measure(self, values: np.ndarray) -> np.ndarray:
        need_frames(values, 2 * self.windows, "SMT")
        return motion_texture(values, self.windows, self.levels)


class Spread(_Holistic):
    """The logarithms of each channel's SD and total variation. NaN for a constant channel.

    No model is fitted on it now, but a study may have one stored.
    """

    def measure(self, values: np.ndarray) -> np.ndarray:
        need_frames(values, 3, "the model")
        sizes = np.column_stack([values.std(axis=0), np.abs(np.diff(values, axis=0)).sum(axis=0)])
        return np.log(np.where(sizes[:, 1:] > 0, sizes, np.nan))


TRANSFORMERS = {"smt": SMT(), "dct": DCT(), "dft": DFT(), "apen": ApEn(), "spread": Spread()}
