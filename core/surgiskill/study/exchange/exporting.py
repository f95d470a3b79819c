"""Write a study's boxes or ranges for other tools."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from surgiskill.errors import InputError, InputWarning
from surgiskill.formats.annotations import RANGES, WRITERS, is_one_file, write_dataset, writing
from surgiskill.formats.annotations.model import KEY, Annotations
from surgiskill.formats.annotations.ranges import RANGES_FILE, write_transcriptions
from surgiskill.formats.tables import write_csv
from surgiskill.labels import GESTURE, INSTRUMENT
from surgiskill.progress import Progress, no_progress, part_of
from surgiskill.study import audit
from surgiskill.study.annotation.drawn import PLACE, get_boxes
from surgiskill.study.annotation.labels import list_vocabulary
from surgiskill.study.annotation.ranges import get_ranges
from surgiskill.study.exchange.sources import Sources, name_stills
from surgiskill.study.privacy.masks import read_masked_frames
from surgiskill.study.privacy.pseudonyms import CLIP, VIDEO, Pseudonyms
from surgiskill.study.rating.assignments import FLAGGED
from surgiskill.study.store import Study
from surgiskill.threads import map_in_order
from surgiskill.words import count

EXPORTS = "exports"
JIGSAWS = "jigsaws"
FORMATS = {
    "coco": "COCO",
    "voc": "Pascal VOC",
    "yolo": "YOLO, for Ultralytics",
    "darknet": "YOLO, for Darknet and CVAT",
    "cvat": "CVAT XML, for images",
    "cvat-tracks": "CVAT XML, for video",
    "mot": "MOT",
    "csv": "Boxes as CSV",
    RANGES: "Phases, events and gestures as CSV",
    JIGSAWS: "Gestures as JIGSAWS transcriptions",
}
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 95]


@dataclass(frozen=True)
class Exported:
    frames: int = 0
    boxes: int = 0
    ranges: int = 0

    def __str__(self) -> str:
        boxes = f"{count(self.boxes, 'box')} on {count(self.frames, 'frame')}"
        return boxes if self.frames else count(self.ranges, "range")


def export_annotations(
    study: Study,
    out: Path | str,
    format: str,
    *,
    recordings: Sequence[int | str] | None = None,
    approved: bool = False,
    pictures: bool = True,
    names: bool = False,
    progress: Progress = no_progress,
) -> Exported:
    """Write a new folder, a .zip or, for a format that has one, a single file with no pictures.

    `recordings` are ids, or names of videos and folders of stills. `approved` leaves out the work
    that no one has approved. Videos, stills and people have pseudonyms, unless `names` is set.
    Nothing is at `out` until all is written.
    """
    if (format := format.lower()) not in FORMATS:
        raise InputError(f"There is no format {format!r}; choose from {', '.join(FORMATS)}.")
    out, sources = Path(out), Sources(study)
    ids = None if recordings is None else [sources.recording_id(each) for each in recordings]
    if study.simulated and is_one_file(out) and format in WRITERS:
        raise InputError("A simulated study's boxes go in a folder or a zip, which can say so.")
    with writing(out, format, part_of(progress, 0.9, 1)) as folder:
        if study.simulated:
            (folder / "README.txt").write_text("From a simulated study, not from real surgery.\n")
        if format not in WRITERS:
            places = get_ranges(study, ids, approved=approved)
            written = _write_ranges(sources, places, folder, format, names)
        else:
            annotations, places = _gather(sources, *get_boxes(study, ids, approved=approved), names)
            places["target"] = write_dataset(annotations, folder, format)
            if pictures and not is_one_file(out):
                _warn_of_flagged(study, places)
                for done, _ in enumerate(_write_pictures(study, places), 1):
                    progress(0.9 * done / len(places))
            written = Exported(len(annotations.frames), len(annotations.boxes))
    exported = places["recording_id"].unique()
    audit.record_export(study, f"annotations as {format}", names=names, recordings=exported)
    return written


def _with_pseudonyms(pseudonyms: Pseudonyms, recordings: pd.DataFrame) -> pd.DataFrame:
    return recordings.assign(
        source=pseudonyms.of_each(VIDEO, recordings.index.to_series()),
        clip=pseudonyms.of_each(CLIP, recordings["clip"]),
    )


def _gather(
    sources: Sources, frames: pd.DataFrame, boxes: pd.DataFrame, names: bool
) -> tuple[Annotations, pd.DataFrame]:
    """The annotations under their names, and where each of their frames is in the study."""
    if frames.empty:
        raise InputError("There is no annotated frame to export.")
    study, videos, about = sources.study, sources.videos, ["source", "width", "height"]
    stills = name_stills(study, sources).astype(dict.fromkeys(PLACE, int))
    stills["path"] = [study.folder / path for path in stills["path"]]
    if not names:
        videos = _with_pseudonyms(sources.pseudonyms, videos)
        stills["source"] = stills["pseudonym"]
        boxes = boxes.assign(made_by=sources.pseudonyms.of_makers(boxes["made_by"]))
    moving = frames[PLACE].join(videos[about], on="recording_id", how="inner")
    places = pd.concat(
        [moving.assign(is_still=False), frames[PLACE].merge(stills).assign(is_still=True)]
    )
    boxes = boxes.merge(places[[*PLACE, "source", "is_still"]])
    places["stored_frame"] = places["frame"]
    for each in (places, boxes):
        each["frame"] = each["frame"].where(~each["is_still"], 0)
    labels = list_vocabulary(study).query(f"kind == '{INSTRUMENT}'")["label"].tolist()
    lengths = {v.source: (v.length, v.length / v.duration_s) for v in videos.itertuples()}
    annotations = Annotations(places, boxes, labels, lengths)
    return annotations, annotations.frames[KEY].merge(places)


def _warn_of_flagged(study: Study, places: pd.DataFrame) -> None:
    """A rater who flags a clip has seen what its mask missed."""
    flagged = study.table(FLAGGED).astype(int)
    pairs = places[["recording_id", "stored_frame"]].merge(flagged)
    inside = pairs.query("start_frame <= stored_frame < end_frame")
    if number := len(inside.drop_duplicates(["recording_id", "stored_frame"])):
        cause = "from clips that are flagged for an identifiable patient. Look before you share it"
        warnings.warn(f"The export has {count(number, 'picture')} {cause}.", InputWarning, 3)


def _write_pictures(study: Study, places: pd.DataFrame) -> Iterator[object]:
    """Masked, and encoded afresh so that they have no metadata. Yields once for each."""
    for folder in {target.parent for target in places["target"]}:
        folder.mkdir(parents=True, exist_ok=True)

    def save(job: tuple[Path, np.ndarray]) -> None:
        path, bgr = job[0], cv2.cvtColor(job[1], cv2.COLOR_RGB2BGR)
        cv2.imencode(path.suffix, bgr, _JPEG * (path.suffix in (".jpg", ".jpeg")))[1].tofile(path)

    for recording_id, own in places.groupby("recording_id"):
        targets = dict(zip(own["stored_frame"], own["target"], strict=True))
        pictures = read_masked_frames(study, recording_id, sorted(targets))
        yield from map_in_order(save, ((targets[frame], rgb) for frame, rgb in pictures))


def _write_ranges(
    sources: Sources, ranges: pd.DataFrame, folder: Path, format: str, names: bool
) -> Exported:
    ranges = ranges[ranges["kind"] == GESTURE] if format == JIGSAWS else ranges
    if ranges.empty:
        raise InputError(f"There is no {'gesture' if format == JIGSAWS else 'range'} to export.")
    recordings = sources.recordings
    if not names:
        recordings = _with_pseudonyms(sources.pseudonyms, recordings)
        ranges = ranges.assign(made_by=sources.pseudonyms.of_makers(ranges["made_by"]))
    ranges = ranges.join(recordings, on="recording_id")
    if format == JIGSAWS:
        write_transcriptions(ranges := _in_frames(sources, ranges), folder)
    else:
        columns = ["source", "kind", "label", "start_s", "end_s", "made_by"]
        write_csv(sources.study.mark(ranges[columns]), folder / RANGES_FILE)
    return Exported(ranges=len(ranges))


def _in_frames(sources: Sources, gestures: pd.DataFrame) -> pd.DataFrame:
    """Under the trial's name, in frames of its signal or else of its video."""
    parts = []
    for recording_id, own in gestures.groupby("recording_id"):
        timeline = sources.timeline(recording_id, of_signal=True)
        frames = own[["start_s", "end_s"]].sub(own["offset_s"], axis=0).map(timeline.frame_at)
        parts.append(own.assign(start_frame=frames["start_s"], end_frame=frames["end_s"]))
    gestures = pd.concat(parts).assign(source=gestures["clip"].fillna(gestures["source"]))
    if lost := (is_lost := gestures["end_frame"] <= gestures["start_frame"]).sum():
        message = f"Left out {count(lost, 'gesture')} with no frame of the signal."
        warnings.warn(message, InputWarning, stacklevel=2)
    return gestures[~is_lost]


def export_path(study: Study, format: str, *, names: bool = False) -> Path:
    """Where the page's export goes, in place of the last of that format."""
    name = format + ".real-names" * names + ".simulated" * study.simulated
    return study.folder / EXPORTS / f"{name}.zip"


def list_exports(study: Study) -> dict[str, Path]:
    """The finished zips by name, the newest first."""
    paths = (study.folder / EXPORTS).glob("[!.]*.zip")
    return {path.name: path for path in sorted(paths, key=lambda path: -path.stat().st_mtime)}
