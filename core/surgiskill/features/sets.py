"""A signal's feature sets by name, as the columns of the table that models learn from."""

from collections.abc import Sequence

import numpy as np

from surgiskill.features.channels import MEASURES, STATISTICS, measure_channels
from surgiskill.features.hands import METRICS, compute_hand_metrics
from surgiskill.signals import Signal

HANDS, CHANNELS = "hands", "channels"
_NUMBERED = ("smt", "dct", "dft", "apen", "spread")


def measure_set(signal: Signal, name: str) -> np.ndarray:
    if name == HANDS:
        return compute_hand_metrics(signal).to_numpy(float).ravel()
    if name == CHANNELS:
        return measure_channels(signal).ravel()
    from surgiskill.features.holistic import TRANSFORMERS  # scikit-learn is slow to import

    return TRANSFORMERS[name].measure(signal.values).ravel()


def name_columns(channels: Sequence[str], name: str, size: int) -> list[str]:
    """`channel.set_number` for each of a set's `size` values. SMT has windows instead."""
    if name == HANDS:
        hands = Signal(np.empty((0, len(channels))), list(channels), 1).paths()
        return [f"{hand}.{metric}" for hand in hands for metric in METRICS]
    if name == CHANNELS:
        return [f"{channel}.{measure}" for channel in channels for measure in MEASURES]
    rows = [f"window {i}" for i in range(10)] if name == "smt" else channels
    return [f"{row}.{name}_{i}" for row in rows for i in range(size // len(rows))]


def sets_behind(columns: Sequence[str]) -> list[str]:
    """The sets that some columns come from."""
    names = {column.rpartition(".")[2] for column in columns}
    numbered = [name for name in _NUMBERED if f"{name}_0" in names]
    return [CHANNELS] * bool(names & STATISTICS.keys()) + numbered
