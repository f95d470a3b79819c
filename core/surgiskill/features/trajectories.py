"""Instruments' paths in even steps, so that what is built for kinematics serves video too."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from surgiskill.errors import InputError
from surgiskill.signals import Signal
from surgiskill.track.poses import place_boxes
from surgiskill.track.sides import each_instrument, pair_of
from surgiskill.track.smoothing import drag, smooth

MIN_KNOWN_SHARE = 0.5  # of an instrument's steps, for its path to count as steady
MIN_FOUND_SHARE = 0.2  # of a clip's samples, for an instrument to be worth measuring


@dataclass(frozen=True)
class Trajectory:
    """One instrument, in its own lengths, as x + iy. The path is the picture's unless `is_steady`.

    It was at `points` on the samples `seen`, and took `steps` to the samples `stepped`. A step
    over samples on which it was missed is divided among them.
    """

    seen: np.ndarray
    points: np.ndarray
    stepped: np.ndarray
    steps: np.ndarray
    hz: float
    is_steady: bool

    @property
    def speed(self) -> np.ndarray:
        return np.abs(self.steps) * self.hz

    def speeds_beside(self, other: Trajectory) -> tuple[np.ndarray, np.ndarray]:
        """Both speeds, on the steps that both have."""
        _, own, theirs = np.intersect1d(self.stepped, other.stepped, return_indices=True)
        return self.speed[own], other.speed[theirs]


def find_trajectories(tracks: pd.DataFrame) -> dict[str, Trajectory]:
    """The trajectory of each instrument that took a step."""
    tracks = tracks.sort_values(["track_id", "sample"])
    span, elapsed = tracks.groupby("track_id")[["sample", "time_s"]].diff().to_numpy(float).T
    samples, scenes = tracks["sample"].to_numpy(), tracks["scene"].to_numpy()
    steady = tracks["steady_x"].to_numpy(float) + 1j * tracks["steady_y"].to_numpy(float)
    is_known = tracks["steady_speed_per_s"].notna().to_numpy()
    centres, lengths = place_boxes(tracks, 1, 1)  # the picture's size cancels out
    found = {}
    for name, own in each_instrument(tracks):
        if not (moved := own & ~np.isnan(span)).any():
            continue
        hz = span[moved].sum() / elapsed[moved].sum()
        if is_steady := bool(is_known[moved].mean() >= MIN_KNOWN_SHARE):
            points, moved = steady, moved & is_known
        else:
            whole = tracks["track_id"].isin(tracks["track_id"][own]).to_numpy()
            points = np.full(len(tracks), np.nan, complex)
            points[whole] = _follow(centres[whole] / np.median(lengths[own]), elapsed[whole])
        seen, moved = (_in_time(rows, samples) for rows in (own & ~np.isnan(points), moved))
        spans = span[moved].astype(int)
        steps = np.repeat((points[moved] - points[moved - 1]) / spans, spans)
        stepped = np.repeat(samples[moved] - spans.cumsum(), spans) + np.arange(spans.sum()) + 1
        jumps = np.diff(points[seen], prepend=0) * (
            np.diff(scenes[seen], prepend=scenes[seen[0]]) != 0
        )
        found[name] = Trajectory(
            samples[seen], points[seen] - jumps.cumsum(), stepped, steps, hz, is_steady
        )
    return found


def _follow(centres: np.ndarray, elapsed_s: np.ndarray) -> np.ndarray:
    """Tracks without their jitter, as the steady ones are."""
    is_first = np.isnan(elapsed_s)
    steps = np.diff(smooth(centres, elapsed_s), prepend=0)
    travelled = np.nancumsum(drag(np.where(is_first, np.nan, steps)))
    return travelled + (centres - travelled)[is_first][is_first.cumsum() - 1]


def _in_time(mask: np.ndarray, samples: np.ndarray) -> np.ndarray:
    return np.flatnonzero(mask)[np.argsort(samples[mask], kind="stable")]


def list_samples(duration_s: float, rate_hz: float) -> np.ndarray:
    return np.arange(max(1, math.ceil(duration_s * rate_hz - 0.01)))


def often_seen(found: dict[str, Trajectory], samples: int) -> list[str]:
    return [name for name in found if len(found[name].seen) >= MIN_FOUND_SHARE * samples]


def make_signal(
    tracks: pd.DataFrame,
    duration_s: float,
    rate_hz: float,
    instruments: Sequence[str] | None = None,
) -> Signal:
    """The channels `name_x` and `name_y` for each instrument, with a frame for each sample.

    Gaps are straight lines, a path stands still before and after it is seen, and nothing jumps
    at a cut. The default is the instruments that are often seen, with a pair in place of its label.
    """
    found, samples = find_trajectories(tracks), list_samples(duration_s, rate_hz)
    if instruments is None:
        often = often_seen(found, len(samples))
        instruments = [name for name in often if not any(pair_of(each, [name]) for each in often)]
    if not instruments:
        raise InputError("no instrument was followed for long enough to have a path")
    if missing := [name for name in instruments if name not in found]:
        raise InputError(f"the {missing[0].replace('_', ' ')} was not followed, so it has no path")
    paths = [np.interp(samples, found[name].seen, found[name].points) for name in instruments]
    channels = [f"{name}_{axis}" for name in instruments for axis in "xy"]
    return Signal(np.column_stack(paths).view(float), channels, rate_hz)
