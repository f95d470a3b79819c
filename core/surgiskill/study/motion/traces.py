"""A clip's motion as a signal: its kinematics, or the instruments' paths in its video."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pandas as pd
from sqlite_utils import Database

from surgiskill.errors import InputError
from surgiskill.progress import Progress, each_with_progress, no_progress
from surgiskill.signals import Signal
from surgiskill.skill.data import KINEMATICS, VIDEO, default_source
from surgiskill.study.clips import Only, list_clips
from surgiskill.study.motion.analyses import get_trajectories
from surgiskill.study.remembering import until_changed
from surgiskill.study.signals import Kept, list_signals
from surgiskill.study.store import Study

_BATCH = 20  # clips that are measured before they are stored


@dataclass(frozen=True)
class Trace:
    """`start_s` is the time of its first frame, by the clock of `find_gestures`.

    `key` changes whenever its numbers do.
    """

    clip_id: int
    key: str
    start_s: float
    end_s: float
    kept: Kept | None = None

    def load(self, study: Study) -> Signal:
        return self.kept.load(study) if self.kept else get_trajectories(study, self.clip_id)


def trace_source(clips: pd.DataFrame, clip_id: int, source: str | None = None) -> str:
    """The source asked for, or the default for one of these rows of `list_clips`."""
    if source not in (None, KINEMATICS, VIDEO):
        raise InputError(f"There is no source {source!r}; choose from {KINEMATICS}, {VIDEO}.")
    return source or default_source(clips.loc[[clip_id]])


@until_changed
def list_traces(study: Study, task: str, source: str, *, only: Only = None) -> dict[int, Trace]:
    """By clip id. A video has one once it is analysed."""
    if source == KINEMATICS:
        return {
            i: Trace(i, f"{kept.digest} {kept.frames} {kept.hz}", *kept.span_s, kept)
            for i, kept in list_signals(study, task, only=only).items()
        }
    return trace_videos(study, list_clips(study, task, only=only))


def trace_videos(study: Study, clips: pd.DataFrame) -> dict[int, Trace]:
    """The same for these rows of `list_clips`."""
    clips = clips[["analysis_id", "recording_id", "start_s", "end_s"]].dropna(subset="analysis_id")
    sql = (
        "select id, created || ' ' || (select count(*) from relabels where analysis_id = "
        "analyses.id) || ' ' || (select total(length(measured)) from features where analysis_id = "
        "analyses.id) from analyses where id in (select value from json_each(?))"
    )
    with study.read() as db:
        versions = dict(db.execute(sql, [json.dumps(clips["analysis_id"].astype(int).tolist())]))
        offsets = dict(db.execute("select recording_id, offset_s from signals"))
    traces = {}
    for row in clips.itertuples():
        offset_s, analysis_id = offsets.get(row.recording_id, 0), int(row.analysis_id)
        key = f"analysis {analysis_id} {versions[analysis_id]}"
        traces[row.Index] = Trace(row.Index, key, row.start_s - offset_s, row.end_s - offset_s)
    return traces


def forget_measures(db: Database, analysis_ids: Iterable[int]) -> None:
    """What was kept of these analyses. No foreign key leads to it."""
    parts = [[f" analysis {each} "] for each in analysis_ids]
    db.conn.executemany("delete from signal_features where instr(key, ?)", parts)


def keep_measures(
    study: Study,
    name: str,
    traces: list[Trace],
    measure: Callable[[Trace], bytes],
    progress: Progress = no_progress,
) -> dict[int, bytes]:
    """What `measure` gives for each trace, by clip id. It is worked out once, and kept."""
    keys = {f"{name} {trace.key}": trace for trace in traces}
    with study.read() as db:
        sql = "select * from signal_features where key in (select value from json_each(?))"
        kept = dict(db.execute(sql, [json.dumps(list(keys))]))
    missing = [key for key in keys if key not in kept]
    for first, step in each_with_progress(range(0, len(missing), _BATCH), progress):
        step(0)
        new = {key: measure(keys[key]) for key in missing[first : first + _BATCH]}
        with study.write() as db:
            db.conn.executemany("replace into signal_features values (?, ?)", new.items())
        kept |= new
    return {trace.clip_id: kept[f"{name} {trace.key}"] for trace in traces}
