"""Read CSV and Excel files as people really save them, and write ones that are safe to open."""

import csv
import io
import itertools
import os
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from surgiskill import limits
from surgiskill.errors import InputError, InputWarning
from surgiskill.files import replacing
from surgiskill.formats.cells import Table
from surgiskill.formats.counting import count_bytes, count_lines, file_chunks
from surgiskill.formats.workbooks import WORKBOOK_SUFFIXES, read_sheets, to_workbook
from surgiskill.words import plain_name

_OTHER_WORKBOOKS = {".numbers", ".ods", ".xls"}
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES, *_OTHER_WORKBOOKS}
SUMMARIES = {"average", "avg", "mean", "median", "sd", "std", "sum", "total", "totals"}
_TITLE_LINES, _HEAD_CHARACTERS = 50, 20_000
_BRACKETS = r"[(\[][^()\[\]]*[)\]]+"
_FORMULA = r"[=+\-@\t\r]"
_OTHER_NAMES = {
    "file": ["filename", "file_name", "path"],
    "clip": ["clip_id", "clip_name", "video", "video_id"],
    "rater": ["rater_id", "rater_name", "reviewer"],
    "surgeon": ["surgeon_id", "surgeon_name"],
    "operation": ["operation_id"],
    "score": ["rating"],
    "start_s": ["start"],
    "end_s": ["end"],
    "hz": ["rate", "rate_hz", "sample_rate", "sampling_rate"],
    "signals": ["signal", "kinematics"],
}
_NAMES = {other: name for name, others in _OTHER_NAMES.items() for other in others}
_BATCH_CELLS = 500_000
_Rows = Iterator[tuple[int, list[str]]]  # each after its line number


def column_name(text: str) -> str:
    return _NAMES.get(plain_name(text), plain_name(text))


def check_table(
    path: Path, most_bytes: int = limits.TABLE_BYTES, most_lines: int = limits.TABLE_LINES
) -> int:
    """Refuse a file that is too large to be read. Gives its count of lines, if it is text."""
    if not os.path.isfile(path):  # noqa: PTH113 (it takes any name, however long)
        raise InputError(f"{path.name}: there is no such file.")
    limits.check_bytes(path.name, path.stat().st_size, most_bytes)
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError(f"{path.name}: cannot be read; save it as .xlsx or CSV UTF-8.")
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return 0
    lines = count_lines(path, path.name, limits.LINE_BYTES)
    limits.check_count(path.name, lines, most_lines, "lines")
    return lines


@contextmanager
def reading_text(path: Path) -> Iterator[None]:
    """Errors of encoding and quoting become an InputError."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name}: not UTF-8 text; save it as CSV UTF-8.") from error
    except csv.Error as error:
        raise InputError(f"{path.name}: not a table ({error}).") from error


def read_table(path: Path, keys: Collection[str]) -> Table:
    """Read a table whose header is the fullest early line that names one of the `keys`."""
    lines = check_table(path)
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    if (
        found := _read_workbook(path, keys) if is_workbook else _read_csv(path, keys, lines)
    ) is None:
        hint = " A sensor table is imported through a manifest." * ("file" in keys)
        named = " or ".join(keys)
        raise InputError(f"{path.name}: has no header with a column named {named}.{hint}")
    return _drop_asides(_make_table(path.name, *found), keys)


def read_header(path: Path, keys: Collection[str]) -> set[str]:
    """The columns that `read_table` would find, or none. It is quick, for telling tables apart."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        found = _read_workbook(path, keys, _TITLE_LINES)
        return set(map(column_name, next(found[0])[1])) if found else set()
    rows = {
        (line, separator): row for line, separator, row in _split_head(io.StringIO(read_head(path)))
    }
    header = _find_header(((*place, row) for place, row in rows.items()), keys)
    return set(map(column_name, rows[header])) if header else set()


def read_head(path: Path) -> str:
    """The start of a file, whatever it holds."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_HEAD_CHARACTERS)


def _split_head(lines: Iterable[str]) -> Iterator[tuple[int, str, list[str]]]:
    for number, line in enumerate(itertools.islice(lines, _TITLE_LINES), 1):
        for separator in ",;\t|":
            row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            yield number, separator, row


def _read_csv(path: Path, keys: Collection[str], lines: int) -> tuple[_Rows, int, str] | None:
    """The rows from the header on, how many there are at most, and the separator."""
    with reading_text(path), path.open(encoding="utf-8-sig") as file:
        if not any(line.strip() for line in file):
            raise InputError(f"{path.name}: the file is empty.")
        file.seek(0)
        if (header := _find_header(_split_head(file), keys)) is None:
            return None
    first, separator = header
    cells = sum(count_bytes(chunk, separator.encode()) for chunk in file_chunks(path))
    limits.check_count(path.name, cells, limits.TABLE_CELLS, "cells")
    return _split_rows(path, first, separator), lines - first + 1, separator


def _split_rows(path: Path, first: int, separator: str) -> _Rows:
    with reading_text(path), path.open(encoding="utf-8-sig") as file:
        lines, line = itertools.islice(file, first - 1, None), first - 1
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                yield (line := first - 1 + reader.line_num), row
        except csv.Error as error:
            cause = "a quotation mark is out of place"
            raise InputError(f"{path.name}, line {line + 1}: not a table: {cause}.") from error


def _read_workbook(
    path: Path, keys: Collection[str], first_rows: int | None = None
) -> tuple[_Rows, int, str] | None:
    found = {}
    for title, rows in read_sheets(path, first_rows).items():
        tries = ((number, "", row) for number, row in itertools.islice(rows.items(), _TITLE_LINES))
        if header := _find_header(tries, keys):
            own = [(number, row) for number, row in rows.items() if number >= header[0]]
            found[title] = iter(own), len(own), ""
    if len(found) > 1:
        sheets = " and ".join(map(repr, list(found)[:2]))
        raise InputError(f"{path.name}: the sheets {sheets} both hold a table; keep only one.")
    return next(iter(found.values()), None)


def _find_header(
    tries: Iterable[tuple[int, str, list[str]]], keys: Collection[str]
) -> tuple[int, str] | None:
    best, most = None, 0
    for number, separator, row in tries:
        names = list(filter(None, map(column_name, row[: limits.COLUMNS + 1])))
        if len(names) > most and set(names) & set(keys):
            best, most = (number, separator), len(names)
    return best


def _make_table(source: str, rows: _Rows, count: int, separator: str) -> Table:
    header_line, header = next(rows)
    typed = {i: name for i, heading in enumerate(header) if (name := plain_name(heading))}
    if not typed:
        raise InputError(f"{source}, line {header_line}: a quotation mark is out of place.")
    limits.check_count(source, width := max(typed) + 1, limits.COLUMNS, "columns")
    limits.check_count(source, count * width, limits.TABLE_CELLS, "cells")
    usual = {other: name for other, name in _NAMES.items() if name not in typed.values()}
    names = {i: usual.get(name, name) for i, name in typed.items()}
    if len(set(names.values())) < len(names):
        twice = max(names.values(), key=list(names.values()).count)
        raise InputError(f"{source}: has two columns named {twice}.")
    batches = [_take_cells(source, rows, names)]
    while len(batches[-1]):  # as Python's strings, cells take several times the memory
        batches.append(_take_cells(source, rows, names))
    cells = pd.concat(batches[:-1]) if len(batches) > 2 else batches[0]
    headings = tidy_cells(pd.Series({name: header[i] for i, name in names.items()}))
    is_repeat = (cells == headings).all(axis=1)
    return Table(source, cells[(cells != "").any(axis=1) & ~is_repeat], dict(headings), separator)


def _take_cells(source: str, rows: _Rows, names: dict[int, str]) -> pd.DataFrame:
    """The next batch of rows, in the named columns."""
    width, batch = max(names) + 1, {}
    for line, row in itertools.islice(rows, _BATCH_CELLS // width):
        if len(row) > width and "".join(row[width:]).strip():
            raise InputError(f"{source}, line {line}: has more cells than the header.")
        batch[line] = row if len(row) == width else row[:width] + [""] * (width - len(row))
    cells = pd.DataFrame(list(batch.values()), list(batch)).reindex(columns=list(names))
    return cells.astype("str").rename(columns=names).apply(tidy_cells)


def _drop_asides(table: Table, keys: Collection[str]) -> Table:
    """Leave out a line of units under the header, totals, and the fence of pasted Markdown."""
    cells = table.cells
    if (named := next((name for name in keys if name in table), None)) is None:
        raise InputError(f"{table.name}: has no column named {' or '.join(keys)}.")
    key = cells[named]
    summary = f"(?i)(grand )?({'|'.join(SUMMARIES)}):?|```"
    is_aside = key.where(key != "", cells.iloc[:, 0]).str.fullmatch(summary)
    if len(cells) and not plain_name(re.sub(_BRACKETS, "", key.iloc[0])):
        is_aside.iloc[0] |= not re.search(r"\d", re.sub(_BRACKETS, "", " ".join(cells.iloc[0])))
    for line in cells.index[is_aside]:
        warnings.warn(f"{table.name}, line {line}: left out, as it holds no data.", InputWarning, 2)
    return replace(table, cells=cells[~is_aside])


def tidy_cells(cells: pd.Series) -> pd.Series:
    """Without the spaces around it, or the apostrophe that `to_csv` adds."""
    return cells.str.strip().str.replace(f"^'({_FORMULA})", r"\1", regex=True)


def to_csv(table: pd.DataFrame, *, digits: int | None = 6) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    start, table = f"^({_FORMULA})", table.copy() if digits is None else table.round(digits)
    for name in table.select_dtypes(["str", "object"]):
        table[name] = table[name].replace(start, r"'\1", regex=True)
    header = [re.sub(start, r"'\1", str(name)) for name in table]
    return table.to_csv(index=False, header=header, lineterminator="\n")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as partial:
        partial.write_text(to_csv(table), encoding="utf-8")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Excel for a name that ends in .xlsx, and else CSV."""
    if path.suffix.lower() in {".xlsm", *_OTHER_WORKBOOKS}:
        raise InputError(f"{path.name}: cannot be written; choose .xlsx or .csv.")
    if path.suffix.lower() != ".xlsx":
        return write_csv(table, path)
    with replacing(path) as partial:
        partial.write_bytes(to_workbook(table))
