"""A trainee's clips, in the order in which they were made."""

import re

import pandas as pd

from surgiskill.errors import InputError
from surgiskill.formats.dates import read_day
from surgiskill.study.access import own_clips
from surgiskill.study.clips import Clip, list_clips
from surgiskill.study.people import Person
from surgiskill.study.signals import list_signals
from surgiskill.study.store import Study
from surgiskill.words import fold


def order_attempts(study: Study, clips: pd.DataFrame) -> pd.DataFrame:
    """Rows of `list_clips`, oldest first, with a `title` to show and `is_upload`.

    Clips go by their date. Those with none come first, by name, with `t2` before `t10`.
    """
    titles = study.table("select clip_id, title from uploads").set_index("clip_id")["title"]
    titles = titles.reindex(clips.index)
    days = {text: read_day(text) for text in clips["date"].dropna().unique()}
    columns = (
        each.tolist() for each in (clips.index, clips["clip"], clips["date"], titles.notna())
    )
    keys = {
        i: (days.get(date, ""), is_upload and i, _natural(name))
        for i, name, date, is_upload in zip(*columns, strict=True)
    }
    clips = clips.assign(title=titles.fillna(clips["clip"]), is_upload=titles.notna())
    return clips.loc[sorted(keys, key=keys.__getitem__)]


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), fold(name))


def list_attempts(study: Study, person: Person) -> pd.DataFrame:
    """The person's own clips by id, oldest first. `attempt` counts them within each task."""
    clips = order_attempts(study, list_clips(study, only=own_clips(study, person)))
    return clips.assign(attempt=clips.groupby("task").cumcount() + 1)


def find_attempt(attempts: pd.DataFrame, clip: int | str | None) -> int:
    """The id of one of these, by its id, name or title, or else of the newest.

    Someone else's clip gets the same answer as one that does not exist.
    """
    if isinstance(clip, str):
        names = attempts[["clip", "title"]].map(fold)
        attempts = attempts[(names == fold(clip)).any(axis=1)]
    elif clip is not None:
        attempts = attempts[attempts.index == clip]
    if attempts.empty:
        raise InputError("The trainee has no clip" + (" yet." if clip is None else f" {clip!r}."))
    return int(attempts.index[-1])


def to_clip_time(study: Study, clip: Clip, ranges: pd.DataFrame) -> pd.DataFrame:
    """Rows with `start_s, end_s` by the signal's clock, cut to the clip and timed from it."""
    ends = ["start_s", "end_s"]
    duration_s = list_clips(study, only=clip.id)["duration_s"].item()
    times = (ranges[ends].astype(float) + find_shift(study, clip)).clip(0, duration_s).round(3)
    return ranges.assign(**times)[times["end_s"] > times["start_s"]]


def find_shift(study: Study, clip: Clip) -> float:
    """The time in the clip at which its recording's signal starts, or else its video."""
    signal = list_signals(study, only=clip.id).get(clip.id)
    return (signal.offset_s if signal else 0) - list_clips(study, only=clip.id)["start_s"].item()
