"""How well a clip can be measured, and why it is too poor for a score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from surgiskill.features.motion import CAMERA_UNKNOWN
from surgiskill.features.trajectories import MIN_FOUND_SHARE
from surgiskill.track.poses import BLANK, HIDDEN, camera_speed
from surgiskill.track.sides import each_instrument
from surgiskill.words import count

MIN_LIGHT = 0.12
MIN_SHARPNESS = 0.24  # a blur of about 0.7% of the picture's width
MAX_FAULT_SHARE = 0.5  # of the samples, for each fault
MAX_CAMERA_MOTION = 0.5  # pictures a second


@dataclass(frozen=True)
class Quality:
    """Shares are of the clip's samples. What needs pictures is None for boxes alone."""

    samples: int
    found_share: float
    found: dict[str, float]
    light: float | None = None
    sharpness: float | None = None
    dark_share: float | None = None
    blurred_share: float | None = None
    hidden_share: float | None = None
    camera_known_share: float | None = None
    camera_motion: float | None = None
    cuts: int | None = None

    def __str__(self) -> str:
        parts = [f"An instrument was found on {self.found_share:.0%} of the samples."]
        if self.camera_known_share is None:
            parts.append(f"{CAMERA_UNKNOWN.capitalize()}: there are no pictures.")
        for fault, share in self._faults():
            if share >= 0.005:
                parts.append(f"{fault.capitalize()} on {share:.0%}.")
        if self.cuts:
            parts.append(f"It has {count(self.cuts, 'cut')}.")
        if reason := self.why_too_poor():
            parts.append(f"Too poor to score: {reason}.")
        return " ".join(parts)

    __repr__ = __str__

    def why_too_poor(self, instruments: Sequence[str] = ()) -> str | None:
        """Why the clip gets no score from a model of these instruments, if there is a reason."""
        for fault, share in self._faults():
            if share > MAX_FAULT_SHARE:
                return f"{fault} on {share:.0%} of its samples"
        if self.camera_motion and self.camera_motion > MAX_CAMERA_MOTION:
            return f"its camera moves too fast: {self.camera_motion:.2f} pictures a second"
        shares = {f"the {name.replace('_', ' ')}": self.found.get(name, 0) for name in instruments}
        for name, share in (shares or {"an instrument": self.found_share}).items():
            if share < MIN_FOUND_SHARE:
                return f"{name} was found on only {share:.0%} of its samples"
        return None

    def _faults(self) -> list[tuple[str, float]]:
        known = 1 if self.camera_known_share is None else self.camera_known_share
        return [
            ("it is too dark", self.dark_share or 0),
            ("it shows a dissolve or no tissue", self.hidden_share or 0),
            ("it is blurred or featureless", self.blurred_share or 0),
            (CAMERA_UNKNOWN, 1 - known),
        ]


def measure_quality(tracks: pd.DataFrame, camera: pd.DataFrame | None, samples: int) -> Quality:
    found = {name: min(1.0, int(own.sum()) / samples) for name, own in each_instrument(tracks)}
    found_share = min(1.0, tracks["sample"].nunique() / samples)
    if camera is None:
        return Quality(samples, found_share, found)
    speed, is_hidden = camera_speed(camera)[1:], camera["view"].isin(HIDDEN)
    is_known = ~np.isnan(speed)
    is_blurred = (camera["sharpness"] < MIN_SHARPNESS) | (camera["view"] == BLANK)
    return Quality(
        samples,
        found_share,
        found,
        light=float(camera["light"].median()),
        sharpness=float(camera["sharpness"].median()),
        dark_share=float((camera["light"] < MIN_LIGHT).mean()),
        blurred_share=float((is_blurred & ~is_hidden).mean()),
        hidden_share=float(is_hidden.mean()),
        camera_known_share=float(is_known.mean()) if is_known.size else 0.0,
        camera_motion=float(speed[is_known].mean()) if is_known.any() else None,
        cuts=max(0, camera["scene"][~is_hidden].nunique() - 1),
    )
