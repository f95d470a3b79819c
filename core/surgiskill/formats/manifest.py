"""Manifests: a table that says which clips to take from which files."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from surgiskill import limits
from surgiskill.errors import InputError
from surgiskill.formats.cells import Table
from surgiskill.formats.columns import warn_unused
from surgiskill.formats.ratings import DETAILS, item_columns, take_scores
from surgiskill.formats.tables import TABLE_SUFFIXES
from surgiskill.rating.rubrics import Rubric
from surgiskill.video.parts import find_sets, group_parts, name_parts, one_recording
from surgiskill.video.probe import VIDEO_SUFFIXES

_TEXT = ["task", "surgeon", "operation", "level"]
_SIZE = ["width", "height", "fps"]
_SUFFIX = "|".join(map(re.escape, VIDEO_SUFFIXES))
_LISTED = re.compile(rf"(.{{1,500}}?(?:{_SUFFIX}))\s*(?:[+;,|]\s*|$)", re.IGNORECASE)
_KNOWN = [
    "file",
    "signals",
    "gestures",
    "hz",
    "offset_s",
    "start_s",
    "end_s",
    "date",
    *DETAILS,
    *_TEXT,
    *_SIZE,
]


def read_manifest(
    table: Table,
    folder: Path,
    rubrics: Sequence[Rubric],
    *,
    join: bool | None = None,
    stay_apart: Callable[[list[Path]], bool] = lambda _: False,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The clips, indexed by line, and their ratings. Paths are relative to `folder`.

    `video` is a tuple of files, and `path` names them. `join` is as in `import_path`. Without
    it, `stay_apart` has the last word on rows that are named as parts.
    """
    if table.cells.empty:
        raise InputError(f"{table.name}: has a header, but no rows.")
    for column in ("file", "signals", "gestures"):
        names = table.typed(column)
        is_name = (names.str.len() <= limits.PATH_CHARACTERS) & ~names.str.contains(
            "\0", regex=False
        )
        table.refuse(~is_name, column, "cannot be a file's name")
    if join is not False:
        table = _join_rows(
            table, lambda own: not join and stay_apart([folder / path for path in own]), bool(join)
        )
    files, videos = _files(table), {}
    for line, cell in files.drop_duplicates().items():
        try:
            videos[cell] = _find_parts(folder, cell)
        except InputError as error:
            raise InputError(f"{table.name}, line {line}: {error}") from error
    wholes = files.map(lambda cell: videos[cell][0])
    start_s, end_s = table.seconds("start_s"), table.seconds("end_s")
    table.refuse(start_s < 0, "start_s", "is before the video starts")
    table.refuse(end_s <= start_s.fillna(0), "end_s", "is not after the start")
    names = [_name(*row) for row in zip(wholes, start_s, end_s, strict=True)]
    is_table = wholes.map(lambda path: path.suffix.lower() in {*TABLE_SUFFIXES, ".dat"})
    size = pd.DataFrame({name: table.numbers(name).where(is_table) for name in _SIZE})
    is_boxes = size[["width", "height"]].notna().any(axis=1)
    if is_boxes.any():
        table.require(*_SIZE)
        for name in _SIZE:
            table.refuse(is_boxes & size[name].isna(), name, "is needed for a table of boxes")
    table.refuse(is_table & table.text("signals").notna(), "signals", "goes with a video only")
    hz = table.numbers("hz")
    unclear = table.text("hz").str.fullmatch(r"[1-9]\.\d00")
    table.refuse(unclear, "hz", "may be thousands or a fraction; leave out the point or the zeros")
    cause = f"is not a rate above 0 and up to {limits.SIGNAL_HZ:,}"
    table.refuse((hz <= 0) | (hz > limits.SIGNAL_HZ), "hz", cause)

    def paths(names: pd.Series) -> pd.Series:
        return names.map(lambda name: folder / name.replace("\\", "/"), na_action="ignore")

    clips = pd.DataFrame(
        {
            "path": wholes,
            "video": files.map(lambda cell: videos[cell][1]).mask(is_table),
            "signals": paths(files.where(is_table, table.text("signals")).mask(is_boxes)),
            "boxes": wholes.where(is_boxes),
            **size,
            "gestures": paths(table.text("gestures")),
            "hz": hz,
            "offset_s": table.seconds("offset_s"),
            "name": table.text("clip").fillna(pd.Series(names, files.index)),
            "start_s": start_s,
            "end_s": end_s,
            "date": table.dates("date"),
            **{column: table.text(column) for column in _TEXT},
        }
    )
    # Files of one name in several folders are told apart by their folder.
    alike = clips.groupby(clips["name"].str.casefold())["path"].transform("nunique") > 1
    alike &= table.text("clip").isna()
    clips.loc[alike, "name"] = [f"{c.path.parent.name}_{c.name}" for c in clips[alike].itertuples()]
    items = item_columns(table, rubrics)
    warn_unused(table, [name for name in table.cells if name not in [*_KNOWN, *items]])
    return clips, take_scores(table, clips["name"], items, rubrics)


def _files(table: Table) -> pd.Series:
    return table.text("file", needed=True).str.replace("\\", "/")


def _find_parts(folder: Path, cell: str) -> tuple[Path, tuple[Path, ...]]:
    """A name for what a cell gives, and its files: one, a list, a folder's, or a pattern's."""
    path = folder / cell
    pattern = path / "*" if os.path.isdir(path) else path  # noqa: PTH112 (a list is a long name)
    if os.path.isfile(path):  # noqa: PTH113
        return path, (path,)
    if "*" in pattern.name and "**" not in pattern.name:
        is_folder = os.path.isdir(pattern.parent)  # noqa: PTH112
        if is_folder and (found := sorted(filter(_is_video, pattern.parent.glob(pattern.name)))):
            paths = one_recording(found, listed=False)
            name = pattern.parent.resolve().name if pattern.stem == "*" else name_parts(paths).stem
            return paths[0].with_stem(name), tuple(paths)
    elif not _LISTED.sub("", cell):
        paths = [folder / name for name in _LISTED.findall(cell)]
        return name_parts(paths), tuple(paths)
    return path, (path,)


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.name.startswith(".")


def _join_rows(table: Table, stay_apart: Callable[[list[Path]], bool], by_operation: bool) -> Table:
    """Rows that differ only in their file, and have no range, as one where the files are parts.

    If one part's row differs, none is joined: the files are then clips, or participants.
    """
    cells, files = table.cells.copy(), _files(table)
    is_whole = table.text("start_s").isna() & table.text("end_s").isna() & ~files.duplicated(False)
    is_whole &= files.map(lambda cell: _LISTED.findall(cell) == [cell] and "*" not in cell)
    rest = cells[is_whole].assign(file="")
    sets = {own[0]: own for own in find_sets([Path(cell) for cell in files.unique()])}
    for _, alike in rest.groupby(list(rest.columns), sort=False):
        lines = {Path(cell): line for line, cell in files[alike.index].items()}
        is_one = by_operation and table.text("operation")[alike.index].notna().all()
        full = [own for path in lines if (own := sets.get(path)) and lines.keys() >= set(own)]
        named = [paths for own in full for paths in group_parts(own)] if not is_one else []
        for paths in [one_recording(list(lines))] if is_one else named:
            if len(paths) > 1 and not stay_apart(paths):
                first, *others = sorted(lines[path] for path in paths)
                cells.at[first, "file"] = " + ".join(path.as_posix() for path in paths)
                cells = cells.drop(others)
    return replace(table, cells=cells)


def _name(file: Path, start_s: float, end_s: float) -> str:
    times = "-".join(f"{time_s:g}" for time_s in (start_s, end_s) if pd.notna(time_s))
    return f"{file.stem}_{times}" if times else file.stem
