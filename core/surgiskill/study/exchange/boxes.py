"""Import boxes and stills: all of a data set, or nothing."""

import warnings
from pathlib import Path

import pandas as pd
from sqlite_utils import Database

from surgiskill.boxes import PROPOSED, XYXY
from surgiskill.errors import InputError, InputWarning
from surgiskill.formats.annotations.dataset import Dataset
from surgiskill.formats.annotations.model import KEY, Annotations
from surgiskill.formats.annotations.names import frame_name
from surgiskill.formats.boxes import is_box_table
from surgiskill.progress import Progress
from surgiskill.study.annotation.drawn import PLACE, store_boxes
from surgiskill.study.annotation.layers import source_layer
from surgiskill.study.exchange.manifests import Imported
from surgiskill.study.exchange.sources import Sources, refuse_unmatched
from surgiskill.study.exchange.stills import Stills
from surgiskill.study.pictures import store_stills
from surgiskill.study.privacy.pseudonyms import restore_names
from surgiskill.study.store import Study
from surgiskill.words import count, fold

# Where a file's frame lies in the study, and the size of the picture there.
_TARGET = ["recording_id", "to_frame", "to_width", "to_height"]


def import_stills(study: Study, dataset: Dataset, progress: Progress) -> Imported:
    stills, paths = Stills(study, Sources(study), dataset), dataset.pictures
    stills.add([path.stem for path in paths], paths, [dataset.title] * len(paths), progress)
    with stills.keeping() as kept, study.write() as db:
        return Imported(stills=store_stills(study, db, stills.folder, kept)[1])


def import_boxes(
    study: Study, dataset: Dataset, found: Annotations, video: str | None, progress: Progress
) -> Imported:
    """Into the layer of the file's name, with the pictures that are no frames of a video."""
    if found.frames.empty:
        raise InputError(f"{dataset.title}: holds no annotated frame.")
    sources = Sources(study)
    stills = Stills(study, sources, dataset)
    frames = _match(found.frames, sources, stills, video)
    own = frames[frames["recording_id"].isna()]
    stills.add(own["still"].tolist(), own["path"].tolist(), own["place"].tolist(), progress)
    spare = _unseen_pictures(dataset, frames)
    stills.add([path.stem for path in spare], spare, [dataset.title] * len(spare), progress)
    boxes = restore_names(study, found.boxes)
    with stills.keeping() as kept, study.write() as db:
        places, new = store_stills(study, db, stills.folder, kept)
        targets = [(*place, s.width, s.height) for place, s in zip(places, kept, strict=True)]
        frames.update(pd.DataFrame(targets[: len(own)], own.index, _TARGET))
        frames = frames.astype(dict.fromkeys(_TARGET, int))
        _warn_of_unlisted(db, frames, dataset.title)
        frames = _spare_work(db, frames, dataset.title)
        boxes = _scale(boxes, frames, dataset.title)
        is_raw = len(boxes) > 0 and ((boxes["origin"] == PROPOSED) & (boxes["made_by"] == "")).all()
        boxes["made_by"] = boxes["made_by"].replace("", dataset.title)
        frames, boxes = (each.assign(frame=each["to_frame"]) for each in (frames, boxes))
        layer_id = source_layer(db, dataset.title)
        changed = store_boxes(db, layer_id, frames, boxes, is_checked=not is_raw)
    if changed and is_raw:
        _warn(dataset.title, "these are a detector's boxes; a frame counts once someone checks it")
    return Imported(stills=new, frames=changed)


def _match(
    frames: pd.DataFrame, sources: Sources, stills: Stills, video: str | None
) -> pd.DataFrame:
    """The frames with their `_TARGET` in a video, or else with the name of their `still`."""
    title, moving = stills.dataset.title, frames[~frames["is_still"]]
    spans = sources.match(moving["source"], title, video, needs_video=True)
    bare = [frame_name("", frame) for frame in moving["frame"][moving["source"] == ""]]
    if not video and all(name in stills for name in bare):
        spans[""] = None  # they became stills before
    sizes = sources.videos[["width", "height"]].T.to_dict("list")
    rows: list[tuple] = []
    for row in frames.itertuples():
        if span := None if row.is_still else spans[row.source]:
            if row.frame >= len(span.frames):
                cause = f"{span.name} has only {count(len(span.frames), 'frame')}"
                raise InputError(f"{row.place}: is on frame {row.frame} from 0, but {cause}.")
            rows.append((span.recording_id, span.frames[row.frame], *sizes[span.recording_id], ""))
            continue
        name = _still_name(row.source, row.frame, row.is_still, row.path, stills)
        if pd.isna(row.path) and name not in stills:
            if row.is_still:
                cause = "the study has no such still, and its picture did not come along"
                raise InputError(f"{row.place}: {row.source!r} is unknown: {cause}.")
            error = refuse_unmatched(row.place, row.source)
            if is_box_table(stills.dataset.path):
                raise InputError(f"{error} A table of boxes with no video needs --size and --fps.")
            raise error
        rows.append((None, None, None, None, name))
    targets = pd.DataFrame(rows, columns=[*_TARGET, "still"])
    return frames.join(targets.astype(dict.fromkeys(_TARGET, float)))


def _still_name(source: str, frame: int, is_still: bool, path: Path | None, stills: Stills) -> str:
    """A table need not say that frame 0 of a source is a still."""
    is_named = source in stills or (isinstance(path, Path) and fold(path.stem) == fold(source))
    return source if is_still or (frame == 0 and is_named) else frame_name(source, frame)


def _unseen_pictures(dataset: Dataset, frames: pd.DataFrame) -> list[Path]:
    """Pictures of a whole data set that lie beside its annotated stills, and go by their stems."""
    pairs = zip(frames["path"], frames["still"], strict=True)
    folders = {path.parent for path, name in pairs if pd.notna(path) and path.stem == name}
    unused = sorted(set(dataset.pictures) - set(frames["path"])) if dataset.is_whole else []
    return [path for path in unused if not folders.isdisjoint(path.parents)]


def _warn_of_unlisted(db: Database, frames: pd.DataFrame, title: str) -> None:
    """Their boxes stay, since tools give each part of one video's annotations the same name."""
    sql = """
        select recording_id, frame from seen_frames join layers on id = layer_id
        where source = ? and recording_id in (select recording_id from videos)
    """
    listed = set(frames[_TARGET[: len(PLACE)]].itertuples(False, None))
    videos = set(frames["recording_id"])
    stored = db.execute(sql, [title]).fetchall()
    if unlisted := sum(place[0] in videos and place not in listed for place in stored):
        _warn(title, f"kept {count(unlisted, 'frame')} that only an earlier file of this name had")


def _spare_work(db: Database, frames: pd.DataFrame, title: str) -> pd.DataFrame:
    """Without the frames that a person is working on, where a checked frame would hide theirs."""
    sql = (
        "select distinct recording_id, frame from seen_frames join drawn_boxes "
        "using (recording_id, frame, layer_id) where is_edited and not is_checked"
    )
    begun = db.execute(sql).fetchall()
    is_begun = pd.MultiIndex.from_frame(frames[_TARGET[: len(PLACE)]]).isin(begun)
    if is_begun.any():
        _warn(title, f"left out {count(is_begun.sum(), 'frame')} that someone is working on")
    return frames[~is_begun]


def _scale(boxes: pd.DataFrame, frames: pd.DataFrame, title: str) -> pd.DataFrame:
    """The boxes with their `_TARGET`, in pixels of the study's pictures."""
    made = frames[["width", "height"]].astype(float).to_numpy()
    shown = frames[["to_width", "to_height"]].to_numpy()
    is_turned = (made[:, 0] - made[:, 1]) * (shown[:, 0] - shown[:, 1]) < 0
    for row in frames[is_turned].itertuples():
        sizes = f"{row.width}×{row.height}, and the study's is {row.to_width}×{row.to_height}"
        raise InputError(f"{row.place}: its picture is turned: it is {sizes}.")
    if scaled := ((made != shown) & (made > 1)).any(axis=1).sum():
        _warn(title, f"scaled the boxes of {count(scaled, 'frame')} to the study's picture size")
    factors = pd.DataFrame(shown / made, frames.index, ["by_x", "by_y"]).fillna(1)
    boxes = boxes.merge(frames[[*KEY, *_TARGET]].join(factors), on=KEY)
    boxes[XYXY] = (boxes[XYXY] * boxes[["by_x", "by_y"] * 2].to_numpy()).round(3)
    return boxes


def _warn(title: str, message: str) -> None:
    warnings.warn(f"{title}: {message}.", InputWarning, stacklevel=2)
