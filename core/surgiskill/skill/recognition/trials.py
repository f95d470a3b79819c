"""Labelled trials, and the recipe by which a gesture model learns from them."""

from dataclasses import dataclass, replace

import numpy as np

from surgiskill.errors import InputError
from surgiskill.progress import Progress, no_progress
from surgiskill.runtime import check_torch
from surgiskill.signals import Signal

MIN_TRIALS = 2
MAX_GESTURES = 100


@dataclass(frozen=True)
class Trial:
    """`labels` has a gesture for each frame of the signal, or "" where none is marked."""

    name: str
    signal: Signal
    labels: np.ndarray


@dataclass(frozen=True)
class Recipe:
    members: int = 1  # networks, which are averaged
    width: int = 96
    epochs: float = 120
    max_updates: int = 400
    batch: int = 8
    crop: int = 448  # steps
    rate: float = 0.006
    decay: float = 0.1
    doubt: float = 0.1  # label smoothing
    pace: float = 0.25  # the SD of the logarithm of a stretch's speed, and of its drift
    turn: float = 0.2  # how much a sensor's axes mix
    gain: float = 0.2
    shift: float = 0.2
    lost: float = 0.2  # the share of sensors that a stretch lacks
    seed: int = 0


RECIPE = Recipe()


def fit_recogniser(
    trials: list[Trial],
    recipe: Recipe = RECIPE,
    *,
    about: dict | None = None,
    progress: Progress = no_progress,
) -> bytes:
    """A model of the channels that all the trials have, as ONNX. `about` is kept in the file."""
    check_torch()
    if len(trials) < MIN_TRIALS:
        needs = f"{MIN_TRIALS} clips or more with kinematics and marked gestures"
        raise InputError(f"A gesture model needs {needs}; there are {len(trials)}.")
    gestures = {name for trial in trials for name in np.unique(trial.labels)} - {""}
    if not 2 <= len(gestures) <= MAX_GESTURES:
        raise InputError(
            f"A gesture model tells 2 to {MAX_GESTURES} gestures apart; "
            f"the clips have {len(gestures)}."
        )
    shared = sorted(set.intersection(*(set(trial.signal.channels) for trial in trials)))
    if not shared:
        raise InputError("The labelled clips share no channel. Give each sensor its own task.")
    from surgiskill.skill.recognition.training import train

    return train([_with_channels(each, shared) for each in trials], recipe, about or {}, progress)


def _with_channels(trial: Trial, channels: list[str]) -> Trial:
    values = trial.signal.values[:, [trial.signal.channels.index(name) for name in channels]]
    return replace(trial, signal=Signal(values, channels, trial.signal.hz))
