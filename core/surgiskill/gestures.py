"""Gestures' names in words, and the colour of each."""

import functools
import json
from collections.abc import Iterable

import numpy as np
import pandas as pd

from surgiskill.resources import ROOT

STARTERS = ROOT / "data" / "gestures"
_SLACK_S = 0.002  # times are rounded


@functools.cache
def _vocabulary() -> dict[str, dict[str, str]]:
    return json.loads((STARTERS / "jigsaws.json").read_text())["gestures"]


def describe_gesture(gesture: str) -> str:
    known = _vocabulary().get(gesture)
    return f"{gesture} {known['words']}" if known else gesture


def colour_gestures(gestures: Iterable[str]) -> dict[str, str]:
    """JIGSAWS's gestures have a colour each. A study's own take those in order of their names."""
    known, names = _vocabulary(), sorted(set(gestures))
    colours = [each["colour"] for each in known.values()]
    own = [name for name in names if name not in known]
    return {
        n: known[n]["colour"] if n in known else colours[own.index(n) % len(colours)] for n in names
    }


def gesture_at(gestures: pd.DataFrame, times_s: np.ndarray) -> pd.Series:
    """The gesture under way at each time, or NaN."""
    row = gestures["start_s"].searchsorted(times_s, side="right") - 1
    found = gestures.reindex(row).reset_index(drop=True)
    return found["gesture"].astype("str").where(found["end_s"].astype(float) > times_s)


def within(gestures: pd.DataFrame, start_s: float, end_s: float) -> pd.DataFrame:
    """The gestures that overlap a stretch of time, cut to it."""
    starts, ends = (gestures[end].to_numpy().clip(start_s, end_s) for end in ("start_s", "end_s"))
    cut = gestures.assign(start_s=starts, end_s=ends)
    return cut[ends - starts > _SLACK_S].reset_index(drop=True)


def fill_gaps(marked: pd.DataFrame, others: pd.DataFrame, least_s: float) -> pd.DataFrame:
    """The marked gestures, and the pieces of the others that lie between them, in order.

    One that overlaps a marked gesture of its own name has been dealt with, and is left out.
    """
    if marked.empty:
        return others
    pairs = others.reset_index().merge(marked, on="gesture", suffixes=("", "_marked"))
    shared_s = np.minimum(pairs["end_s"], pairs["end_s_marked"])
    shared_s -= np.maximum(pairs["start_s"], pairs["start_s_marked"])
    others = others.drop(pairs["index"][shared_s > _SLACK_S])
    starts, ends = np.append(-np.inf, marked["end_s"]), np.append(marked["start_s"], np.inf)
    pieces = [within(others, a, b) for a, b in zip(starts, ends, strict=True) if b - a >= least_s]
    filling = pd.concat(pieces).query("end_s - start_s >= @least_s")
    return pd.concat([marked, filling]).sort_values("start_s", ignore_index=True)
