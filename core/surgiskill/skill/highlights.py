"""Task highlights: which moments of a trial raised or lowered its score."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from surgiskill.gestures import gesture_at
from surgiskill.skill.experts import Comparison
from surgiskill.skill.report import NOT_THE_TASK, Score

HIGHLIGHT_MODELS = ("best", "dct", "paper")
WINDOW = 100  # frames
COLUMNS = {"start_frame": int, "end_frame": int, "impact": float, "gesture": "str"}


@dataclass(frozen=True)
class Frames:
    """The frames that highlights count: a signal's, or a video's.

    `times_s` has the video's time at the start of each, from `first` on, and at the end of the
    last. Gestures are timed `offset_s` earlier, by the signal's clock.
    """

    first: int
    times_s: np.ndarray
    offset_s: float

    @property
    def count(self) -> int:
        return len(self.times_s) - 1

    @property
    def hz(self) -> float:
        return self.count / float(np.ptp(self.times_s))

    def time_s(self, frames: np.ndarray | float) -> np.ndarray:
        return np.interp(frames, self.first + np.arange(len(self.times_s)), self.times_s)


@dataclass(frozen=True)
class Highlights:
    """`impacts` has `start_frame, end_frame, impact, gesture`; the end is the frame after.

    Where some gestures are predicted, it also has `gesture_is_predicted`. It comes from `model`,
    or is empty for the reason `missing`.
    """

    impacts: pd.DataFrame
    frames: Frames
    comparison: Comparison
    score: Score
    model: str = ""
    missing: str | None = None
    is_stable: bool = True

    def __repr__(self) -> str:
        if self.missing:
            return f"{self.score}\nThere are no impacts: {self.missing}."
        moments = self.moments().round(2).to_string(index=False)
        return f"{self.score}\nThe worst and best moments, in points:\n\n{moments}"

    @classmethod
    def lacking(
        cls, frames: Frames, comparison: Comparison, score: Score, missing: str
    ) -> Highlights:
        impacts = pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
        return cls(impacts, frames, comparison, score, missing=missing)

    @property
    def gestures(self) -> pd.DataFrame:
        return self.comparison.gestures

    @property
    def hz(self) -> float:
        return self.frames.hz

    def time_s(self, frames: np.ndarray | float) -> np.ndarray:
        """The video's time at these frames."""
        return self.frames.time_s(frames)

    def for_trainee(self) -> Highlights:
        """Where the score is withheld, so are the impacts; and for another task, all the rest."""
        if not self.score.withheld:
            return self
        comparison = self.comparison
        if self.score.cause in NOT_THE_TASK:
            comparison = Comparison.lacking(self.gestures[:0], self.score.withheld)
        score = replace(self.score, note=None)
        return self.lacking(self.frames, comparison, score, "the score is withheld")

    def moments(self, count: int = 3) -> pd.DataFrame:
        """The worst windows and then the best, none of which overlap, the strongest first."""
        starts, ends = (self.impacts[name].to_numpy() for name in ("start_frame", "end_frame"))
        left, rows = self.impacts["impact"].to_numpy(copy=True), []
        for sign in (-1, 1):
            for _ in range(count if len(left) else 0):
                if sign * left[best := (sign * left).argmax()] > 0:
                    rows.append(best)
                    left[(starts < ends[best]) & (ends > starts[best])] = 0
        return self.impacts.iloc[rows]

    def by_gesture(self) -> pd.DataFrame:
        """The `seconds` and the `mean`, `worst` and `best` impact of each gesture, worst first."""
        table = self.impacts.groupby("gesture")["impact"].agg(
            seconds="size", mean="mean", worst="min", best="max"
        )
        return table.assign(seconds=table["seconds"] / self.hz).sort_values("mean")


def lay_out_impacts(
    impacts: np.ndarray, hz: float, frames: Frames, window: int, gestures: pd.DataFrame
) -> pd.DataFrame:
    """A row for each place of the window, from the impacts of a signal at `hz`."""
    starts = frames.first + np.arange(frames.count - window + 1)
    places = (frames.time_s(starts) - frames.times_s[0]) * hz
    middles_s = frames.time_s(starts + window // 2 + 0.5) - frames.offset_s
    table = pd.DataFrame({"start_frame": starts, "end_frame": starts + window}).assign(
        impact=np.interp(places.round(6), np.arange(len(impacts)), impacts),
        gesture=gesture_at(gestures, middles_s),
    )
    if len(predicted := gestures[gestures["is_predicted"]].reset_index(drop=True)):
        table["gesture_is_predicted"] = gesture_at(predicted, middles_s).notna()
    return table
