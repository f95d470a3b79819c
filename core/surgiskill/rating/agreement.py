"""How well raters agree on one item."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from surgiskill.errors import InputError
from surgiskill.rating.coefficients import Pairs, compute_alphas
from surgiskill.rating.icc import Anova, of_mean
from surgiskill.rating.rubrics import order_items
from surgiskill.rating.sums import Scores, Sums, jackknife
from surgiskill.rating.table import OCCASION, Split, compute_consensus

STATISTICS = [
    *("icc1", "icc2", "icc3", "icc1k", "icc2k", "icc3k"),
    *("alpha_ordinal", "alpha_interval", "alpha_nominal", "kappa_quadratic"),
]
MAX_RATERS = 500
MAX_PAIRS = 20_000_000
MIN_OPERATIONS = 5


class Undefined(InputError):
    """The ratings are sound, but say nothing about agreement."""


def compute_agreement(ratings: pd.DataFrame, item: str | None = None) -> Agreement:
    """Agreement on an item, or on the total, from a table with `clip, rater, score`.

    It may also have `item`, `round`, `repeat`, `kind` and `operation`. Where there is nothing to
    measure, the InputError says why.
    """
    if missing := [name for name in ("clip", "rater", "score") if name not in ratings]:
        raise InputError(f"The ratings have no column named {', '.join(missing)}.")
    items = order_items(ratings["item"].unique()) if "item" in ratings else ["score"]
    if ratings.empty:
        raise Undefined("There are no ratings yet.")
    if (item := item or items[0]) not in items:
        raise InputError(f"There are no ratings of {item!r}; choose from {', '.join(items)}.")
    used = ratings["score"].notna().to_numpy()
    if len(items) > 1:
        used = used & (ratings["item"] == item).to_numpy()
    agreement = Agreement(item, ratings if used.all() else ratings[used])
    agreement._check()
    return agreement


@dataclass(frozen=True)
class Agreement:
    """Each figure uses first, independent ratings only, and is worked out when first asked for."""

    item: str
    ratings: pd.DataFrame

    def __repr__(self) -> str:
        sizes = ", ".join(
            f"{self.counts[name]:,.0f} {name}" for name in ("ratings", "clips", "raters")
        )
        title = f"Agreement on {self.item}, with 95% intervals: {sizes}."
        return f"{title}\n\n{self.statistics.round(2).to_string()}"

    def _check(self) -> None:
        split, values = self._split, self.ratings["score"]
        if not split.first.size:
            raise Undefined("There are no ratings yet, other than practice or adjudication.")
        if values.dtype.kind not in "iuf" or not np.isfinite(values.to_numpy(float)).all():
            raise InputError("Every score must be a number.")
        if min(split.clips.min(), split.raters.min()) < 0:
            raise InputError("Every rating needs a clip and a rater.")
        if split.later.size:
            again = self.ratings.duplicated([name for name in OCCASION if name in self.ratings])
            for row in self.ratings[again.to_numpy()].itertuples():
                raise InputError(f"{row.rater} rated {row.clip} twice. Number each `repeat`.")
        scores = self._scores
        if scores.rater_count > MAX_RATERS or (scores.sizes**2).sum() > MAX_PAIRS:
            raise InputError(
                f"Agreement takes {MAX_RATERS} raters and {MAX_PAIRS:,} pairs of ratings at most."
            )
        if scores.sizes.max() == 1:
            raise Undefined(
                "Each clip has only one rater, so there is nothing to compare. "
                "Have two or more raters rate the same clips."
            )
        if (scores.sizes > 1).sum() < 2:
            raise Undefined(
                "Only one clip has two raters. Agreement needs at least two such clips."
            )
        if np.ptp(scores.values[scores.pairs[0]]) == 0:
            raise Undefined(
                "All the scores that can be compared are equal. Agreement is about telling "
                "clips apart, so it needs clips that get different scores."
            )

    @cached_property
    def first(self) -> pd.DataFrame:
        """The ratings that count."""
        return self.ratings.iloc[self._split.first]

    @cached_property
    def counts(self) -> dict[str, float]:
        """`k` is the harmonic mean of the ratings per clip."""
        sizes = self._scores.sizes
        return {
            "ratings": int(sizes.sum()),
            "clips": len(sizes),
            "raters": self._scores.rater_count,
            "k": float(len(sizes) / (1 / sizes).sum()),
            "operations": 0 if self._operations is None else int(self._operations.max()) + 1,
            "left_out": len(self.ratings) - int(sizes.sum()),
        }

    @property
    def is_shared_out(self) -> bool:
        """Whether a few raters shared out the clips, which widens two of the intervals."""
        return bool(self._anova.is_shared_out)

    @property
    def is_connected(self) -> bool:
        """Whether shared clips link every rater to every other."""
        return bool(self._anova.is_connected)

    @cached_property
    @np.errstate(all="ignore")
    def statistics(self) -> pd.DataFrame:
        """`value, low, high` by statistic, and `operations_low, operations_high` if known."""
        estimates = _estimate(self._by_clip, self._anova, self._pairs)
        ends = self._anova.intervals()
        rows = {
            name: [each[0], *(ends[name] if name in ends else jackknife(each))]
            for name, each in estimates.items()
        }
        for row in rows.values():
            row[1:] = np.minimum(row[0], row[1]), np.maximum(row[0], row[2])
        columns = ["value", "low", "high"]
        if self._operations is not None and self.counts["operations"] >= MIN_OPERATIONS:
            columns += ["operations_low", "operations_high"]
            sums = Sums(self._scores, self._operations)
            for name, each in _estimate(sums, Anova(sums), Pairs(sums)).items():
                rows[name] += jackknife(each)
        means = {f"{name}k": of_mean(np.array(rows[name]), self.counts["k"]) for name in ends}
        table = np.array([(rows | means)[name] for name in STATISTICS])
        return pd.DataFrame(np.where(np.isfinite(table), table, np.nan), STATISTICS, columns)

    @cached_property
    @np.errstate(all="ignore")
    def raters(self) -> pd.DataFrame:
        """By rater: `ratings`, `bias` with its interval, `spread`, and how repeats went."""
        anova, squares = self._anova, self._pairs.squares[0]
        margin = stdtrit(anova.error.freedom[0], 0.975) * anova.offset_errors
        bias = np.where(self._pairs.clips[0].any(axis=1), anova.offsets, np.nan)
        others = squares.sum(axis=0)
        table = pd.DataFrame(
            {
                "ratings": np.bincount(self._scores.raters),
                "bias": bias,
                "bias_low": bias - margin,
                "bias_high": bias + margin,
                "spread": np.sqrt(squares.sum(axis=1) / np.where(others > 1e-9, others, np.nan)),
            },
            self._raters,
        )
        again = self.ratings.iloc[self._split.later].merge(self.first, on=["clip", "rater"])
        change = (again["score_x"] - again["score_y"]).abs()
        repeats = again.assign(change=change, same=change == 0).groupby("rater")
        return (
            table.join(
                repeats.agg(
                    repeats=("same", "size"),
                    repeat_same=("same", "mean"),
                    repeat_change=("change", "mean"),
                )
            )
            .fillna({"repeats": 0})
            .astype({"repeats": int})
        )

    @cached_property
    @np.errstate(all="ignore")
    def pairs(self) -> pd.DataFrame:
        """For each `rater` and `other`: shared `clips`, weighted `kappa`, mean `difference`."""
        pairs = self._pairs
        columns = {"clips": pairs.clips, "kappa": pairs.kappas(), "difference": pairs.differences}
        index = pd.MultiIndex.from_product([self._raters] * 2, names=["rater", "other"])
        table = pd.DataFrame({name: each[0].ravel() for name, each in columns.items()}, index)
        return table[table["clips"] > 0].astype({"clips": int}).reset_index()

    @cached_property
    def disputed(self) -> pd.DataFrame:
        """The clips on which raters differ, those with the widest `sd` first."""
        ends = self.first.groupby("clip")["score"].agg(lowest="min", highest="max")
        table = ends[ends["highest"] > ends["lowest"]].join(compute_consensus(self.ratings))
        return table.sort_values("sd", ascending=False, kind="stable")

    def raters_needed(self, reliability: float) -> tuple[int | None, int | None, int | None]:
        """Ratings per clip for a mean this reliable: at ICC(1,1), at its high end, at its low end.

        None means that no number is enough.
        """
        if not 0 < reliability < 1:
            raise InputError("A reliability is above 0 and below 1.")
        odds, row = reliability / (1 - reliability), self.statistics.loc["icc1"]
        likely, fewest, most = (
            max(1, math.ceil(odds * (1 - icc) / icc - 1e-9)) if icc > 0 else None
            for icc in row[["value", "high", "low"]]
        )
        return likely, fewest, most

    @cached_property
    def _split(self) -> Split:
        return Split(self.ratings)

    @cached_property
    def _raters(self) -> pd.Index:
        split = self._split
        return split.names[np.unique(split.raters[split.first])].rename("rater")

    @cached_property
    def _scores(self) -> Scores:
        def renumber(codes: np.ndarray) -> np.ndarray:
            return (np.bincount(codes) > 0).cumsum()[codes] - 1

        split, values = self._split, self.ratings["score"].to_numpy(float)
        clips, raters = (renumber(codes[split.first]) for codes in (split.clips, split.raters))
        return Scores(clips, raters, values[split.first])

    @cached_property
    def _operations(self) -> np.ndarray | None:
        """A number for each clip's operation, unless no two clips are known to share one."""
        if "operation" not in self.ratings:
            return None
        numbers = pd.factorize(self.first.groupby("clip")["operation"].first())[0]
        alone = numbers.max() + np.cumsum(numbers < 0)
        numbers = np.where(numbers < 0, alone, numbers)
        return numbers if numbers.max() + 1 < len(numbers) else None

    @cached_property
    def _by_clip(self) -> Sums:
        return Sums(self._scores, np.arange(len(self._scores.sizes)))

    @cached_property
    @np.errstate(all="ignore")
    def _anova(self) -> Anova:
        return Anova(Sums(self._scores))

    @cached_property
    @np.errstate(all="ignore")
    def _pairs(self) -> Pairs:
        return Pairs(self._by_clip)


def _estimate(sums: Sums, anova: Anova, pairs: Pairs) -> dict[str, np.ndarray]:
    return anova.estimates() | compute_alphas(sums) | {"kappa_quadratic": pairs.pooled_kappa()}
