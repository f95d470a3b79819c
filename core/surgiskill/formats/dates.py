"""Dates as people type them."""

import re

import pandas as pd


def read_day(text: str) -> str:
    """Text that sorts by time. 3/4/2026 is the third of April."""
    is_day_first = not re.match(r"\d{4}", text)
    day = pd.to_datetime(text, errors="coerce", format="mixed", dayfirst=is_day_first, utc=True)
    return "" if pd.isna(day) else day.isoformat()
