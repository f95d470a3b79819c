"""What errors on surgeons left out say of a model: its interval, and whether it is of use."""

import math

import numpy as np
import pandas as pd

from surgiskill.skill.model import COVERAGE

LEAST_GAIN = 0.05  # of the constant's mean absolute error
LEAST_EVIDENCE = 2.5  # standard errors


def find_margin(held_out: pd.DataFrame) -> float | None:
    """The conformal quantile of the errors, which takes nine of them."""
    errors = np.sort(np.abs(held_out["predicted"] - held_out["truth"]))
    rank = math.ceil(COVERAGE * (len(errors) + 1))
    return float(errors[rank - 1]) if rank <= len(errors) else None


def beats_constant(held_out: pd.DataFrame) -> bool:
    """Whether `predicted` errs less than `constant`, by more than shuffled ratings would allow.

    The evidence is that the model departs from the constant in the direction that the truth does.
    """
    ours, theirs = (held_out["truth"] - held_out[name] for name in ("predicted", "constant"))
    agreement = theirs * (theirs - ours)
    return bool(
        ours.abs().mean() < (1 - LEAST_GAIN) * theirs.abs().mean()
        and agreement.mean() > LEAST_EVIDENCE * agreement.sem()
    )
