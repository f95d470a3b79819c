"""The things most worth practising, in plain words, each with its evidence and its moment."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from surgiskill.feedback.alignment import Span
from surgiskill.feedback.rated import Comment
from surgiskill.gestures import describe_gesture
from surgiskill.words import plain_name

TIPS = 3
WORTH_SAYING, CLEAR = 1.0, 2.0  # robust z
_AROUND_S = 1.5  # a rater pauses a little after what they have seen
# For each measure: what to practise, and how.
_WORDS = {
    "time": (
        "take less time",
        "Plan the next move before you make it. Speed comes from that, not from rushing.",
    ),
    "path": ("move more directly", "Look at the target first, then go there by the shortest way."),
    "smoothness": (
        "move more smoothly",
        "Make one even movement, with fewer corrections on the way.",
    ),
    "repeats": (
        "get it right first time",
        "Line up before you commit, so that one attempt is enough.",
    ),
    "movements": (
        "use fewer movements",
        "Join small stops and starts into one deliberate movement.",
    ),
    "pauses": ("keep the work flowing", "Know your next step before you finish this one."),
    "spread": ("stay closer to the work", "Keep the tip near its target between moves."),
    "turns": ("change direction less", "Slow down as you arrive, so that you need not go back."),
}
_AGAIN = [  # in place of a `how` that an earlier tip has
    "Rehearse this step by itself, slowly at first.",
    "Do this step several times in a row, and then the whole task again.",
]


@dataclass(frozen=True)
class Tip:
    """`moment` is a start and end in the clip. `source` is gesture, motion, model or comment.

    `value` and `typical` are the trainee's measure and the experts'. `impact` is
    what the moment cost in the model's points, and `comments` are what raters said during it.
    """

    title: str
    evidence: str
    how: str
    moment: Span
    source: str
    unusual: float = 0
    value: float | None = None
    typical: float | None = None
    gesture: str | None = None
    is_predicted: bool = False
    impact: float | None = None
    comments: list[str] = field(default_factory=list)


def name_step(gesture: str) -> str:
    """A gesture in words alone."""
    words = describe_gesture(gesture).removeprefix(f"{gesture} ")
    return words[:1].upper() + words[1:]


def gesture_tip(row: Any) -> Tip:
    """From a row of differences from the experts' same gesture, timed from the clip's start."""
    value, typical = abs(row.value), abs(row.typical)
    evidence = {
        "time": f"This step took you {value:.1f} s. "
        f"Experts usually take {row.low:.1f} to {row.high:.1f} s.",
        "path": f"In this step your instruments travelled {_times(value, typical)} "
        "as far as an expert's.",
        "smoothness": f"Your movement in this step had a roughness of {value:.1f}. "
        f"For experts it is about {typical:.1f}, and lower is smoother.",
        "repeats": f"You had to redo this step {_often(value)}. "
        + (
            f"Experts usually do so {_often(typical)}."
            if round(typical)
            else "Most experts do not."
        ),
    }[row.measure]
    action, how = _WORDS[row.measure]
    title, moment = f"{name_step(row.gesture)}: {action}", (row.start_s, row.end_s)
    tip = Tip(title, evidence, how, moment, "gesture", row.unusual, value, typical)
    return replace(tip, gesture=row.gesture, is_predicted=bool(row.is_predicted))


def motion_tip(row: Any, moment: Span) -> Tip:
    """From a row of `compare_motion`."""
    value, typical, tool = row.value, row.typical, f"Your {name_tool(row.instrument)}"
    evidence = {
        "time": f"The task took you {value:.0f} s. Experts usually take {typical:.0f} s.",
        "path": f"{tool} travelled {_times(value, typical)} as far as an expert's.",
        "movements": f"{tool} stopped and started {_often(value)}. "
        f"An expert's usually does so {_often(typical)}.",
        "pauses": f"{tool} stood still for {value:.0%} of the time. "
        f"For experts it is about {typical:.0%}.",
        "spread": f"{tool} ranged {_times(value, typical)} as widely as an expert's.",
        "turns": f"{tool} turned sharply on {value:.0%} of its moves. "
        f"For experts it is about {typical:.0%}.",
    }[row.measure]
    action, how = _WORDS[row.measure]
    return Tip(action.capitalize(), evidence, how, moment, "motion", row.unusual, value, typical)


def model_tip(moment: Span, impact: float) -> Tip:
    evidence = "Of all the moments in this attempt, the model marks this one down the most."
    how = "Watch it slowly, and look for a wasted or repeated movement."
    return Tip("Look again at this moment", evidence, how, moment, "model", impact=impact)


def choose_tips(
    measured: Sequence[Tip],
    comments: Sequence[Comment],
    duration_s: float,
    worst: Tip | None = None,
) -> list[Tip]:
    """Up to three: clear differences, then small ones, the model's `worst` moment, and comments.

    A gesture's difference beats the whole clip's, since it says where to look. One that a rater or
    the model also marked counts for more.
    """

    def during(tip: Tip) -> list[Comment]:
        start_s, end_s = tip.moment
        return [each for each in comments if start_s <= each.time_s <= end_s + _AROUND_S]

    def order(tip: Tip) -> tuple:
        support = bool(during(tip)) + (tip.impact is not None)
        return tip.unusual < CLEAR, tip.source != "gesture", -tip.unusual - support

    tips: list[Tip] = []
    for tip in sorted((tip for tip in measured if tip.unusual >= WORTH_SAYING), key=order):
        if tip.source == "gesture" or tip.how not in [earlier.how for earlier in tips]:
            tips.append(tip)
    if worst and not any(_overlap(worst.moment, tip.moment) for tip in tips):
        tips.append(worst)
    tips, left = tips[:TIPS], list(comments)
    for i, tip in enumerate(tips):
        how = _AGAIN[i - 1] if tip.how in [earlier.how for earlier in tips[:i]] else tip.how
        said = [each.text for each in during(tip) if each in left]
        tips[i] = replace(tip, how=how, comments=said)
        left = [each for each in left if each not in during(tip)]
    return [*tips, *(_comment_tip(each, duration_s) for each in left)][:TIPS]


def _comment_tip(comment: Comment, duration_s: float) -> Tip:
    moment = max(0, comment.time_s - 2 * _AROUND_S), min(duration_s, comment.time_s + _AROUND_S)
    title, how = "Look at what a rater marked", "Watch the moment with their words in mind."
    return Tip(title, "", how, moment, "comment", comments=[comment.text])


def _overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def name_tool(name: str) -> str:
    """`master_left` is the left hand, and `robot_left` the left instrument.

    A `slave` gets no side: in JIGSAWS, the right hand steers the one that is called left.
    """
    words = plain_name(name).split("_")
    sides = [word for word in words if word in ("left", "right") and "slave" not in words]
    rest = [word for word in words if word not in ("left", "right", "slave", "robot", "")]
    return " ".join([*sides, *(rest or ["instrument"])]).replace("master", "hand")


def _times(value: float, typical: float) -> str:
    return f"{value / typical:.1f} times" if typical else "many times"


def _often(times: float) -> str:
    return {1: "once", 2: "twice"}.get(round(times), f"{times:.0f} times")
