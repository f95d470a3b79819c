"""A clip's motion as a signal: its kinematics, or the instruments' paths in its video."""

from dataclasses import dataclass

import pandas as pd

from surgiskill.errors import InputError
from surgiskill.signals import Signal
from surgiskill.skill.data import KINEMATICS, VIDEO
from surgiskill.study.analyses import get_trajectories
from surgiskill.study.clips import list_clips
from surgiskill.study.signals import Kept, list_signals
from surgiskill.study.store import Study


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


def choose_source(clip: pd.Series, source: str | None = None) -> str:
    """For a row of `list_clips`: kinematics where it has them, unless the video is asked for."""
    if source not in (None, KINEMATICS, VIDEO):
        raise InputError(f"There is no source {source!r}; choose from {KINEMATICS}, {VIDEO}.")
    return source or (KINEMATICS if clip["has_signals"] else VIDEO)


def list_traces(study: Study, task: str, source: str) -> dict[int, Trace]:
    """By clip id. A video has one once it is analysed."""
    if source == KINEMATICS:
        return {
            i: Trace(i, f"{kept.digest} {kept.frames} {kept.hz}", *kept.span_s, kept)
            for i, kept in list_signals(study, task).items()
        }
    sql = (
        "select id, created || ' ' || (select count(*) from relabels where analysis_id = "
        "analyses.id) || ' ' || (select total(length(measured)) from features where analysis_id = "
        "analyses.id) from analyses"
    )
    with study.read() as db:
        versions = dict(db.execute(sql))
        offsets = dict(db.execute("select recording_id, offset_s from signals"))
    traces = {}
    for row in list_clips(study, task).dropna(subset="analysis_id").itertuples():
        offset_s, analysis_id = offsets.get(row.recording_id, 0), int(row.analysis_id)
        key = f"analysis {analysis_id} {versions[analysis_id]}"
        traces[row.Index] = Trace(row.Index, key, row.start_s - offset_s, row.end_s - offset_s)
    return traces
