"""How each feature goes with the ratings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def correlate_features(clips: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Spearman's `rho` of each feature with `truth`, its `p`, and the number of `clips`."""
    rows = []
    for column in columns:
        pairs = clips.reindex(columns=[column, "truth"]).dropna()
        varies = len(pairs) > 2 and pairs.nunique().min() > 1
        x, y = pairs.to_numpy(float).T
        rho, p = correlate_predictions(x, y, len(pairs)) if varies else (np.nan, np.nan)
        rows.append((column, rho, p, len(pairs)))
    return pd.DataFrame(rows, columns=["feature", "rho", "p", "clips"])


def correlate_predictions(
    truth: np.ndarray, predicted: np.ndarray, clips: int
) -> tuple[float, float]:
    """Spearman's ρ over all held-out rows, and its p for the number of different `clips`."""
    from scipy.special import stdtr

    ranks = pd.DataFrame({"truth": truth, "predicted": predicted}).rank()
    rho = ranks.corr().iloc[0, 1]
    t = abs(rho) * np.sqrt((clips - 2) / max(1e-12, 1 - rho**2))
    return rho, 2 * stdtr(clips - 2, -t)
