"""Recordings: the video files that a study refers to. They are never changed or moved."""

import hashlib
import secrets
import shutil
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
from sqlite_utils import Database

from surgiskill import limits
from surgiskill.errors import InputError
from surgiskill.files import replacing
from surgiskill.progress import Progress, each_with_progress, no_progress
from surgiskill.study.remembering import until_changed
from surgiskill.study.store import Study
from surgiskill.video.decode import read_timeline
from surgiskill.video.probe import Video, join_videos, probe
from surgiskill.video.timeline import Timeline, join_timelines, steady_timeline

UPLOADS = "uploads"
_MAX_NAME_BYTES = 200
_COLUMNS = (
    "path, sha256, bytes, modified_ns, width, height, quarter_turns, interlaced, "
    "origin_s, is_indexed, seekable, times"
)
# Every stored video file, whether it is a recording or a part of one.
_FILES = (
    f"select {_COLUMNS} from recordings join videos on recording_id = id "
    f"union all select {_COLUMNS} from parts"
)


@dataclass(frozen=True)
class Recording:
    """`id` is None until the recording is stored. One of several files has each in `parts`.

    One that was imported as boxes has a size and a timeline, but no pictures.
    """

    id: int | None
    video: Video
    timeline: Timeline
    sha256: str
    bytes: int
    modified_ns: int
    parts: tuple[Recording, ...] = ()
    has_pictures: bool = True

    def check_file(self) -> None:
        """Raise unless the pictures are there, in the files that were imported."""
        if not self.has_pictures:
            raise InputError(f"{self.video.path.name}: was imported as boxes, with no video.")
        for file in self.parts or [self]:
            if not (path := file.video.path).is_file():
                raise InputError(f"{path.name}: has moved or gone. Import it from its new place.")
            sha256 = file.sha256.split()[0]  # a trainee's upload has more after it
            if path.stat().st_mtime_ns != file.modified_ns and hash_file(path) != sha256:
                raise InputError(f"{path.name}: has changed since it was imported.")


def where_recordings(ids: Sequence[int] | None) -> str:
    """SQL for the rows of some recordings, or of all. Unlike `? is null or`, it uses an index."""
    return "1" if ids is None else f"recording_id in ({', '.join(str(int(i)) for i in ids)})"


@until_changed
def list_recordings(study: Study, *, boxes: bool = False) -> pd.DataFrame:
    """The videos, by id. With `boxes`, also the recordings that are only a table of boxes."""
    return study.table(
        """
        select id, name, width, height, frames, duration_s, 1 as has_video
        from recordings join videos on recording_id = id
        union all select id, name, width, height, frames, frames / fps, 0
        from recordings join box_tables on recording_id = id where ?
        order by name, id
        """,
        [boxes],
    ).set_index("id")


def get_recording(study: Study, recording_id: int) -> Recording:
    def find(table: str) -> list[dict]:
        sql = f"select * from recordings join {table} on recording_id = id where id = ?"
        return study.rows(sql, [int(recording_id)])

    for row in find("videos"):
        sql = "select * from parts where recording_id = ? order by position"
        parts = [_read_file(study, part) for part in study.rows(sql, [row["id"]])]
        whole = _join(parts, Path(row["name"])) if parts else _read_file(study, row)
        return replace(whole, id=row["id"])
    for row in find("box_tables"):
        video = Video(Path(row["name"]), row["width"], row["height"], 0, False)
        timeline = steady_timeline(row["frames"], row["fps"])
        return Recording(row["id"], video, timeline, row["sha256"], 0, 0, has_pictures=False)
    raise InputError("That recording has no video in the study.")


def read_times(study: Study, ids: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Each video's id and the times of its frames, one at a time."""
    with study.read() as db:
        sql = f"select recording_id, times from videos where {where_recordings(ids)}"
        yield from ((recording_id, _unpack(times)) for recording_id, times in db.execute(sql))


def _unpack(times: bytes) -> np.ndarray:
    return np.frombuffer(zlib.decompress(times), "<f8")


def inspect_files(
    study: Study, paths: Sequence[Path], progress: Progress = no_progress, name: str | None = None
) -> Recording:
    """The files, end to end, as one recording. `name` takes the place of the one that they give."""
    if len(paths) > 1:
        probe(paths)  # a part that does not fit is named before the others are read through
    parts = [inspect_file(study, *each) for each in each_with_progress(paths, progress)]
    firsts: dict[str, Path] = {}
    for path, part in zip(paths, parts, strict=True):
        if (first := firsts.setdefault(part.sha256, path)) != path:
            raise InputError(f"{path.name}: is a copy of {first.name}, not the part after it.")
    if len(parts) == 1:
        return parts[0]
    return _join(parts, paths[0].with_stem(name) if name else None)


def inspect_file(study: Study, path: Path, progress: Progress = no_progress) -> Recording:
    """The file as a recording. Writes nothing, and does not read a stored file again."""
    if not path.is_file():
        raise InputError(f"{path.name}: there is no such file.")
    status = path.stat()
    if known := study.row(
        f"select * from ({_FILES}) where path = ? and bytes = ? and modified_ns = ?",
        [stored_path(study, path), status.st_size, status.st_mtime_ns],
    ):
        return _read_file(study, known)
    video, sha256 = probe(path), hash_file(path)
    known = study.row(f"select * from ({_FILES}) where sha256 = ?", [sha256])
    timeline = _read_file(study, known).timeline if known else read_timeline(video, progress)
    return Recording(None, video, timeline, sha256, status.st_size, status.st_mtime_ns)


def _join(parts: Sequence[Recording], path: Path | None) -> Recording:
    video = join_videos([part.video for part in parts], path)
    timeline = join_timelines([part.timeline for part in parts])
    limits.check_length(video.path.name, timeline.duration_s, len(timeline.times))
    sha256 = hashlib.sha256(" ".join(part.sha256 for part in parts).encode()).hexdigest()
    return Recording(None, video, timeline, sha256, sum(p.bytes for p in parts), 0, tuple(parts))


def _read_file(study: Study, row: dict) -> Recording:
    path, size = study.folder / row["path"], (row["width"], row["height"])
    times = _unpack(row["times"])
    return Recording(
        None,
        Video(path, *size, row["quarter_turns"], bool(row["interlaced"])),
        Timeline(times, row["origin_s"], bool(row["is_indexed"]), bool(row["seekable"])),
        row["sha256"],
        row["bytes"],
        row["modified_ns"],
    )


def store_recording(
    study: Study, db: Database, recording: Recording, into: int | None = None
) -> tuple[int, bool]:
    """The recording's id, and whether it is new. A stored file that has moved gets the new path.

    A new video can go `into` a recording that was only a signal so far.
    """
    for file in recording.parts or [recording]:
        _follow_move(study, db, file)
    for (known,) in db.execute("select id from recordings where sha256 = ?", [recording.sha256]):
        return known, False
    row = {"name": recording.video.path.name, **_file_row(study, recording)}
    recording_id = into or db.table("recordings").insert(row).last_pk
    if into:
        db.table("recordings").update(into, row)
        for table in ("clips", "sheets"):
            _retime(db, table, into, recording.timeline)
    db.table("videos").insert({"recording_id": recording_id, **_video_row(recording)})
    for position, part in enumerate(recording.parts):
        place = {"recording_id": recording_id, "position": position}
        db.table("parts").insert(place | _file_row(study, part) | _video_row(part))
    return int(recording_id or 0), True


def _follow_move(study: Study, db: Database, file: Recording) -> None:
    for table in ("recordings", "parts"):
        sql = f"select rowid, path, modified_ns from {table} where sha256 = ?"
        for rowid, path, modified_ns in db.execute(sql, [file.sha256]).fetchall():
            if not (old := study.folder / path).is_file() or old.stat().st_mtime_ns != modified_ns:
                db.execute(
                    f"update {table} set path = ?, modified_ns = ? where rowid = ?",
                    [stored_path(study, file.video.path), file.modified_ns, rowid],
                )


def _file_row(study: Study, recording: Recording) -> dict:
    return {
        "path": "" if recording.parts else stored_path(study, recording.video.path),
        "sha256": recording.sha256,
        "bytes": recording.bytes,
        "modified_ns": recording.modified_ns,
    }


def _video_row(recording: Recording) -> dict:
    video, timeline = recording.video, recording.timeline
    return {
        "width": video.width,
        "height": video.height,
        "quarter_turns": video.quarter_turns,
        "interlaced": video.interlaced,
        "origin_s": timeline.origin_s,
        "is_indexed": timeline.indexed,
        "seekable": timeline.seekable,
        "frames": len(timeline.times),
        "duration_s": timeline.duration_s,
        "times": zlib.compress(timeline.times.astype("<f8").tobytes(), 1),
    }


def _retime(db: Database, table: str, recording_id: int, timeline: Timeline) -> None:
    """From a signal's frames to its new video's."""
    sql = (
        f"select id, start_frame / hz, end_frame / hz, end_frame = frames from {table} "
        "join signals using (recording_id) where recording_id = ?"
    )
    for row_id, start_s, end_s, is_last in db.execute(sql, [recording_id]).fetchall():
        start, end = (
            timeline.frame_at(start_s),
            len(timeline.times) if is_last else timeline.frame_at(end_s),
        )
        if start >= end:
            raise InputError("The video is too short for the clips of its signal.")
        times = {"start_s": timeline.time_at(start), "end_s": timeline.time_at(end)}
        db.table(table).update(row_id, {"start_frame": start, "end_frame": end, **times})


def save_upload(study: Study, name: str, content: IO[bytes]) -> Path:
    """Keep an uploaded file in a folder of its own inside the study."""
    folder = study.folder / UPLOADS / secrets.token_hex(8)
    folder.mkdir(mode=0o700, parents=True)
    name = Path(name.replace("\\", "/").replace("\0", "")).name
    name = name.encode(errors="replace")[-_MAX_NAME_BYTES:].decode(errors="ignore")
    path = folder / (name.lstrip(".") or "upload")
    with replacing(path) as partial, partial.open("wb") as file:
        shutil.copyfileobj(content, file)
    return path


def drop_upload_if_unused(study: Study, path: Path) -> None:
    """Remove an upload that did not become a recording."""
    is_upload = path.parent.parent == study.folder / UPLOADS
    used = study.row(f"select 1 from ({_FILES}) where path = ?", [stored_path(study, path)])
    if is_upload and not used:
        shutil.rmtree(path.parent, ignore_errors=True)


def stored_path(study: Study, path: Path) -> str:
    """Relative for a file inside the study, so that the folder can move."""
    path = path.resolve()
    return str(path.relative_to(study.folder) if path.is_relative_to(study.folder) else path)


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
