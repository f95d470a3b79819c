"""Classify a clip's level, such as novice or expert."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier

from surgiskill.skill.data import channels_of, feature_sets, set_columns
from surgiskill.skill.ensemble import Ensemble
from surgiskill.skill.fit import choose_inputs, join_others, measurable
from surgiskill.skill.model import LIMIT, standardise, take_inputs
from surgiskill.skill.svr import reduce

COMPONENTS = {"smt": 50, "dct": 150, "dft": 150, "apen": 40}  # the paper's Table 1


def predict_levels(
    train: pd.DataFrame,
    test: pd.DataFrame,
    kind: str,
    instruments: Sequence[str] = (),
    others: pd.DataFrame | None = None,
    *,
    knows_surgeons: bool = False,
) -> np.ndarray:
    """`constant` is the commonest level. All others but `best` take the nearest neighbour's.

    Several feature sets count equally in the distance.
    """
    truth = train["truth"].to_numpy(object)
    if kind == "constant" or len(set(truth)) == 1:
        return np.full(len(test), train["truth"].mode().iloc[0], object)
    if kind == "best":
        return _predict_best(train, test, instruments, others, knows_surgeons)
    if "hz" in train and kind != "duration":
        blocks = [(set_columns(train, name), COMPONENTS[name]) for name in feature_sets(kind)]
        log, scaling = False, "channel"
    else:
        _, columns, log = choose_inputs(train, kind, instruments)
        blocks, scaling = [(columns, len(columns))], "feature"
    reduced = []
    for columns, components in blocks:
        known, new = (take_inputs(each, columns, log=log) for each in (train, test))
        usual = np.nansum(known, axis=0) / (~np.isnan(known)).sum(axis=0).clip(1)
        known, new = (np.where(np.isnan(each), usual, each) for each in (known, new))
        mean, projection = reduce(known, channels_of(columns), scaling, components)
        reduced.append((np.vstack([known, new]) - mean) @ projection)
    known, new = np.split(np.hstack(reduced), [len(train)])
    return KNeighborsClassifier(1).fit(known, truth).predict(new)


def _predict_best(
    train: pd.DataFrame,
    test: pd.DataFrame,
    instruments: Sequence[str],
    others: pd.DataFrame | None,
    knows_surgeons: bool,
) -> np.ndarray:
    """The same candidates as for a score, fitted to a column of ones and zeros for each level."""
    instruments, columns, _ = choose_inputs(train, "best", instruments)
    train = measurable(train, instruments)
    rows, levels = join_others(train, others, instruments, columns), np.unique(train["truth"])
    ensemble = Ensemble(rows, len(train), columns, (rows[["truth"]].to_numpy() == levels) * 1.0)
    inputs = take_inputs(test, columns, log=True)
    standard = standardise(inputs, ensemble.means, ensemble.deviations, LIMIT)
    return levels[ensemble.predict(standard, knows_surgeons=knows_surgeons).argmax(axis=1)]
