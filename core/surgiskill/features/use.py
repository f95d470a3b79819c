"""When each instrument is in view, and the stretches that look like clip applications."""

import pandas as pd

from surgiskill.labels import PAPER_INSTRUMENT

MAX_GAP_S = 3.0  # unseen for longer, an instrument may have been out of its port
MIN_SEEN_S = 1.0  # the paper's shortest clip application
MIN_SAMPLES = 2
MIN_SEEN_SHARE = 0.5
MIN_MEAN_SCORE = 0.5


def compute_use(tracks: pd.DataFrame, rate_hz: float) -> pd.DataFrame:
    """A row for each stretch in which a label is in view: `label, start_s, end_s, samples, score`.

    A stretch bridges gaps of up to MAX_GAP_S, and ends when its last sample's interval does.
    `score` is the mean of its samples' best boxes.
    """
    seen = tracks.groupby(["label", "time_s"], as_index=False)["score"].max()
    unseen_s = seen.groupby("label")["time_s"].diff() - 1 / rate_hz
    is_first = ~(unseen_s <= MAX_GAP_S + 0.5 / max(rate_hz, 5))  # times are not exact
    use = seen.groupby(is_first.cumsum()).agg(
        label=("label", "first"),
        start_s=("time_s", "first"),
        end_s=("time_s", "last"),
        samples=("time_s", "size"),
        score=("score", "mean"),
    )
    use["end_s"] = use["end_s"] + 1 / rate_hz
    return use.sort_values(["start_s", "label"], ignore_index=True)


def find_applications(use: pd.DataFrame, rate_hz: float) -> pd.DataFrame:
    """The clipper's stretches, less those too brief, patchy or doubtful to be more than a misread.

    An applier that fires several clips without leaving the picture gives one stretch for them all.
    """
    seen_s = use["samples"] / rate_hz
    return use[
        (use["label"] == PAPER_INSTRUMENT)
        & (use["samples"] >= MIN_SAMPLES)
        & (seen_s >= MIN_SEEN_S)
        & (seen_s >= MIN_SEEN_SHARE * (use["end_s"] - use["start_s"]))
        & (use["score"] >= MIN_MEAN_SCORE)
    ]
