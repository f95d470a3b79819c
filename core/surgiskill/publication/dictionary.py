"""What each column and each feature of an export means."""

import re

import pandas as pd

from surgiskill.features.channels import STATISTICS
from surgiskill.features.motion import ALL_FEATURES
from surgiskill.publication.inputs import Tables

_COLUMNS = {
    "clip": "The range of a recording that was rated",
    "task": "What the surgeon was doing",
    "surgeon": "Who did it; blank if unknown",
    "operation": "The operation or session; blank if unknown",
    "recording": "The video or signal that the clip is part of",
    "level": "The surgeon's level of experience; blank if unknown",
    "channels": "The channels of its signal, with spaces between them",
    "rater": "Who gave the rating",
    "round": "The round of rating; blank for an imported rating with none",
    "repeat": "0 for a rater's first rating of the clip in the round, then 1 and so on",
    "kind": "rating, or one that agreement leaves out: practice, adjudication or own",
    "item": "The rubric's item or total",
    "score": "The rating, in points of the item's scale",
    "target": "The item that is predicted, or level",
    "truth": "The adjudicated score, or else the mean of first ratings; for level, the level",
    "source": "What the model reads: kinematics, video or both",
    "hz": "The rate that signals were resampled to, in samples a second; blank for video",
    "feature": (
        "A channel, an instrument, or an instrument and an axis of its box; a dot; and a measure "
        "from the rows of `feature` below"
    ),
    "features.value": "Its value. What could not be measured has no row",
    "measure": "A measure of the video's quality. `found.` and a label is its share of samples",
    "quality.value": "Its value. Shares are of the clip's samples",
    "scheme": "How clips were held out: louo, loso or monte-carlo",
    "model": "The model, or the baseline constant or duration",
    "fold": "The split that held the clip out, from 0",
    "predicted": "The model's prediction, also where the app would withhold it",
    "constant": "The training clips' mean, or their commonest level",
    "duration": "The prediction from the clip's length alone",
    "predictions.low": "The lower end of the 90% interval for a new surgeon",
    "predictions.high": "Its upper end",
    "withheld": "Why the app would show no score; blank if it would show one",
    "group": "Shared by the clips that a surgeon, operation or recording joins",
    "metric": (
        "spearman (ρ), mean_absolute_error and interval_width (points); or a share: coverage (in "
        "the interval), accuracy (good from poor), balanced_accuracy, accuracy_within_1 (point of "
        "five), level_accuracy"
    ),
    "metrics.value": "The metric over all held-out rows",
    "low": "The lower end of its 95% interval",
    "high": "The upper end of its 95% interval",
    "fold_mean": "The metric's mean within folds",
    "fold_sd": "Its SD between folds",
    "p": "The p of ρ, taking clips as independent",
    "statistic": "An ICC after Shrout and Fleiss, Krippendorff's α, or quadratic κ",
    "agreement.value": "Its estimate, from first, independent ratings",
    "simulated": "Always true: the study is simulated, and says nothing about real surgery",
}
_NUMBERS = {
    *("repeat", "score", "hz", "value", "fold", "group"),
    *("low", "high", "fold_mean", "fold_sd", "p"),
}
_SETS = {
    "course": "A channel's DCT coefficient, from the lowest",
    "dct": "A channel's DCT coefficient, from the lowest",
    "dft": "The magnitude of a channel's DFT coefficient, from the lowest",
    "apen": "A channel's approximate entropy, from the smallest radius",
    "smt": "A texture statistic of a window's frame kernel matrix",
}


def make_dictionary(tables: Tables) -> pd.DataFrame:
    """`table, column, type, meaning`, and then a row for each measure in the features table."""
    rows = [
        (
            name,
            column,
            _type_of(column),
            _COLUMNS.get(f"{name}.{column}") or _COLUMNS[column],
        )
        for name, table in tables.items()
        for column in table
    ]
    names = (feature.rpartition(".")[2] for feature in tables["features"]["feature"].unique())
    measures = dict.fromkeys(name if name in ALL_FEATURES else _in_general(name) for name in names)
    rows += [("feature", name, "number", _describe(name)) for name in measures]
    return pd.DataFrame(rows, columns=["table", "column", "type", "meaning"])


def _in_general(name: str) -> str:
    return re.sub(r"_\d+$", "_N", name)


def _type_of(column: str) -> str:
    if column in ("truth", "predicted", "constant", "duration"):
        return "number, or a level"
    return "number" if column in _NUMBERS else "text"


def _describe(name: str) -> str:
    if name in STATISTICS:
        return f"Of a channel, {'the logarithm of ' * name.startswith('log')}{STATISTICS[name]}"
    if name in ALL_FEATURES:
        return f"An instrument's {name.replace('_', ' ')} ({ALL_FEATURES[name]})"
    return _SETS.get(name.removesuffix("_N"), "The clip's length, in seconds")
