"""Learn what a task's recordings look like, so that a model can refuse others."""

from dataclasses import replace

import numpy as np
import pandas as pd

from surgiskill.skill.ensemble import Ensemble
from surgiskill.skill.model import FAR, LIMIT, SkillModel, describe_inputs, distance_of, standardise
from surgiskill.skill.ridge import solve_plain

_LEAST_REACH, _ROOM = 1.4, 1.05
_PENALTY = 0.1  # for each input
_BENEFIT_OF_DOUBT = 0.1  # where this task is -1 and the other 1
_DISTINCT = 0.85  # the balanced accuracy from which two tasks count as different
_REFUSED = 0.05  # of a study's own clips, at most, by a borrowed rule


def find_reach(ensemble: Ensemble) -> float:
    """How far from the mean a clip may lie: beyond nearly all those of surgeons left out."""
    inputs, folds = ensemble.inputs[ensemble.rows], ensemble.folds
    distances = [np.ones(1)]
    for fold in range(ensemble.fold_count) if ensemble.fold_count > 1 else []:
        known, new = (inputs[ensemble.is_own & side] for side in (folds != fold, folds == fold))
        means, deviations = describe_inputs(known)
        distances.append(distance_of(standardise(new, means, deviations, FAR), deviations))
    chance = 4 / np.sqrt(np.count_nonzero(ensemble.deviations) or 1)  # few inputs stray more
    return max(_LEAST_REACH + chance, _ROOM * float(np.quantile(np.concatenate(distances), 0.95)))


def find_rivals(ensemble: Ensemble, names: pd.Series) -> dict[str, list[float]]:
    """For each other task that can be told from this one, weights and then an offset.

    They give a clip of that task more than zero. `names` has each row's task.
    """
    rows, rivals = ensemble.rows, {}
    standard = standardise(ensemble.inputs[rows], ensemble.means, ensemble.deviations, LIMIT)
    for task in np.unique(ensemble.tasks[rows])[1:]:
        both = np.isin(ensemble.tasks[rows], (0, task))
        inputs, is_other, folds = standard[both], ~ensemble.is_own[both], ensemble.folds[both]
        folds = np.where(folds < 0, ensemble.groups[rows][both] % ensemble.fold_count, folds)
        right = np.zeros(len(inputs), bool)
        for test in (folds == fold for fold in np.unique(folds)):
            if len(set(is_other[~test])) == 2:
                rule = _tell_apart(inputs[~test], is_other[~test])
                right[test] = (inputs[test] @ rule[:-1] + rule[-1] > 0) == is_other[test]
        if (right[is_other].mean() + right[~is_other].mean()) / 2 >= _DISTINCT:
            name = names[ensemble.tasks == task].iloc[0]
            rivals[name] = _tell_apart(inputs, is_other).tolist()
    return rivals


def borrow_rivals(model: SkillModel, lender: SkillModel, clips: pd.DataFrame) -> SkillModel:
    """With another model's rules for other tasks, if they accept the clips that it learnt from.

    So a study of one task can refuse the others that a starter model knows.
    """
    places = pd.Index(model.columns).get_indexer(lender.columns)
    if not model.limit or (places < 0).any():
        return model
    means, deviations = (np.take(each, places) for each in (model.means, model.deviations))
    per_unit, rivals = 1 / np.where(lender.deviations, lender.deviations, np.inf), {}
    for name, (*weights, offset) in lender.rivals.items():
        rule = np.zeros(len(model.columns) + 1)
        rule[places] = weights * per_unit * deviations
        rule[-1] = offset + (weights * per_unit) @ (means - lender.means)
        if np.mean(model.standardise(clips) @ rule[:-1] + rule[-1] > 0) <= _REFUSED:
            rivals[name] = rule.tolist()
    return replace(model, rivals=rivals | model.rivals)


def _tell_apart(inputs: np.ndarray, is_other: np.ndarray) -> np.ndarray:
    """A ridge classifier in which both tasks count equally."""
    middle = (inputs[is_other].mean(axis=0) + inputs[~is_other].mean(axis=0)) / 2
    share = np.where(is_other, is_other.mean(), 1 - is_other.mean())
    roots = (2 * share * _PENALTY * max(1, inputs.any(axis=0).sum())) ** -0.5
    weights = solve_plain(roots[:, None] * (inputs - middle), roots * (2 * is_other - 1))
    return np.append(weights, -middle @ weights - _BENEFIT_OF_DOUBT)
