"""The scores of a study's clips."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from surgiskill.errors import InputError, describe
from surgiskill.skill.data import BOTH, KINEMATICS, VIDEO, find_groups
from surgiskill.skill.report import Score, make_score
from surgiskill.skill.scoring import OTHER_DETECTOR
from surgiskill.skill.starters import SEEN, find_starter
from surgiskill.study.clips import Clip, get_clip, list_clips
from surgiskill.study.rating.ratings import get_truth
from surgiskill.study.remembering import last_change, remember
from surgiskill.study.skill.measured import measured_table
from surgiskill.study.skill.models import (
    NO_FOLD,
    UNSEEN,
    Chosen,
    StoredModel,
    find_folds,
    get_fold,
    get_held_out,
    get_model,
    hash_data,
    list_models,
)
from surgiskill.study.store import Study
from surgiskill.words import plain_name

_NUMBERS = ["score", "low", "high"]
_NO_MODEL = "the study has no model for this task yet"
_OTHER_KIND = "the study's models for this task need another kind of recording"
REFIT = "the model has learnt from this surgeon's own ratings, and needs fitting again"


def score_clips(study: Study, task: str | None = None, model_id: int | None = None) -> pd.DataFrame:
    """`clip, surgeon, rated, score, low, high, withheld, held_out` for a task's clips.

    Each score comes from a fit without the clip's surgeon. `held_out` marks the clips that the
    model learnt from, and `attrs["outdated"]` says whether ratings or tracks have changed since.
    """
    stamp, stored = last_change(study), get_model(study, task, model_id)
    return remember(
        study, ("scores", stored.id), lambda: _score_all(study, stored), stamp=stamp
    ).copy()


def _score_all(study: Study, stored: StoredModel) -> pd.DataFrame:
    clips = _measure(study, stored.task, stored.chosen).join(get_truth(study, stored.target))
    scores = clips[["clip", "surgeon"]].assign(
        rated=clips["truth"],
        **_score_stored(study, stored, clips).drop(columns="cause"),
        held_out=clips.index.isin(get_held_out(study, stored).index),
    )
    is_usable = clips["detector"].isin(stored.detectors) | (stored.source == KINEMATICS)
    scores.attrs["outdated"] = hash_data(clips[is_usable], stored.model) != stored.data_hash
    return scores


def score_attempts(
    study: Study, clips: Sequence[int], source: str | None = None, *, target: str | None = None
) -> dict[int, Score]:
    """Scores for some clips of one task, by id, from models that never saw their surgeons' ratings.

    That is the task's newest model that suits the clip, else a starter. It fits nothing.
    """
    if not len(clips):
        return {}
    task = get_clip(study, clips[0]).task
    listed = list_clips(study, task, only=clips).loc[list(clips)]
    suits = {KINEMATICS: listed["has_signals"], VIDEO: listed["has_video"] | listed["has_boxes"]}
    suits[BOTH] = suits[KINEMATICS] & suits[VIDEO]
    scores: dict[int, Score] = {}
    choices = list(_list_choices(study, task, source, target))
    for each_source, model_id in choices:
        # A clip that is not tracked yet waits for the next choice, and keeps this if there is none.
        waiting = [i for i in clips if i not in scores or scores[i].cause == "not_analysed"]
        suited = set(listed.index[suits[each_source]])
        if ids := [i for i in waiting if i in suited and (model_id or i not in scores)]:
            if model_id:
                stored = get_model(study, task, model_id)
                table = _measure(study, task, stored.chosen, ids)
                scores |= describe_scores(
                    study, task, stored.chosen, _score_stored(study, stored, table)
                )
            else:
                scores |= _score_by_starter(study, task, each_source, target, ids)
    reason = _OTHER_KIND if any(model_id for _, model_id in choices) else _NO_MODEL
    return dict.fromkeys(clips, no_model(study, task, target, reason)) | scores


def score_clip(
    study: Study,
    clip: Clip | int | str,
    source: str | None = None,
    *,
    target: str | None = None,
    fit: bool = False,
) -> Score:
    """As `score_attempts`. With `fit`, a model is fitted on the spot where there is no other."""
    clip = clip if isinstance(clip, Clip) else get_clip(study, clip)
    score = score_attempts(study, [clip.id], source, target=target)[clip.id]
    if not fit or score.cause != "no_model":
        return score
    from surgiskill.study.skill.fitting import fit_without  # scikit-learn is slow to import

    try:
        return score_with(study, fit_without(study, clip, target=target, source=source), clip)
    except InputError as error:
        reason = describe(error).rstrip(".")
        return no_model(study, clip.task, target, reason[0].lower() + reason[1:])


def score_with(study: Study, chosen: Chosen, clip: Clip) -> Score:
    rows = _score(chosen, _measure(study, clip.task, chosen, [clip.id]))
    return describe_scores(study, clip.task, chosen, rows)[clip.id]


def _list_choices(
    study: Study, task: str, source: str | None, target: str | None
) -> Iterator[tuple[str, int | None]]:
    """A source and a stored model's id, newest first; then a source and None for its starter."""
    models = list_models(study, task)
    if target:
        models = models[models["target"] == plain_name(target)]
    for model_id, each in models["source"].drop_duplicates().items():
        if source in (None, each):
            yield each, model_id
    yield from ((each, None) for each in (KINEMATICS, VIDEO) if source in (None, each))


def _measure(
    study: Study, task: str, chosen: Chosen, only: Sequence[int] | None = None
) -> pd.DataFrame:
    model = chosen.model
    return measured_table(study, task, chosen.source, model.sets, hz=model.hz, only=only)


def _score(chosen: Chosen, clips: pd.DataFrame) -> pd.DataFrame:
    return _check_tracks(chosen, clips, chosen.model.score(clips))


def _check_tracks(chosen: Chosen, clips: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    for unfit, reason in [
        (~clips["detector"].isin(chosen.detectors), OTHER_DETECTOR),
        (clips["analysis_id"].isna(), "it has not been analysed yet"),
        (~(clips["has_video"] | clips["has_boxes"]), "it has no video"),
    ] * (chosen.source != KINEMATICS):
        _withhold(scores, unfit, reason, "not_analysed")
    return scores


def _withhold(scores: pd.DataFrame, rows: pd.Series, reason: str, cause: str) -> None:
    if rows.any():
        scores.loc[rows, ["withheld", "cause"]] = reason, cause
        scores.loc[rows, _NUMBERS] = float("nan")


def _score_stored(study: Study, stored: StoredModel, clips: pd.DataFrame) -> pd.DataFrame:
    parts = [stored.model.score(clips)] if clips.empty else []
    is_lost = pd.Series(False, clips.index)
    for fold_id, rows in clips.groupby(find_folds(study, stored, clips)):
        if fold_id == NO_FOLD:  # what is left is each clip's prediction from the time of the fit
            before = get_held_out(study, stored)["score"].reindex(rows.index)
            parts.append(stored.model.score(rows, before.to_numpy(float)))
            is_lost[rows.index] = before.isna()
        else:
            parts.append(
                (stored.model if fold_id == UNSEEN else get_fold(study, fold_id)).score(rows)
            )
    scores = _check_tracks(stored.chosen, clips, pd.concat(parts).loc[clips.index])
    _withhold(scores, is_lost, REFIT, "no_model")
    return scores


def _score_by_starter(
    study: Study, task: str, source: str, target: str | None, ids: list[int]
) -> dict[int, Score]:
    """Not for a surgeon with a rated trial that the starter learnt from, as in JIGSAWS itself."""
    if (starter := find_starter(task, source)) is None:
        return {}
    if (name := plain_name(target or next(iter(starter.models)))) not in starter.models:
        return {}
    clips = study.table(
        "select clips.id, surgeon, operation, recording_id, sha256, digest, "
        "clips.id in (select clip_id from ratings) as is_rated from clips "
        "join recordings on recordings.id = recording_id left join signals using (recording_id)"
    ).set_index("id")
    is_seen = clips["digest" if source == KINEMATICS else "sha256"].fillna("").map(starter.knows)
    groups = pd.Series(find_groups(clips), clips.index)
    learnt_from = set(groups[is_seen & (clips["is_rated"] > 0)])
    if not (ids := groups[ids].index[~groups[ids].isin(learnt_from)].tolist()):
        return {}
    chosen = Chosen(starter.models[name], "starter", name, source, starter.detectors)
    scores = describe_scores(
        study, task, chosen, _score(chosen, _measure(study, task, chosen, ids))
    )
    return {i: note_seen([score], is_seen=is_seen[i])[0] for i, score in scores.items()}


def describe_scores(
    study: Study, task: str, chosen: Chosen, rows: pd.DataFrame
) -> dict[int, Score]:
    simulated = study.simulated
    return {
        i: make_score(chosen.model, row, task, chosen.target, chosen.name, simulated=simulated)
        for i, row in rows.to_dict("index").items()
    }


def note_seen(scores: list[Score], *, is_seen: bool) -> list[Score]:
    return [replace(each, note=SEEN) if is_seen else each for each in scores]


def no_model(study: Study, task: str, target: str | None, reason: str) -> Score:
    return Score(
        None, None, None, reason, [], task, target or "", "", study.simulated, cause="no_model"
    )
