"""Feedback as HTML: the body of the Feedback page, and a report that stands alone."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd

from surgiskill.feedback import advice, curve, summary
from surgiskill.feedback.summary import Feedback
from surgiskill.gestures import colour_gestures

_TEMPLATES = Path(__file__).parent / "templates"
STYLE = _TEMPLATES / "feedback.css"


@dataclass(frozen=True)
class Illustration:
    """A tip's moment: a JPEG in base 64, or else the x and y of each instrument's path."""

    jpeg: str = ""
    paths: Sequence[np.ndarray] = ()

    @property
    def lines(self) -> list[np.ndarray]:
        """The paths on one scale, about the middle of a picture of 160 by 90."""
        if not (paths := [path[:: len(path) // 500 + 1] for path in self.paths if len(path)]):
            return []
        low, high = np.vstack(paths).min(axis=0), np.vstack(paths).max(axis=0)
        size = np.max((high - low) / (140, 75)) or 1
        return [((path - (low + high) / 2) / (size, -size)).round(1) for path in paths]


def render_body(feedback: Feedback, players: Sequence[str] = (), player: str = "") -> str:
    """For the page. `players` are `own` and `example`, where there is something to play."""
    return _render("feedback.html", feedback, players=players, player=player, illustrations=[])


def render_report(feedback: Feedback, illustrations: Sequence[Illustration] = ()) -> str:
    """One file with no script, which loads nothing. `illustrations` has one for each tip."""
    style = STYLE.read_text(encoding="utf-8")
    return _render("report.html", feedback, players=[], illustrations=illustrations, style=style)


def _render(name: str, feedback: Feedback, **more: object) -> str:
    gestures = [step.gesture for step in feedback.steps]
    return (
        _environment()
        .get_template(name)
        .render(vars(feedback), colours=colour_gestures(gestures), **more)
    )


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "clock": summary.clock,
        "step": advice.name_step,
        "place": _place,
        "tenth": "{:.1f}".format,
        "plain": "{:g}".format,
    }
    environment.tests["known"] = pd.notna
    environment.globals |= {
        "NOT_RELEASED": summary.NOT_RELEASED,
        "PURPOSE": summary.PURPOSE,
        "MIN_COHORT": curve.MIN_COHORT,
        "CLEAR": advice.CLEAR,
    }
    return environment


def _place(value: float, ends: Sequence[float]) -> float:
    """In percent of the way from one end to the other."""
    return round(100 * min(1, max(0, (value - ends[0]) / ((ends[1] - ends[0]) or 1))), 2)
