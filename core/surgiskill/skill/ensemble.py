"""Weigh the candidates by their errors on training clips left out, and average them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from surgiskill.skill.candidates import is_course, list_candidates, make_views
from surgiskill.skill.data import MIN_GROUPS, SEED, VIDEO, find_groups, source_of
from surgiskill.skill.model import LIMIT, describe_inputs, standardise, take_inputs
from surgiskill.skill.ridge import HeldOut, solve

SMALL_CLIPS, SMALL_GROUPS = 20, 5  # with fewer of either, only the simple candidates run
INNER_FOLDS = 8
MAX_ROWS = 240  # that weigh the candidates; all rows fit them
_LEAST_SHARE = 1e-3
_NEAREST = 8  # likeness falls with this power of the squared distance
_MOST_HABIT = 9  # times the variance within a surgeon
# On matrices this small, threads wait for each other: ten times as long on a busy computer.
on_one_thread = threadpool_limits.wrap(1, "blas")


@dataclass(frozen=True)
class Average:
    """One linear model, with a column for each target, and each family's share in it."""

    coefficients: np.ndarray
    intercepts: np.ndarray
    levels: np.ndarray  # of the surgeon of each of the task's own training clips
    shares: dict[str, float]


class Ensemble:
    """The candidates on some clips. The first `count` are the task's own, and the rest others'."""

    def __init__(
        self, clips: pd.DataFrame, count: int, columns: Sequence[str], truth: np.ndarray
    ) -> None:
        self.count, self.truth = count, truth
        self.groups = find_groups(clips)
        others = pd.factorize(clips["task"].iloc[count:])[0] + 1 if count < len(clips) else []
        self.tasks = np.concatenate([np.zeros(count), others]).astype(int)
        self.cells = pd.factorize(self.groups * len(clips) + self.tasks)[0]
        self.inputs = take_inputs(clips, list(columns), log=True)
        self.means, self.deviations = describe_inputs(self.inputs[:count])
        self.standard = np.empty_like(self.inputs)
        for task in np.unique(self.tasks):  # a long suturing is not a long knot
            part = self.inputs[self.tasks == task]
            self.standard[self.tasks == task] = standardise(part, *describe_inputs(part), LIMIT)
        self.standard[:, ~self.standard[:count].any(axis=0)] = 0
        self.views = make_views(columns, self.deviations, self.standard[:count])
        self.viewed = {family: self.standard @ view for family, view in self.views.items()}
        self.is_style, self.is_video = ~is_course(columns), source_of(clips) == VIDEO
        self.candidates = list_candidates(
            has_signals=not self.is_style.all(),
            is_small=count < SMALL_CLIPS or len(set(self.groups[:count])) < SMALL_GROUPS,
            has_other_tasks=count < len(clips),
        )
        order = np.random.default_rng(SEED).permutation(len(clips))
        self.rows = np.sort(order[np.argsort(order >= count, kind="stable")][:MAX_ROWS])
        self.is_own = self.rows < count
        # A surgeon with no clip of this task is never left out.
        own = pd.unique(self.groups[self.rows[self.is_own]])
        self.folds = pd.Index(own).get_indexer(self.groups[self.rows])
        self.folds[self.folds >= 0] %= INNER_FOLDS
        self.fold_count = min(len(own), INNER_FOLDS)

    def for_new_surgeons(self) -> Average:
        if self.fold_count < 2:  # nobody can be left out
            return self._average(np.full(len(self.candidates), 1 / len(self.candidates)))
        return self._average(self._weigh_folds(range(self.fold_count)))

    @on_one_thread
    def predict(self, standard: np.ndarray, *, knows_surgeons: bool) -> np.ndarray:
        """For standardised clips, by new surgeons or by those that it has learnt from.

        For the latter, candidates are weighed by leaving out single clips, and a clip is given the
        level of the surgeons whose clips it looks like. Its own surgeon's name is never used.
        """
        if not knows_surgeons:
            average = self.for_new_surgeons()
            return standard @ average.coefficients + average.intercepts
        own, likeness = self.rows[self.is_own], np.zeros((len(self.rows), len(self.rows)))
        styles, weights = self.standard[: self.count, self.is_style], np.ones(1)
        if self.is_video:  # much of what boxes do is the detector's noise
            weights = weigh_habits(styles, self.groups[: self.count])
        styles = styles * weights
        distances = cdist(styles[own], styles[own], "sqeuclidean")
        np.fill_diagonal(distances, np.inf)
        likeness[: len(own), : len(own)] = _share(distances)
        errors = self._held_out.each_out(likeness)[:, self.is_own] - self.truth[own]
        average = self._average(_weigh(errors, len(own)))
        likeness = _share(cdist(standard[:, self.is_style] * weights, styles, "sqeuclidean"))
        return standard @ average.coefficients + average.intercepts + likeness @ average.levels

    def validate(self) -> pd.DataFrame | None:
        """`truth, predicted, constant, group` for the task's clips, each without its surgeon.

        The candidates are weighed without that surgeon too, so their choice is no help here.
        """
        if self.fold_count < MIN_GROUPS:
            return None
        parts, folds = [], set(range(self.fold_count))
        for fold in sorted(folds):
            shares = self._weigh_folds(sorted(folds - {fold}), without=fold)
            rows, predicted = self._predict(fold)
            parts.append([self.truth[rows, 0], shares @ predicted[..., 0], predicted[0, :, 0]])
            parts[-1].append(self.groups[rows])
        return pd.DataFrame(np.hstack(parts).T, columns=["truth", "predicted", "constant", "group"])

    def _weigh_folds(self, folds: Sequence[int], without: int | None = None) -> np.ndarray:
        rows, predicted = zip(*(self._predict(fold, without) for fold in folds), strict=True)
        tested = np.concatenate(rows)
        errors = np.concatenate(predicted, axis=1) - self.truth[tested]
        return _weigh(errors, len(set(self.groups[tested])))

    def _predict(self, fold: int, without: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The task's rows in a fold, and each candidate's predictions without one or two folds."""
        out = np.flatnonzero((self.folds == fold) | (self.folds == without))
        wanted = (self.folds[out] == fold) & self.is_own[out]
        return self.rows[out[wanted]], self._held_out.cells_out(out)[:, wanted]

    @cached_property
    def _held_out(self) -> HeldOut:
        products = {name: each[self.rows] @ each[self.rows].T for name, each in self.viewed.items()}
        own = np.outer(self.is_own, self.is_own)
        kernels = [
            each.strength * products[each.family] * (each.pools_tasks | own)
            for each in self.candidates
        ]
        effects = np.array([each.surgeon_effect for each in self.candidates])
        truth, tasks, cells = (each[self.rows] for each in (self.truth, self.tasks, self.cells))
        return HeldOut(np.array(kernels), truth, tasks, cells, effects)

    def _average(self, shares: np.ndarray) -> Average:
        shares = np.where(shares < _LEAST_SHARE, 0, shares)
        parts, families = [], dict.fromkeys(self.views, 0.0)
        for each, share in zip(self.candidates, shares / shares.sum(), strict=True):
            if share:
                rows, root = slice(None if each.pools_tasks else self.count), np.sqrt(each.strength)
                weights, intercepts, levels = solve(
                    root * self.viewed[each.family][rows],
                    self.truth[rows],
                    self.tasks[rows],
                    self.cells[rows],
                    each.surgeon_effect,
                )
                coefficients = root * self.views[each.family] @ weights
                parts.append([share * x for x in (coefficients, intercepts, levels[: self.count])])
                families[each.family] += float(share)
        coefficients, intercepts, levels = (np.sum(x, axis=0) for x in zip(*parts, strict=True))
        return Average(coefficients, intercepts, levels, families)


def _weigh(errors: np.ndarray, groups: int) -> np.ndarray:
    """Shares by the likelihood of each candidate's errors.

    Each group that was left out counts as one observation, so with few the shares stay spread out.
    """
    losses = np.square(errors).sum(axis=(1, 2)) + 1e-12
    shares = (losses.min() / losses) ** (groups / 2)
    return shares / shares.sum()


def weigh_habits(inputs: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each input's SD between surgeons over that within one. With nothing to go by, 1."""
    if not (repeats := len(groups) - len(set(groups))):
        return np.ones(inputs.shape[1])
    means = pd.DataFrame(inputs).groupby(groups).transform("mean").to_numpy()
    within = np.square(inputs - means).sum(axis=0) / repeats
    ratios = inputs.var(axis=0, ddof=1) / (within + 1e-9) - 1
    return np.sqrt(ratios.clip(0, _MOST_HABIT))


def _share(distances: np.ndarray) -> np.ndarray:
    distances = distances + 1e-12
    shares = (distances.min(axis=1, keepdims=True) / distances) ** _NEAREST
    return shares / shares.sum(axis=1, keepdims=True)
