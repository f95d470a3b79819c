"""What raters said: their comments, and their mean score with its uncertainty."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

COVERAGE = 0.9


@dataclass(frozen=True)
class Comment:
    """`time_s` is from the start of the clip."""

    time_s: float
    text: str


@dataclass(frozen=True)
class Rated:
    """One item of one clip. `low` and `high` are None where raters' spread is unknown."""

    title: str
    score: float
    low: float | None
    high: float | None
    scale: list[float]
    ratings: int
    is_settled: bool

    @property
    def basis(self) -> str:
        """Where the score comes from, and how sure it is."""
        source = {0: "", 1: "One rater's score."}.get(
            self.ratings, f"The mean of {self.ratings} raters."
        )
        if self.is_settled:
            source = "Settled by a researcher."
        if self.low is None:
            return f"{source} The study cannot tell yet how far other raters would differ."
        return (
            f"{source} With many raters it would likely be {self.low:.1f} to {self.high:.1f} "
            f"({COVERAGE:.0%} interval)."
        )

    def __str__(self) -> str:
        low, high = self.scale
        return f"Rated {self.score:.1f} on a scale of {low:g} to {high:g}. {self.basis}"


def add_intervals(consensus: pd.DataFrame, scale: tuple[float, float]) -> pd.DataFrame:
    """Give one item's consensus, by clip, the `low` and `high` of a t interval for the mean.

    Three raters who happen to agree are not certain, so the spread is pooled over all the clips.
    A clip whose own raters differ by more keeps their spread.
    """
    from scipy.special import stdtrit  # slow to import

    spare = (consensus["ratings"] - 1).clip(lower=0)
    squares, freedom = (spare * consensus["sd"] ** 2).sum(), spare.sum()
    if not squares:
        return consensus.assign(low=np.nan, high=np.nan)
    spread = np.fmax(consensus["sd"], np.sqrt(squares / freedom))
    half = stdtrit(freedom, (1 + COVERAGE) / 2) * spread / np.sqrt(consensus["ratings"])
    return consensus.assign(
        low=np.minimum(consensus["mean"] - half, consensus["consensus"]).clip(*scale),
        high=np.maximum(consensus["mean"] + half, consensus["consensus"]).clip(*scale),
    )
