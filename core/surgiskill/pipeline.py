"""Video to boxes to tracks to features. The CLI, the jobs and the pages all come through here."""

import importlib
import json
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from surgiskill.boxes import BOX_COLUMNS, XYXY
from surgiskill.detect.detector import MIN_SCORE, Detector
from surgiskill.errors import InputError, InputWarning
from surgiskill.features.motion import compute_features, features_as_json
from surgiskill.features.quality import Quality, measure_quality
from surgiskill.features.trajectories import make_signal
from surgiskill.files import replacing
from surgiskill.formats.boxes import read_boxes
from surgiskill.formats.folders import find_files
from surgiskill.formats.images import IMAGE_SUFFIXES, read_image
from surgiskill.formats.tables import write_csv
from surgiskill.progress import Progress, no_progress
from surgiskill.signals import Signal
from surgiskill.threads import map_in_order
from surgiskill.track.overlaps import mark_overlaps
from surgiskill.track.paths import add_paths
from surgiskill.track.poses import HIDDEN, rows_at
from surgiskill.track.watch import detect_and_watch, watch_boxes, watching_rate
from surgiskill.video.decode import Picture, Scan, read_pictures, read_timeline
from surgiskill.video.overlay import write_overlay
from surgiskill.video.probe import Video, probe
from surgiskill.video.timeline import (
    DEFAULT_RATE_HZ,
    Timeline,
    check_rate,
    read_index,
    sample_frames,
    sample_number,
)


@dataclass(frozen=True)
class Analysis:
    """The tracks and features of a range of a video, and what made its boxes.

    `camera` has a row for each picture that was looked at, and is None for boxes alone.
    """

    video: Video
    timeline: Timeline
    frames: range
    rate_hz: float
    made_by: str
    tracks: pd.DataFrame
    features: pd.DataFrame
    camera: pd.DataFrame | None
    quality: Quality

    def __repr__(self) -> str:
        title = f"{self.video.path.name}: {self.duration_s:.1f} s, with boxes by {self.made_by}."
        return f"{title}\n{self.quality}\n\n{self.features}"

    @property
    def duration_s(self) -> float:
        return self.timeline.time_at(self.frames.stop) - self.timeline.time_at(self.frames.start)

    def trajectories(self, instruments: Sequence[str] | None = None) -> Signal:
        """The instruments' paths as a signal that spans the range."""
        return make_signal(self.tracks, self.duration_s, self.rate_hz, instruments)

    def save(self, folder: Path | str) -> None:
        """Write tracks.csv, features.json, quality.json and camera.csv."""
        write_csv(self.tracks.assign(made_by=self.made_by), Path(folder) / "tracks.csv")
        if self.camera is not None:
            write_csv(self.camera, Path(folder) / "camera.csv")
        quality = asdict(self.quality) | {"too_poor": self.quality.why_too_poor()}
        for name, text in [
            ("features.json", features_as_json(self.features)),
            ("quality.json", json.dumps(quality, indent=2) + "\n"),
        ]:
            with replacing(Path(folder) / name) as partial:
                partial.write_text(text)

    def save_overlay(self, path: Path | str, progress: Progress = no_progress) -> None:
        """Write an MP4 with boxes, labels and trails."""
        write_overlay(self.video, self.timeline, self.frames, self.tracks, Path(path), progress)


def analyze(
    path: Path | str | Sequence[Path | str],
    *,
    rate_hz: float = DEFAULT_RATE_HZ,
    detector: Detector | None = None,
    detections: Path | str | None = None,
    progress: Progress = no_progress,
) -> Analysis:
    """Track the instruments in a whole video and measure their motion.

    Several files are one recording, in the order given. `detections` names a table of boxes to
    use in place of the detector.
    """
    check_rate(rate_hz)
    video = probe(path)
    # trackpy takes over a second to import, on one core. Decoding can use the others meanwhile.
    threading.Thread(target=importlib.import_module, args=["surgiskill.track.link"]).start()
    if detections is not None:
        boxes = read_boxes(Path(detections), video.path.stem)
        timeline, name = read_timeline(video, progress), Path(detections).name
        frames = range(len(timeline.times))
        return analyze_boxes(boxes, video, timeline, frames, rate_hz, name, True, progress)
    detector = detector or Detector()
    pictures, get_timeline = _read_video(video, watching_rate(rate_hz), progress)
    boxes, camera = detect_and_watch(video, pictures, detector, rate_hz)
    timeline = get_timeline()
    frames = range(len(timeline.times))
    return track_boxes(boxes, video, timeline, frames, rate_hz, detector.version, camera)


def analyze_range(
    video: Video,
    timeline: Timeline,
    frames: range,
    detector: Detector,
    progress: Progress = no_progress,
) -> Analysis:
    """As `analyze`, for a range of frames of a video whose timeline is known."""
    samples = timeline.samples(frames, DEFAULT_RATE_HZ)
    pictures = read_pictures(video, timeline, samples, progress)
    boxes, camera = detect_and_watch(video, pictures, detector, DEFAULT_RATE_HZ)
    return track_boxes(boxes, video, timeline, frames, DEFAULT_RATE_HZ, detector.version, camera)


def analyze_boxes(
    boxes: pd.DataFrame,
    video: Video,
    timeline: Timeline,
    frames: range,
    rate_hz: float,
    made_by: str,
    pictures: bool = False,
    progress: Progress = no_progress,
) -> Analysis:
    """As `analyze`, for boxes from elsewhere. Without `pictures`, no file is opened."""
    check_rate(rate_hz)
    (boxes, samples), camera = _sample_boxes(boxes, timeline, frames, rate_hz, made_by), None
    if pictures:
        boxes, camera = watch_boxes(boxes, video, timeline, frames, rate_hz, progress)
    return track_boxes(boxes, video, timeline, frames, rate_hz, made_by, camera, samples)


def detect_boxes(
    path: Path | str,
    *,
    detector: Detector | None = None,
    min_score: float = MIN_SCORE,
    rate_hz: float | None = None,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """`source, frame, label, score, x1, y1, x2, y2` for a video, a picture or a folder of pictures.

    Every frame of a video is looked at, unless `rate_hz` is given.
    """
    path, detector = Path(path), detector or Detector()
    if not path.exists():
        raise InputError(f"{path.name}: there is no such file or folder.")
    if path.is_dir():
        if not (files := find_files(path, IMAGE_SUFFIXES)):
            raise InputError(f"{path.name}: holds no picture.")
        return detect_images(files, detector, min_score, progress)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return detect_images([path], detector, min_score)
    if rate_hz is not None:
        check_rate(rate_hz)
    video = probe(path)
    small, size = detector.input_size(video.width, video.height), (video.width, video.height) * 2

    def detect(picture: Picture) -> list[tuple]:
        found = detector.find(picture.to_rgb(*small), min_score)
        return [
            (path.stem, picture.frame, label, score, *(box * size)) for label, score, box in found
        ]

    pictures, _ = _read_video(video, rate_hz, progress)
    return _box_table([row for rows in map_in_order(detect, pictures) for row in rows])


def detect_images(
    paths: Sequence[Path], detector: Detector, min_score: float, progress: Progress = no_progress
) -> pd.DataFrame:
    """Boxes for still pictures. A broken one is passed over with a warning, unless all are."""

    def detect(path: Path) -> list[tuple] | InputError:
        try:
            picture = read_image(path)
        except InputError as error:
            return error
        size = picture.shape[1::-1] * 2
        found = detector.find(picture, min_score)
        return [(path.stem, 0, label, score, *(box * size)) for label, score, box in found]

    rows, errors = [], []
    for done, result in enumerate(map_in_order(detect, paths), 1):
        if isinstance(result, InputError):
            errors.append(result)
        else:
            rows += result
        progress(done / len(paths))
    if len(errors) == len(paths):
        raise errors[0]
    for error in errors:
        warnings.warn(str(error), InputWarning, stacklevel=2)
    return _box_table(rows)


def _read_video(
    video: Video, rate_hz: float | None, progress: Progress
) -> tuple[Iterable[Picture], Callable[[], Timeline]]:
    """The samples, or every picture, and what gives the timeline once they have been read."""
    if timeline := read_index(video):
        times = timeline.times
        frames = sample_frames(times, rate_hz) if rate_hz else np.arange(len(times))
        return read_pictures(video, timeline, frames, progress), lambda: timeline
    scan = Scan(video, progress)
    return scan.samples(rate_hz) if rate_hz else scan, lambda: scan.timeline


def _box_table(rows: list[tuple]) -> pd.DataFrame:
    types = {
        "source": "str",
        "frame": int,
        "label": "str",
        **dict.fromkeys(["score", *XYXY], float),
    }
    return pd.DataFrame(rows, columns=BOX_COLUMNS).astype(types)


def _sample_boxes(
    boxes: pd.DataFrame, timeline: Timeline, frames: range, rate_hz: float, name: str
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The boxes on a range's samples, and their numbers where the times do not give them.

    A table that skips frames gives each sample its first one.
    """
    if (final := boxes["frame"].max()) >= len(timeline.times):
        last = len(timeline.times) - 1
        raise InputError(f"{name}: has frame {final}, but the video's last is {last}.")
    boxes = boxes[boxes["frame"].between(frames.start, frames.stop - 1)]
    seen = np.unique(boxes["frame"])
    if seen.size < 3:
        gap_frames = gap_s = 0.0
    else:
        gap_frames, gap_s = np.median(np.diff(seen)), np.median(np.diff(timeline.times[seen]))
    if gap_frames == 1:
        return boxes[boxes["frame"].isin(timeline.samples(frames, rate_hz))], None
    if gap_s * rate_hz > 1.5 and seen.size > 10:
        message = f"has boxes at {1 / gap_s:.2g} Hz; tracks hold better with that as the rate"
        warnings.warn(f"{name}: {message}.", InputWarning, stacklevel=2)
    times = timeline.times[seen] - timeline.times[frames.start]
    samples = sample_number(times, rate_hz)
    # Frames 12 and 13 apart are one sample apart at 2 Hz, even where two fall into one interval.
    steps = np.rint(np.diff(times) * rate_hz).astype(int)
    if steps.all() and not np.diff(samples).all():
        counted = np.cumsum([samples[0], *steps])
        if np.abs(counted - samples).max() <= 1 + 0.01 * samples[-1]:  # the same rate, nearly
            return boxes, counted[seen.searchsorted(boxes["frame"])]
    return boxes[boxes["frame"].isin(seen[np.unique(samples, return_index=True)[1]])], None


def _own_rate(times: np.ndarray, rate_hz: float) -> float | None:
    """The frames' rate, if a higher one was asked for. Samples with no frame would look missed."""
    if rate_hz <= DEFAULT_RATE_HZ or len(times) < 2:
        return None
    gaps = np.diff(times)
    own = 1 / gaps[gaps < 1.5 * np.median(gaps)].mean()
    is_even = np.diff(np.rint((times - times[0]) * own)).all()
    return own if DEFAULT_RATE_HZ <= own < 0.99 * rate_hz and is_even else None


def track_boxes(
    boxes: pd.DataFrame,
    video: Video,
    timeline: Timeline,
    frames: range,
    rate_hz: float,
    made_by: str,
    camera: pd.DataFrame | None = None,
    samples: np.ndarray | None = None,
) -> Analysis:
    """Stage 2: clean, link and measure boxes that lie on samples."""
    from surgiskill.track.link import link_boxes  # trackpy is slow to import; `detect` needs none

    time_s, start_s = timeline.times[boxes["frame"].to_numpy()], timeline.times[frames.start]
    count = len(timeline.samples(frames, rate_hz))
    if samples is None and (own := _own_rate(timeline.times[frames.start : frames.stop], rate_hz)):
        rate_hz, samples = own, np.rint((time_s - start_s) * own).astype(int)
    elif samples is None:
        samples = sample_number(time_s - start_s, rate_hz)
    boxes = boxes.assign(time_s=time_s, sample=samples, scene=1)
    if camera is not None:
        seen = camera.iloc[rows_at(camera, boxes["frame"])]
        boxes = boxes.assign(scene=seen["scene"].to_numpy())[~seen["view"].isin(HIDDEN).to_numpy()]
    linked = link_boxes(mark_overlaps(boxes), video.width, video.height, rate_hz, camera)
    tracks = add_paths(linked, video.width, video.height, camera)
    quality = measure_quality(tracks, camera, count)
    features = compute_features(tracks)
    return Analysis(video, timeline, frames, rate_hz, made_by, tracks, features, camera, quality)
