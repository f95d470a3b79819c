"""Where the rest of a cohort stood at each attempt, with nobody's own score in it."""

import pandas as pd

MIN_COHORT = 5
_STEPS = 20  # of the scale
COLUMNS = ["low", "middle", "high"]


def summarise_cohort(others: pd.DataFrame, scale: list[float]) -> pd.DataFrame:
    """By `attempt`, the quartiles `low, middle, high` of rows with `surgeon, attempt, score`.

    An attempt that fewer than MIN_COHORT surgeons have made is left out. A quartile of a few
    scores can be one of them, so each is rounded to a twentieth of the scale.
    """
    others = others.dropna(subset=["surgeon", "score"])
    enough = others[others.groupby("attempt")["surgeon"].transform("nunique") >= MIN_COHORT]
    scores = enough["score"].astype(float).groupby(enough["attempt"])
    table = pd.DataFrame({name: scores.quantile(i / 4) for i, name in enumerate(COLUMNS, 1)})
    step = (scale[1] - scale[0]) / _STEPS
    return (((table - scale[0]) / step).round() * step + scale[0]).round(2)
