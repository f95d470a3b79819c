"""A signal: any number of named channels, sampled evenly."""

import hashlib
import re
from dataclasses import dataclass, replace

import numpy as np

from surgiskill import limits
from surgiskill.errors import InputError
from surgiskill.words import plain_name

_SAME_RATE = 0.01
# With one of these words in its name, an x, y, z triple is not a position.
_NOT_PLACE = re.compile(
    r"(lin)?(vel|acc|gyr|rot|ang|mag|quat|orient|grav).*|forces?|torque|euler|jerk|s2?|deg|rad"
)
_AXES = [  # left_x, x_left, x1, posx
    re.compile(r"(?P<name>.*?)(?:_|^)(?P<axis>[xyzw])(?:_(?:m|cm|mm|px))?"),
    re.compile(r"(?P<axis>[xyzw])(?:_|(?=\d))(?P<name>.+?)(?:_(?:m|cm|mm|px))?"),
    re.compile(r"(?!(?:.*_)?[avwfgmqr].$)(?P<name>.+)(?P<axis>[xyzw])"),  # but not ax or gx
]


@dataclass(frozen=True)
class Signal:
    """`values` is frame by channel, and always finite."""

    values: np.ndarray
    channels: list[str]
    hz: float

    def __repr__(self) -> str:
        size = f"{len(self.values):,} frames at {self.hz:g} Hz"
        return f"Signal of {size}, with the channels {', '.join(self.channels)}"

    @property
    def duration_s(self) -> float:
        return len(self.values) / self.hz

    def digest(self) -> str:
        """The same for the same numbers and names, however their file was written."""
        digest = hashlib.sha256("\n".join(self.channels).encode())
        digest.update(np.ascontiguousarray(self.values).data)
        return digest.hexdigest()

    def at_rate(self, hz: float) -> Signal:
        """Resampled along straight lines, unless the rate is the same within 1%."""
        if abs(hz / self.hz - 1) < _SAME_RATE:
            return self
        count, place = self.values.size * hz / self.hz, f"The signal at {hz:g} Hz"
        limits.check_count(place, count, limits.SIGNAL_VALUES, "values")
        places = np.arange(0, len(self.values) - 1 + 1e-9, self.hz / hz)
        columns = [np.interp(places, np.arange(len(each)), each) for each in self.values.T]
        return replace(self, values=np.column_stack(columns), hz=hz)

    def paths(self) -> dict[str, np.ndarray]:
        """The positions among the channels, such as `left_x, left_y, left_z`, by their name."""
        axes: dict[str, dict[str, int]] = {}
        for i, channel in enumerate(self.channels):
            matches = (pattern.fullmatch(plain_name(channel)) for pattern in _AXES)
            if match := next(filter(None, matches), None):
                axes.setdefault(match["name"] or "tool", {})[match["axis"]] = i
        return {
            name: self.values[:, [found[axis] for axis in sorted(found)]]
            for name, found in axes.items()
            if "".join(sorted(found)) in ("xy", "xyz")
            and not any(map(_NOT_PLACE.fullmatch, name.split("_")))
        }

    def tools(self) -> dict[str, np.ndarray]:
        """The paths to show: a robot's instruments, without the hands that steer them."""
        paths = self.paths()
        return {name: paths[name] for name in paths if name.startswith("slave")} or paths


def check_hz(hz: float) -> None:
    if not 0 < hz <= (most := limits.SIGNAL_HZ):
        raise InputError(f"A signal's rate is above 0 and at most {most:,} Hz, not {hz:g}.")


def need_frames(values: np.ndarray, frames: int, method: str) -> None:
    if len(values) < frames:
        raise InputError(f"it has {len(values)} frames, and {method} needs {frames}")
