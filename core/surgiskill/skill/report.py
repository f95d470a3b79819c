"""Scores and validation results in words, for the terminal and the page."""

from dataclasses import dataclass

import pandas as pd

from surgiskill.skill.model import COVERAGE, SkillModel

METRIC_NAMES = {
    "accuracy": "Accuracy 1/0",
    "level_accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "accuracy_within_1": "Accuracy ±1",
    "mean_absolute_error": "Mean absolute error",
    "spearman": "Spearman ρ, pooled",
    "coverage": "In the 90% interval",
    "interval_width": "Its mean width",
}
HOW_TO_READ = (
    "Brackets are 95% intervals from resampling surgeons; ± is the SD between splits. Accuracy 1/0 "
    "tells good (3 or more on a scale of 1 to 5) from poor. Pooled ρ is biased downwards, since "
    "holding out good surgeons lowers the training mean."
)
NO_SCORES = (
    "On surgeons left out, this model did not clearly beat always giving the same answer, so its "
    "scores are withheld."
)
_BASELINES = {"constant": "always giving the same answer", "duration": "the clip's length alone"}
NOT_THE_TASK = ("other_task", "channels", "short")  # causes of a withheld score
OUTDATED = "Ratings or tracks have changed since this model was fitted. Fit it again."


@dataclass(frozen=True)
class Score:
    """One clip's score with its interval, or the reason why it has none."""

    score: float | None
    low: float | None
    high: float | None
    withheld: str | None
    scale: list[float]
    task: str
    target: str
    model: str
    simulated: bool
    coverage: float = COVERAGE
    note: str | None = None
    cause: str | None = None  # of withholding, as a word for programs

    def __str__(self) -> str:
        if self.withheld:
            return f"No score: {self.withheld}."
        text = (
            f"Score {self.score:.1f} on a scale of {self.scale[0]:g} to {self.scale[1]:g} "
            f"({self.coverage:.0%} interval {self.low:.1f} to {self.high:.1f})."
        )
        return " ".join(filter(None, [text, "Simulated model." * self.simulated, self.note]))

    __repr__ = __str__


def make_score(
    model: SkillModel,
    row: pd.Series | dict,
    task: str,
    target: str,
    name: str,
    *,
    simulated: bool = False,
) -> Score:
    """From a row of `SkillModel.score`."""
    withheld = None if pd.isna(row["withheld"]) else row["withheld"]
    score, low, high = (
        None if withheld else round(float(row[n]), 2) for n in ("score", "low", "high")
    )
    cause = row["cause"] if withheld else None
    return Score(
        score, low, high, withheld, model.scale, task, target, name, simulated, cause=cause
    )


def describe_model(model: SkillModel) -> str:
    """Whether it gives scores, how wide their interval is, and what `best` chose."""
    if not model.beats_constant:
        return NO_SCORES
    text = f"A new surgeon's score has a {COVERAGE:.0%} interval of ±{model.margin:.1f}."
    largest = sorted(model.shares.items(), key=lambda pair: -pair[1])
    if shares := [f"{family} {share:.0%}" for family, share in largest if share >= 0.005]:
        text += f" Each family of candidates has this share in the model: {', '.join(shares)}."
    return text


def describe_metrics(metrics: pd.DataFrame) -> pd.DataFrame:
    """Text, with a row for each metric and a column for each model."""
    table: dict[str, dict[str, str]] = {}
    for row in metrics.to_dict("records"):
        style = ".0%" if "accuracy" in row["metric"] or row["metric"] == "coverage" else ".2f"
        column = table.setdefault(row["model"], {})
        pooled = f"{row['value']:{style}} [{row['low']:{style}}, {row['high']:{style}}]"
        column[METRIC_NAMES[row["metric"]]] = "not defined" if pd.isna(row["value"]) else pooled
        if row["metric"] == "spearman":
            p = "under 0.001" if row["p"] < 0.001 else f"{row['p']:.2g}"
            column["p of that ρ"] = "not defined" if pd.isna(row["p"]) else p
            by_fold = f"{row['fold_mean']:.2f} ± {row['fold_sd']:.2f}"
            column["Spearman ρ, per split"] = "not defined" if pd.isna(row["fold_sd"]) else by_fold
    return pd.DataFrame(table).fillna("")


def describe_baselines(metrics: pd.DataFrame) -> str:
    """A warning if the first model did no better than a baseline, and else nothing."""
    rows = metrics[metrics["metric"].isin(["mean_absolute_error", "level_accuracy"])]
    errors = rows["value"].mask(rows["metric"] == "level_accuracy", 1 - rows["value"])
    errors.index = rows["model"]
    for name, words in _BASELINES.items():
        if name != errors.index[0] and errors[name] <= errors.iloc[0]:
            return f"In this validation the model did no better than {words}."
    return ""
