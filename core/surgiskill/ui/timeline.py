"""What the highlights player draws: the curve, the gestures, the moments and the tool paths."""

import numpy as np

from surgiskill.features.hands import speed_of
from surgiskill.feedback.advice import name_tool
from surgiskill.gestures import colour_gestures, describe_gesture
from surgiskill.labels import COLOURS
from surgiskill.signals import Signal
from surgiskill.skill.experts import describe_difference
from surgiskill.skill.highlights import Highlights
from surgiskill.study.signals import Kept
from surgiskill.video.overlay import TRAIL_S

_MAX_CURVE, _MAX_PATH = 3000, 20_000  # points
_COLOURS = [COLOURS[name] for name in ("clipper", "hook", "grasper", "irrigator")]


def describe_timeline(found: Highlights) -> dict:
    """Times are the video's. An impact is drawn at the middle of its window."""
    rows, offset_s = (
        found.impacts.iloc[:: len(found.impacts) // _MAX_CURVE + 1],
        found.frames.offset_s,
    )
    middles = (rows["start_frame"] + rows["end_frame"]).to_numpy() / 2
    colours = colour_gestures(found.gestures["gesture"])
    return {
        "start_s": found.frames.times_s[0],
        "end_s": found.frames.times_s[-1],
        "times": found.time_s(middles).round(3).tolist(),
        "impacts": rows["impact"].tolist(),
        "gestures": [
            {
                "start_s": row.start_s + offset_s,
                "end_s": row.end_s + offset_s,
                "name": row.gesture,
                "words": describe_gesture(row.gesture),
                "colour": colours[row.gesture],
                "is_predicted": row.is_predicted,
            }
            for row in found.gestures.itertuples()
        ],
        "moments": [
            {
                "impact": f"{row.impact:+.2g}".replace("-", "−"),
                "time_s": float(found.time_s(row.start_frame + 0.5)),
                "text": describe_gesture(row.gesture) if row.gesture else "",
            }
            for row in found.moments().fillna("").itertuples()
        ],
        "differences": [
            {"time_s": row.start_s + offset_s + 0.5 / found.hz, "text": describe_difference(row)}
            for row in found.comparison.worst().itertuples()
        ],
    }


def describe_paths(signal: Signal, kept: Kept) -> dict:
    """The tools' x and y on one scale, for a stage of 16 by 9."""
    step, lines = -(-len(signal.values) // _MAX_PATH), []
    if paths := {name: path[::step, :2] for name, path in signal.tools().items()}:
        low, high = (end(np.vstack(list(paths.values())), axis=0) for end in (np.min, np.max))
        size = (
            1.2 * np.max((high - low) / (16, 9)) * np.array([16, -9]) if (high > low).any() else 1
        )
        names = [name_tool(name) for name in paths]
        for i, (name, path) in enumerate(zip(names, paths.values(), strict=True)):
            points = (0.5 + (path - (low + high) / 2) / size).round(3).tolist()
            colour = _COLOURS[i % len(_COLOURS)]
            number = f" {i + 1}" * (names.count(name) > 1)
            lines.append({"name": name + number, "colour": colour, "points": points})
    trail = round(TRAIL_S * signal.hz / step)
    frames = {"first": kept.frames.start, "count": len(kept.frames), "hz": kept.hz}
    return frames | {"paths": {"step": step, "trail": trail, "lines": lines}}


def describe_curves(signal: Signal) -> dict:
    """Each tool's speed from 0 to 1, or else the first channels, for every `step` frames."""
    step = -(-len(signal.values) // _MAX_PATH)
    tools = signal.tools() if len(signal.values) > 1 else {}
    series = [speed_of(path, signal.hz) for path in tools.values()] or list(signal.values.T)
    lines = []
    for values, colour in zip(series, _COLOURS, strict=False):
        low, high = np.percentile(values, [0.5, 99.5])
        heights = ((values[::step] - low) / (high - low or 1)).clip(0, 1)
        lines.append({"colour": colour, "heights": heights.round(2).tolist()})
    return {"step": step, "lines": lines}
