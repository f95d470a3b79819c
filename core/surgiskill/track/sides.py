"""Tell two instruments of one kind apart, as the left and the right one."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

LEFT, RIGHT = SIDES = ("left", "right")
_MIN_TOGETHER, _MIN_TOGETHER_SHARE = 5, 0.2  # of a label's samples, for it to be a pair


def find_sides(tracks: pd.DataFrame) -> pd.Series:
    """Each box's side, which is its whole track's. It is missing where a label is no pair."""
    sides: dict[int, str] = {}
    for _, rows in tracks.groupby("label"):
        counts = rows["sample"].value_counts()
        if (counts > 1).sum() >= max(_MIN_TOGETHER, _MIN_TOGETHER_SHARE * len(counts)):
            sides |= _divide(rows)
    return tracks["track_id"].map(sides).astype("str")


def _divide(rows: pd.DataFrame) -> dict[int, str]:
    """Longer tracks choose first, and one that finds its side taken gets the other or none.

    A track is to the right if its shaft points that way, and if it lies to the right of the other
    instrument. While it is alone, that is taken to be at the pair's usual middle.
    """
    together = rows.groupby("sample")["x"]
    middle = together.transform("mean").where(together.transform("size") > 1)
    weight = np.where(middle.notna(), 1, 0.5)
    place = weight * np.tanh((rows["x"] - middle.fillna(middle.median())) / 0.05)
    entry = np.cos(np.radians(rows["entry_deg"].astype(float))).fillna(0)
    lean = (place + 2 * entry).groupby(rows["track_id"]).mean()
    samples = rows["sample"].to_numpy()
    taken: dict[str, set[int]] = {side: set() for side in SIDES}
    sides = {}
    for track_id, own in sorted(rows.groupby("track_id").indices.items(), key=lambda t: -len(t[1])):
        seen = set(samples[own].tolist())
        choices = SIDES[:: -1 if lean[track_id] > 0 else 1][: 1 if abs(lean[track_id]) > 1.5 else 2]
        for side in choices:
            if 2 * len(seen & taken[side]) < len(seen):
                sides[track_id] = side
                taken[side] |= seen
                break
    return sides


def each_instrument(tracks: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Each label with a mask of its primary boxes, and after it `label_left` and `label_right`.

    A mask holds one box on a sample at most: of two on one side, that of the longer track.
    """
    labels, sides = tracks["label"].to_numpy(), tracks["side"].to_numpy()
    length = tracks.groupby("track_id")["sample"].transform("size").to_numpy()
    order = np.argsort(-length, kind="stable")
    is_first = ~tracks.iloc[order].duplicated(["sample", "label", "side"]).to_numpy()
    is_first, names = is_first[np.argsort(order)], set(labels)
    for label in sorted(names):
        yield label, (labels == label) & tracks["primary"].to_numpy(bool)
        for side in SIDES:
            own = (labels == label) & (sides == side) & is_first
            if own.any() and f"{label}_{side}" not in names:
                yield f"{label}_{side}", own


def instrument_rows(tracks: pd.DataFrame, name: str) -> pd.DataFrame:
    """The boxes that count for one instrument, which may be none."""
    return tracks[dict(each_instrument(tracks)).get(name, np.zeros(len(tracks), bool))]


def pair_of(name: str, names: Collection[str]) -> str | None:
    """The label of which an instrument is one side, if it is."""
    label, _, side = name.rpartition("_")
    return label if side in SIDES and label in names else None
