"""Sums over ratings, also with each block of clips left out, for jackknife intervals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

_MAX_BLOCKS = 250


@dataclass(frozen=True)
class Scores:
    """One item's ratings: `values[i]` is from `raters[i]` for `clips[i]`. Clips ascend from 0."""

    clips: np.ndarray
    raters: np.ndarray
    values: np.ndarray

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many ratings each clip has."""
        return np.bincount(self.clips)

    @cached_property
    def rater_count(self) -> int:
        return int(self.raters.max()) + 1

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of every two ratings of one clip, both ways round."""
        sizes = self.sizes[self.clips]
        first = np.repeat(np.arange(len(sizes)), sizes)
        within = np.arange(len(first)) - np.repeat(sizes.cumsum() - sizes, sizes)
        second = (self.sizes.cumsum() - self.sizes)[self.clips[first]] + within
        return first[first != second], second[first != second]

    def from_clip_mean(self, values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(self.clips, values) / self.sizes)[self.clips]


class Sums:
    """Each sum has a first row over all clips, then a row for each block that is left out.

    `units` numbers the clips that must be left out together. Many units share a block.
    Without them, there is only the first row.
    """

    def __init__(self, scores: Scores, units: np.ndarray | None = None) -> None:
        self.scores = scores
        most = int(np.clip(1e6 / scores.rater_count**2, 20, _MAX_BLOCKS))
        self._count = 0 if units is None else min(int(units.max()) + 1, most)
        self._blocks = 0 * scores.clips if units is None else (units % self._count)[scores.clips]

    def total(self, values: np.ndarray) -> np.ndarray:
        """`values` has an entry for each rating."""
        return self._add(self._blocks, values, 1)[:, 0]

    def by(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        width = int(columns.max()) + 1
        return self._add(self._blocks * width + columns, values, width)

    def by_pair(self, values: np.ndarray) -> np.ndarray:
        """`values` has an entry for each of the scores' `pairs`. Each row is rater by rater."""
        size = self.scores.rater_count
        return self._add(self._pair_cells, values, size**2).reshape(-1, size, size)

    @cached_property
    def _pair_cells(self) -> np.ndarray:
        (first, second), raters = self.scores.pairs, self.scores.raters
        size = self.scores.rater_count
        return ((self._blocks * size + raters) * size)[first] + raters[second]

    def _add(self, cells: np.ndarray, values: np.ndarray, width: int) -> np.ndarray:
        size = (max(1, self._count) + 1) * width
        parts = np.bincount(cells + width, values, size).reshape(-1, width)
        return parts.sum(axis=0) - parts[: self._count + 1]


def jackknife(estimates: np.ndarray) -> tuple[float, float]:
    """The 95% interval of a coefficient from its rows, on Fisher's z scale."""
    z = np.arctanh(estimates.clip(-1 + 1e-9, 1 - 1e-9))
    if (count := len(z) - 1) < 3 or np.isnan(z).any():
        return np.nan, np.nan
    margin = stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * z[1:].var())
    return min(np.tanh(z[0] - margin), estimates[0]), max(np.tanh(z[0] + margin), estimates[0])
