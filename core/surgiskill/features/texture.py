"""Sequential motion texture: how a signal's frames resemble each other, window by window."""

import numpy as np
from scipy.special import entr

STATISTICS = [
    *("autocorrelation", "contrast", "correlation", "cluster_prominence", "cluster_shade"),
    *("dissimilarity", "energy", "entropy", "homogeneity", "inverse_difference"),
    *("maximum_probability", "variance", "sum_average", "sum_variance", "sum_entropy"),
    *("difference_variance", "difference_entropy", "information_1", "information_2"),
    "inverse_difference_normalised",
]
MAX_WINDOW = 1024  # frames; a longer window is thinned evenly, as its matrix grows with the square


def motion_texture(values: np.ndarray, windows: int, levels: int) -> np.ndarray:
    """Window by statistic.

    Channels are standardised. The kernel is exp(-d²/m), where m is the window's mean d².
    """
    spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)
    rows = []
    for part in np.array_split(values, windows):
        part = part[:: -(-len(part) // MAX_WINDOW)]
        part = (part - part[0]) / spread
        squares = (part**2).sum(axis=1)
        distances = (squares[:, None] - 2 * part @ part.T + squares).clip(0)
        kernel = np.exp(distances / -(distances.mean() or 1))
        grey = (kernel * levels).astype(np.uint16).clip(0, levels - 1)
        pairs = (grey[:-1] * levels + grey[1:]).ravel()
        counts = np.bincount(pairs, minlength=levels**2).reshape(levels, levels)
        rows.append(_statistics((counts + counts.T) / (2 * counts.sum())))
    return np.array(rows)


def _statistics(p: np.ndarray) -> list[float]:
    """Of a symmetric co-occurrence matrix, with grey levels from 1."""
    i, j = np.indices(p.shape) + 1
    gap, mean = np.abs(i - j), (p * i).sum()
    variance, centred = (p * (i - mean) ** 2).sum(), i + j - 2 * mean
    sums, gaps = (np.bincount(index.ravel(), p.ravel()) for index in (i + j, gap))
    entropy, marginal = entr(p).sum(), entr(p.sum(axis=0)).sum()
    shared = max(0, 2 * marginal - entropy)
    return [
        (p * i * j).sum(),
        (p * gap**2).sum(),
        (p * (i - mean) * (j - mean)).sum() / variance if variance else 1,
        (p * centred**4).sum(),
        (p * centred**3).sum(),
        (p * gap).sum(),
        (p**2).sum(),
        entropy,
        (p / (1 + gap**2)).sum(),
        (p / (1 + gap)).sum(),
        p.max(),
        variance,
        2 * mean,
        (p * centred**2).sum(),
        entr(sums).sum(),
        (p * gap**2).sum() - (p * gap).sum() ** 2,
        entr(gaps).sum(),
        -shared / marginal if marginal else 0,
        np.sqrt(1 - np.exp(-2 * shared)),
        (p / (1 + gap / len(p))).sum(),
    ]
