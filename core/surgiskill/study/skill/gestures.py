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
from surgiskill.skill.recognition.recogniser import OTHER_TASK, Recogniser
from surgiskill.study.clips import get_clip
from surgiskill.study.remembering import remember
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
    return _finish(study, _recognise(path, signal))


def predict_part(study: Study, task: str, kept: Kept) -> pd.DataFrame:
    """The same for a part of a stored signal, by that signal's clock."""
    path = find_model(study, task)
    stamp = path, path.stat().st_mtime_ns, kept.digest, tuple(kept.channels), kept.hz, kept.frames
    found = remember(study, stamp, lambda: _recognise(path, kept.load(study)))
    gestures = _finish(study, found)
    return gestures.assign(**{end: gestures[end] + kept.span_s[0] for end in ("start_s", "end_s")})


def is_other_task(study: Study, task: str, kept: Kept) -> bool:
    """Whether the task's gesture model can read the signal, and finds it unlike the task."""
    try:
        predict_part(study, task, kept)
    except InputError as error:
        return str(error) == OTHER_TASK
    return False


def predict_recording(study: Study, recording_id: int, frames: range) -> pd.DataFrame:
    """`COLUMNS` for the clips that overlap these frames, by the video's clock."""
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


def _recognise(path: Path, signal: Signal) -> pd.DataFrame | str:
    """The gestures, or why they are withheld."""
    model = open_model(path)
    reading = model.read(signal)
    ranges = reading.ranges().assign(is_predicted=True, made_by=model.about["name"])
    return model.doubt(signal, reading) or ranges.astype(COLUMNS)


def _finish(study: Study | None, found: pd.DataFrame | str) -> pd.DataFrame:
    if isinstance(found, str):
        raise InputError(found)
    return found.assign(gesture=found["gesture"].replace(present_names(study) if study else {}))
