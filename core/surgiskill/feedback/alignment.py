"""An attempt's gestures beside an example's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

Span = tuple[float, float]


@dataclass(frozen=True)
class Step:
    """A gesture's start and end in each clip. It is None in a clip that has no such step."""

    gesture: str
    own: Span | None
    example: Span | None


def align_gestures(own: pd.DataFrame, example: pd.DataFrame) -> list[Step]:
    """Pair as many gestures as their order allows. Both tables have `start_s, end_s, gesture`.

    A task repeats its gestures, so among equally good pairings the one wins whose partners are
    equally far through their clips: a second stitch goes with the second stitch.
    """
    mine, theirs = _steps(own), _steps(example)
    apart = np.abs(np.linspace(0, 1, len(mine))[:, None] - np.linspace(0, 1, len(theirs)))
    is_same = own["gesture"].to_numpy(str)[:, None] == example["gesture"].to_numpy(str)
    gains = np.where(is_same, 1 - apart / (len(mine) + 1), -np.inf)
    best = np.zeros((len(mine) + 1, len(theirs) + 1))
    for i, gain in enumerate(gains):
        best[i + 1, 1:] = np.maximum.accumulate(np.maximum(best[i, 1:], best[i, :-1] + gain))

    steps, i, j = [], len(mine), len(theirs)
    while i or j:
        if i and j and best[i, j] == best[i - 1, j - 1] + gains[i - 1, j - 1]:
            i, j = i - 1, j - 1
            steps.append(Step(*mine[i], theirs[j][1]))
        elif j and best[i, j] == best[i, j - 1]:
            j -= 1
            steps.append(Step(theirs[j][0], None, theirs[j][1]))
        else:
            i -= 1
            steps.append(Step(*mine[i], None))
    return steps[::-1]


def _steps(gestures: pd.DataFrame) -> list[tuple[str, Span]]:
    return [(row.gesture, (row.start_s, row.end_s)) for row in gestures.itertuples()]
