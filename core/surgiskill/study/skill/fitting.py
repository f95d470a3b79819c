"""Validate and fit skill models on a study's rated clips."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from surgiskill.errors import InputError, InputWarning
from surgiskill.progress import Progress, no_progress, part_of
from surgiskill.skill.correlation import correlate_features
from surgiskill.skill.data import (
    KINEMATICS,
    LINKS,
    VIDEO,
    Rated,
    choose_instruments,
    default_source,
    feature_columns,
    find_groups,
)
from surgiskill.skill.fit import fit_best
from surgiskill.skill.metrics import summarise
from surgiskill.skill.model import SkillModel
from surgiskill.skill.novelty import borrow_rivals
from surgiskill.skill.report import describe_metrics
from surgiskill.skill.starters import find_starter
from surgiskill.skill.validation import apart_from, cross_validate, fit_with_interval, validate
from surgiskill.study.clips import Clip, list_clips, set_instruments
from surgiskill.study.motion.traces import list_traces
from surgiskill.study.rating.items import Scale
from surgiskill.study.skill.measured import get_rated, measured_table
from surgiskill.study.skill.models import Chosen, StoredModel, get_model, hash_data
from surgiskill.study.skill.prices import prepare_prices
from surgiskill.study.store import Study

_SPLITS = {
    "monte-carlo": "ten 70/30 splits",
    "louo": "each left out in turn",
    "loso": "one clip of each left out, 20 times",
}
_NO_LEVELS = "A level can be evaluated, but has no interval, so no model of it is stored."


@dataclass(frozen=True, kw_only=True)
class Evaluation(Rated):
    """Held-out predictions, their metrics beside the baselines', and some features' ρ."""

    validation: str
    predictions: pd.DataFrame
    metrics: pd.DataFrame
    correlations: pd.DataFrame

    def __repr__(self) -> str:
        title = f"{self.task}, {self.target} from {self.source}: {self.validation}."
        return f"{title}\n\n{describe_metrics(self.metrics).to_string()}"


def evaluate(
    study: Study,
    task: str | None = None,
    *,
    model: str = "best",
    target: str | None = None,
    scheme: str = "monte-carlo",
    source: str | None = None,
    instruments: Sequence[str] | None = None,
    split_clips: bool = False,
    progress: Progress = no_progress,
) -> Evaluation:
    """Validate a model on the task's rated clips, measuring those that still need it."""
    rated = get_rated(study, task, model, target, source, instruments, part_of(progress, 0, 0.7))
    predictions = validate(
        rated, scheme, split_clips=split_clips, progress=part_of(progress, 0.7, 1)
    )
    return _sum_up(rated, predictions, scheme, split_clips=split_clips)


def _sum_up(
    rated: Rated, predictions: pd.DataFrame, scheme: str, *, split_clips: bool = False
) -> Evaluation:
    clips, columns = rated.clips, ["duration_s"]
    if rated.source != KINEMATICS:
        columns = feature_columns(rated.instruments or choose_instruments(clips)) + columns
    groups = f" in {predictions['group'].nunique()} groups that share no surgeon or operation"
    kept = ", with surgeons on both sides" if split_clips or scheme == "loso" else groups
    return Evaluation(
        **vars(rated),
        validation=f"{len(clips)} rated clips{kept}, {_SPLITS[scheme]}",
        predictions=predictions,
        metrics=summarise(predictions, rated.model, rated.scale),
        correlations=correlate_features(clips, columns if rated.scale else []),
    )


def fit_model(
    study: Study,
    task: str | None = None,
    *,
    model: str = "best",
    target: str | None = None,
    scheme: str = "monte-carlo",
    source: str | None = None,
    instruments: Sequence[str] | None = None,
    progress: Progress = no_progress,
) -> StoredModel:
    """Validate a model, fit it on all the task's rated clips, and store it as the task's newest.

    `scheme` is for the figures that are stored with it. The model itself is always chosen and
    calibrated for new surgeons. `instruments`, if given, become the task's own.
    """
    rated = get_rated(study, task, model, target, source, instruments, part_of(progress, 0, 0.6))
    if rated.scale is None:
        raise InputError(_NO_LEVELS)
    clips, named, others = rated.clips, rated.instruments, rated.others
    predictions = cross_validate(
        clips,
        rated.model,
        rated.scale,
        scheme=scheme,
        instruments=named,
        others=others,
        progress=part_of(progress, 0.6, 0.8),
    )
    result = _sum_up(rated, predictions, scheme)
    fitted, held_out, folds = fit_with_interval(
        clips, rated.model, rated.scale, named, others, part_of(progress, 0.8, 0.95)
    )
    fitted = _with_starter_rules(fitted, rated)
    folds = [(left_out, _with_starter_rules(each, rated)) for left_out, each in folds]
    for clip_id, reason in held_out["withheld"].dropna().items() if fitted.hz else []:
        warnings.warn(f"{clips.at[clip_id, 'clip']}: {reason}.", InputWarning, stacklevel=2)
    # The pages will want every clip's score, and the prices of highlights.
    step = part_of(progress, 0.95, 1)
    measured_table(study, rated.task, rated.source, fitted.sets, hz=fitted.hz, progress=step)
    prepare_prices(study, list_traces(study, rated.task, default_source(clips)), clips.index)
    progress(1)
    row = {
        "task": rated.task,
        "target": rated.target,
        "kind": rated.model,
        "source": rated.source,
        "validation": result.validation,
        "parameters": fitted.to_json(),
        "detectors": json.dumps(rated.detectors),
        "data_hash": hash_data(clips, fitted),
        "metrics": result.metrics.to_json(orient="records"),
        "correlations": result.correlations.to_json(orient="records", double_precision=15),
    }
    clips = clips.assign(analysis_id=None) if rated.source == KINEMATICS else clips
    with study.write() as db:
        if rated.source != KINEMATICS:
            set_instruments(db, rated.task, named)
        model_id = db.table("models").insert(row).last_pk
        db.conn.executemany(
            f"insert into model_clips values ({model_id}, ?, ?, ?, ?, ?)",
            clips[["analysis_id", "truth"]].join(held_out).itertuples(),
        )
        db.conn.executemany(
            f"insert into model_folds (model_id, left_out, parameters) values ({model_id}, ?, ?)",
            [(json.dumps(left_out), each.to_json()) for left_out, each in folds],
        )
    return get_model(study, rated.task, model_id)


def _with_starter_rules(model: SkillModel, rated: Rated) -> SkillModel:
    """So that a study of one of the starters' tasks can refuse the other two."""
    if starter := find_starter(rated.task, VIDEO if rated.source == VIDEO else KINEMATICS):
        return borrow_rivals(model, next(iter(starter.models.values())), rated.clips)
    return model


def fit_without(
    study: Study,
    clip: Clip,
    *,
    model: str = "best",
    target: str | None = None,
    source: str | None = None,
) -> Chosen:
    """Fit now, and store nothing: without the clip's surgeon in any task, if ratings allow.

    Failing that it is without the clip's recording, which the name says.
    """
    own = list_clips(study, only=clip.id)
    source = source or default_source(own)
    rated = get_rated(study, clip.task, model, target, source)
    if rated.scale is None:
        raise InputError(_NO_LEVELS)
    who = "surgeon" if own["surgeon"].notna().any() else "recording"
    try:
        fitted = _fit_apart(rated, rated.scale, own[LINKS])
    except InputError:
        who, fitted = "recording", _fit_apart(rated, rated.scale, own[["recording_id"]], True)
    name = f"{rated.model}, fitted without this {who}"
    return Chosen(
        _with_starter_rules(fitted, rated), name, rated.target, rated.source, rated.detectors
    )


def _fit_apart(rated: Rated, scale: Scale, own: pd.DataFrame, alone: bool = False) -> SkillModel:
    if alone:
        recording_id = own["recording_id"].iloc[0]
        clips, others = rated.clips[rated.clips["recording_id"] != recording_id], None
    else:
        groups = find_groups(pd.concat([own, rated.clips[LINKS]]))
        is_apart = groups[1:] != groups[0]
        clips = rated.clips[is_apart]
        others = apart_from(rated.others, pd.concat([own, rated.clips[LINKS][~is_apart]]))
    if rated.model == "best" and clips["truth"].nunique() > 1:
        fitted = fit_best(clips, scale, rated.instruments, others)[0]
        if fitted.margin is not None:  # which it found in closed form, with no more fits
            return fitted
    return fit_with_interval(clips, rated.model, scale, rated.instruments, others).model
