"""A fitted linear skill model: plain numbers that are stored as JSON and need no scikit-learn."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from surgiskill.features.sets import sets_behind

COVERAGE = 0.9
LIMIT = 3  # standard deviations, beyond which an input of `best` counts for no more
FAR = 6  # standard deviations
NO_BETTER = "on surgeons left out, the model did no better than always giving the same answer"
_FAULT = ["withheld", "cause"]
# Amounts, which are skewed: `best` takes the logarithm of each plus its floor.
_FLOORS = {
    "duration_s": 0.1,
    "count": 1.0,
    "distance": 0.05,
    "radius_66": 0.01,
    "radius_99": 0.01,
    "longest_constant_direction": 0.01,
    "steady_distance": 0.2,
    "steady_radius_66": 0.05,
    "steady_radius_99": 0.05,
    "steady_longest_constant_direction": 0.05,
    "mean_speed": 0.01,
    "movements": 1.0,
}


def take_inputs(clips: pd.DataFrame, columns: list[str], *, log: bool) -> np.ndarray:
    """The columns as a matrix. An absent column is all NaN."""
    inputs = clips.reindex(columns=columns).to_numpy(float, copy=True)
    for i, column in enumerate(columns if log else []):
        if floor := _FLOORS.get(column.rpartition(".")[2]):
            inputs[:, i] = np.log(inputs[:, i] + floor)
    return inputs


def describe_inputs(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and SD, over the rows that have it. The SD of a constant is 0."""
    counts = (~np.isnan(inputs)).sum(axis=0).clip(1)
    means = np.nansum(inputs, axis=0) / counts
    deviations = np.sqrt(np.nansum(np.square(inputs - means), axis=0) / counts)
    return means, np.where(deviations > 1e-9 * np.abs(means), deviations, 0)


def standardise(
    inputs: np.ndarray, means: ArrayLike, deviations: ArrayLike, limit: float | None
) -> np.ndarray:
    """In SDs from the mean, up to a limit. What is missing, or never varied, is at the mean."""
    standard = np.nan_to_num((inputs - means) / np.where(deviations, deviations, np.inf))
    return standard.clip(-limit, limit) if limit else standard


def distance_of(standard: np.ndarray, deviations: ArrayLike) -> np.ndarray:
    """Each row's root mean square, over the inputs that vary."""
    return np.sqrt(np.square(standard).sum(axis=1) / max(1, np.count_nonzero(deviations)))


@dataclass(frozen=True)
class SkillModel:
    """`coefficients` are points for one standard deviation of each of the `columns`."""

    kind: str
    instruments: list[str]
    columns: list[str]
    log: bool
    means: list[float]
    deviations: list[float]
    coefficients: list[float]
    intercept: float
    scale: list[float]  # the lowest and highest possible score
    durations_s: list[float]  # the shortest and longest clip that it was fitted on
    hz: float | None = None  # the rate of its signals; None for a model of video alone
    channels: list[str] = field(default_factory=list)  # those of its signals
    margin: float | None = None  # half the interval, from errors on people left out
    beats_constant: bool = False  # on those people
    # The rest is for `best` alone.
    limit: float | None = None
    reach: float | None = None  # the farthest from the means that a clip is scored
    rivals: dict[str, list[float]] = field(default_factory=dict)  # see novelty.find_rivals
    shares: dict[str, float] = field(default_factory=dict)  # of each family of candidates

    @property
    def sets(self) -> list[str]:
        """What it needs to have measured of a signal, or of a video's boxes."""
        return sets_behind(self.columns)

    def standardise(self, clips: pd.DataFrame) -> np.ndarray:
        inputs = take_inputs(clips, self.columns, log=self.log)
        return standardise(inputs, self.means, self.deviations, self.limit)

    def predict(self, clips: pd.DataFrame) -> np.ndarray:
        """A number for every clip, with the mean for a missing feature. See `score`."""
        return (self.standardise(clips) @ self.coefficients + self.intercept).clip(*self.scale)

    def withhold(self, clips: pd.DataFrame) -> pd.DataFrame:
        """For each clip, what about it rules out a score: `withheld` in words, and as a `cause`."""
        return pd.DataFrame(self._first_faults(clips), clips.index, _FAULT, dtype="str")

    def _first_faults(self, clips: pd.DataFrame) -> np.ndarray:
        found = np.full((len(clips), 2), None, object)
        for cause, is_so, reasons in reversed(list(self._find_faults(clips))):
            rows = np.asarray(is_so, bool)
            found[rows, 0] = reasons if isinstance(reasons, str) else np.asarray(reasons)[rows]
            found[rows, 1] = cause
        return found

    def _find_faults(self, clips: pd.DataFrame) -> Iterator[tuple[str, ArrayLike, ArrayLike]]:
        """A cause, the clips that have it and the words for it, the most basic first."""
        if self.hz and "problem" in clips:
            yield "channels", clips["channels"].isna(), clips["problem"]
            yield "short", clips["problem"].notna(), clips["problem"]
        if self.kind != "constant":
            shortest, longest = self.durations_s
            length = f"its length is far from the rated clips' ({shortest:.0f} to {longest:.0f} s)"
            durations_s = clips["duration_s"].to_numpy()
            yield "short", durations_s < shortest / 3, length
            yield "unlike", durations_s > longest * 3, length
        for label in self.instruments:
            unseen = np.isnan(take_inputs(clips, [f"{label}.distance"], log=False)[:, 0])
            yield "poor_video", unseen, f"no motion of the {label} was measured"
        if self.instruments:
            poor = why_too_poor(clips, self.instruments)
            yield "poor_video", poor.notna(), poor
        inputs = take_inputs(clips, self.columns, log=self.log)
        standard = standardise(inputs, self.means, self.deviations, None)
        if self.hz:
            yield from self._find_signal_faults(clips, np.isnan(inputs), standard)
        if self.rivals:
            rules = np.array(list(self.rivals.values()))
            votes = standard.clip(-LIMIT, LIMIT) @ rules[:, :-1].T + rules[:, -1]
            likest = [f"it looks like another task, {n.replace('_', ' ')}" for n in self.rivals]
            yield "other_task", votes.max(axis=1) > 0, np.take(likest, votes.argmax(axis=1))
        if self.reach:
            is_far = distance_of(standard.clip(-FAR, FAR), self.deviations) > self.reach
            yield "unlike", is_far, "its motion is unlike that of any rated clip"

    def _find_signal_faults(
        self, clips: pd.DataFrame, lost: np.ndarray, standard: np.ndarray
    ) -> Iterator[tuple[str, ArrayLike, ArrayLike]]:
        if "smt" in self.kind:  # which mixes all that a signal has
            is_other = clips["channels"].map(set, na_action="ignore") != set(self.channels)
            yield "channels", is_other, "its channels are not those of the rated clips"
        owners = np.array([column.partition(".")[0] for column in self.columns], object)
        if self.limit:
            used = np.isin(owners, self.channels) & (np.array(self.deviations) > 0)
        else:
            used = np.array(self.coefficients) != 0
        if not used.any():
            return
        far, names = (np.abs(standard) > FAR)[:, used], "channels such as " + owners[used]
        # A channel that is absent or constant has no features. A few such are made up for.
        lost = lost[:, used]
        missing = names[lost.argmax(axis=1)] + " are missing or constant"
        yield "channels", lost.mean(axis=1) > 1 / 4, missing
        if self.limit:  # no input can pull far, and only a few statistics have units
            is_far = far.mean(axis=1) > 1 / 6
        else:
            pull = np.abs((far * standard[:, used]) @ np.array(self.coefficients)[used])
            is_far = (far.mean(axis=1) > 1 / 4) | (pull > np.ptp(self.scale) / 4)
        units = " are far from the rated clips', as in other units"
        yield "unlike", is_far, names[far.argmax(axis=1)] + units

    def score(self, clips: pd.DataFrame, predicted: np.ndarray | None = None) -> pd.DataFrame:
        """`score, low, high, withheld, cause` for each clip. A withheld clip has no numbers."""
        faults, margin = self._first_faults(clips), self.margin or 0
        if self.margin is None or not self.beats_constant:
            faults[pd.isna(faults[:, 0])] = NO_BETTER, "no_better"
        predicted = self.predict(clips) if predicted is None else predicted
        ends = np.add.outer([0, -margin, margin], predicted).clip(*self.scale)
        ends[:, pd.notna(faults[:, 0])] = np.nan
        columns = [*ends, *(pd.array(each, "str") for each in faults.T)]
        return pd.DataFrame(
            dict(zip(["score", "low", "high", *_FAULT], columns, strict=True)), clips.index
        )

    def to_json(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def from_json(cls, text: str) -> SkillModel:
        return cls(**json.loads(text))


def why_too_poor(clips: pd.DataFrame, instruments: list[str]) -> pd.Series:
    """For each clip, why its video cannot be measured, or NaN."""
    qualities = clips["quality"] if "quality" in clips else pd.Series(np.nan, clips.index)
    return qualities.map(lambda each: each.why_too_poor(instruments), na_action="ignore")
