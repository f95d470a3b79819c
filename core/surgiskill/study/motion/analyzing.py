"""Analyse the clips of a study that need it, on this computer or on its cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from surgiskill.archive.address import Cluster
from surgiskill.archive.run import run_here, run_tasks
from surgiskill.archive.tasks import Source, Task, Work, without_detector
from surgiskill.progress import Progress, no_progress, part_of
from surgiskill.study.clips import get_clip, list_clips
from surgiskill.study.detection.detectors import get_detector, settle_detector
from surgiskill.study.motion.analyses import list_outdated, store_analysis
from surgiskill.study.motion.archives import get_cluster
from surgiskill.study.motion.box_measures import box_table
from surgiskill.study.motion.detections import get_detections
from surgiskill.study.recordings import get_recording
from surgiskill.study.store import Study
from surgiskill.words import count

if TYPE_CHECKING:
    from surgiskill.pipeline import Analysis

_WORTH_PROCESSES_S = 60  # less video is analysed in the time that processes take to start


@dataclass
class Analysed:
    """How many clips were analysed, and a message for each that could not be."""

    clips: int = 0
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"Analysed {count(self.clips, 'clip')}."


def analyze_clips(
    study: Study,
    clips: Sequence[int | str] | None = None,
    *,
    cluster: Cluster | None = None,
    processes: int | None = None,
    progress: Progress = no_progress,
) -> Analysed:
    """Detect, track and measure the clips, or all clips, that are new or outdated.

    That is done on `cluster`, or on the study's own, or else on this computer's cores. Only this
    process writes. Where a clip had relabelled tracks, the new tracks in their place get those
    labels.
    """
    settle_detector(study)
    table = list_clips(study)
    if clips is not None:
        ids = [c if c in table.index else get_clip(study, c).id for c in clips]
        table = table.loc[list(dict.fromkeys(ids))]
    is_new = table["analysis_id"].isna() & (table["has_video"] | table["has_boxes"])
    table, result = table[is_new | table.index.isin(list_outdated(study))], Analysed()
    detector = get_detector(study) if table["has_video"].any() else None

    def keep(clip_id: int, analysis: Analysis) -> None:
        if store_analysis(study, clip_id, analysis):
            result.clips += 1
            box_table(study, list_clips(study, only=clip_id))  # now, so that no page waits for it

    tasks = {
        i: Task(name, duration_s, partial(_prepare, study, i), partial(keep, i))
        for i, name, duration_s in table[["clip", "duration_s"]].itertuples()
    }
    cluster = cluster or get_cluster(study)
    is_shared = table["recording_id"].isin(_list_shared(study) if cluster else [])
    near, far = ([tasks[i] for i in table.index[rows]] for rows in (~is_shared, is_shared))
    near_s = sum(task.size for task in near)
    middle = near_s / (table["duration_s"].sum() or 1)
    run_near = run_here if near_s < _WORTH_PROCESSES_S else partial(run_tasks, processes=processes)
    problems = run_near(near, detector, progress=part_of(progress, 0, middle))
    problems |= run_tasks(far, detector, cluster=cluster, progress=part_of(progress, middle, 1))
    present = {row["id"] for row in study.rows("select id from clips")}  # some may have gone
    result.problems = [problems[t] for i, t in tasks.items() if t in problems and i in present]
    return result


def _list_shared(study: Study) -> list[int]:
    """The videos that other computers may see: those outside the study's folder."""
    files = study.rows(
        "select recording_id, coalesce(parts.path, recordings.path) as path from videos "
        "join recordings on id = recording_id left join parts using (recording_id)"
    )
    inside = {row["recording_id"] for row in files if not Path(row["path"]).is_absolute()}
    return list({row["recording_id"] for row in files} - inside)


def _prepare(study: Study, clip_id: int) -> Work:
    from surgiskill import pipeline  # the pages load this module, but never detect

    clip = get_clip(study, clip_id)
    recording = get_recording(study, clip.recording_id)
    place = recording.video, recording.timeline, clip.frames
    if found := get_detections(study, clip.recording_id, clip.frames):
        known = partial(pipeline.analyze_boxes, found.boxes, *place, found.rate_hz, found.made_by)
        return Work(partial(without_detector, known))
    recording.check_file()
    sources = [Source.read(each.video.path) for each in recording.parts or [recording]]
    return Work(partial(pipeline.analyze_range, *place), sources)
