"""The JIGSAWS data set, as it is published."""

from pathlib import Path

import pandas as pd

from surgiskill.errors import InputError
from surgiskill.formats.cells import Table
from surgiskill.formats.tables import check_table, reading_text
from surgiskill.rating.rubrics import builtin_rubrics
from surgiskill.video.probe import VIDEO_SUFFIXES

_LEVELS = {"N": "novice", "I": "intermediate", "E": "expert"}


def find_tasks(folder: Path) -> list[Path]:
    """The lists of trials in a task's folder, or in those below it."""
    return sorted(
        path for depth in range(3) for path in folder.glob("*/" * depth + "meta_file_*.txt")
    )


def read_task(meta: Path) -> tuple[Table, list[str]]:
    """A task as a manifest, and a line for each file that is missing or skipped."""
    items = next(rubric.keys for rubric in builtin_rubrics() if rubric.total == "grs")
    folder, rows, notes = meta.parent, {}, []
    kinematics = {path.stem: path for path in folder.glob("kinematics/**/*.txt")}
    videos = [path for path in folder.glob("video/*") if path.suffix.lower() in VIDEO_SUFFIXES]
    # The left camera is capture1, and wins.
    cameras = {path.stem.split("_capture")[0]: path for path in sorted(videos, reverse=True)}
    check_table(meta)
    with reading_text(meta):
        lines = meta.read_text(encoding="utf-8-sig").split("\n")
    for number, line in enumerate(lines, 1):
        if not (cells := line.split()):
            continue
        if len(cells) != 3 + len(items):
            raise InputError(f"{meta.name}, line {number}: expected a trial, a level and 7 scores.")
        trial, level, *scores = cells
        signals, video = kinematics.pop(trial, None), cameras.get(trial)
        if not (signals and signals.stat().st_size):
            outcome = "only its video is used" if video else "it is skipped"
            notes.append(f"{trial}: has no kinematics, so {outcome}.")
            signals = None
        gestures = folder / "transcriptions" / f"{trial}.txt"
        if file := video or signals:
            rows[number] = {
                "file": file.relative_to(folder),
                "signals": signals.relative_to(folder) if video and signals else "",
                "gestures": gestures.relative_to(folder) if gestures.is_file() else "",
                "clip": trial,
                "task": meta.stem.removeprefix("meta_file_"),
                "surgeon": trial.rpartition("_")[2].rstrip("0123456789"),
                "level": _LEVELS.get(level, level),
                **dict(zip(["grs", *items], scores, strict=True)),
            }
    for trial, path in sorted(kinematics.items()):
        cause = "it has no score" if path.stat().st_size else "its file is empty"
        notes.append(f"{trial}: skipped, as {cause}.")
    table = pd.DataFrame.from_dict(rows, orient="index").map(str).astype("str")
    return Table(meta.name, table, {name: name for name in table}, "\t"), notes
