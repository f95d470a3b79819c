"""Boxes as a table. A row with no label and no corners is a frame that is checked and empty."""

from pathlib import Path

import pandas as pd

from surgiskill.boxes import IMPORTED, ORIGINS, PROPOSED, XYXY
from surgiskill.formats.annotations.dataset import Dataset
from surgiskill.formats.annotations.model import KEY, Annotations
from surgiskill.formats.annotations.names import frame_name, picture_names
from surgiskill.formats.annotations.reading import Reading, flag, picture_hint
from surgiskill.formats.cells import Table
from surgiskill.formats.tables import TABLE_SUFFIXES, read_header, read_table, write_csv
from surgiskill.formats.workbooks import WORKBOOK_SUFFIXES
from surgiskill.words import fold

BOXES_FILE = "boxes.csv"
_KEYS = ["frame", "x1"]


def find_tables(dataset: Dataset) -> list[Path]:
    return [path for path in dataset.find(*TABLE_SUFFIXES) if "x1" in read_header(path, _KEYS)]


def sources_of(table: Table) -> pd.Series:
    """The video or picture that each row names, which may be none."""
    sources = table.typed(column := "source" if "source" in table else "clip")
    if (sources != "").any():
        table.refuse(sources == "", column, "is blank")
    return sources


def read_box_tables(dataset: Dataset) -> Annotations:
    reading = Reading(dataset)
    frames: dict[tuple, int] = {}
    paths = find_tables(dataset)
    dataset.check_boxes([path for path in paths if path.suffix.lower() not in WORKBOOK_SUFFIXES])
    for path in dataset.each(paths):
        table = read_table(path, _KEYS)
        origin = PROPOSED if "score" in table or "confidence" in table else IMPORTED
        names = (rows := _take_rows(table)).columns.tolist()
        for line, *values in zip(rows.index, *(rows[n].tolist() for n in names), strict=True):
            row, place = dict(zip(names, values, strict=True)), f"{table.name}, line {line}"
            if (key := (row["source"], row["frame"])) not in frames:
                is_still = flag(row["is_still"], place, "is_still")
                picture = _find_picture(dataset, key[0], int(key[1]))
                size = row["width"], row["height"]
                frames[key] = reading.add_frame(place, *key, is_still, size, picture)
            if row["label"]:
                corners = [row[side] for side in XYXY]
                reading.add_box(place, frames[key], row["label"], corners, row, origin)
    return reading.finish()


def _find_picture(dataset: Dataset, source: str, frame: int) -> Path | None:
    names = [frame_name(source, frame), *[source] * (frame == 0)] if dataset.pictures else []
    return next(filter(None, (dataset.picture(picture_hint(name)) for name in names)), None)


def _take_rows(table: Table) -> pd.DataFrame:
    table.require("frame", "label", *XYXY)
    corners = pd.DataFrame({side: table.numbers(side) for side in XYXY})
    is_box = corners.notna().any(axis=1) | table.text("label").notna()
    table.refuse(is_box & (table.typed("label") == ""), "label", "is blank")
    for side in XYXY:
        table.refuse(is_box & corners[side].isna(), side, "is missing")
    origins = table.text("origin").map(fold, na_action="ignore")
    table.refuse(
        origins.notna() & ~origins.isin(ORIGINS), "origin", f"is not {' or '.join(ORIGINS)}"
    )
    return corners.assign(
        source=sources_of(table),
        frame=table.numbers("frame", needed=True, whole=True),
        label=table.typed("label").str.replace(r"(?<=\w)\.$", "", regex=True).where(is_box, ""),
        track_id=table.numbers("track_id", whole=True).fillna(-1),
        origin=origins,
        made_by=table.typed("made_by"),
        **{name: table.text(name).fillna("") for name in ("occluded", "is_still")},
        **{name: table.numbers(name, whole=True).fillna(0) for name in ("width", "height")},
    )


def write_box_table(annotations: Annotations, folder: Path) -> list[Path]:
    frames = annotations.frames[[*KEY, "is_still", "width", "height"]].astype({"is_still": int})
    boxes = annotations.boxes.astype({"occluded": "Int64"}).round(3)
    write_csv(boxes.merge(frames, "right", KEY), folder / BOXES_FILE)
    return [folder / "images" / name for name in picture_names(annotations.frames)]
