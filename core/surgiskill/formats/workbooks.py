"""Excel workbooks, through openpyxl. It is slow to import, so each function loads it."""

import io
import itertools
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pandas as pd

from surgiskill import limits
from surgiskill.errors import InputError
from surgiskill.formats.archives import open_zip
from surgiskill.formats.counting import check_xml, read_chunks

WORKBOOK_SUFFIXES = {".xlsm", ".xlsx"}
MAX_ROWS = 1_048_575  # Excel's own, below a header
_MAX_PARTS = 10_000
_MAX_USES = 4  # of one part: openpyxl opens a sheet twice
Rows = dict[int, list[str]]  # by line number


class _Parts:
    """A workbook's zip as openpyxl sees it. That streams sheets, and holds other parts whole."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._zip, self.filename, self._uses = (
            open_zip(file, name, _MAX_PARTS),
            name,
            Counter[str](),
        )
        self.namelist = self._zip.namelist
        size = sum(part.file_size for part in self._zip.infolist())
        limits.check_bytes(name, size, limits.TABLE_BYTES, "unpack to")
        check_xml(self._chunks(), name)

    def _chunks(self) -> Iterator[bytes]:
        for part in self._zip.infolist():
            with self._zip.open(part) as content:
                before = b""
                for chunk in read_chunks(content):
                    if b"<!DOCTYPE" in (before + chunk).replace(b"\0", b""):
                        raise InputError(f"{self.filename}: has a DOCTYPE, which is not allowed.")
                    before = chunk[-20:]
                    yield chunk

    def open(self, part: str, *_: str) -> IO[bytes]:
        self._uses[part] += 1
        if self._uses[part] > _MAX_USES:
            raise zipfile.BadZipFile(f"{part} stands for many sheets")
        return self._zip.open(part)

    def read(self, part: str) -> bytes:
        size = self._zip.getinfo(part).file_size
        limits.check_bytes(f"{self.filename}/{part}", size, limits.WORKBOOK_PART_BYTES)
        with self.open(part) as content:
            return content.read(size)


def read_sheets(path: Path, first_rows: int | None = None) -> dict[str, Rows]:
    """Each visible sheet's filled rows by their number, as text. A formula is its stored value."""
    sheets: dict[str, Rows] = {}
    cells = characters = 0
    for title, number, values in _read_rows(path, first_rows):
        limits.check_count(path.name, cells := cells + len(values), limits.TABLE_CELLS, "cells")
        if (beyond := values[limits.COLUMNS :]).count(None) < len(beyond):
            limits.check_count(path.name, len(values), limits.COLUMNS, "columns")
        row = ["" if value is None else _as_text(value) for value in values[: limits.COLUMNS]]
        sheets.setdefault(title, {})[number] = row
        characters += sum(map(len, row))  # many cells can share one long text
        limits.check_bytes(path.name, characters, limits.TABLE_BYTES, "unpack to")
    return sheets


def _read_rows(path: Path, first_rows: int | None) -> Iterator[tuple[str, int, tuple]]:
    from openpyxl.reader.excel import ExcelReader

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            parts = _Parts(file, path.name)
            reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
            reader.archive = parts
            reader.read()
            lines = 0  # a few bytes can stand for any number of empty rows
            for sheet in reader.wb.worksheets:
                if sheet.sheet_state != "visible":
                    continue
                sheet.reset_dimensions()  # some programs write a wrong size
                rows = enumerate(itertools.islice(sheet.values, limits.TABLE_LINES + 1), 1)
                number = filled = 0
                for number, values in rows:
                    if values:
                        yield sheet.title, number, values
                        if (filled := filled + 1) == first_rows:
                            break
                limits.check_count(path.name, lines := lines + number, limits.TABLE_LINES, "rows")
        except Exception as error:  # the zip, XML and cell parsers share no narrower base class
            for own in (error, error.__cause__):  # openpyxl wraps a ValueError in its own
                if isinstance(own, InputError):
                    raise own from None
            cause = "not an Excel workbook, or locked by a password"
            raise InputError(f"{path.name}: {cause}.") from error


def _as_text(value: Any) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def to_workbook(table: pd.DataFrame) -> bytes:
    """One sheet, in which text is always text and never a formula."""
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) > MAX_ROWS:
        raise InputError(f"Excel holds {MAX_ROWS:,} rows at most; choose CSV.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("surgiskill")
    sheet.freeze_panes = "A2"

    def as_cell(value: Any) -> Any:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        cell.data_type = "s"
        return cell

    for row in [table.columns, *table.round(6).itertuples(index=False)]:
        sheet.append([as_cell(value) for value in row])
    book.save(content := io.BytesIO())
    return content.getvalue()
