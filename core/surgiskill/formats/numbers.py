"""Large tables of numbers, with or without a header. Given the layout, pandas reads them."""

import csv
import io
import itertools
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from surgiskill import limits
from surgiskill.errors import InputError
from surgiskill.formats.tables import SUMMARIES, check_table, reading_text
from surgiskill.formats.workbooks import WORKBOOK_SUFFIXES, read_sheets
from surgiskill.words import fold, plain_name

_HEAD_LINES = 200
_SPACING = 3  # empty rows together; more than that are data that was lost
_NUMBER = re.compile(r"[-+−(]?(\d[\d.,' :]*|[.,]\d+)(e[-+]?\d+| ?s|[-)])?|nan|n/?a")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(fold(cell)))


def read_numbers(path: Path) -> tuple[pd.DataFrame, str]:
    """The rows by line number, and the separator. With no header, columns are numbered from 0.

    A column in which any cell is not a plain number stays text.
    """
    count = check_table(path, limits.SIGNAL_BYTES, limits.SIGNAL_LINES)
    source: Path | io.StringIO = path
    with reading_text(path):
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            rows = max(read_sheets(path).values(), key=len, default={})
            lines = ["\t".join(rows.get(n, [])) + "\n" for n in range(1, max(rows, default=0) + 1)]
            source, count = io.StringIO("".join(lines)), len(lines)
        else:
            with path.open(encoding="utf-8-sig") as file:
                lines = list(itertools.islice(file, _HEAD_LINES))
        separator, skipped, names = _find_layout(path.name, lines[:_HEAD_LINES])
        check_size(path.name, count - skipped, len(names))
        has_commas = separator != "," and any("," in line for line in lines[skipped:][:20])
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                table = pd.read_csv(
                    source,
                    sep=r"\s+" if separator == " " else separator,
                    decimal="," if has_commas else ".",
                    encoding="utf-8-sig",
                    skiprows=skipped,
                    names=range(len(names) + 1),  # and one for a separator at a line's end
                    index_col=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                )
        except pd.errors.ParserError as error:
            cause = str(error).split(": ")[-1].strip()
            raise InputError(f"{path.name}: not a table ({cause}).") from error
    table.index += skipped + 1
    for line in table.pop(len(names)).dropna().index:
        raise InputError(f"{path.name}, line {line}: has more cells than the lines before.")
    table = table.set_axis(names, axis=1).loc[:, [bool(plain_name(str(n))) for n in names]]
    return _drop_asides(table), separator


def check_size(source: str, frames: float, channels: int) -> None:
    limits.check_count(source, frames, limits.SIGNAL_LINES, "frames")
    limits.check_count(source, frames * channels, limits.SIGNAL_VALUES, "values")


def _find_layout(source: str, lines: list[str]) -> tuple[str, int, list]:
    """The separator, how many lines come before the numbers, and the columns' names."""
    if not "".join(lines).strip():
        raise InputError(f"{source}: the file is empty.")
    # The first separator that splits the numbers wins, since 1,5 can be one number.
    splits = [(separator, _split(lines, separator)) for separator in ";\t|, "]
    separator, rows = next((pair for pair in splits if _width(pair[1]) > 1), splits[0])
    if separator == "," and _width(rows) == 2 and len(rows[0]) == 1 and _width(splits[0][1]):
        is_one_column = all(re.fullmatch(r"(-?\d+(,\d+)?)?", line.strip()) for line in lines[1:])
        separator, rows = splits[0] if is_one_column else (separator, rows)
    if not (width := _width(rows)):
        raise InputError(f"{source}: holds no numbers.")
    limits.check_count(source, width, limits.COLUMNS, "channels")
    full = {i: row for i, row in enumerate(rows) if len(row) >= width - (width > 2) and any(row)}
    late = list(full.values())[len(full) // 2 :]
    numeric = {i for row in late for i, cell in enumerate(row) if is_number(cell)}

    def is_data(row: list[str]) -> bool:
        votes = [is_number(cell) for i, cell in enumerate(row) if cell and i in numeric]
        return 2 * sum(votes) > len(votes)

    first = next((i for i, row in full.items() if is_data(row)), len(rows) - 1)
    counted = [cell for cell in rows[first] if is_number(cell)]
    if len(counted) > 2 and all(row != rows[first] for row in late):  # columns named 1, 2, 3
        first += any(counted == [str(i + n) for i in range(len(counted))] for n in (0, 1))
    headers = [row for i, row in full.items() if i < first and 2 * sum(map(bool, row)) > width]
    if not headers:
        return separator, first, list(range(width))
    names = max(headers, key=lambda row: len(set(filter(None, row))))
    plain = list(filter(None, map(plain_name, names)))
    if len(set(plain)) < len(plain):
        raise InputError(f"{source}: has two columns named {max(plain, key=plain.count)}.")
    return separator, first, names + [""] * (width - len(names))


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """Cells past the limit of columns are left out, but for one that shows that there are some."""
    if separator == " ":
        return [line.split()[: limits.COLUMNS + 1] for line in lines]
    rows = (next(csv.reader([line], delimiter=separator), []) for line in lines)
    return [[cell.strip() for cell in row[: limits.COLUMNS + 1]] for row in rows]


def _width(rows: list[list[str]]) -> int:
    widths = [len(row) for row in rows if any(map(is_number, row))]
    return int(np.quantile(widths, 0.5, method="higher")) if widths else 0


def _drop_asides(table: pd.DataFrame) -> pd.DataFrame:
    """Without spacing, totals, and the header again."""
    is_empty = table.isna().all(axis=1)
    runs = (~is_empty).cumsum()
    is_lost = (is_empty.groupby(runs).transform("sum") > _SPACING) & runs.between(1, runs.max() - 1)
    is_aside, first = is_empty & ~is_lost, table.iloc[:, 0]
    if first.dtype.kind == "O":
        words = {*SUMMARIES, plain_name(str(first.name))}
        texts = [text for text in first.dropna().unique() if plain_name(str(text)) in words]
        is_aside |= first.isin([*texts, "```"])
    return table[~is_aside] if is_aside.any() else table
