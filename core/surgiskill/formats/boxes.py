"""Tables of boxes, as `surgiskill detect` writes them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from surgiskill import limits
from surgiskill.boxes import XYXY
from surgiskill.errors import InputError
from surgiskill.formats.cells import Table
from surgiskill.formats.tables import TABLE_SUFFIXES, read_header, read_table
from surgiskill.video.timeline import MAX_RATE_HZ, Timeline, steady_timeline
from surgiskill.words import fold

_EDGE_SLACK = 0.05  # of the picture: a detector's boxes may pass its edge a little
_FAR_PX = 100 * limits.SIDE_PX
_MAX_OUTSIDE = 0.01  # of the boxes


@dataclass(frozen=True)
class BoxTable:
    """The boxes of a video that is not at hand. `name` is a file's name for it.

    The table has a frame at `rate_hz`, and the video is taken to end with the last one's interval.
    """

    name: str
    boxes: pd.DataFrame
    width: int
    height: int
    fps: float
    rate_hz: float

    @property
    def frames(self) -> int:
        return int(self.boxes["frame"].max()) + round(self.fps / self.rate_hz)

    @property
    def timeline(self) -> Timeline:
        return steady_timeline(self.frames, self.fps)


def read_boxes(path: Path, source: str) -> pd.DataFrame:
    """`frame, label, score, x1, y1, x2, y2` for one video. Without a score column, scores are 1.

    Where the table has several sources, only the rows of `source` are taken.
    """
    return _take_boxes(read_table(path, ["frame"]), source)


def is_box_table(path: Path) -> bool:
    is_table = path.is_file() and path.suffix.lower() in TABLE_SUFFIXES
    return is_table and "x1" in read_header(path, ["frame", "x1"])


def read_box_tables(path: Path, size: Sequence[float], fps: float) -> list[BoxTable]:
    """One for each source in the file. `size` and `fps` are those of the videos."""
    if len(size) != 2 or not all(1 < side <= limits.SIDE_PX and side % 1 == 0 for side in size):
        cause = f"width and height must be 2 to {limits.SIDE_PX} whole pixels"
        raise InputError(f"{path.name}: {cause}.")
    if not 0 < fps <= MAX_RATE_HZ:
        raise InputError(f"{path.name}: fps must be above 0 and at most {MAX_RATE_HZ}.")
    table, found = read_table(path, ["frame"]), []
    if table.cells.empty:
        raise InputError(f"{path.name}: holds no box.")
    sources = table.text("source")
    if sources.str.casefold().nunique() > 1:
        table.refuse(sources.isna(), "source", "is blank")
    by_source = table.cells.groupby(sources.bfill().ffill().fillna("").str.casefold(), sort=False)
    for _, cells in by_source:
        name = path.name if len(by_source) == 1 else sources[cells.index[0]] + path.suffix
        name = re.sub(r"[/\\]", "_", name)
        boxes = _take_boxes(replace(table, cells=cells), "")
        rate_hz = fps / _usual_step(boxes["frame"])
        found.append(BoxTable(name, boxes, int(size[0]), int(size[1]), float(fps), rate_hz))
        _check_fit(found[-1], path)
    return found


def _usual_step(frames: pd.Series) -> float:
    """From one frame that the detector saw to the next. Longer steps pass frames with no box."""
    if not len(steps := np.diff(np.unique(frames))):
        return 1
    return float(steps[steps < 1.5 * np.quantile(steps, 0.25, method="lower")].mean())


def _check_fit(table: BoxTable, path: Path) -> None:
    far, size = table.boxes[["x2", "y2"]], np.array([table.width, table.height])
    if (far <= 1 + _EDGE_SLACK).all(axis=None):
        raise InputError(f"{path.name}: its boxes look like fractions of the picture, not pixels.")
    if (far > size * (1 + _EDGE_SLACK)).any(axis=1).mean() > _MAX_OUTSIDE:
        reach = "its boxes reach to x = {:.0f} and y = {:.0f}".format(*far.max())
        raise InputError(f"{path.name}: {reach}, so its size is not {size[0]}x{size[1]}.")
    limits.check_length(f"{path.name} at {table.fps:g} fps", table.frames / table.fps, table.frames)


def _take_boxes(table: Table, source: str) -> pd.DataFrame:
    boxes = parse_boxes(table, source)
    score = next((name for name in ("score", "confidence") if name in table), None)
    boxes.insert(2, "score", table.numbers(score, needed=True) if score else 1.0)
    return boxes.reset_index(drop=True)


def parse_boxes(table: Table, source: str) -> pd.DataFrame:
    """`frame, label, x1, y1, x2, y2` of one video, indexed by line number."""
    table.require("frame", "label", *XYXY)
    boxes = pd.DataFrame(
        {
            "frame": table.numbers("frame", needed=True, whole=True),
            "label": table.text("label", needed=True).map(fold).astype("str").str.rstrip("."),
            **{side: table.numbers(side, needed=True) for side in XYXY},
        }
    )
    table.refuse(~boxes["frame"].between(0, 2**31), "frame", "is not a frame number")
    for side in XYXY:
        table.refuse(boxes[side].abs() > _FAR_PX, side, "is far outside any picture")
    table.refuse(boxes["x2"] <= boxes["x1"], "x2", "is not to the right of x1")
    table.refuse(boxes["y2"] <= boxes["y1"], "y2", "is not below y1")
    sources = table.text("source").str.casefold()
    if sources.nunique() > 1:
        boxes = boxes[sources == source.casefold()]
        if boxes.empty:
            raise InputError(f"{table.name}: has several sources, and none is {source}.")
    most = boxes["frame"].value_counts().max()
    limits.check_count(table.name, most, limits.BOXES_A_FRAME, "boxes on a frame")
    limits.check_count(table.name, boxes["label"].nunique(), limits.LABELS, "labels")
    return boxes.astype({"frame": int})
