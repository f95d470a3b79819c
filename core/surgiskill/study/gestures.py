"""A clip's gestures: those that people or files gave it, or else a model's.

Predictions are never stored, so nothing can take them for labels. Accepting one on the Annotate
page adds a range of that person's.
"""

import functools
import hashlib
from pathlib import Path

import pandas as pd

from surgiskill.errors import InputError
from surgiskill.gestures import STARTERS, fill_gaps, within
from surgiskill.labels import GESTURE
from surgiskill.signals import Signal
from surgiskill.skill.recognition.recogniser import Recogniser
from surgiskill.study.clips import get_clip
from surgiskill.study.signals import GESTURES_LAYER, Kept, list_gestures, list_signals
from surgiskill.study.store import Study
from surgiskill.words import plain_name

MODELS = "gestures"  # the study's folder of them
COLUMNS = {
    "start_s": float,
    "end_s": float,
    "gesture": "str",
    "is_predicted": bool,
    "made_by": "str",
}
LEAST_PIECE_S = 0.5


def find_gestures(study: Study, clip: int | str) -> pd.DataFrame:
    """`COLUMNS` for the clip, by its signal's clock. With none, `attrs["missing"]` says why.

    Predictions fill what people have left unmarked. Gestures imported with a signal are complete.
    """
    found = get_clip(study, clip)
    kept = list_signals(study, only=found.id).get(found.id)
    clip_s = study.rows("select start_s, end_s from clips where id = ?", [found.id])[0].values()
    marked = within(list_gestures(study, [found.recording_id]), *(kept.span_s if kept else clip_s))
    gestures, missing = marked.assign(is_predicted=False)[list(COLUMNS)], None
    if kept is None:
        missing = "none is marked, and recognising them needs kinematics"
    elif not (marked["layer"] == GESTURES_LAYER).any():
        try:
            gestures = fill_gaps(gestures, predict_part(study, found.task, kept), LEAST_PIECE_S)
        except InputError as error:
            missing = str(error)
    gestures = gestures.astype(COLUMNS)
    gestures.attrs["missing"] = missing if gestures.empty else None
    return gestures


def recognise_gestures(signal: Signal, task: str, study: Study | None = None) -> pd.DataFrame:
    """`COLUMNS` for any signal, from the study's model of the task, or else the starter."""
    path = find_model(study, task)
    return _with_present_names(study, _recognise(path, signal))


def predict_part(study: Study, task: str, kept: Kept) -> pd.DataFrame:
    """The same for a part of a stored signal, by that signal's clock."""
    path = find_model(study, task)
    stamp = path, path.stat().st_mtime_ns, kept.digest, tuple(kept.channels), kept.hz, kept.frames
    gestures = _with_present_names(study, _recognise_kept(study.folder, *stamp))
    return gestures.assign(**{end: gestures[end] + kept.span_s[0] for end in ("start_s", "end_s")})


def predict_recording(study: Study, recording_id: int, frames: range) -> pd.DataFrame:
    """`COLUMNS` for the clips that overlap these frames, by the video's clock, the longest first."""
    clips = study.rows(
        "select id, task from clips where recording_id = ? and start_frame < ? and end_frame > ? "
        "and recording_id in (select recording_id from signals) order by start_s - end_s",
        [recording_id, frames.stop, frames.start],
    )
    found, missing = pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS), None
    for clip in clips:
        for kept in list_signals(study, only=clip["id"]).values():
            try:
                own = predict_part(study, clip["task"], kept)
            except InputError as error:
                missing = str(error)
                continue
            own[["start_s", "end_s"]] += kept.offset_s
            found = fill_gaps(found, own, LEAST_PIECE_S)
    found.attrs["missing"] = missing if found.empty else None
    return found


def present_names(study: Study) -> dict[str, str]:
    """Each gesture's name, by its first. Models know it by that, so they outlive a renaming."""
    sql = "select first_name, name from labels where kind = ? order by id desc"
    return {row["first_name"]: row["name"] for row in study.rows(sql, [GESTURE])}


def model_path(study: Study, task: str) -> Path:
    """A task's name can be too long for a file's."""
    name = plain_name(task)
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    return study.folder / MODELS / f"{name[:40]}-{digest}.onnx"


def find_model(study: Study | None, task: str) -> Path:
    starter = {path.stem: path for path in STARTERS.glob("*.onnx")}.get(plain_name(task))
    if study and (own := model_path(study, task)).is_file():
        return own
    if starter is None:
        raise InputError("no gesture model has been trained for this task")
    return starter


def open_model(path: Path) -> Recogniser:
    return _open_model(path, path.stat().st_mtime_ns)


@functools.lru_cache(8)
def _open_model(path: Path, _modified_ns: int) -> Recogniser:
    return Recogniser(path.read_bytes())


@functools.lru_cache(256)
def _recognise_kept(
    folder: Path, path: Path, _ns: int, digest: str, channels: tuple, hz: float, frames: range
) -> pd.DataFrame:
    return _recognise(path, Kept(digest, list(channels), hz, frames).load(Study(folder)))


def _recognise(path: Path, signal: Signal) -> pd.DataFrame:
    model = open_model(path)
    reading = model.read(signal)
    if doubt := model.doubt(signal, reading):
        raise InputError(doubt)
    return reading.ranges().assign(is_predicted=True, made_by=model.about["name"]).astype(COLUMNS)


def _with_present_names(study: Study | None, gestures: pd.DataFrame) -> pd.DataFrame:
    names = present_names(study) if study else {}
    return gestures.assign(gesture=gestures["gesture"].replace(names))
