"""Zia and Essa's regression: PCA and a linear SVR for each feature set, then least-squares fusion.

Every step is linear, so a fit comes down to a weight for each feature. All targets are fitted
together, since they share the PCA.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sklearn
from sklearn.decomposition import PCA
from sklearn.svm import SVR

from surgiskill.skill.data import SEED

# The paper's Table 1, as far as there are trials.
COMPONENTS = {"smt": 10, "dct": 1000, "dft": 250, "apen": 40}
# The candidates, which each fit chooses among on its own training trials.
SCALINGS = ("channel", "feature")
PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0)
_INNER_FOLDS = 5


@dataclass(frozen=True)
class Linear:
    """Predicts `inputs @ weights + intercepts`, with a column for each target."""

    weights: np.ndarray
    intercepts: np.ndarray
    held_out: np.ndarray  # each training trial's prediction from an inner fold without it

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weights + self.intercepts


def reduce(
    inputs: np.ndarray, channels: np.ndarray, scaling: str, components: int
) -> tuple[np.ndarray, np.ndarray]:
    """The mean to take from inputs, and the matrix that then projects them.

    `channel` scaling gives each channel the same variance and keeps the proportions among its
    features; `feature` gives each feature the same. The result has a total variance of 1.
    """
    mean, variances = inputs.mean(axis=0), inputs.var(axis=0)
    variances[variances < 1e-20 * (1 + mean**2)] = 0
    if scaling == "channel":
        variances = np.bincount(channels, variances)[channels]
    scales = np.where(variances > 0, variances, np.inf) ** -0.5
    if not scales.any():
        return mean, np.zeros((len(mean), 1))
    # PCA within the trials' own span, where it is a small problem.
    centred = (inputs - mean) * scales
    roots, axes = np.linalg.eigh(centred @ centred.T)
    used = roots > 1e-10 * roots[-1]
    span = centred.T @ (axes[:, used] / np.sqrt(roots[used]))
    pca = PCA(min(components, used.sum()), svd_solver="full").fit(centred @ span)
    return mean, scales[:, None] * span @ pca.components_.T / np.sqrt(pca.explained_variance_.sum())


def fit_svr(
    inputs: np.ndarray, channels: np.ndarray, truth: np.ndarray, components: int, groups: np.ndarray
) -> Linear:
    """Each target takes the scaling and penalty with the least error in inner folds of `groups`."""
    folds = np.random.default_rng(SEED).permutation(groups.max() + 1).argsort()
    folds = np.unique(folds[groups], return_inverse=True)[1] % _INNER_FOLDS
    tried = np.zeros((len(SCALINGS), len(PENALTIES), *truth.shape))
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for fold in range(folds.max() + 1):
            train, test = folds != fold, folds == fold
            for i, scaling in enumerate(SCALINGS):
                mean, projection = reduce(inputs[train], channels, scaling, components)
                reduced = (inputs - mean) @ projection
                for target, values in enumerate(truth[train].T):
                    weights, intercepts = _fit(reduced[train], values, PENALTIES)
                    tried[i, :, test, target] = reduced[test] @ weights + intercepts
        errors = np.square(tried - truth).sum(axis=2).reshape(-1, truth.shape[1])
        chosen = np.unravel_index(errors.argmin(axis=0), tried.shape[:2])
        reductions = {i: reduce(inputs, channels, SCALINGS[i], components) for i in set(chosen[0])}
        parts = []
        for target, (i, j) in enumerate(zip(*chosen, strict=True)):
            mean, projection = reductions[i]
            weights, intercepts = _fit(
                (inputs - mean) @ projection, truth[:, target], [PENALTIES[j]]
            )
            weights = projection @ weights[:, 0]
            parts.append((weights, intercepts[0] - mean @ weights, tried[i, j, :, target]))
    return Linear(*(np.array(each).T for each in zip(*parts, strict=True)))


def _fit(
    reduced: np.ndarray, truth: np.ndarray, penalties: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and an intercept for each penalty. The target is standardised for the fit."""
    mean, spread, kernel = truth.mean(), truth.std(), reduced @ reduced.T
    weights, intercepts = (
        np.zeros((reduced.shape[1], len(penalties))),
        np.full(len(penalties), mean),
    )
    for i, penalty in enumerate(penalties if spread else []):
        fitted = SVR(kernel="precomputed", C=penalty, epsilon=0.1).fit(
            kernel, (truth - mean) / spread
        )
        weights[:, i] = spread * fitted.dual_coef_[0] @ reduced[fitted.support_]
        intercepts[i] += spread * fitted.intercept_[0]
    return weights, intercepts


def fuse(parts: Sequence[Linear], truth: np.ndarray) -> np.ndarray:
    """Least-squares weights, part by target.

    They are fitted on held-out predictions: on fitted ones, the part that overfits most would win.
    """
    if len(parts) == 1:
        return np.ones((1, truth.shape[1]))
    held_out = np.stack([part.held_out for part in parts]).T
    return np.array([np.linalg.lstsq(*pair)[0] for pair in zip(held_out, truth.T, strict=True)]).T
