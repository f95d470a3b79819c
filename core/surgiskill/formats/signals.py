"""Sensor tables: a row for each frame and a column for each channel."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from surgiskill import limits
from surgiskill.errors import InputError, InputWarning
from surgiskill.formats.cells import Table
from surgiskill.formats.numbers import check_size, is_number, read_numbers
from surgiskill.signals import Signal, check_hz
from surgiskill.words import plain_name

MAX_DROPOUT_S = 2.0
JIGSAWS_HZ = 30.0
JIGSAWS_CHANNELS = [
    f"{arm}_{side}_{name}"
    for arm in ("master", "slave")
    for side in ("left", "right")
    for name in [
        *"xyz",
        *(f"rotation_{row}{column}" for row in "123" for column in "123"),
        *(f"{kind}_{axis}" for kind in ("velocity", "angular_velocity") for axis in "xyz"),
        "gripper",
    ]
]
_UNITS = {
    "s|sec|seconds": 1,
    "ms|msec|millis|milliseconds": 1e3,
    "[uμ]s|[uμ]sec|micros|microseconds": 1e6,
    "ns|nanoseconds": 1e9,
}
_TIME = re.compile(
    rf"(.*_)?(sample|date|unix)?(time|elapsed)(_?stamp|fine)?(_.*)?|seconds|millis|micros|t(_({'|'.join(_UNITS)}))?"
)
_COUNTER = re.compile(
    r"(frame|sample|packet|row)_?(number|no|nr|index|id|count|counter)?|index|counter|date"
)


def read_signal(path: Path | str, hz: float | None = None) -> Signal:
    """Without `hz`, the rate comes from a time column. Short dropouts are filled in.

    A file of 76 columns and no header is JIGSAWS's.
    """
    path = Path(path)
    table, separator = read_numbers(path)
    if len(table) < 2:
        raise InputError(f"{path.name}: has fewer than two frames.")
    if isinstance(table.columns[0], int | np.integer):
        table = table.set_axis(_name_columns(table), axis=1)
        hz = hz or (JIGSAWS_HZ if list(table) == JIGSAWS_CHANNELS else None)
    clocks = [name for name in table if _TIME.fullmatch(plain_name(name))]
    if clocks and table[clocks[0]].duplicated().mean() > 0.4:
        _refuse_interleaved(path.name, table)
    times = (
        _read_clock(path.name, table[min(clocks, key=lambda n: not _per_second(n))], separator)
        if clocks
        else None
    )
    table = table[[n for n in table if n not in clocks and not _COUNTER.fullmatch(plain_name(n))]]
    table = _read_channels(path.name, table, separator)
    if times is not None:
        table, hz = _space_evenly(path.name, table.loc[times.index], times, hz)
    if hz is None:
        raise InputError(f"{path.name}: has no time column, so give its rate (hz, or --hz).")
    check_hz(hz)
    limits.check_length(path.name, len(table) / hz)
    return Signal(_fill_dropouts(path.name, table, hz), [plain_name(n) for n in table], float(hz))


def _name_columns(table: pd.DataFrame) -> list[str]:
    """With no header, a first column that rises evenly is the time."""
    if table.shape[1] == len(JIGSAWS_CHANNELS):
        return JIGSAWS_CHANNELS
    steps = pd.to_numeric(table[0], errors="coerce").diff().iloc[1:]
    is_clock = (
        table.shape[1] > 1
        and len(steps) > 9
        and (steps / steps.median()).between(0.8, 1.2).mean() > 0.9
        and (steps > 0).all()
    )
    return ["time"] * int(is_clock) + [
        f"channel_{i + 1}" for i in range(table.shape[1] - int(is_clock))
    ]


def _refuse_interleaved(source: str, table: pd.DataFrame) -> None:
    for name, cells in table[:400].items():
        if (
            1 < (count := cells.nunique()) < min(9, len(cells) / 4)
            and (cells == cells.shift(count)).mean() > 0.9
            and (cells != cells.shift()).all()
        ):
            raise InputError(f"{source}: its rows take turns by {name}; give each its own columns.")


def _as_table(source: str, cells: pd.Series, separator: str) -> Table:
    text = cells.astype("str").fillna("").str.strip()
    return Table(source, text.to_frame("cells"), {"cells": str(cells.name)}, separator)


def _read_clock(source: str, cells: pd.Series, separator: str) -> pd.Series:
    if cells.dtype.kind == "O":
        if cells.astype("str").str.contains(r"\d-\d\d-\d").any():
            stamps = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
            cells = (stamps - stamps.min()).dt.total_seconds().rename("time_s")
        else:
            cells = _as_table(source, cells, separator).seconds("cells").rename(cells.name)
    _refuse_infinite(source, cells)
    return cells.dropna()


def _read_channels(source: str, table: pd.DataFrame, separator: str) -> pd.DataFrame:
    columns, unused = {}, []
    for name, cells in table.items():
        is_text = cells.dtype.kind == "O"
        if cells.count() < 0.1 * len(cells) or (
            is_text and cells.dropna()[:200].astype(str).map(is_number).mean() < 0.5
        ):
            unused.append(name)
        else:
            numbers = _as_table(source, cells, separator).numbers("cells") if is_text else cells
            _refuse_infinite(source, numbers.rename(name))
            columns[name] = numbers.astype(float)
    if not columns:
        raise InputError(f"{source}: has no channel of numbers, other than time.")
    if unused:
        message = f"{source}: left out the columns {', '.join(unused)}, which are text or blank."
        warnings.warn(message, InputWarning, stacklevel=2)
    return pd.DataFrame(columns, copy=False)


def _refuse_infinite(source: str, cells: pd.Series) -> None:
    for line in cells.index[cells.abs() > 1e25]:  # some trackers write -3.7e28 for a lost marker
        raise InputError(
            f"{source}, line {line}: {cells.name} is infinite. Leave lost values blank."
        )


def _per_second(clock: str) -> float | None:
    words = plain_name(clock).split("_")
    return next(
        (n for unit, n in _UNITS.items() if any(re.fullmatch(unit, w) for w in words)), None
    )


def _space_evenly(
    source: str, table: pd.DataFrame, times: pd.Series, hz: float | None
) -> tuple[pd.DataFrame, float]:
    """Put in a blank row for each that the clock shows to be missing. Jitter is let be."""
    steps, per_second = times.diff().iloc[1:], _per_second(str(times.name))
    for line in steps.index[steps < 0]:
        raise InputError(f"{source}, line {line}: {times.name} goes back.")
    if not steps.sum():
        raise InputError(f"{source}: {times.name} stands still.")
    step = steps[steps <= 2.1 * steps.median()].mean()
    is_gap = steps > 1.75 * step
    if is_gap.sum() > 3 and steps.sum() > 2 * step * len(steps):  # samples come in packets
        is_gap = steps > 3 * steps[is_gap].median()
        step = steps[~is_gap].mean()
    slots = np.where(is_gap, (steps / (step or steps.mean())).round(), 1)
    slots = slots.clip(max=limits.SIGNAL_LINES).astype(int)
    own_hz = float(f"{slots.sum() / steps.sum() * (per_second or 1):.4g}")
    if hz is None and own_hz <= 1 and not per_second:
        raise InputError(
            f"{source}: {times.name} has no unit; name it time_s or time_ms, or give hz."
        )
    if hz and per_second and abs(own_hz / hz - 1) > 0.1:
        raise InputError(f"{source}: {times.name} runs at {own_hz:g} Hz, not {hz:g}.")
    hz = hz or own_hz
    for line in steps.index[(slots - 1) / hz > MAX_DROPOUT_S]:
        raise InputError(f"{source}, line {line}: over {MAX_DROPOUT_S:g} s are missing before it.")
    if (slots == 1).all():
        return table, hz
    check_size(source, slots.sum(), table.shape[1])
    return table.set_axis([0, *slots.cumsum()]).reindex(range(slots.sum() + 1)), hz


def _fill_dropouts(source: str, table: pd.DataFrame, hz: float) -> np.ndarray:
    values, filled = np.array(table, float, order="C"), []
    for name, column in zip(table, values.T, strict=True):
        if (lost := np.isnan(column)).any():
            known = np.flatnonzero(~lost)
            gaps = np.diff([-1, *known, len(column)]) - 1
            if not known.size:
                raise InputError(f"{source}: the channel {name} is empty.")
            if gaps.max() > MAX_DROPOUT_S * hz:
                raise InputError(
                    f"{source}: the channel {name} drops out for {gaps.max() / hz:.1f} s from "
                    f"{([-1, *known][gaps.argmax()] + 1) / hz:.1f} s; "
                    f"{MAX_DROPOUT_S:g} s can be filled."
                )
            column[lost] = np.interp(np.flatnonzero(lost), known, column[known])
            filled.append(name)
    if filled:
        which = ", ".join(filled[:5]) + ", …" * (len(filled) > 5)
        warnings.warn(f"{source}: filled short dropouts in {which}.", InputWarning, stacklevel=2)
    return values
