"""Everything that a trainee is told about one attempt. Nothing in it names anyone else."""

from dataclasses import dataclass

import pandas as pd

from surgiskill.feedback.advice import Tip
from surgiskill.feedback.alignment import Step
from surgiskill.feedback.rated import Comment, Rated
from surgiskill.skill.report import Score

NOT_RELEASED = "No raters' scores have been released for this attempt."
PURPOSE = "For training and research, not for credentialing."


@dataclass(frozen=True)
class Curve:
    """`own` has a row for each `attempt`, with `rated` and `estimate`, each with its `_low` and
    `_high`. `cohort` is as `summarise_cohort` gives it."""

    own: pd.DataFrame
    cohort: pd.DataFrame
    scale: list[float]


@dataclass(frozen=True)
class Feedback:
    """Times are from the start of the clip. `rated` has the total first, and is empty until a
    release. `basis` says what the tips rest on, or why there are none."""

    clip_id: int
    title: str
    task: str
    attempt: int
    date: str | None
    duration_s: float
    rated: list[Rated]
    comments: list[Comment]
    estimate: Score
    estimated: str | None  # the item that it is of, unless that is the task's total
    tips: list[Tip]
    basis: str
    steps: list[Step]
    is_predicted: bool  # some of the gestures in `steps` are
    curve: Curve | None
    simulated: bool

    def __str__(self) -> str:
        lines = [f"{self.title}: {self.task}, attempt {self.attempt}"]
        lines += ["Simulated study: nothing here is about real surgery."] * self.simulated
        lines += ["", "Raters"]
        lines += [f"  {each.title}: {each}" for each in self.rated] or [f"  {NOT_RELEASED}"]
        lines += [f"  {clock(each.time_s)} {_one_line(each.text)}" for each in self.comments]
        lines += [
            "",
            "The model's estimate" + f" of {self.estimated}" * bool(self.estimated),
            f"  {self.estimate}",
            "",
            "What to practise",
        ]
        for number, tip in enumerate(self.tips, 1):
            said = [
                tip.evidence,
                *(f'A rater: "{_one_line(text)}"' for text in tip.comments),
                tip.how,
            ]
            lines.append(f"  {number}. {tip.title} (at {clock(tip.moment[0])})")
            lines += [f"     {text}" for text in said if text]
        return "\n".join([*lines, f"  {self.basis}", "", PURPOSE])

    __repr__ = __str__


def clock(time_s: float) -> str:
    return "{}:{:02}".format(*divmod(int(time_s), 60))


def _one_line(text: str) -> str:
    """Without the characters that would steer a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
