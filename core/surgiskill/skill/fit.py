"""Fit a skill model."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler

from surgiskill.features.boxes import name_channels
from surgiskill.skill.calibration import beats_constant, find_margin
from surgiskill.skill.data import (
    BASELINES,
    KINEMATICS,
    VIDEO,
    channels_of,
    check_model,
    choose_instruments,
    columns_of,
    feature_columns,
    feature_sets,
    find_groups,
    set_columns,
    source_of,
)
from surgiskill.skill.ensemble import Ensemble, on_one_thread
from surgiskill.skill.model import LIMIT, SkillModel, take_inputs, why_too_poor
from surgiskill.skill.novelty import find_reach, find_rivals
from surgiskill.skill.svr import COMPONENTS, fit_svr, fuse
from surgiskill.track.sides import SIDES

_LEAST_OTHERS = 5  # rated clips, for another task to be learnt from


def choose_inputs(
    clips: pd.DataFrame, kind: str, instruments: Sequence[str]
) -> tuple[list[str], list[str], bool]:
    """A linear model's instruments and columns, and whether it takes logarithms of amounts."""
    if kind in BASELINES:
        return [], ["duration_s"] * (kind == "duration"), kind == "duration"
    source = source_of(clips)
    labels = list(instruments or choose_instruments(clips)) if source != KINEMATICS else []
    if kind == "paper":
        return labels, feature_columns(labels), False
    owners = [f"{label}{side}" for label in labels for side in ("", "_left", "_right")]
    owners += [channel for label in labels for channel in _box_channels(clips, label)]
    owners += set().union(*clips["channels"]) if source != VIDEO else []
    return labels, [*columns_of(clips, owners), "duration_s"], True


def _box_channels(clips: pd.DataFrame, label: str) -> list[str]:
    """Those of both sides where half the clips show a pair, and else the label's own."""
    for names in ([f"{label}_{side}" for side in SIDES], [label]):
        paths = clips.reindex(columns=[f"{name} picture x.mean" for name in names])
        if paths.notna().all(axis=1).mean() >= 0.5:
            return name_channels(names)
    return []


def measurable(clips: pd.DataFrame, instruments: list[str], least: int = 2) -> pd.DataFrame:
    """The clips whose video shows these instruments well enough, or all if under `least` do."""
    if not instruments:
        return clips
    moved = clips.reindex(columns=[f"{label}.distance" for label in instruments]).notna()
    usable = moved.all(axis=1) & why_too_poor(clips, instruments).isna()
    return clips[usable] if usable.sum() >= least else clips


def join_others(
    clips: pd.DataFrame, others: pd.DataFrame | None, instruments: list[str], columns: list[str]
) -> pd.DataFrame:
    """A task's clips, and after them other tasks' that were measured in the same way."""
    if others is None or others.empty:
        return clips
    others = measurable(others, instruments, 0)
    known = ~np.isnan(take_inputs(clips, columns, log=False)).all(axis=0)
    others = others[np.isnan(take_inputs(others, columns, log=False))[:, known].mean(axis=1) < 0.5]
    others = others[others.groupby("task")["task"].transform("size") >= _LEAST_OTHERS]
    return pd.concat([clips, others]) if len(others) else clips


@on_one_thread
def fit_best(
    clips: pd.DataFrame,
    scale: Sequence[float],
    instruments: Sequence[str] = (),
    others: pd.DataFrame | None = None,
) -> tuple[SkillModel, Ensemble]:
    """The candidates' average for a new surgeon, with an interval from those left out."""
    instruments, columns, _ = choose_inputs(clips, "best", instruments)
    clips = measurable(clips, instruments)
    rows = join_others(clips, others, instruments, columns)
    ensemble = Ensemble(rows, len(clips), columns, rows[["truth"]].to_numpy(float))
    average = ensemble.for_new_surgeons()
    model = SkillModel(
        "best",
        instruments,
        columns,
        True,
        ensemble.means.tolist(),
        ensemble.deviations.tolist(),
        average.coefficients[:, 0].tolist(),
        float(average.intercepts[0]),
        **_limits(clips, scale),
        limit=LIMIT,
        reach=find_reach(ensemble),
        rivals=find_rivals(ensemble, rows["task"]) if len(rows) > len(clips) else {},
        shares=average.shares,
    )
    if (held_out := ensemble.validate()) is not None:
        held_out["predicted"] = held_out["predicted"].clip(*scale)
        margin = find_margin(held_out)
        model = replace(model, margin=margin, beats_constant=beats_constant(held_out))
    return model, ensemble


def fit_regression(
    clips: pd.DataFrame,
    kind: str,
    scale: Sequence[float],
    instruments: Sequence[str] = (),
    groups: np.ndarray | None = None,
    others: pd.DataFrame | None = None,
) -> SkillModel:
    """Fit to the `truth` column. Everything that is chosen is chosen from these clips alone.

    `best` may also learn from `others`, the rated clips of other tasks. `duration` and `constant`
    are the baselines. For video, `paper` is least squares on the ten features. For kinematics, it
    and the feature sets are SVRs, whose inner folds keep `groups` together: by default, surgeons.
    """
    if (kind := check_model(kind, source_of(clips))) == "best":
        return fit_best(clips, scale, instruments, others)[0]
    if "hz" in clips and kind not in BASELINES:
        return _fit_fusion(clips, kind, scale, find_groups(clips) if groups is None else groups)
    instruments, columns, log = choose_inputs(clips, kind, instruments)
    clips = measurable(clips, instruments)
    inputs, truth = take_inputs(clips, columns, log=log), clips["truth"].to_numpy(float)
    known = ~np.isnan(inputs).all(axis=0)
    means, deviations, coefficients = (
        np.zeros(len(known)),
        np.ones(len(known)),
        np.zeros(len(known)),
    )
    if known.any() and len(clips) > 1:
        scaler = StandardScaler().fit(inputs[:, known])
        regression = LinearRegression()
        regression.fit(np.nan_to_num(scaler.transform(inputs[:, known])), truth)
        means[known], deviations[known] = scaler.mean_, scaler.scale_
        coefficients[known] = regression.coef_
    return SkillModel(
        kind,
        instruments,
        columns,
        log,
        means.tolist(),
        deviations.tolist(),
        coefficients.tolist(),
        intercept=float(truth.mean()),  # the inputs are centred
        **_limits(clips, scale),
    )


def _fit_fusion(
    clips: pd.DataFrame, kind: str, scale: Sequence[float], groups: np.ndarray
) -> SkillModel:
    truth = clips[["truth"]].to_numpy(float)
    blocks = {name: set_columns(clips, name) for name in feature_sets(kind)}
    parts = [
        fit_svr(clips[each].to_numpy(float), channels_of(each), truth, COMPONENTS[name], groups)
        for name, each in blocks.items()
    ]
    shares = list(zip(parts, fuse(parts, truth)[:, 0], strict=True))
    weights = np.concatenate([share * part.weights[:, 0] for part, share in shares])
    intercept = sum(share * part.intercepts[0] for part, share in shares)
    columns = [column for each in blocks.values() for column in each]
    inputs = clips[columns].to_numpy(float)
    means, deviations = inputs.mean(axis=0), np.where(weights != 0, inputs.std(axis=0), 1)
    deviations[deviations == 0] = 1
    return SkillModel(
        kind,
        [],
        columns,
        False,
        means.tolist(),
        deviations.tolist(),
        (weights * deviations).tolist(),
        intercept=float(intercept + means @ weights),
        **_limits(clips, scale),
    )


def _limits(clips: pd.DataFrame, scale: Sequence[float]) -> dict:
    return {
        "scale": list(scale),
        "durations_s": [float(clips["duration_s"].min()), float(clips["duration_s"].max())],
        "hz": float(clips["hz"].iloc[0]) if "hz" in clips else None,
        "channels": list(statistics.mode(clips["channels"])) if "hz" in clips else [],
    }
