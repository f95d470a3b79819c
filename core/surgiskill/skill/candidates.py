"""The candidates that `best` chooses among, inside each fit. All are ridge regressions.

They differ in how far they pool the inputs, how much they shrink, whether they allow each surgeon
a level of their own, and whether they learn from the study's other tasks too.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fclusterdata

from surgiskill.features.channels import MANNER

# Each family of candidates, and the views of the inputs that it learns from.
FAMILIES = {
    "time": ("time",),
    "effort": ("effort",),
    "statistics": ("effort", "statistics"),
    "kinds": ("effort", "kinds"),
    "everything": ("effort", "everything"),
}
SIMPLE = ("time", "effort", "statistics")  # for small studies
# Variances, as multiples of the noise's: what a view explains, and how surgeons differ beyond it.
STRENGTHS = (0.25, 2.5, 25.0)
SURGEON_EFFECTS = (0.0, 1.5)
# The amounts that an economical surgeon keeps low.
EFFORT = (
    *("duration_s", "log_travel", "log_movements", "log_swings"),
    *("distance", "steady_distance", "movements"),
)
KINDS = 5


@dataclass(frozen=True)
class Candidate:
    family: str
    strength: float
    surgeon_effect: float
    pools_tasks: bool


CONSTANT = Candidate("constant", 0, 0, pools_tasks=False)


def list_candidates(*, is_small: bool, has_other_tasks: bool) -> list[Candidate]:
    pooling = (False, True) if has_other_tasks else (False,)
    grid = itertools.product(SIMPLE if is_small else FAMILIES, STRENGTHS, SURGEON_EFFECTS, pooling)
    return [CONSTANT, *itertools.starmap(Candidate, grid)]


def make_views(
    columns: Sequence[str], means: np.ndarray, standard: np.ndarray
) -> dict[str, sparse.csr_array]:
    """For each family, the matrix that takes standardised inputs to what it learns from.

    A view averages columns: all amounts, each statistic over all channels or instruments, or each
    over the channels of one kind. Every view has a total variance of 1.
    """
    owners, _, statistics = zip(*(column.rpartition(".") for column in columns), strict=True)
    kinds = _find_kinds(dict(zip(columns, means, strict=True)), owners)
    varies = standard.any(axis=0)

    def average(keys: Sequence) -> sparse.csr_array:
        rows = np.flatnonzero(varies & [bool(key) for key in keys])
        _, pools, sizes = np.unique(np.take(keys, rows), return_inverse=True, return_counts=True)
        return sparse.csr_array((1 / sizes[pools], (rows, pools)), (len(keys), len(sizes)))

    amounts = average([name * (name in EFFORT) for name in statistics])
    views = {
        "time": average([name * (name == "duration_s") for name in statistics]),
        "effort": sparse.csr_array(amounts.sum(axis=1)[:, None]),
        "statistics": average(statistics),
        "kinds": average([f"{kinds[a]} {b}" for a, b in zip(owners, statistics, strict=True)]),
        "everything": average(columns),
    }
    for name, view in views.items():
        views[name] = view / (np.sqrt((standard @ view).var(axis=0).sum()) or 1)
    return {"constant": sparse.csr_array((len(columns), 0))} | {
        family: sparse.hstack([views[name] for name in names], "csr")
        for family, names in FAMILIES.items()
    }


def _find_kinds(means: dict[str, float], owners: Sequence[str]) -> dict[str, str]:
    """Channels that move alike, such as jaws or speeds. An instrument is a kind of its own."""
    kinds = {owner: owner for owner in owners}
    channels = [owner for owner in kinds if f"{owner}.{MANNER[0]}" in means]
    if len(channels) > KINDS:
        manners = np.array([[means[f"{each}.{name}"] for name in MANNER] for each in channels])
        found = fclusterdata(
            manners / manners.std(axis=0).clip(1e-9), KINDS, "maxclust", method="ward"
        )
        kinds |= {channel: f"kind {kind}" for channel, kind in zip(channels, found, strict=True)}
    return kinds
