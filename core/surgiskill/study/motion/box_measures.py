"""What `best` needs of each analysed clip's boxes, worked out once and kept in the study."""

import json

import numpy as np
import pandas as pd

from surgiskill.features.boxes import measure_boxes, name_measures
from surgiskill.progress import Progress, no_progress
from surgiskill.study.motion.analyses import get_tracks
from surgiskill.study.motion.traces import Trace, keep_measures, trace_videos
from surgiskill.study.store import Study

_VERSION = 1  # of `measure_boxes`


def box_table(study: Study, clips: pd.DataFrame, progress: Progress = no_progress) -> pd.DataFrame:
    """For these rows of `list_clips`, the columns `instrument axis.measure`."""

    def measure(trace: Trace) -> bytes:
        sql = "select width, height, rate_hz from analyses where id = ?"
        analysis_id, duration_s = (
            clips.at[trace.clip_id, n] for n in ("analysis_id", "duration_s")
        )
        width, height, rate_hz = study.rows(sql, [int(analysis_id)])[0].values()
        tracks = get_tracks(study, trace.clip_id)
        found = measure_boxes(tracks, (width, height), duration_s, rate_hz)
        return b"".join([json.dumps(list(found)).encode(), b"\n", *map(bytes, found.values())])

    traces = list(trace_videos(study, clips).values())
    layouts: dict[bytes, dict[int, np.ndarray]] = {}
    for i, kept in keep_measures(study, f"boxes {_VERSION}", traces, measure, progress).items():
        instruments, _, values = kept.partition(b"\n")
        layouts.setdefault(instruments, {})[i] = np.frombuffer(values)
    parts = [
        pd.DataFrame(np.array(list(rows.values())), list(rows), name_measures(json.loads(names)))
        for names, rows in layouts.items()
    ]
    return pd.concat([pd.DataFrame(index=clips.index[:0]), *parts])
