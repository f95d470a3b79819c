"""Which of a signal's channels belong together, going by their names."""

import re
from collections.abc import Sequence

import numpy as np

from surgiskill.signals import Signal
from surgiskill.words import plain_name


def find_paths(channels: Sequence[str]) -> dict[str, np.ndarray]:
    """The columns of each position."""
    numbers = Signal(np.arange(len(channels))[None], list(channels), 1)
    return {name: row[0] for name, row in numbers.paths().items()}


def group_channels(channels: Sequence[str]) -> np.ndarray:
    """A number for each channel, shared by the axes of one quantity or the cells of one matrix."""
    stems = [re.sub(r"_?[xyzw]$|_[1-4]{2}$", "_", plain_name(name)) for name in channels]
    for name, columns in find_paths(channels).items():
        for column in columns:
            stems[column] = f"path {name}"
    return np.unique(stems, return_inverse=True)[1]
