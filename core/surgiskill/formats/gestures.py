"""Gestures: JIGSAWS's transcriptions, or a table of ranges."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from surgiskill.errors import InputError
from surgiskill.formats.cells import Table
from surgiskill.formats.tables import check_table, read_head, read_table, reading_text
from surgiskill.formats.workbooks import WORKBOOK_SUFFIXES
from surgiskill.words import fold

MAX_NAME = 80
_TRANSCRIPTION = re.compile(r"\s*(\d{1,9})[\s,;]+(\d{1,9})[\s,;]+([^\s,;]+)[\s,;]*")


def read_gestures(path: Path, hz: float) -> pd.DataFrame:
    """`start_s, end_s, gesture`, in order. `hz` turns frames into time."""
    check_table(path)
    if (found := _read_transcription(path)) is not None:
        starts, ends, names = (found[0] - 1).clip(0) / hz, found[1] / hz, found[2]
    else:
        table = read_table(path, ["gesture"])
        names = table.text("gesture", needed=True)
        starts, ends, in_frames = take_times(table, prefer_frames=True)
        starts, ends = (starts / hz, ends / hz) if in_frames else (starts, ends)
    gestures = pd.DataFrame({"start_s": starts, "end_s": ends, "gesture": names.map(name_gesture)})
    gestures = gestures.sort_values("start_s", kind="stable")
    following = gestures["start_s"].shift(-1)
    for wrong, cause in [
        (
            ~(gestures["end_s"] > gestures["start_s"]) | (gestures["start_s"] < 0),
            "needs a start, and an end after it",
        ),
        (gestures["end_s"] > following + 1.01 / hz, "overlaps the next"),
        (
            gestures["gesture"].astype("str").str.len() > MAX_NAME,
            f"has a name of over {MAX_NAME} characters",
        ),
    ]:
        for line in gestures.index[wrong]:
            raise InputError(f"{path.name}, line {line}: the gesture {cause}.")
    # Whether an end names the last frame or the one after makes no difference between two gestures.
    touches = np.abs(following - gestures["end_s"]) < 1.01 / hz
    return gestures.assign(end_s=gestures["end_s"].mask(touches, following)).reset_index(drop=True)


def take_times(table: Table, *, prefer_frames: bool) -> tuple[pd.Series, pd.Series, bool]:
    """The starts and ends of a table's ranges, and whether they are frames or seconds."""
    if "start_s" not in table or (prefer_frames and "start_frame" in table):
        table.require(*(columns := ["start_frame", "end_frame"]))
        starts, ends = (table.numbers(name, needed=True, whole=True) for name in columns)
        return starts, ends, True
    table.require("end_s")
    for heading in (table.headings["start_s"], table.headings["end_s"]):
        if fold(heading) in ("start", "end"):
            cause = "has no unit; name it start_frame or start_s"
            raise InputError(f"{table.name}: {heading} {cause}.")
    return table.seconds("start_s"), table.seconds("end_s"), False


def is_transcription(path: Path) -> bool:
    return bool(_TRANSCRIPTION.fullmatch(read_head(path).strip().partition("\n")[0]))


def _read_transcription(path: Path) -> pd.DataFrame | None:
    """Lines of first frame, last frame and gesture, counting from 1, with no header."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return None
    with reading_text(path):
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    found = {n: _TRANSCRIPTION.fullmatch(line) for n, line in enumerate(lines, 1) if line.strip()}
    if not found or next(iter(found.values())) is None:
        return None
    for line in (line for line, match in found.items() if match is None):
        raise InputError(
            f"{path.name}, line {line}: expected a first frame, a last frame and a gesture."
        )
    rows = {line: match.groups() for line, match in found.items() if match}
    return pd.DataFrame.from_dict(rows, orient="index").astype({0: int, 1: int})


def name_gesture(text: str) -> str:
    """`3`, `g03` and `G3` are all G3. Other names are in lower case."""
    match = re.fullmatch(r"g? ?0*(\d+)\.?", name := fold(text))
    return f"G{match[1]}" if match else name
