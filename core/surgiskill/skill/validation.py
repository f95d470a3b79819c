"""Predict clips that a model was not fitted on."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut

from surgiskill.errors import InputError
from surgiskill.progress import Progress, no_progress
from surgiskill.skill.calibration import beats_constant, find_margin
from surgiskill.skill.data import (
    BASELINES,
    LINKS,
    MIN_CLIPS,
    MIN_GROUPS,
    SCHEMES,
    SEED,
    Rated,
    find_groups,
)
from surgiskill.skill.fit import fit_best, fit_regression
from surgiskill.skill.levels import predict_levels
from surgiskill.skill.model import NO_BETTER, SkillModel

SPLITS, TEST_SHARE = 10, 0.3
MAX_FOLDS, REPEATS = 30, 20
TOO_FEW = "too few other surgeons are rated for an interval"
Split = tuple[np.ndarray, np.ndarray]


class Calibrated(NamedTuple):
    """A model with its interval, each clip's prediction without its group, and those fits.

    Each of the `folds` is the ids of the clips left out, in any task, and the model without them.
    """

    model: SkillModel
    held_out: pd.DataFrame
    folds: list[tuple[list[int], SkillModel]]


class _Fold(NamedTuple):
    train: pd.DataFrame
    test: pd.DataFrame
    others: pd.DataFrame | None
    inner: np.ndarray
    groups: np.ndarray  # of the test clips


def make_splits(groups: np.ndarray, scheme: str) -> Iterable[Split]:
    """Ten seeded 70/30 splits of the groups, each group in turn, or a clip of each 20 times."""
    if scheme not in SCHEMES:
        raise InputError(f"There is no scheme named {scheme!r}; choose from {', '.join(SCHEMES)}.")
    if (count := len(set(groups))) < MIN_GROUPS:
        raise InputError(
            f"Validation needs rated clips from {MIN_GROUPS} surgeons who share no operation "
            f"(or from {MIN_GROUPS} operations, where surgeons are blank); there are {count}."
        )
    if scheme == "loso":
        return _leave_supertrials_out(groups)
    if scheme == "louo":
        splitter = LeaveOneGroupOut() if count <= MAX_FOLDS else GroupKFold(MAX_FOLDS)
        return splitter.split(groups, groups=groups)
    # Independent draws would leave some groups untested. Dealing them out tests every one.
    size, rng = round(TEST_SHARE * count), np.random.default_rng(SEED)
    deals = math.ceil(count / size)
    decks = [np.resize(rng.permutation(np.unique(groups)), (deals, size)) for _ in range(SPLITS)]
    held_out = [np.isin(groups, test) for test in np.vstack(decks)[:SPLITS]]
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in held_out]


def _leave_supertrials_out(groups: np.ndarray) -> list[Split]:
    """Each group's clips are dealt out, so that all are tested. A lone clip is, half the time."""
    rng, held_out = np.random.default_rng(SEED), np.zeros((REPEATS, len(groups) + 1), bool)
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        rows, each = rows if len(rows) > 1 else np.append(rows, -1), math.ceil(len(rows) / REPEATS)
        deck = np.concatenate([rng.permutation(rows) for _ in range(REPEATS)])
        np.put_along_axis(held_out, deck[: REPEATS * each].reshape(REPEATS, each), True, axis=1)
    return [
        (np.flatnonzero(~t), np.flatnonzero(t))
        for t in held_out[:, :-1]
        if 0 < t.sum() < len(t) - 2
    ]


def inner_groups(groups: np.ndarray, scheme: str) -> np.ndarray:
    """What a fit's own folds keep together, so that they are like the scheme's."""
    return np.arange(len(groups)) if scheme == "loso" else groups


def apart_from(others: pd.DataFrame | None, test: pd.DataFrame) -> pd.DataFrame | None:
    """Other tasks' clips that no surgeon, operation or recording joins to the test clips."""
    if others is None or others.empty:
        return None
    groups = find_groups(pd.concat([each.filter(LINKS) for each in (test, others)]))
    return others[~np.isin(groups[len(test) :], groups[: len(test)])]


def _make_folds(
    clips: pd.DataFrame,
    others: pd.DataFrame | None,
    scheme: str,
    progress: Progress,
    *,
    split_clips: bool = False,
) -> Iterator[_Fold]:
    if len(clips) < MIN_CLIPS:
        raise InputError(f"A model needs {MIN_CLIPS} rated clips or more; there are {len(clips)}.")
    if clips["truth"].nunique() == 1:
        raise InputError("Every clip has the same rating or level, so there is nothing to learn.")
    groups, mixes = find_groups(clips), split_clips or scheme == "loso"
    splits = list(make_splits(np.arange(len(clips)) if split_clips else groups, scheme))
    for number, (train_rows, test_rows) in enumerate(splits):
        progress(number / len(splits))
        train, test = clips.iloc[train_rows], clips.iloc[test_rows]
        inner = inner_groups(groups[train_rows], "loso" if mixes else scheme)
        usable = others if mixes else apart_from(others, test)
        yield _Fold(train, test, usable, inner, groups[test_rows])


def cross_validate(
    clips: pd.DataFrame,
    kind: str,
    scale: Sequence[float] | None,
    *,
    scheme: str = "monte-carlo",
    instruments: Sequence[str] = (),
    others: pd.DataFrame | None = None,
    split_clips: bool = False,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """A row for each held-out clip of each fold, with the model's and the baselines' predictions.

    A surgeon's clips, and an operation's, stay on one side, also among the `others` of other
    tasks. That is not so under `loso` or `split_clips`, which reward a model for recognising the
    person. With no scale, `truth` is a level. `best` has an interval, from its own training clips.
    """
    parts, mixes = [], split_clips or scheme == "loso"
    folds = _make_folds(clips, others, scheme, progress, split_clips=split_clips)
    for number, fold in enumerate(folds):
        names = {"predicted": kind, **{name: name for name in BASELINES}}
        train, test, columns = fold.train, fold.test, dict[str, object]()
        for key, name in names.items():
            if scale is None:
                columns[key] = predict_levels(
                    train, test, name, instruments, fold.others, knows_surgeons=mixes
                )
            elif name == "best":
                columns |= _predict_best(fold, scale, instruments, knows_surgeons=mixes)
            else:
                model = fit_regression(train, name, scale, instruments, fold.inner)
                columns[key] = model.predict(test)
                if key == "predicted":
                    columns["withheld"] = model.withhold(test)["withheld"]
        rows = test[["clip", "surgeon"]].assign(fold=number, truth=test["truth"], **columns)
        parts.append(rows.assign(withheld=columns.get("withheld"), group=fold.groups))
    table = pd.concat(parts).astype({"withheld": "str"})
    last = [name for name in ("low", "high", "withheld", "group") if name in table]
    return table[[*table.columns.drop(last), *last]]


def _predict_best(
    fold: _Fold, scale: Sequence[float], instruments: Sequence[str], *, knows_surgeons: bool
) -> dict[str, object]:
    model, ensemble = fit_best(fold.train, scale, instruments, fold.others)
    predicted = model.predict(fold.test)
    if knows_surgeons:
        standard = model.standardise(fold.test)
        predicted = ensemble.predict(standard, knows_surgeons=True)[:, 0].clip(scale[0], scale[1])
    margin, withheld = np.nan, model.withhold(fold.test)["withheld"].fillna(TOO_FEW)
    if model.margin is not None:
        margin, withheld = model.margin, model.score(fold.test)["withheld"]
    low, high = ((predicted + side * margin).clip(*scale) for side in (-1, 1))
    return {"predicted": predicted, "low": low, "high": high, "withheld": withheld}


def validate(
    rated: Rated, scheme: str, *, split_clips: bool = False, progress: Progress = no_progress
) -> pd.DataFrame:
    """`cross_validate`, with every clip withheld if the model is no use on a new surgeon.

    `best` judges that within each fold. Other models are judged once, by leaving surgeons out.
    """
    clips, kind, scale = rated.clips, rated.model, rated.scale
    run = partial(cross_validate, clips, kind, scale, instruments=rated.instruments)
    predictions = held_out = run(
        scheme=scheme, others=rated.others, split_clips=split_clips, progress=progress
    )
    if kind == "best" or scale is None:
        return predictions
    if scheme != "louo" or split_clips:
        if len(set(find_groups(clips))) < MIN_GROUPS:
            return predictions.fillna({"withheld": TOO_FEW})
        held_out = run(scheme="louo")
    if beats_constant(held_out[held_out["withheld"].isna()]):
        return predictions
    return predictions.fillna({"withheld": NO_BETTER})


def fit_with_interval(
    clips: pd.DataFrame,
    kind: str,
    scale: Sequence[float],
    instruments: Sequence[str] = (),
    others: pd.DataFrame | None = None,
    progress: Progress = no_progress,
) -> Calibrated:
    """Fit on all the clips. The interval comes from the errors on each group left out in turn."""
    parts, folds = [], []
    pooled = pd.Index([], int) if others is None else others.index
    strangers = pooled
    for fold in _make_folds(clips, others, "louo", progress):
        model = fit_regression(fold.train, kind, scale, instruments, fold.inner, fold.others)
        columns = {"predicted": model.predict(fold.test), "constant": fold.train["truth"].mean()}
        parts.append(model.withhold(fold.test).assign(truth=fold.test["truth"], **columns))
        elsewhere = pooled if fold.others is None else pooled.difference(fold.others.index)
        folds.append(([*fold.test.index.tolist(), *elsewhere.tolist()], model))
        strangers = strangers.difference(elsewhere)
    if others is not None and len(strangers):  # surgeons who are rated in other tasks only
        model = fit_regression(clips, kind, scale, instruments, others=others.drop(strangers))
        folds.append((strangers.tolist(), model))
    held_out = pd.concat(parts)
    if len(shown := held_out[held_out["withheld"].isna()]) < MIN_CLIPS:
        shown = held_out[held_out["cause"].isna() | (held_out["cause"] == "unlike")]
    if len(shown) < MIN_CLIPS:
        raise InputError(
            f"A model needs {MIN_CLIPS} rated clips that it can score; there are {len(shown)}. "
            f"For most others, {held_out['withheld'].mode().iloc[0]}."
        )
    found: dict = {"margin": find_margin(shown), "beats_constant": beats_constant(shown)}
    model = fit_regression(clips, kind, scale, instruments, others=others)
    folds = [(left_out, replace(each, **found)) for left_out, each in folds]
    return Calibrated(replace(model, **found), held_out[["predicted", "withheld"]], folds)
