"""A study's signals and gestures. Each signal is kept as an array, under the hash of its content.

Gestures are timed by the signal's clock. The video's time is that plus the offset.
"""

import json
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sqlite_utils import Database

from surgiskill.errors import InputError, InputWarning
from surgiskill.files import replacing
from surgiskill.formats.signals import read_signal
from surgiskill.labels import GESTURE
from surgiskill.signals import Signal
from surgiskill.study.annotation.layers import source_layer
from surgiskill.study.annotation.ranges import get_ranges, store_ranges
from surgiskill.study.clips import Only, get_clip, where_clips
from surgiskill.study.recordings import Recording, get_recording
from surgiskill.study.remembering import until_changed
from surgiskill.study.store import Study
from surgiskill.video.timeline import Timeline

SIGNALS = "signals"
GESTURES_LAYER = "imported gestures"
_SAME_LENGTH_S, _SAME_TIME_S = 1.0, 0.3


@dataclass(frozen=True)
class Kept:
    """A signal, or a range of one, whose numbers are in the study's folder."""

    digest: str
    channels: list[str]
    hz: float
    frames: range
    offset_s: float = 0

    @property
    def duration_s(self) -> float:
        return len(self.frames) / self.hz

    @property
    def span_s(self) -> tuple[float, float]:
        return self.frames.start / self.hz, self.frames.stop / self.hz

    @property
    def timeline(self) -> Timeline:
        return Timeline(np.arange(self.frames.stop) / self.hz, 0, indexed=True)

    def load(self, study: Study) -> Signal:
        values = np.load(study.folder / SIGNALS / f"{self.digest}.npy", mmap_mode="r")
        return Signal(
            np.array(values[self.frames.start : self.frames.stop]), self.channels, self.hz
        )


def keep_signal(study: Study, path: Path, hz: float | None) -> Kept:
    signal = read_signal(path, hz)
    kept = Kept(signal.digest(), signal.channels, signal.hz, range(len(signal.values)))
    if not (target := study.folder / SIGNALS / f"{kept.digest}.npy").exists():
        with replacing(target) as partial, partial.open("wb") as file:
            np.save(file, signal.values)
    return kept


def drop_if_unused(study: Study, kept: Kept) -> None:
    if not study.row("select 1 from signals where digest = ?", [kept.digest]):
        (study.folder / SIGNALS / f"{kept.digest}.npy").unlink(missing_ok=True)
        with study.write() as db:
            db.execute("delete from signal_features where instr(key, ?)", [kept.digest])


def check_alignment(
    study: Study, recording: Recording, kept: Kept, name: str, *, lag: bool
) -> None:
    """Warn if a signal and its video differ in length or, if asked, seem to lag."""
    video_s, hint = (
        recording.timeline.duration_s,
        "Set offset_s in the manifest, or on the Motion page.",
    )
    if lag and abs(offset_s := _estimate(recording, kept.load(study)) or 0) > _SAME_TIME_S:
        warnings.warn(
            f"{name}: seems to start at {offset_s:.2f} s of its video. {hint}", InputWarning, 2
        )
    elif abs(video_s - kept.duration_s) > _SAME_LENGTH_S:
        lengths = f"lasts {kept.duration_s:.1f} s, and its video {video_s:.1f} s"
        warnings.warn(f"{name}: {lengths}; taken to start together. {hint}", InputWarning, 2)


def find_offset(study: Study, clip: int | str) -> float | None:
    """Estimate the video's time at the signal's first frame, from when things move in both."""
    recording_id = get_clip(study, clip).recording_id
    whole = whole_signal(study, recording_id)
    return _estimate(get_recording(study, recording_id), whole.load(study)) if whole else None


def _estimate(recording: Recording, signal: Signal) -> float | None:
    from surgiskill.track.lag import estimate_offset  # SciPy is slow to import

    return estimate_offset(recording.video, recording.timeline, signal)


def set_offset(study: Study, clip: int | str, offset_s: float) -> None:
    """Say at what time of the clip's video its signal starts. It holds for the whole recording."""
    if not math.isfinite(offset_s):
        raise InputError("An offset is a number of seconds.")
    with study.write() as db:
        sql = (
            "update signals set offset_s = ? where recording_id = ? "
            "and recording_id in (select recording_id from videos)"
        )
        if not db.execute(sql, [offset_s, get_clip(study, clip).recording_id]).rowcount:
            raise InputError("Only a clip with both a video and a signal has an offset.")


def find_lone_signal(db: Database, kept: Kept) -> int | None:
    """The recording that is this signal and nothing else."""
    row = db.execute("select id from recordings where sha256 = ?", [kept.digest]).fetchone()
    return row and row[0]


def store_signal(
    db: Database, recording_id: int | None, kept: Kept, path: Path
) -> tuple[int, bool]:
    """Give a recording its signal, or make one of the signal alone. Says if the signal is new."""
    recording_id = recording_id or find_lone_signal(db, kept)
    if recording_id is None:
        row = {"name": path.name, "path": "", "sha256": kept.digest, "bytes": 0, "modified_ns": 0}
        recording_id = int(db.table("recordings").insert(row).last_pk or 0)
    known = db.execute(
        "select digest, hz from signals where recording_id = ?", [recording_id]
    ).fetchone()
    if known and known[0] != kept.digest:
        raise InputError(f"Its video already has another signal than {path.name}.")
    for table in ("clips", "sheets") if known and known[1] != kept.hz else ():  # a rate put right
        db.execute(
            f"update {table} set start_s = start_frame / ?1, end_s = end_frame / ?1 "
            "where recording_id = ?2 and ?2 not in (select recording_id from videos)",
            [kept.hz, recording_id],
        )
    about = {
        "digest": kept.digest,
        "channels": json.dumps(kept.channels),
        "hz": kept.hz,
        "frames": len(kept.frames),
    }
    if known is None:
        db.table("signals").insert({"recording_id": recording_id, **about})
    elif known[1] != kept.hz:
        db.table("signals").update(recording_id, about)
    return recording_id, known is None


def store_gestures(db: Database, recording_id: int, gestures: pd.DataFrame, source: str) -> None:
    """In place of those that were imported with the recording before."""
    ranges = gestures.assign(
        recording_id=recording_id, kind=GESTURE, label=gestures["gesture"], made_by=source
    )
    store_ranges(db, source_layer(db, GESTURES_LAYER), ranges, on_signal=True)


@until_changed
def list_signals(study: Study, task: str | None = None, *, only: Only = None) -> dict[int, Kept]:
    """Each clip's part of its signal, by clip id. A clip of a whole video has all of it."""
    rows = study.rows(
        f"""
        select clips.id, digest, channels, hz, offset_s, signals.frames, start_s, end_s,
            start_frame, end_frame, videos.frames as video_frames
        from clips join signals using (recording_id) left join videos using (recording_id)
        where {where_clips(only)} order by folded_name
        """,
        [task],
    )
    found, channels = {}, {text: json.loads(text) for text in {row["channels"] for row in rows}}
    for row in rows:
        start, stop = row["start_frame"], row["end_frame"]
        if (start, stop) == (0, row["video_frames"]):
            stop = row["frames"]
        elif row["video_frames"]:
            times = np.array([row["start_s"], row["end_s"]]) - row["offset_s"]
            start, stop = (times * row["hz"]).round().clip(0, row["frames"]).astype(int).tolist()
        if start < stop:
            found[row["id"]] = Kept(
                row["digest"],
                channels[row["channels"]],
                row["hz"],
                range(start, stop),
                row["offset_s"],
            )
    return found


def find_signal(study: Study, clip: int | str) -> Kept:
    found = get_clip(study, clip)
    if not (signals := list_signals(study, only=found.id)):
        raise InputError(f"{found.name} has no kinematics.")
    return signals[found.id]


def get_signal(study: Study, clip: int | str) -> Signal:
    return find_signal(study, clip).load(study)


def get_gestures(study: Study, clip: int | str) -> pd.DataFrame:
    """`start_s, end_s, gesture` for the clip's whole recording, imported or marked."""
    recording_id = get_clip(study, clip).recording_id
    return list_gestures(study, [recording_id])[["start_s", "end_s", "gesture"]]


def list_gestures(study: Study, recordings: Sequence[int]) -> pd.DataFrame:
    """`recording_id, start_s, end_s, gesture, made_by, layer`, each by its signal's clock."""
    ranges = get_ranges(study, recordings)
    ranges = ranges[ranges["kind"] == GESTURE].drop(columns="kind").reset_index(drop=True)
    with study.read() as db:
        offsets = dict(db.execute("select recording_id, offset_s from signals where offset_s"))
    offset_s = ranges["recording_id"].map(offsets).astype(float).fillna(0)
    times = {end: ranges[end] - offset_s for end in ("start_s", "end_s")}
    return ranges.assign(**times).rename(columns={"label": "gesture"})


def whole_signal(study: Study, recording_id: int) -> Kept | None:
    if (row := study.row("select * from signals where recording_id = ?", [recording_id])) is None:
        return None
    channels, frames = json.loads(row["channels"]), range(row["frames"])
    return Kept(row["digest"], channels, row["hz"], frames, row["offset_s"])
