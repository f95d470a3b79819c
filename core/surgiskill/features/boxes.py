"""An instrument's boxes as the channels of a signal, measured as those of kinematics are."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from surgiskill.features.channels import COURSE, MEASURES, measure_channels
from surgiskill.features.trajectories import find_trajectories, list_samples, often_seen
from surgiskill.signals import Signal
from surgiskill.track.sides import each_instrument

# Its steady path, in its own lengths; then its box's centre and size, in shares of the picture.
AXES = ("x", "y", "picture x", "picture y", "width", "height")


def name_channels(instruments: Iterable[str]) -> list[str]:
    """With a space, which no sensor's channel has."""
    return [f"{instrument} {axis}" for instrument in instruments for axis in AXES]


def name_measures(instruments: Iterable[str]) -> list[str]:
    return [f"{channel}.{name}" for channel in name_channels(instruments) for name in MEASURES]


def measure_boxes(
    tracks: pd.DataFrame, size: tuple[int, int], duration_s: float, rate_hz: float
) -> dict[str, np.ndarray]:
    """The values of `name_measures` for each instrument that is often seen. Gaps are bridged."""
    if len(samples := list_samples(duration_s, rate_hz)) < len(COURSE):
        return {}
    tracks = tracks.sort_values("sample")
    paths, rows, measured = find_trajectories(tracks), dict(each_instrument(tracks)), {}
    seen, x, y, x1, y1, x2, y2 = tracks[["sample", "x", "y", "x1", "y1", "x2", "y2"]].to_numpy().T
    boxes = x, y, (x2 - x1) / size[0], (y2 - y1) / size[1]
    for name in often_seen(paths, len(samples)):
        path, own = np.interp(samples, paths[name].seen, paths[name].points), rows[name]
        rest = [np.interp(samples, seen[own], each[own]) for each in boxes]
        signal = Signal(np.column_stack([path.real, path.imag, *rest]), list(AXES), rate_hz)
        measured[name] = measure_channels(signal).ravel()
    return measured
