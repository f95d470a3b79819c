"""Figures of a cohort, for its researcher."""

from html import escape

import pandas as pd
import plotly.graph_objects as go
from plotly.colors import qualitative

from surgiskill.ui.figures import GREY, make_figure


def learning_curves(
    cohort: pd.DataFrame, column: str, scale: list[float], chosen: list[str]
) -> go.Figure:
    """The `chosen` surgeons' scores with their intervals, over the median and middle half."""
    scores = cohort.groupby("attempt")[column]
    band = pd.DataFrame({f"{q:.0%}": scores.quantile(q) for q in (0.25, 0.5, 0.75)})
    band = band[scores.count() >= 3]
    quiet = {"x": band.index, "mode": "lines", "hoverinfo": "skip", "showlegend": False}
    traces = [
        go.Scatter(y=band["25%"], line_width=0, **quiet),
        go.Scatter(
            y=band["75%"], line_width=0, fill="tonexty", fillcolor="rgba(136,136,136,0.2)", **quiet
        ),
        go.Scatter(
            x=band.index,
            y=band["50%"],
            mode="lines",
            name="median, and middle half",
            line={"color": GREY, "dash": "dot"},
        ),
    ]
    for i, surgeon in enumerate(chosen):
        rows, colour = (
            cohort[cohort["surgeon"] == surgeon].dropna(subset=column),
            qualitative.D3[i % 10],
        )
        ends = {
            "array": rows[f"{column}_high"] - rows[column],
            "arrayminus": rows[column] - rows[f"{column}_low"],
        }
        traces.append(
            go.Scatter(
                x=rows["attempt"] + 0.3 * ((i + 0.5) / len(chosen) - 0.5),  # intervals side by side
                y=rows[column],
                error_y=ends | {"width": 0, "thickness": 1},
                name=escape(surgeon),
                text=rows["clip"].map(escape),
                hovertemplate="%{text}: %{y:.1f}",
                mode="lines+markers",
                line_color=colour,
            )
        )
    margin, last = 0.03 * (scale[1] - scale[0]), int(cohort["attempt"].max())
    figure = make_figure(
        traces,
        "attempt",
        "raters' mean (points)" if column == "rated" else "the model's estimate (points)",
        420,
        xaxis={"dtick": 1 + last // 15, "range": [0.5, last + 0.5]},
        yaxis={"range": [scale[0] - margin, scale[1] + margin]},
    )
    return figure.update_layout(legend_traceorder="normal")  # a filled band would reverse it
