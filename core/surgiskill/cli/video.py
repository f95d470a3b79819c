"""Commands that take a video and need no study."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from surgiskill.cli.output import progress_bar, refuse_overwriting, show_table
from surgiskill.errors import InputError
from surgiskill.words import count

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
    videos: Annotated[list[Path], Argument(help="A video file, or the files of one operation.")],
    out: Annotated[Path, Option(help="The folder to write to.")],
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
        bool, Option("--join", help="The files are one recording, whatever their names.")
    ] = False,
    model: Model = None,
) -> None:
    """Track the instruments in a video and measure their motion."""
    import surgiskill
    from surgiskill.video.parts import one_recording

    if (out / "overlay.mp4").resolve() in [video.resolve() for video in videos]:
        raise InputError("overlay.mp4: would be overwritten; choose another folder to write to.")
    videos = one_recording(videos, join=join)
    opened = surgiskill.Study(study) if study else None
    with progress_bar("Analysing") as progress:
        in_use = surgiskill.get_detector(opened) if opened and not detections else None
        detector = surgiskill.Detector(model) if model else in_use
        analysis = surgiskill.analyze(
            videos, rate_hz=rate, detector=detector, detections=detections, progress=progress
        )
    analysis.save(out)
    for earlier in (out / "overlay.mp4", out / "score.json"):  # they would not match these tracks
        earlier.unlink(missing_ok=True)
    if overlay:
        with progress_bar("Drawing the overlay") as progress:
            analysis.save_overlay(out / "overlay.mp4", progress)
    measured = analysis.features.dropna(subset="count").drop(columns="reason")
    if not measured.empty:
        show_table(measured.T.rename_axis(columns=None))
    for label, reason in analysis.features["reason"].dropna().items():
        print(f"{label}: {reason}.")
    print(analysis.quality)
    print(f"Wrote {count(analysis.tracks['track_id'].nunique(), 'track')} and features to {out}.")
    if opened or task:
        try:
            score = surgiskill.score_analysis(opened, analysis, task)
        except InputError as error:
            print(f"No score. {error}")
        else:
            (out / "score.json").write_text(json.dumps(asdict(score), indent=2) + "\n")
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
