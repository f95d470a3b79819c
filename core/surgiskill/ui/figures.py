"""Plotly figures. Each takes tables and gives a figure; people's text in them is escaped."""

from html import escape
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from surgiskill.features.hands import METRICS
from surgiskill.features.motion import ALL_FEATURES
from surgiskill.labels import colour_of
from surgiskill.track.sides import LEFT

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#888888"
_MAX_POINTS = 5000  # above this, lines are drawn with WebGL
_MAX_CLIPS = 1000  # in a scatter plot: more only take longer to draw
SPEEDS = {"speed_per_s": "speed (pictures/s)", "steady_speed_per_s": "speed (lengths/s)"}


class Window(NamedTuple):
    """The columns that hold a path, and the ranges in which to draw it."""

    x: str
    y: str
    across: tuple[float, float]
    down: tuple[float, float]
    aspect: float


def feature_title(column: str, *, unit: bool = False) -> str:
    """`clipper.radius_66` is `clipper radius 66`."""
    if column == "duration_s":
        return "clip length (s)" if unit else "clip length"
    label, _, feature = column.rpartition(".")
    units = ALL_FEATURES | METRICS
    title = escape(f"{label} {feature}".replace("_", " ")).strip()
    return f"{title} ({units[feature]})" if unit and feature in units else title


def make_figure(traces: list, x: str, y: str, height: int = 320, **layout: object) -> go.Figure:
    base = {
        "height": height,
        # Plotly draws everything again whenever it has to widen a margin.
        "margin": {"l": 70, "r": 16, "t": 40, "b": 68, "pad": 0},
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        "xaxis": {"title": x},
        "yaxis": {"title": y},
    }
    return go.Figure(traces, base).update_layout(**layout)


def steady_window(tracks: pd.DataFrame) -> Window:
    """A square that holds all steady paths of these tracks, for clips side by side to share."""
    points = tracks[["steady_x", "steady_y"]].dropna().to_numpy()
    low, high = (points.min(axis=0), points.max(axis=0)) if len(points) else np.zeros((2, 2))
    half = max(1, 0.55 * (high - low).max())
    x, y = (low + high) / 2
    return Window("steady_x", "steady_y", (x - half, x + half), (y - half, y + half), 1)


def picture_window(aspect: float) -> Window:
    return Window("x", "y", (0, 1), (0, 1), aspect)


def _as_picture(traces: list, window: Window) -> go.Figure:
    """Axes that match the video: origin top left, and a circle stays round."""
    axis = {
        "constrain": "domain",
        "showline": True,
        "linecolor": GREY,
        "mirror": True,
        "showgrid": False,
        "zeroline": False,
    }
    units = (
        ("picture widths", "picture heights") if window.x == "x" else ("instrument lengths",) * 2
    )
    return make_figure(
        traces,
        f"x ({units[0]})",
        f"y ({units[1]})",
        xaxis={"range": window.across, **axis},
        yaxis={
            "range": window.down[::-1],
            "scaleanchor": "x",
            "scaleratio": 1 / window.aspect,
            **axis,
        },
    )


def _lines(tracks: pd.DataFrame, x: str, y: str) -> list:
    """A trace for each label and side, broken between tracks. A left instrument is dotted."""
    kind = go.Scattergl if len(tracks) > _MAX_POINTS else go.Scatter
    traces = []
    ordered = tracks.sort_values(["track_id", "sample"]).fillna({"side": ""})
    for (label, side), rows in ordered.groupby(["label", "side"]):
        breaks = np.flatnonzero(np.diff(rows["track_id"])) + 1
        xs, ys = (np.insert(rows[name].to_numpy(np.float32), breaks, np.nan) for name in (x, y))
        line = {
            "color": colour_of(str(label)),
            "width": 1.5,
            "dash": "dot" if side == LEFT else None,
        }
        name = escape(f"{label} {side}".strip())
        traces.append(kind(x=xs, y=ys, name=name, mode="lines", line=line, showlegend=True))
    return traces


def trajectories(tracks: pd.DataFrame, window: Window) -> go.Figure:
    return _as_picture(_lines(tracks, window.x, window.y), window)


def heat_map(tracks: pd.DataFrame, window: Window, sample_s: float) -> go.Figure:
    """Seconds spent in each part of the window."""
    bins, placed = (max(2, round(18 * window.aspect)), 18), tracks.dropna(subset=window.x)
    counts, xs, ys = np.histogram2d(
        placed[window.x], placed[window.y], bins, [window.across, window.down]
    )
    trace = go.Heatmap(
        x=xs,
        y=ys,
        z=counts.T * sample_s,
        colorscale="Viridis",
        colorbar={"title": "s", "thickness": 10},
        hovertemplate="%{z:.1f} s<extra></extra>",
    )
    return _as_picture([trace], window).update_layout(margin_r=80)


def speed(
    tracks: pd.DataFrame, column: str, start_s: float, longest_s: float, fastest: float
) -> go.Figure:
    """One of SPEEDS over the clip, on axes that clips side by side can share."""
    traces = _lines(tracks.assign(time_s=tracks["time_s"] - start_s), "time_s", column)
    ranges = {"xaxis": {"range": [0, longest_s]}, "yaxis": {"range": [0, 1.05 * fastest]}}
    return make_figure(traces, "time in the clip (s)", SPEEDS[column], 260, **ranges)


def _clips(x: pd.Series, y: pd.Series, names: pd.Series, **style: object) -> go.Scatter:
    return go.Scatter(
        x=x.to_numpy(float),
        y=y.to_numpy(float),
        text=[escape(name) for name in names],
        mode="markers",
        marker={"color": BLUE, "size": 8 if len(x) < 200 else 5, "opacity": 0.75},
        hovertemplate="%{text}<br>%{x:.3g}, %{y:.3g}<extra></extra>",
        showlegend=False,
    ).update(**style)


def _thin(clips: pd.DataFrame) -> tuple[pd.DataFrame, dict]:
    """The clips to draw, and a layout that says so if they are not all."""
    if len(clips) <= _MAX_CLIPS:
        return clips, {}
    text = f"A random {_MAX_CLIPS:,} of {len(clips):,} clips are drawn"
    title = {"text": text, "font": {"size": 13, "weight": "normal"}}
    return clips.sample(_MAX_CLIPS, random_state=0), {"title": title}


def against_ratings(clips: pd.DataFrame, column: str, item: str) -> go.Figure:
    """One feature against the consensus rating, with the least-squares line."""
    clips = clips.dropna(subset=[column, "truth"])
    drawn, layout = _thin(clips)
    traces = [_clips(drawn[column], drawn["truth"], drawn["clip"])]
    if clips[column].nunique() > 1:
        x, y = np.polynomial.Polynomial.fit(clips[column], clips["truth"], 1).linspace(2)
        line = {"color": ORANGE, "width": 2}
        traces.append(go.Scatter(x=x, y=y, mode="lines", line=line, showlegend=False))
    return make_figure(
        traces,
        feature_title(column, unit=True),
        f"consensus rating ({escape(item)})",
        380,
        **layout,
    )


def predicted_against_rated(scores: pd.DataFrame, scale: list[float]) -> go.Figure:
    """Held-out scores with their intervals."""
    scores, layout = _thin(scores)
    errors = {
        "array": (scores["high"] - scores["score"]).to_numpy(),
        "arrayminus": (scores["score"] - scores["low"]).to_numpy(),
        "color": f"rgba(0, 114, 178, {0.3 if len(scores) < 200 else 0.05})",
        "width": 0,
    }
    line = {"color": GREY, "dash": "dot", "width": 1}
    agreement = go.Scatter(x=scale, y=scale, mode="lines", line=line, showlegend=False)
    points = _clips(scores["rated"], scores["score"], scores["clip"], error_y=errors)
    return make_figure(
        [agreement, points], "consensus rating", "predicted, with 90% interval", 380, **layout
    )


def bars(values: pd.Series, title: str) -> go.Figure:
    """A signed bar for each feature."""
    trace = go.Bar(
        x=values.to_numpy(float),
        y=[feature_title(str(name)) for name in values.index],
        orientation="h",
        marker={"color": np.where(values > 0, BLUE, ORANGE).tolist()},
        hovertemplate="%{y}: %{x:.2f}<extra></extra>",
    )
    return make_figure(
        [trace], title, "", max(380, 24 * len(values)), yaxis={"autorange": "reversed"}
    )
