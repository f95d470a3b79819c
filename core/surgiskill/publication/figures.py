"""An export's figures, as PDF for a journal and SVG for an editor."""

from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surgiskill.publication.inputs import Tables
from surgiskill.publication.results import ANALYSIS

_INK, _GREY = "#1f5f8b", "#777777"
_STYLE: dict = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "surgiskill",  # the same ids each time
    "text.parse_math": False,
}


def draw_figures(results: Tables, settings: dict, folder: Path) -> None:
    """For each analysis, a row of two panels for each scheme."""
    folder.mkdir()
    metrics, predictions = (
        dict(list(results[n].groupby(ANALYSIS))) for n in ("metrics", "predictions")
    )
    for analysis in settings["analyses"]:
        name, schemes = [analysis[key] for key in ANALYSIS[:-1]], settings["schemes"]
        with matplotlib.rc_context(_STYLE):
            figure = Figure((7, 3.1 * len(schemes)), layout="constrained")
            title = "{}, {} from {}".format(*name).replace("_", " ")
            figure.suptitle(title + " (simulated)" * settings["simulated"])
            rows = figure.subplots(len(schemes), 2, squeeze=False, width_ratios=(3, 2))
            for scheme, (left, right) in zip(schemes, rows, strict=True):
                if analysis["scale"]:
                    _against_truth(left, predictions[*name, scheme], analysis["scale"])
                else:
                    _confusion(left, predictions[*name, scheme])
                left.set_title(scheme.upper(), loc="left")
                _beside_baselines(right, metrics[*name, scheme])
            figure.savefig(folder / f"{'-'.join(name)}.svg", metadata={"Date": None})
            figure.savefig(folder / f"{'-'.join(name)}.pdf", metadata={"CreationDate": None})


def _against_truth(axes: Axes, rows: pd.DataFrame, scale: list[float]) -> None:
    """A clip that was held out several times is at its mean."""
    clips = rows.filter(["clip", "truth", "predicted", "low", "high"]).groupby("clip").mean()
    axes.plot(scale, scale, color=_GREY, linewidth=0.8, linestyle="--")
    if "low" in clips:
        axes.vlines(clips["truth"], clips["low"], clips["high"], _INK, alpha=0.18)
    axes.scatter(clips["truth"], clips["predicted"], 12, _INK)
    interval = ", with its 90% interval" * ("low" in clips)
    axes.set(xlabel="Rated", ylabel=f"Predicted{interval}", aspect="equal")


def _confusion(axes: Axes, rows: pd.DataFrame) -> None:
    levels = sorted(set(rows["truth"]))
    counts = pd.crosstab(rows["predicted"], rows["truth"]).reindex(levels, fill_value=0).to_numpy()
    axes.imshow(counts, "Blues", vmin=0, vmax=2 * counts.max())
    for y, row in enumerate(counts):
        for x, count in enumerate(row):
            axes.text(x, y, count, ha="center", va="center")
    axes.set_xticks(range(len(levels)), levels)
    axes.set_yticks(range(len(levels)), levels)
    axes.set(xlabel="Level", ylabel="Predicted")


def _beside_baselines(axes: Axes, metrics: pd.DataFrame) -> None:
    names = {"mean_absolute_error": "Mean absolute error", "level_accuracy": "Accuracy"}
    rows = metrics[metrics["metric"].isin(names)]
    colours = [_INK] + [_GREY] * (len(rows) - 1)
    axes.vlines(rows["model"], rows["low"], rows["high"], colours)
    axes.scatter(rows["model"], rows["value"], 24, colours)
    axes.margins(x=0.25)
    axes.set(ylabel=f"{names[rows['metric'].iloc[0]]}, with its 95% interval", ylim=(0, None))
