"""A table's cells as text, numbers, times and dates, with errors that name the line."""

from dataclasses import dataclass
from datetime import datetime
from typing import NoReturn

import numpy as np
import pandas as pd
from dateutil import parser as date_parser

from surgiskill.errors import InputError

_BLANKS = ["", "-", "–", ".", "na", "n/a", "#n/a", "nan", "null", "none"]
_LONGEST_DATE = 100


@dataclass(frozen=True)
class Table:
    """A file's cells as trimmed text, indexed by line number. `headings` are as typed."""

    name: str
    cells: pd.DataFrame
    headings: dict[str, str]
    separator: str

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def refuse(self, wrong: pd.Series, column: str, cause: str) -> None:
        """Raise for the first line that is marked wrong, if any."""
        if wrong.any():
            self._fail(int(wrong.idxmax()), column, cause)

    def _fail(self, line: int, column: str, cause: str) -> NoReturn:
        value = f" {self.cells.at[line, column][:60]!r}" if self.cells.at[line, column] else ""
        raise InputError(f"{self.name}, line {line}: {self.headings[column]}{value} {cause}.")

    def require(self, *columns: str) -> None:
        if missing := [column for column in columns if column not in self]:
            raise InputError(f"{self.name}: has no column named {', '.join(missing)}.")

    def typed(self, column: str) -> pd.Series:
        """The column as it is, for names that may be `none` or `NA`. An absent one is empty."""
        return self.cells.get(column, pd.Series("", self.cells.index, dtype="str"))

    def text(self, column: str, *, needed: bool = False) -> pd.Series:
        """The column, with NaN for a blank cell. An absent column is all blank."""
        values = self.typed(column)
        blank = values == "" if needed else values.str.casefold().isin(_BLANKS)
        if needed:
            self.refuse(blank, column, "is blank")
        return values.mask(blank)

    def numbers(self, column: str, *, needed: bool = False, whole: bool = False) -> pd.Series:
        """Numbers with a decimal point or comma."""
        return self._parse(self.text(column, needed=needed), column, whole=whole)

    def seconds(self, column: str) -> pd.Series:
        """Seconds, also when typed as `1:05` or `0:01:05.5`."""
        text = self.text(column).str.replace(r"(\d) ?s(ec)?$", r"\1", regex=True)
        clock = text.str.extract(r"^(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)$")
        minutes = clock[0].astype(float).fillna(0) * 60 + clock[1].astype(float).fillna(0)
        return minutes * 60 + self._parse(clock[2].fillna(text), column)

    def _parse(self, text: pd.Series, column: str, *, whole: bool = False) -> pd.Series:
        if not text.dropna().str.fullmatch("-?[0-9]*[.,]?[0-9]*").all():
            text = _ungroup(text)
        # 1,234 is a fraction where the file shows that it has decimal commas, and else unclear.
        unclear = text.str.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}" if whole else r"[1-9]\d{0,2},\d{3}")
        has_commas = self.separator == ";" or (text.str.contains(",") & ~unclear).any()
        if whole or not has_commas:
            self.refuse(unclear, column, "may be thousands or a fraction; leave out the separator")
        values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
        self.refuse(text.notna() & ~np.isfinite(values), column, "is not a number")
        if whole:
            self.refuse(text.notna() & (values % 1 != 0), column, "is not a whole number")
        return values

    def dates(self, column: str) -> pd.Series:
        """ISO dates. Whether the day or the month comes first must be clear from the column."""
        text = self.text(column)
        parts = text.str.extract(r"^(\d\d?)([./-])(\d\d?)[./-](?:\d{4}|\d\d)\b")
        first, second = parts[0].astype(float), parts[2].astype(float)
        day_first = bool((first > 12).any() or (parts[1] == ".").any())
        if day_first == (second > 12).any():
            unclear = first.notna() & (first != second)
            self.refuse(unclear, column, "may have the day or the month first; write YYYY-MM-DD")
        self.refuse(text.str.len() > _LONGEST_DATE, column, "is not a date; write YYYY-MM-DD")
        dates = {}
        for line, value in text.dropna().items():
            try:
                # Two defaults show whether the text itself gives the day, month and year.
                (dates[line],) = {
                    date_parser.parse(
                        value, default=default, dayfirst=day_first and pd.notna(first[line])
                    ).strftime("%Y-%m-%d")
                    for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
                }
            except ValueError, OverflowError:
                self._fail(line, column, "is not a date; write YYYY-MM-DD")
        return pd.Series(dates, self.cells.index, dtype="str")


def _ungroup(numbers: pd.Series) -> pd.Series:
    """Plain digits and signs, without the marks between thousands that can be nothing else."""
    numbers = numbers.str.normalize("NFKC").str.replace("−", "-")
    numbers = numbers.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2", regex=True)
    for mark, rest in [("[ ']", r"([.,]\d+)?"), (",", r"\.\d+"), (r"\.", r",\d+")]:
        grouped = numbers.str.fullmatch(rf"-?\d{{1,3}}({mark}\d{{3}})+{rest}")
        numbers = numbers.mask(grouped, numbers.str.replace(mark, "", regex=True))
    return numbers
