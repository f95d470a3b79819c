"""Recognise the gestures of trials that a model was not trained on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from surgiskill.errors import InputError
from surgiskill.progress import Progress, each_with_progress, no_progress
from surgiskill.skill.recognition.recogniser import Recogniser
from surgiskill.skill.recognition.trials import RECIPE, Recipe, Trial, fit_recogniser

BASELINES = ["constant", "timing"]
PAUSE = "taken for a pause between gestures"
_PARTS = 50


def predict_folds(
    trials: list[Trial],
    splits: Sequence[tuple[np.ndarray, np.ndarray]],
    recipe: Recipe = RECIPE,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """A row for each labelled frame of each held-out trial. The model reads the whole trial."""
    parts = []
    for fold, ((train, test), part) in enumerate(each_with_progress(splits, progress)):
        known = [trials[i] for i in train]
        model = Recogniser(fit_recogniser(known, recipe, progress=part))
        parts += [predict_trial(model, known, trials[i]).assign(fold=fold) for i in test]
    return pd.concat(parts, ignore_index=True)


def predict_trial(model: Recogniser, known: list[Trial], trial: Trial) -> pd.DataFrame:
    """`clip, truth, predicted, frame, withheld`, and the answers of the `BASELINES`.

    `constant` is the known trials' commonest gesture, and `timing` the commonest at that share of
    a trial.
    """
    try:
        reading = model.read(trial.signal)
    except InputError as error:
        raise InputError(f"{trial.name}: {error}.") from error
    labels = np.concatenate([each.labels for each in known])
    parts = np.concatenate([_parts(each) for each in known])[labels != ""]
    names, numbers = np.unique(labels[labels != ""], return_inverse=True)
    counts = np.zeros((_PARTS, len(names)))
    np.add.at(counts, (parts, numbers), 1)
    table = pd.DataFrame({"clip": trial.name, "truth": trial.labels, "predicted": reading.gestures})
    return table.assign(
        frame=table.index,
        withheld=model.doubt(trial.signal, reading)
        or pd.Series(PAUSE, table.index).mask(reading.is_active),
        constant=names[counts.sum(axis=0).argmax()],
        timing=names[counts.argmax(axis=1)[_parts(trial)]],
    )[trial.labels != ""]


def _parts(trial: Trial) -> np.ndarray:
    return _PARTS * np.arange(len(trial.labels)) // len(trial.labels)
