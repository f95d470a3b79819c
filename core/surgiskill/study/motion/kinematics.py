"""The features of clips' signals, worked out once and kept in the study."""

import json
import statistics
import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from surgiskill.errors import InputError, InputWarning
from surgiskill.features.sets import measure_set, name_columns
from surgiskill.progress import Progress, no_progress
from surgiskill.skill.data import keep_shared_channels
from surgiskill.study.clips import Only, list_clips
from surgiskill.study.signals import Kept, list_signals
from surgiskill.study.store import Study
from surgiskill.threads import map_in_order

_VERSION = 2  # of the features: raise it when one's definition changes
NO_SIGNAL = "it has no kinematics"


def signal_table(
    study: Study,
    task: str,
    sets: Sequence[str],
    *,
    hz: float | None = None,
    only: Only = None,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """The task's clips, or `only` some, with their features at one rate.

    That is by default the commonest. `problem` says why a clip has no features, and `channels`
    lists those that it has.
    """
    clips, signals = list_clips(study, task, only=only), list_signals(study, task, only=only)
    rate = hz or statistics.mode([kept.hz for kept in signals.values()] or [1.0])

    def key(kept: Kept, name: str) -> str:
        return f"{_VERSION} {kept.digest} {kept.frames} {kept.hz} {rate} {name}"

    def measure(kept: Kept) -> dict[str, bytes] | InputError:
        if not (missing := [name for name in sets if key(kept, name) not in cached]):
            return {}
        signal = kept.load(study).at_rate(rate)
        try:
            return {key(kept, name): measure_set(signal, name).tobytes() for name in missing}
        except InputError as error:
            return error

    keys = json.dumps([key(kept, name) for kept in signals.values() for name in sets])
    with study.read() as db:
        sql = "select * from signal_features where key in (select value from json_each(?))"
        cached = dict(db.execute(sql, [keys]).fetchall())
    problems = pd.Series(NO_SIGNAL, clips.index, dtype="str").mask(clips.index.isin(signals))
    layouts: dict[tuple, dict[int, list[np.ndarray]]] = {}
    results = zip(signals.items(), map_in_order(measure, signals.values()), strict=True)
    for done, ((clip_id, kept), new) in enumerate(results, 1):
        progress(done / len(signals))
        if isinstance(new, InputError):
            problems[clip_id] = str(new)
            continue
        if new:
            with study.write() as db:
                db.conn.executemany("replace into signal_features values (?, ?)", new.items())
        values = [
            np.frombuffer(new.get(k := key(kept, name)) or cached.get(k, b"")) for name in sets
        ]
        layouts.setdefault(tuple(kept.channels), {})[clip_id] = values
    parts = [pd.DataFrame(index=clips.index[:0])]
    for channels, rows in layouts.items() if sets else []:
        sizes = zip(sets, map(len, next(iter(rows.values()))), strict=True)
        columns = [column for name, size in sizes for column in name_columns(channels, name, size)]
        parts.append(
            pd.DataFrame(np.array([np.concatenate(r) for r in rows.values()]), list(rows), columns)
        )
    return clips.assign(
        hz=rate,
        problem=problems,
        duration_s=pd.Series({i: kept.duration_s for i, kept in signals.items()}, dtype=float),
        channels=pd.Series({i: tuple(kept.channels) for i, kept in signals.items()}, dtype=object),
    ).join(pd.concat(parts))


def usable_clips(clips: pd.DataFrame) -> pd.DataFrame:
    """The clips that have features, with the channels that they all share."""
    for clip, problem in clips[["clip", "problem"]].dropna().itertuples(index=False):
        warnings.warn(f"{clip} is left out: {problem}.", InputWarning, stacklevel=2)
    clips = clips[clips["problem"].isna()]
    counts = Counter(channel for channels in clips["channels"] for channel in channels)
    odd = {channel for channel, count in counts.items() if count < len(clips)}
    if odd and len(odd) == len(counts):
        other = clips["clip"][clips["channels"] != clips["channels"].iloc[0]].iloc[0]
        raise InputError(
            f"{clips['clip'].iloc[0]}, {other} and the rest share no channel. "
            "Give each sensor its own task."
        )
    if odd:
        message = f"Left out the channels that some clips lack, such as {min(odd)}."
        warnings.warn(message, InputWarning, stacklevel=2)
    return keep_shared_channels(clips)
