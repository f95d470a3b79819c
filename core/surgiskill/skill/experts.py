"""Compare each gesture with the experts' same gesture: time, path, smoothness and repeats."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surgiskill.features.hands import sparc, speed_of
from surgiskill.gestures import describe_gesture
from surgiskill.signals import Signal
from surgiskill.words import count

TIME, PATH, SMOOTHNESS, REPEATS = MEASURES = ("time", "path", "smoothness", "repeats")
COLUMNS = {
    "gesture": "str",
    "start_s": float,
    "end_s": float,
    "measure": "str",
    **dict.fromkeys(["value", "typical", "low", "high", "unusual"], float),
    "is_predicted": bool,
}
UNUSUAL = 2  # from here on, a difference is worth telling
# The least SD, since a few experts can agree by chance. All but that of repeats are of logarithms.
_LEAST_SD = {TIME: 0.15, PATH: 0.15, SMOOTHNESS: 0.1, REPEATS: 0.45}
_SDS_IN_RANGE = 2.563  # from the 10th to the 90th percentile of a normal distribution
_MIN_EXAMPLES, _MIN_FRAMES = 3, 5
_TOUCHING_S = 0.05
_MOST_NEEDED = 1.5  # a gesture that is far too brief was cut short, not done well


@dataclass(frozen=True)
class Reference:
    """How experts do a task, as aggregates alone.

    `ranges[gesture][measure]` is the 10th, 50th and 90th percentile. `shares` is the share of their
    trials with each gesture. `returns` is how many gestures later one comes round again, at the
    soonest; with None, it never does. `counts` is how often they do it.
    Paths and smoothness are those of the `tools` together.
    """

    ranges: dict[str, dict[str, list[float]]]
    shares: dict[str, float]
    returns: dict[str, float | None]
    counts: dict[str, float]
    tools: list[str]

    @classmethod
    def fit(cls, trials: Sequence[pd.DataFrame], tools: list[str]) -> Reference:
        """From each trial's `measure_gestures`."""
        done = pd.concat(trials, keys=range(len(trials)), names=["trial", "order"]).reset_index()
        shares = done.groupby("gesture")["trial"].nunique() / len(trials)
        returning = done.dropna(subset="gap").groupby("gesture")
        is_usual = returning["trial"].nunique() >= len(trials) / 2
        soonest = returning["gap"].quantile(0.25, interpolation="lower")[is_usual]
        cycle = float(soonest.median()) if len(soonest) else None
        returns = {name: soonest.get(name, cycle) for name in shares.index}
        counts = pd.crosstab(done["trial"], done["gesture"]).median().to_dict()
        is_repeat = np.concatenate([_repeats(each, returns, counts) for each in trials])
        repeats = pd.crosstab(done["trial"], done["gesture"], is_repeat, aggfunc="sum")
        ranges: dict[str, dict[str, list[float]]] = {}
        for name, own in done.groupby("gesture"):
            examples = {each: own[each].dropna() for each in (TIME, PATH, SMOOTHNESS)}
            ranges[str(name)] = {
                measure: np.quantile(values, [0.1, 0.5, 0.9]).tolist()
                for measure, values in (examples | {REPEATS: repeats[name].fillna(0) * 1.0}).items()
                if len(values) >= _MIN_EXAMPLES
            }
        return cls(ranges, shares.to_dict(), returns, counts, tools)

    def compare(self, done: pd.DataFrame) -> pd.DataFrame:
        """`COLUMNS`, from a trial's `measure_gestures`. `unusual` is in SDs, and worse above 0."""
        rows = [
            self._judge(row, measure, getattr(row, measure))
            for row in done.itertuples()
            for measure in (TIME, PATH, SMOOTHNESS)
        ]
        is_repeat = _repeats(done, self.returns, self.counts)
        for _, own in done.groupby("gesture"):
            repeats = own[is_repeat[own.index]]
            first = next((own if repeats.empty else repeats).itertuples())
            rows.append(self._judge(first, REPEATS, len(repeats)))
        table = pd.DataFrame(filter(None, rows), columns=list(COLUMNS)).astype(COLUMNS)
        return table.sort_values("start_s", kind="stable", ignore_index=True)

    def needed(self, done: pd.DataFrame) -> pd.Series:
        """For each gesture done, the share of its time and path that an expert would have needed.

        That is at the trial's own usual pace. A repeat needs none, and nor does a gesture that
        experts do without.
        """
        known = [
            self.ranges.get(name, {}).get(measure, [np.nan] * 3)
            for name in done["gesture"]
            for measure in (TIME, PATH)
        ]
        low, typical, high = np.log(known).reshape(-1, 2, 3).transpose(2, 0, 1)
        excess = np.log(done[[TIME, PATH]]) - typical
        excess -= excess.median()
        # What lies within the experts' own spread is mostly chance, and counts for little.
        chance = UNUSUAL * ((high - low) / _SDS_IN_RANGE).clip(_LEAST_SD[TIME])
        excess *= excess**2 / (excess**2 + chance**2)
        shares = np.exp(-excess.mean(axis=1).fillna(0)).clip(upper=_MOST_NEEDED)
        use = (2 * done["gesture"].map(self.shares).astype(float).fillna(0)).clip(upper=1)
        return shares * use * ~_repeats(done, self.returns, self.counts)

    def _judge(self, row: Any, measure: str, value: float) -> tuple | None:
        known = self.ranges.get(row.gesture, {REPEATS: [0, 0, 0]}).get(measure)
        if known is None or np.isnan(value):
            return None
        low, typical, high = known
        own, *ends = [value, *known] if measure == REPEATS else np.log(np.abs([value, *known]))
        sd = max(abs(ends[2] - ends[0]) / _SDS_IN_RANGE, _LEAST_SD[measure])
        place = row.gesture, row.start_s, row.end_s
        return *place, measure, value, typical, low, high, (own - ends[1]) / sd, row.is_predicted


@dataclass(frozen=True)
class Comparison:
    """A trial's `differences` from the experts, with `COLUMNS`; or why they are `missing`."""

    differences: pd.DataFrame
    gestures: pd.DataFrame
    needed: pd.DataFrame  # `start_s, end_s, needed`: see `Reference.needed`
    experts: str = ""
    missing: str | None = None

    @classmethod
    def lacking(cls, gestures: pd.DataFrame, missing: str) -> Comparison:
        differences = pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
        needed = pd.DataFrame(columns=["start_s", "end_s", "needed"], dtype=float)
        return cls(differences, gestures, needed, missing=missing)

    def describe(self) -> str:
        """Who the experts are or why there are none, and where the gestures come from."""
        makers = self.gestures["made_by"][self.gestures["is_predicted"]]
        some = "" if len(makers) == len(self.gestures) else "Some "
        predicted = [
            f"{some}gestures".capitalize() + f" are predicted, by {by}." for by in makers[:1]
        ]
        if self.gestures.empty:
            return f"There are no gestures: {self.missing}."
        if self.missing:
            return " ".join([f"No gesture is compared with experts': {self.missing}.", *predicted])
        return " ".join([f"The experts are {self.experts}.", *predicted])

    def worst(self, count: int = 3) -> pd.DataFrame:
        """The most unusual rows, of those worth telling, and only one for a gesture."""
        told = self.differences[self.differences["unusual"] >= UNUSUAL]
        return told.sort_values("unusual", ascending=False).drop_duplicates("gesture").head(count)


def measure_gestures(
    signal: Signal, gestures: pd.DataFrame, tools: Sequence[str], start_s: float = 0
) -> pd.DataFrame:
    """Each gesture done, with `time, path, smoothness`, and its `gap` in gestures since the last.

    `start_s` is the time of the signal's first frame. Ranges of one gesture that touch are one.
    """
    is_new = (gestures["gesture"] != gestures["gesture"].shift()) | (
        gestures["start_s"] > gestures["end_s"].shift() + _TOUCHING_S
    )
    how = {"gesture": "first", "start_s": "min", "end_s": "max", "is_predicted": "any"}
    done = gestures.groupby(is_new.cumsum()).agg(how).reset_index(drop=True)
    paths, measured = signal.paths(), np.full((len(done), 2), np.nan)
    if tools and len(signal.values) > _MIN_FRAMES:
        speed = np.sum([speed_of(paths[tool], signal.hz) for tool in tools], axis=0)
        frames = ((done[["start_s", "end_s"]].to_numpy() - start_s) * signal.hz).round().astype(int)
        for i, (first, last) in enumerate(frames.clip(0)):
            if len(own := speed[first:last]) >= _MIN_FRAMES and np.ptp(own) > 0:
                measured[i] = own.sum() / signal.hz, sparc(own, signal.hz) or np.nan
    return done.assign(
        time=done["end_s"] - done["start_s"],
        path=measured[:, 0],
        smoothness=measured[:, 1],
        gap=done.index.to_series().groupby(done["gesture"]).diff(),
    )


def describe_difference(row: Any) -> str:
    """A row of `Comparison.differences` as a sentence."""
    if row.measure == TIME:
        usual = f"{row.low:.1f} to {row.high:.1f} s"
        finding = f"took {row.value:.1f} s, where experts take {usual}"
    elif row.measure == PATH:
        finding = f"the tools travelled {row.value / row.typical:.1f} times as far as experts' do"
    elif row.measure == SMOOTHNESS:
        usual = f"{row.low:.1f} to {row.high:.1f}".replace("-", "−")
        way = "less" if row.value < row.typical else "more"
        value = f"{row.value:.1f}".replace("-", "−")
        finding = f"moved {way} smoothly than experts do ({value} against {usual})"
    else:
        usual = "seldom do" if row.high < 1 else f"do so up to {count(round(row.high), 'time')}"
        finding = f"tried again {count(round(row.value), 'time')}, where experts {usual}"
    return f"{describe_gesture(row.gesture)}: {finding}."


def _repeats(
    done: pd.DataFrame, returns: dict[str, float | None], counts: dict[str, float]
) -> pd.Series:
    """Whether each gesture came round again twice as soon as it does for experts.

    Merely sooner may mean that a step was left out, so it counts only beyond their number.
    """
    usual = done["gesture"].map(returns).astype(float).fillna(np.inf)
    gaps = done["gap"].groupby(done["gesture"])
    spare = gaps.transform("size") - done["gesture"].map(counts).astype(float).fillna(0)
    is_sooner = (done["gap"] < usual) & (gaps.rank(method="first") <= spare)
    return is_sooner | (done["gap"] <= usual / 2)
