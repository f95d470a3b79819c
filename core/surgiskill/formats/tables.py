"""Read CSV and Excel files as people really save them, and write ones that are safe to open."""

import csv
import io
import itertools
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from surgiskill.errors import InputError, InputWarning
from surgiskill.files import replacing
from surgiskill.formats.cells import Table
from surgiskill.formats.workbooks import WORKBOOK_SUFFIXES, read_sheets, to_workbook
from surgiskill.words import plain_name

MAX_BYTES = 200_000_000
_OTHER_WORKBOOKS = {".numbers", ".ods", ".xls"}
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES, *_OTHER_WORKBOOKS}
SUMMARIES = {"average", "avg", "mean", "median", "sd", "std", "sum", "total", "totals"}
_TITLE_LINES, _HEAD_CHARACTERS = 50, 20_000
_BRACKETS = r"[(\[].*?[)\]]"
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
Rows = dict[int, list[str]]  # by line number


def column_name(text: str) -> str:
    return _NAMES.get(plain_name(text), plain_name(text))


def check_table(path: Path, max_bytes: int) -> None:
    if not path.is_file():
        raise InputError(f"{path.name}: there is no such file.")
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path.name}: such a table can be {max_bytes // 10**6:,} MB at most.")
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError(f"{path.name}: cannot be read; save it as .xlsx or CSV UTF-8.")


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
    check_table(path, MAX_BYTES)
    read = _read_workbook if path.suffix.lower() in WORKBOOK_SUFFIXES else _read_csv
    if (found := read(path, keys)) is None:
        hint = " A sensor table is imported through a manifest." * ("file" in keys)
        named = " or ".join(keys)
        raise InputError(f"{path.name}: has no header with a column named {named}.{hint}")
    return _drop_asides(_make_table(path.name, *found), keys)


def read_header(path: Path, keys: Collection[str]) -> set[str]:
    """The columns that `read_table` would find, or none. It is quick, for telling tables apart."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        found = _read_workbook(path, keys)
        return set(map(column_name, found[0][found[1]])) if found else set()
    rows = {(line, separator): row for line, separator, row in _split_head(read_head(path))}
    header = _find_header(((*place, row) for place, row in rows.items()), keys)
    return set(map(column_name, rows[header])) if header else set()


def read_head(path: Path) -> str:
    """The start of a file, whatever it holds."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_HEAD_CHARACTERS)


def _split_head(text: str) -> Iterator[tuple[int, str, list[str]]]:
    for number, line in enumerate(itertools.islice(io.StringIO(text), _TITLE_LINES), 1):
        for separator in ",;\t|":
            row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            yield number, separator, row


def _read_csv(path: Path, keys: Collection[str]) -> tuple[Rows, int, str] | None:
    with reading_text(path):
        text = path.read_text(encoding="utf-8-sig")
        if not text.strip():
            raise InputError(f"{path.name}: the file is empty.")
        if (header := _find_header(_split_head(text), keys)) is None:
            return None
        first, separator = header
        lines = itertools.islice(io.StringIO(text), first - 1, None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        rows: Rows = {}
        try:
            for row in reader:
                rows[first - 1 + reader.line_num] = row
        except csv.Error as error:
            line, cause = max(rows, default=first - 1) + 1, "a quotation mark is out of place"
            raise InputError(f"{path.name}, line {line}: not a table: {cause}.") from error
        return rows, first, separator


def _read_workbook(path: Path, keys: Collection[str]) -> tuple[Rows, int, str] | None:
    found = {}
    for title, rows in read_sheets(path, MAX_BYTES).items():
        tries = ((number, "", row) for number, row in itertools.islice(rows.items(), _TITLE_LINES))
        if header := _find_header(tries, keys):
            found[title] = rows, *header
    if len(found) > 1:
        sheets = " and ".join(map(repr, list(found)[:2]))
        raise InputError(f"{path.name}: the sheets {sheets} both hold a table; keep only one.")
    return next(iter(found.values()), None)


def _find_header(
    tries: Iterable[tuple[int, str, list[str]]], keys: Collection[str]
) -> tuple[int, str] | None:
    best, most = None, 0
    for number, separator, row in tries:
        names = list(filter(None, map(column_name, row)))
        if len(names) > most and set(names) & set(keys):
            best, most = (number, separator), len(names)
    return best


def _make_table(source: str, rows: Rows, header_line: int, separator: str) -> Table:
    header_line = min(line for line in rows if line >= header_line)
    header, rows = rows[header_line], {n: row for n, row in rows.items() if n > header_line}
    typed = {i: name for i, heading in enumerate(header) if (name := plain_name(heading))}
    usual = {other: name for other, name in _NAMES.items() if name not in typed.values()}
    names = {i: usual.get(name, name) for i, name in typed.items()}
    if len(set(names.values())) < len(names):
        twice = max(names.values(), key=list(names.values()).count)
        raise InputError(f"{source}: has two columns named {twice}.")
    for line, row in rows.items():
        if "".join(row[max(names) + 1 :]).strip():
            raise InputError(f"{source}, line {line}: has more cells than the header.")
        row += [""] * (max(names) + 1 - len(row))
        del row[max(names) + 1 :]
    cells = pd.DataFrame(list(rows.values()), list(rows)).reindex(columns=list(names))
    cells = cells.astype("str").rename(columns=names).apply(tidy_cells)
    headings = tidy_cells(pd.Series({name: header[i] for i, name in names.items()}))
    is_repeat = (cells == headings).all(axis=1)
    return Table(source, cells[(cells != "").any(axis=1) & ~is_repeat], dict(headings), separator)


def _drop_asides(table: Table, keys: Collection[str]) -> Table:
    """Leave out a line of units under the header, totals, and the fence of pasted Markdown."""
    cells = table.cells
    key = cells[next(name for name in keys if name in table)]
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
