"""A whole clip's motion against experts', and the moment that shows each difference."""

import numpy as np
import pandas as pd

from surgiskill.feedback.alignment import Span

MEASURES = ["time", "path", "movements", "pauses", "spread", "turns"]
MIN_CLIPS = 3
WINDOW_S = 4.0
_SHARES = ("pauses", "turns")
_LEAST_RATIO, _LEAST_SHARE = 0.15, 0.05  # the spread of a few clips can be tiny by chance
_BUSY = 0.25  # an instrument that travels less than this share of the busiest only holds


def compare_motion(own: pd.DataFrame, references: pd.DataFrame) -> pd.DataFrame:
    """`instrument, measure, value, typical, unusual` for each measure's most unusual instrument.

    Both tables have `instrument` and MEASURES, the references for each of several clips. `unusual`
    is a robust z, of logarithms where the measure is an amount; above 0 is more than they have.
    """
    travel = references.groupby("instrument")["path"].median()
    busy = travel.index[~(travel < _BUSY * travel.max())]
    rows = []
    for mine in own[own["instrument"].isin(busy)].to_dict("records"):
        theirs = references[references["instrument"] == mine["instrument"]]
        for measure in MEASURES:
            value, values = mine[measure], theirs[measure].dropna().to_numpy(float)
            if len(values) >= MIN_CLIPS and pd.notna(unusual := _unusual(measure, value, values)):
                rows.append((mine["instrument"], measure, value, np.median(values), unusual))
    table = pd.DataFrame(rows, columns=["instrument", "measure", "value", "typical", "unusual"])
    return table.sort_values("unusual", ascending=False, kind="stable").drop_duplicates("measure")


def _unusual(measure: str, value: float, values: np.ndarray) -> float:
    least = _LEAST_SHARE
    if measure not in _SHARES:
        if not (value > 0 and (values > 0).all()):
            return np.nan
        value, values, least = np.log(value), np.log(values), _LEAST_RATIO
    spread = 1.4826 * np.median(np.abs(values - np.median(values)))
    return (value - np.median(values)) / max(spread, least)


def find_moment(path: np.ndarray, hz: float, measure: str, taken: list[Span]) -> Span:
    """The few seconds of a path that show the measure most, if possible outside those `taken`."""
    size = max(1, round(min(WINDOW_S * hz, (len(path) - 1) / 4)))
    steps = np.diff(path, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    changes = np.linalg.norm(np.diff(steps, axis=0, prepend=steps[:1]), axis=1)
    is_seen = changes > 1e-9 * lengths.max()  # a gap was filled with an exactly straight line

    def within(values: np.ndarray) -> np.ndarray:
        return np.convolve(values, np.ones(size), "valid")

    progress = np.linalg.norm(path[size:] - path[:-size], axis=1)
    shows = {
        "time": -progress,
        "path": within(lengths) - progress,
        "movements": within(np.abs(np.diff(lengths, prepend=lengths[0]))),
        "pauses": -within(lengths),
        "spread": within(np.linalg.norm(path - np.median(path, axis=0), axis=1)[1:]),
        "turns": within(np.append(0, (steps[1:] * steps[:-1]).sum(axis=1) < 0) * changes),
    }[measure]
    starts = np.arange(len(shows)) / hz
    is_free = np.ones(len(shows), bool)
    for start_s, end_s in taken:
        is_free &= (starts + size / hz <= start_s) | (starts >= end_s)
    start_s = starts[np.lexsort([shows, is_free, within(is_seen) >= size / 2])[-1]]
    return float(start_s), float(start_s + size / hz)
