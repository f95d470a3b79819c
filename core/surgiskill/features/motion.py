"""The motion features of Lavanchy et al. (2021) and their steady forms, for every instrument."""

import json
from collections.abc import Collection

import numpy as np
import pandas as pd

from surgiskill.features.hands import METRICS, coordination, economy, measure_speed
from surgiskill.features.trajectories import Trajectory, find_trajectories
from surgiskill.labels import BAG, PAPER_INSTRUMENT
from surgiskill.track.sides import SIDES, each_instrument, pair_of

# Each feature with its unit. "Pictures" are fractions of the picture's width and height.
FEATURES = {
    "count": "samples",
    "distance": "pictures",
    "centroid_x": "picture widths",
    "centroid_y": "picture heights",
    "radius_66": "pictures",
    "radius_99": "pictures",
    "direction_change": "share of turns",
    "longest_constant_direction": "pictures",
    "position_change_1": "share of steps",
    "position_change_10": "share of steps",
}
# "Lengths" are the instrument's own: the longer side of its box.
STEADY_FEATURES = {
    "steady_distance": "lengths",
    "steady_radius_66": "lengths",
    "steady_radius_99": "lengths",
    "steady_direction_change": "share of turns",
    "steady_longest_constant_direction": "lengths",
    "steady_position_change_1": "share of steps",
    "steady_position_change_10": "share of steps",
    "camera_motion": "pictures/s",
}
HAND_FEATURES = {
    "mean_speed": "lengths/s",
    "movements": METRICS["movements"],
    "idle_share": "share of steps",
    "sparc": METRICS["sparc"],
    "log_dimensionless_jerk": METRICS["log_dimensionless_jerk"],
    "economy": "1 is straight",
    "coordination": "correlation",
}
ALL_FEATURES = FEATURES | STEADY_FEATURES | HAND_FEATURES
CAMERA_UNKNOWN = "camera motion unknown"
_LENGTHS_A_PICTURE = 5  # turns the paper's 1% and 10% of the picture into lengths
_MIN_STEPS = 4
_ROUNDING = 1e-9


def compute_features(tracks: pd.DataFrame) -> pd.DataFrame:
    """A row for each label, and for each side of a pair, with ALL_FEATURES and `reason`.

    Only `primary` boxes count for a label, and a step always leads from a box to the next of its
    own track, so no distance crosses a gap between tracks. What cannot be measured is NaN, and
    `reason` says why. Without any track there is one such row, for the clipper.
    """
    tracks = tracks.sort_values(["track_id", "sample"])
    span = tracks.groupby("track_id")["sample"].diff().to_numpy(float)
    raw, steady = (
        tracks[x].to_numpy(float) + 1j * tracks[y].to_numpy(float)
        for x, y in (("x", "y"), ("steady_x", "steady_y"))
    )
    raw_steps, steady_steps = np.diff(raw, prepend=0), np.diff(steady, prepend=0)
    steady_span = np.where(tracks["steady_speed_per_s"].notna(), span, np.nan)
    ids, trajectories = tracks["track_id"].to_numpy(), find_trajectories(tracks)
    rows: dict[str, dict] = {}
    for name, own in each_instrument(tracks):
        if name not in trajectories:
            seen = "on one sample only" if own.sum() == 1 else "only on samples that do not link"
            rows[name] = {"reason": f"found {seen}, so no motion can be measured"}
            continue
        row = _measure(raw_steps[own], span[own], ids[own], 1) | _spread(raw[own])
        row |= {
            "count": own.sum(),
            "centroid_x": raw[own].real.mean(),
            "centroid_y": raw[own].imag.mean(),
        }
        if trajectories[name].is_steady:
            placed = own & ~np.isnan(steady)
            values = _measure(
                steady_steps[own], steady_span[own], ids[own], _LENGTHS_A_PICTURE
            ) | _spread(steady[placed], tracks["scene"].to_numpy()[placed])
            row |= {f"steady_{feature}": value for feature, value in values.items()}
            row["camera_motion"] = tracks["camera_speed_per_s"][own].mean()
        row |= _measure_hand(name, trajectories)
        rows[name] = row | {"reason": _explain(row)}
    rows = rows or {PAPER_INSTRUMENT: {"reason": "no instrument was found"}}
    table = pd.DataFrame.from_dict(rows, orient="index").reindex(columns=[*ALL_FEATURES, "reason"])
    return table.rename_axis("label")


def _measure(steps: np.ndarray, span: np.ndarray, ids: np.ndarray, picture: float) -> dict:
    """What the steps say. One whose `span` of samples is NaN is left out, and ends a stretch."""
    known = ~np.isnan(span)
    runs = np.cumsum(~known | (np.diff(ids, prepend=0) != 0))[known]
    steps, lengths, span = steps[known], np.abs(steps[known]), span[known]
    moving = lengths > _ROUNDING  # a step of no length has no direction
    moves, joined = steps[moving], np.diff(runs[moving]) == 0
    turns = np.abs(np.angle(moves[1:] / moves[:-1])) >= np.pi / 4 - _ROUNDING
    stretch = np.cumsum([0, *(turns | ~joined)])[: len(moves)]
    return {
        "distance": lengths.sum(),
        "direction_change": turns[joined].mean() if joined.any() else np.nan,
        "longest_constant_direction": np.bincount(stretch, np.abs(moves)).max(initial=0),
        "position_change_1": np.mean(lengths / span >= 0.01 * picture - _ROUNDING),
        "position_change_10": np.mean(lengths / span >= 0.10 * picture - _ROUNDING),
    }


def _spread(points: np.ndarray, scenes: np.ndarray | None = None) -> dict:
    """The radii about the centroid, or about each scene's: steady places of two do not compare."""
    centroids = (
        points.mean()
        if scenes is None
        else pd.Series(points).groupby(scenes).transform("mean").to_numpy()
    )
    radius_66, radius_99 = np.percentile(np.abs(points - centroids), [66, 99])
    return {"radius_66": radius_66, "radius_99": radius_99}


def _measure_hand(name: str, trajectories: dict[str, Trajectory]) -> dict:
    """The metrics of kinematics."""
    own = trajectories[name]
    if len(own.steps) < _MIN_STEPS:
        return {}
    row = measure_speed(own.speed, own.hz)
    row["economy"] = economy(np.column_stack([own.steps.real, own.steps.imag]))
    speeds = [trajectories[a].speeds_beside(trajectories[b]) for a, b in _hands(name, trajectories)]
    longest = max(speeds, key=lambda both: len(both[0]), default=None)
    if longest and len(longest[0]) >= 2 * _MIN_STEPS:
        row["coordination"] = coordination(*longest)
    return row


def _hands(name: str, names: Collection[str]) -> list[tuple[str, str]]:
    """What may be the two hands: the sides of the instrument's pair, or else it and any other."""
    label = pair_of(name, names) or name
    left, right = (f"{label}_{side}" for side in SIDES)
    if left in names and right in names:
        return [(left, right)]
    others = [each for each in names if each not in (label, BAG) and not pair_of(each, names)]
    return [(name, other) for other in others]


def _explain(row: dict) -> str | None:
    def lacks(name: str) -> bool:
        return pd.isna(row.get(name, np.nan))

    is_steady, is_long = not lacks("steady_distance"), not lacks("mean_speed")
    reasons = {
        f"{CAMERA_UNKNOWN}, so there are no steady features": not is_steady,
        "direction_change needs two moves in one track": lacks("direction_change")
        or (is_steady and lacks("steady_direction_change")),
        f"speed and smoothness need {_MIN_STEPS} steps": not is_long,
        "smoothness and economy need a speed that changes": is_long and lacks("sparc"),
        "coordination needs a second instrument, and both to move": is_long
        and lacks("coordination"),
    }
    return "; ".join(reason for reason, holds in reasons.items() if holds) or None


def features_as_dict(features: pd.DataFrame) -> dict[str, dict]:
    """Each row by its name: missing is None, and `reason` is there only then."""
    result = {}
    for label, row in features.to_dict("index").items():
        values = {name: None if pd.isna(row[name]) else row[name] for name in ALL_FEATURES}
        for name in ("count", "movements"):
            values[name] = None if pd.isna(row[name]) else int(row[name])
        result[str(label)] = values | ({} if pd.isna(row["reason"]) else {"reason": row["reason"]})
    return result


def features_as_json(features: pd.DataFrame) -> str:
    """The text of features.json, in which a pair's `left` and `right` are inside its label."""
    result = features_as_dict(features)
    for name in list(result):
        if label := pair_of(name, result):
            result[label][name.removeprefix(f"{label}_")] = result.pop(name)
    return json.dumps(result, indent=2) + "\n"
