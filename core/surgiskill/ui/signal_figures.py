"""Plotly figures of signals, highlights and fusion weights."""

from html import escape

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from surgiskill.gestures import colour_gestures, describe_gesture
from surgiskill.labels import COLOURS
from surgiskill.signals import Signal
from surgiskill.ui.figures import make_figure

_MAX_POINTS = 4000
_COLOURS = [COLOURS[name] for name in ("bipolar", "hook", "grasper", "irrigator", "clipper")]


def _style(i: int, name: str) -> dict:
    line = {"color": _COLOURS[i % len(_COLOURS)], "width": 1.5}
    return {"name": escape(name), "mode": "lines", "line": line, "showlegend": True}


def paths_3d(signal: Signal) -> go.Figure:
    step, traces = -(-len(signal.values) // _MAX_POINTS), []
    for i, (name, path) in enumerate(signal.tools().items()):
        x, y, z = np.pad(path[::step], [(0, 0), (0, 3 - path.shape[1])]).T.astype(np.float32)
        traces.append(go.Scatter3d(x=x, y=y, z=z, **_style(i, name)))
    scene: dict = {f"{axis}axis": {"title": f"{axis} (file's units)"} for axis in "xyz"}
    scene |= {"aspectmode": "data"}
    return make_figure(
        traces, "", "", 420, scene=scene | {"camera": {"eye": dict.fromkeys("xyz", 1.45)}}
    )


def channels_over_time(signal: Signal, channels: list[str], start_s: float) -> go.Figure:
    """A long signal shows each stretch's lowest and highest value, so no spike is lost."""
    step, traces = -(-len(signal.values) // _MAX_POINTS), []
    starts = np.arange(0, len(signal.values), step)
    for i, name in enumerate(channels):
        values, times = signal.values[:, signal.channels.index(name)], start_s + starts / signal.hz
        if step > 1:
            ends = [end.reduceat(values, starts) for end in (np.minimum, np.maximum)]
            values, times = np.column_stack(ends).ravel(), times.repeat(2)
        traces.append(go.Scatter(x=times, y=values, **_style(i, name)))
    return make_figure(traces, "time (s)", "value (the file's units)", 280)


def spectra(signal: Signal, channels: list[str]) -> go.Figure:
    from scipy.signal import welch  # slow to import

    traces, size = [], min(len(signal.values), max(16, round(16 * signal.hz)))
    for i, name in enumerate(channels):
        hz, power = welch(signal.values[:, signal.channels.index(name)], signal.hz, nperseg=size)
        traces.append(go.Scatter(x=hz[1:], y=power[1:], **_style(i, name)))
    axis = {"type": "log", "exponentformat": "power"}
    return make_figure(traces, "frequency (Hz)", "power (units²/Hz)", 280, yaxis=axis)


def impact_by_gesture(table: pd.DataFrame) -> go.Figure:
    colours = colour_gestures(table.index)
    trace = go.Bar(
        x=table["mean"].to_numpy(),
        y=[escape(describe_gesture(name)) for name in table.index],
        orientation="h",
        marker={"color": [colours[name] for name in table.index]},
        customdata=table[["seconds", "worst", "best"]].to_numpy(),
        hovertemplate="%{x:.2g} over %{customdata[0]:.0f} s, from %{customdata[1]:.2g} to "
        "%{customdata[2]:.2g}<extra></extra>",
    )
    axis = {"autorange": "reversed", "type": "category"}
    return make_figure([trace], "mean impact (points)", "", 110 + 28 * len(table), yaxis=axis)


def fusion_weights(weights: pd.DataFrame) -> go.Figure:
    """One fusion's weights. As in the paper, each target's are coloured from lowest to highest."""
    grid = weights.pivot_table("weight", "part", "target", sort=False)
    trace = go.Heatmap(
        x=[escape(name.replace("_", " ")) for name in grid.columns],
        y=[name.upper() for name in grid.index],
        z=((grid - grid.min()) / (grid.max() - grid.min())).to_numpy(),
        text=grid.map("{:z.2f}".format).to_numpy(),
        texttemplate="%{text}",
        colorscale="Viridis",
        showscale=False,
        hoverinfo="skip",
    )
    return make_figure([trace], "", "", 280, yaxis={"autorange": "reversed"})
