"""Commands that take a video and need no study."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from surgiskill.cli.cluster import Key, Processes, open_cluster
from surgiskill.cli.output import exit_if_any, progress_bar, refuse_overwriting, show_table
from surgiskill.errors import InputError
from surgiskill.words import count

if TYPE_CHECKING:
    from surgiskill.study.store import Study

Model = Annotated[Path | None, Option(help="A detector made by `train`, in place of the starter.")]


def detect(
    path: Annotated[Path, Argument(help="A video, a picture or a folder of pictures.")],
    out: Annotated[Path, Option(help="The CSV file to write.")],
    min_score: Annotated[float | None, Option(min=0, max=1, help="[default: 0.3]")] = None,
    rate: Annotated[float | None, Option(help="Samples a second. [default: every frame]")] = None,
    model: Model = None,
) -> None:
    """Find instruments, and write their boxes."""
    from surgiskill.detect.detector import MIN_SCORE, Detector
    from surgiskill.formats.tables import write_csv
    from surgiskill.pipeline import detect_boxes

    refuse_overwriting(path, out)
    with progress_bar("Detecting") as progress:
        boxes = detect_boxes(
            path,
            detector=Detector(model),
            min_score=MIN_SCORE if min_score is None else min_score,
            rate_hz=rate,
            progress=progress,
        )
    write_csv(boxes, out)
    print(f"Wrote {count(len(boxes), 'row')} to {out}.")


def analyze(
    videos: Annotated[
        list[Path] | None,
        Argument(help="A video, the files of one operation, or a folder. None: a study's clips."),
    ] = None,
    out: Annotated[Path | None, Option(help="The folder to write to.")] = None,
    overlay: Annotated[bool, Option("--overlay", help="Also write overlay.mp4.")] = False,
    rate: Annotated[float, Option(help="Samples a second.")] = 5,
    detections: Annotated[
        Path | None, Option(help="Boxes to use in place of the detector.")
    ] = None,
    study: Annotated[Path | None, Option(help="Use this study's detector, and score it.")] = None,
    task: Annotated[
        str | None, Option(help="The task, to score with a starter model or a study of several.")
    ] = None,
    join: Annotated[
        bool, Option("--join", help="The files, or those of each folder, are one recording.")
    ] = False,
    model: Model = None,
    scheduler: Annotated[
        str | None, Option(help="Analyse a folder or a study on this cluster: tls://HOST:PORT.")
    ] = None,
    key: Key = None,
    processes: Processes = None,
) -> None:
    """Track the instruments in a video, a folder or a study, and measure their motion."""
    import surgiskill
    from surgiskill.archive.results import check_out

    sys.setswitchinterval(0.0005)  # else the decoding thread can wait 5 ms at each packet
    cluster = open_cluster(scheduler, key) if scheduler or key else None
    opened = surgiskill.Study(study) if study else None
    if not videos:
        if not opened or any([out, overlay, rate != 5, detections, task, join, model]):
            raise InputError("Name a video or a folder; or give just --study, for its clips.")
        with progress_bar("Analysing") as progress:
            result = surgiskill.analyze_clips(
                opened, cluster=cluster, processes=processes, progress=progress
            )
        print(result)
        return exit_if_any(result.problems)
    if out is None:
        raise InputError("--out is needed: the folder to write to.")
    check_out(out)
    in_use = surgiskill.get_detector(opened) if opened and not detections else None
    detector = surgiskill.Detector(model) if model else in_use
    options = {"rate_hz": rate, "detector": detector, "join": join, "overlay": overlay}
    if not any(path.is_dir() for path in videos):
        if cluster:
            raise InputError("--scheduler is for a folder or a study, not for one recording.")
        return _analyze_one(videos, out, opened, task, detections, **options)
    if len(videos) > 1 or detections:
        folder = next(path for path in videos if path.is_dir())
        raise InputError(f"{folder.name}: a folder goes with no other path, and no --detections.")
    _analyze_folder(videos[0], out, opened, task, cluster=cluster, processes=processes, **options)


def _analyze_folder(
    folder: Path, out: Path, study: Study | None, task: str | None, **options: Any
) -> None:
    from surgiskill.archive.folder import SUMMARY, analyze_folder
    from surgiskill.study.skill.file_scores import get_scorer

    try:
        scorer = get_scorer(study, task) if study or task else None
    except InputError as error:
        if task:  # a mistyped one is better known now than after days of work
            raise
        scorer = None
        print(f"No scores. {error}")
    with progress_bar("Analysing") as progress:
        run = analyze_folder(folder, out, scorer=scorer, progress=progress, **options)
    print(f"{run} See {out / SUMMARY}.")
    exit_if_any(run.problems)


def _analyze_one(
    videos: list[Path],
    out: Path,
    study: Study | None,
    task: str | None,
    detections: Path | None,
    **options: Any,
) -> None:
    import surgiskill
    from surgiskill.archive.results import OVERLAY, clear_result, save_score
    from surgiskill.video.parts import one_recording

    if (out / OVERLAY).resolve() in [video.resolve() for video in videos]:
        raise InputError(f"{OVERLAY}: would be overwritten; choose another folder to write to.")
    videos, overlay = one_recording(videos, join=options.pop("join")), options.pop("overlay")
    with progress_bar("Analysing") as progress:
        analysis = surgiskill.analyze(videos, detections=detections, progress=progress, **options)
    clear_result(out)
    analysis.save(out)
    if overlay:
        with progress_bar("Drawing the overlay") as progress:
            analysis.save_overlay(out / OVERLAY, progress)
    measured = analysis.features.dropna(subset="count").drop(columns="reason")
    if not measured.empty:
        show_table(measured.T.rename_axis(columns=None))
    for label, reason in analysis.features["reason"].dropna().items():
        print(f"{label}: {reason}.")
    print(analysis.quality)
    print(f"Wrote {count(analysis.tracks['track_id'].nunique(), 'track')} and features to {out}.")
    if study or task:
        try:
            score = surgiskill.score_analysis(study, analysis, task)
        except InputError as error:
            print(f"No score. {error}")
        else:
            save_score(out, score)
            print(score)


def propagate(
    video: Annotated[Path, Argument(help="A video file.")],
    boxes: Annotated[Path, Option(help="The keyframes: frame,track_id,label,x1,y1,x2,y2.")],
    out: Annotated[Path, Option(help="The CSV file to write.")],
) -> None:
    """Put a box on every frame between keyframes, by following the picture."""
    import surgiskill
    from surgiskill.formats.tables import write_csv

    refuse_overwriting(video, out)
    refuse_overwriting(boxes, out)
    with progress_bar("Propagating") as progress:
        filled = surgiskill.propagate(video, boxes, progress)
    write_csv(filled, out)
    tracks = count(filled["track_id"].nunique(), "track")
    print(f"Wrote {count(len(filled), 'row')} of {tracks} to {out}.")
    if filled["doubt"].any():
        worst = filled.loc[filled["doubt"].idxmax()]
        print(f"Check frame {worst['frame']} of track {worst['track_id']} first.")
