"""What is known of a track so far, and how well a new box would go on with it."""

import math
from collections import defaultdict
from typing import NamedTuple

MEMORY_S = 1.0  # an instrument unseen for longer starts a new track,
LONGEST_MEMORY_S = 2.0  # unless its shaft is seen to come from the same side
_NEW_TRACK_COST = 11.0  # costs are negative logarithms of odds
_MAX_MISS = 6  # times the usual one, which is 0.06 of the picture at 5 Hz
_MOMENTUM_S = 0.2  # how long a movement is expected to go on
_HABIT_S = 1.5  # how long a track's size and looks are remembered
_COVERED_S = 3.0  # a track cannot live longer than this on covered boxes alone


class Sighting(NamedTuple):
    """One box, in the units of `place_boxes`, with its picture's pose.

    `entry` points along the shaft, and is from 0 to 1 long as that is clear.
    """

    time_s: float
    centre: complex
    length: float
    turn: complex
    shift: complex
    entry: complex
    shaft_light: float
    label: str
    score: float
    covered: bool


class Trail:
    """A track's state. It is kept in the scene's first picture, where the camera cannot move it."""

    def __init__(self, seen: Sighting, rate_hz: float) -> None:
        self._unbroken_s = 1.5 / rate_hz
        self._memory_s = (max(1, round(MEMORY_S * rate_hz)) + 1.5) / rate_hz
        self._last, self._velocity, self._count = seen, 0j, 0
        self._size, self._entry, self._light = 0.0, 0j, 0.0
        self._votes: dict[str, float] = defaultdict(float)
        self._uncovered_s = -math.inf
        self.add(seen)

    def add(self, seen: Sighting) -> None:
        if gap_s := seen.time_s - self._last.time_s:
            velocity = (_place(seen) - _place(self._last)) / gap_s
            self._velocity += (velocity - self._velocity) * (1 - math.exp(-gap_s / 0.12))
        self._last, self._count = seen, self._count + 1
        share = max(1 / self._count, min(gap_s, 0.2) / _HABIT_S)
        self._size += (_log_size(seen) - self._size) * share
        self._entry += (_entry(seen) - self._entry) * share
        self._light += (seen.shaft_light - self._light) * share
        self._votes[seen.label] += seen.score
        if not seen.covered:
            self._uncovered_s = seen.time_s

    def expect(self, now: Sighting) -> complex:
        """Where the instrument should be in another sighting's picture."""
        gap_s = now.time_s - self._last.time_s
        onwards = self._velocity * _MOMENTUM_S * (1 - math.exp(-gap_s / _MOMENTUM_S))
        return now.turn * (_place(self._last) + onwards) + now.shift

    def gain(self, seen: Sighting) -> float:
        """How much better the box fits this track than a new one, or 0."""
        gap_s = seen.time_s - self._last.time_s
        clarity = abs(self._entry) * abs(seen.entry)
        agreement = (self._entry.conjugate() * _entry(seen)).real
        if self._uncovered_s == -math.inf or (gap_s > self._memory_s and agreement < 0.3):
            return 0
        if seen.covered and (self._count < 3 or seen.time_s - self._uncovered_s > _COVERED_S):
            return 0
        spread = 0.015 + 0.1 * math.sqrt(gap_s)
        miss = abs(seen.centre - self.expect(seen)) / spread
        if miss > _MAX_MISS:
            return 0
        unlike = 1 - self._votes.get(seen.label, 0) / sum(self._votes.values())
        cost = (
            2 * math.log(1 + miss**2)
            + 2 * math.log(spread / 0.06)
            + min(abs(_log_size(seen) - self._size) / 0.3, 3)
            + 3 * unlike * seen.score
            + 2.1 * clarity
            - 3.5 * agreement
            + clarity * min(abs(seen.shaft_light - self._light) / 0.15, 2)
            - 5 * (gap_s < self._unbroken_s and not seen.covered) * math.exp(-(miss**2) / 4)
            + 2 * seen.covered
            + 2 / self._count
        )
        return max(0, _NEW_TRACK_COST - cost)


def _place(seen: Sighting) -> complex:
    return (seen.centre - seen.shift) / seen.turn


def _log_size(seen: Sighting) -> float:
    return math.log(max(seen.length, 1e-9) / abs(seen.turn))


def _entry(seen: Sighting) -> complex:
    return seen.entry * abs(seen.turn) / seen.turn
