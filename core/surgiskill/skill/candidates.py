"""The candidates that `best` chooses among, inside each fit. All are ridge regressions.

They differ in how far they pool the inputs, how much they shrink, how far each surgeon may
have a level of their own, and whether they learn from the study's other tasks too.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from surgiskill.features.channels import COURSE

# Each family of candidates, and the views of the inputs that it learns from.
FAMILIES = {
    "time": ("time",),
    "effort": ("effort",),
    "statistics": ("effort", "statistics"),
    "everything": ("effort", "everything"),
    "course": ("effort", "course"),
}
SIMPLE = ("time", "effort", "statistics")  # for small studies
# Variances, as multiples of the noise's: what a view explains, and how surgeons differ beyond it.
STRENGTHS = (0.25, 2.5, 25.0)
SURGEON_EFFECTS = (0.5, 2.5)
# The amounts that an economical surgeon keeps low.
EFFORT = (
    *("duration_s", "log_travel", "log_movements", "log_swings"),
    *("distance", "steady_distance", "movements"),
)


@dataclass(frozen=True)
class Candidate:
    family: str
    strength: float
    surgeon_effect: float
    pools_tasks: bool


CONSTANT = Candidate("constant", 0, 0, pools_tasks=False)


def list_candidates(*, is_small: bool, has_signals: bool, has_other_tasks: bool) -> list[Candidate]:
    families = (
        SIMPLE if is_small else [each for each in FAMILIES if has_signals or each != "course"]
    )
    pooling = (False, True) if has_other_tasks else (False,)
    grid = itertools.product(families, STRENGTHS, SURGEON_EFFECTS, pooling)
    return [CONSTANT, *itertools.starmap(Candidate, grid)]


def is_course(columns: Sequence[str]) -> np.ndarray:
    return np.isin([column.rpartition(".")[2] for column in columns], COURSE)


def make_views(
    columns: Sequence[str], deviations: np.ndarray, standard: np.ndarray
) -> dict[str, sparse.csr_array]:
    """For each family, the matrix that takes standardised inputs to what it learns from.

    Every view has a total variance of 1. In `course`, channels count equally, and within a channel
    the waves keep their proportions.
    """
    owners, _, statistics = zip(*(column.rpartition(".") for column in columns), strict=True)
    varies, course = standard.any(axis=0), is_course(columns)

    def average(keys: Sequence[str], chosen: np.ndarray) -> sparse.csr_array:
        """A column for each key: the mean of the chosen inputs that have it."""
        rows = np.flatnonzero(varies & chosen)
        _, pools, sizes = np.unique(np.take(keys, rows), return_inverse=True, return_counts=True)
        return sparse.csr_array((1 / sizes[pools], (rows, pools)), (len(keys), len(sizes)))

    channels = np.unique(owners, return_inverse=True)[1]
    totals = np.bincount(channels, course * deviations**2)[channels]
    proportions = sparse.diags_array(deviations / np.sqrt(np.where(totals, totals, np.inf)))
    amounts = average(statistics, np.isin(statistics, EFFORT))
    views = {
        "time": average(statistics, np.isin(statistics, "duration_s")),
        "effort": sparse.csr_array(amounts.sum(axis=1)[:, None]),
        "statistics": average(statistics, ~course),
        "everything": average(columns, ~course),
        "course": proportions @ average(columns, course),
    }
    for name, view in views.items():
        views[name] = view / (np.sqrt((standard @ view).var(axis=0).sum()) or 1)
    return {"constant": sparse.csr_array((len(columns), 0))} | {
        family: sparse.hstack([views[name] for name in names], "csr")
        for family, names in FAMILIES.items()
    }
