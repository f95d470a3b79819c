"""Analyse every recording in a folder, and sum them up in two tables."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from surgiskill import pipeline
from surgiskill.archive import results
from surgiskill.archive.address import Cluster
from surgiskill.archive.results import OVERLAY, Scorer
from surgiskill.archive.run import run_tasks
from surgiskill.archive.tasks import Source, Task, Work
from surgiskill.archive.versions import METHOD
from surgiskill.detect.detector import Detector
from surgiskill.errors import InputError, describe
from surgiskill.features.motion import ALL_FEATURES
from surgiskill.formats.folders import find_files
from surgiskill.formats.tables import write_csv
from surgiskill.progress import Progress, no_progress, part_of
from surgiskill.threads import map_in_order
from surgiskill.video.joints import find_recordings
from surgiskill.video.parts import group_parts, name_parts, one_recording
from surgiskill.video.probe import VIDEO_SUFFIXES
from surgiskill.video.timeline import DEFAULT_RATE_HZ, check_rate
from surgiskill.words import count

SUMMARY, FEATURES = "summary.csv", "features.csv"


@dataclass
class FolderRun:
    """How many recordings were analysed now or were done already, and a line for each failure."""

    summary: pd.DataFrame
    analysed: int = 0
    skipped: int = 0
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return (
            f"Analysed {count(self.analysed, 'recording')}; {self.skipped} done before, "
            f"{len(self.problems)} failed."
        )


def analyze_folder(
    folder: Path | str,
    out: Path | str,
    *,
    rate_hz: float = DEFAULT_RATE_HZ,
    detector: Detector | None = None,
    join: bool = False,
    overlay: bool = False,
    scorer: Scorer | None = None,
    cluster: Cluster | None = None,
    processes: int | None = None,
    progress: Progress = no_progress,
) -> FolderRun:
    """Write each recording's results to a folder of its own in `out`, unless they are there.

    Files that are named as parts are one recording. With `join`, each folder's videos are.
    """
    check_rate(rate_hz)
    if overlay and cluster:
        raise InputError("A cluster's workers return tables, so they cannot make overlays.")
    folder, out, detector = Path(folder).resolve(), Path(out).resolve(), detector or Detector()
    recordings, failed = _list_recordings(folder, out, join)
    settings = {"made_by": detector.version, "rate_hz": rate_hz, "method": METHOD}
    done: dict[str, dict] = {}

    def make_task(name: str, paths: list[Path], request: dict) -> Task:
        def prepare() -> Work:
            results.clear_partial(out / name)
            drawn = out / name / results.NEW_OVERLAY if overlay else None
            return Work(partial(_analyze, paths, rate_hz, drawn), list(map(Source.read, paths)))

        def keep(analysis: pipeline.Analysis) -> None:
            done[name] = results.save_result(out / name, analysis, request, scorer)

        label = paths[0].relative_to(folder).as_posix() if len(paths) == 1 else name
        return Task(label, sum(file["bytes"] for file in request["files"]), prepare, keep)

    with _holding(out):
        tasks = {}
        for name, paths in recordings.items():
            try:
                request = settings | {"files": [_describe(path, folder) for path in paths]}
            except OSError as error:
                failed[name] = describe(error)
                continue
            if result := results.find_result(out / name, request, scorer, overlay):
                done[name] = result
            else:
                tasks[make_task(name, paths, request)] = name
        skipped = len(done)
        try:
            problems = run_tasks(
                list(tasks), detector, cluster=cluster, processes=processes, progress=progress
            )
            failed |= {tasks[task]: problem for task, problem in problems.items()}
        finally:  # so that a run that is stopped leaves no table of an earlier one
            summary = _write_tables(out, sorted({*recordings, *failed}), done, failed)
    return FolderRun(summary, len(done) - skipped, skipped, list(failed.values()))


def _analyze(
    paths: list[Path], rate_hz: float, overlay: Path | None, detector: Detector, progress: Progress
) -> pipeline.Analysis:
    middle = 0.3 if overlay else 1
    analysis = pipeline.analyze(
        paths, rate_hz=rate_hz, detector=detector, progress=part_of(progress, 0, middle)
    )
    if overlay:
        analysis.save_overlay(overlay, part_of(progress, middle, 1))
    return analysis


def _list_recordings(
    folder: Path, out: Path, join: bool
) -> tuple[dict[str, list[Path]], dict[str, str]]:
    """The files of each by its name, and why any folder's could not be joined."""
    if out == folder:
        raise InputError(f"{out.name}: holds the videos; choose another folder to write to.")
    paths = find_files(folder, VIDEO_SUFFIXES)
    paths = [p for p in paths if not (out.is_relative_to(folder) and p.is_relative_to(out))]
    if not paths:
        raise InputError(f"{folder.name}: holds no video.")
    recordings, failed = {}, {}
    if join:
        by_folder: dict[Path, list[Path]] = {}
        for path in paths:
            by_folder.setdefault(path.parent, []).append(path)
        for place, own in by_folder.items():
            name = "." if place == folder else place.relative_to(folder).as_posix()
            try:
                recordings[name] = one_recording(own, listed=False)
            except InputError as error:
                failed[name] = describe(error)
    else:
        sets = map_in_order(find_recordings, group_parts(paths))  # it looks at the parts' ends
        recordings = _name_groups([own for groups in sets for own in groups], folder)
    if {out / name / OVERLAY for name in recordings} & set(paths):
        raise InputError(f"{OVERLAY}: would be overwritten; choose another folder to write to.")
    return recordings, failed


def _name_groups(groups: list[list[Path]], folder: Path) -> dict[str, list[Path]]:
    """Each by its path without the suffix, or by its first file's where that is taken."""
    firsts = [own[0].relative_to(folder).as_posix() for own in groups]
    stems = [name_parts(own).relative_to(folder).with_suffix("").as_posix() for own in groups]
    taken = Counter(name.casefold() for name in [*stems, *firsts, SUMMARY, FEATURES])
    return {
        first if taken[stem.casefold()] > 1 else stem: own
        for first, stem, own in zip(firsts, stems, groups, strict=True)
    }


def _describe(path: Path, folder: Path) -> dict:
    modified_ns, source = path.stat().st_mtime_ns, Source.read(path)
    name = path.relative_to(folder).as_posix()
    return {"file": name, "bytes": source.bytes, "modified_ns": modified_ns, "ends": source.ends}


@contextmanager
def _holding(out: Path) -> Iterator[None]:
    out.mkdir(mode=0o700, parents=True, exist_ok=True)  # files' names may be patients'
    try:
        held = FileLock(out / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"{out.name}: another run is writing to this folder.") from error
    with held:
        yield


def _write_tables(
    out: Path, names: list[str], done: dict[str, dict], failed: dict[str, str]
) -> pd.DataFrame:
    rows, features = [], []
    for name in names:
        state = "done" if name in done else "failed" if name in failed else "waiting"
        result = done.get(name, {"summary": {}, "features": {}})
        own, problem = {"recording": _printable(name)}, _printable(failed.get(name, "")) or None
        rows.append(own | {"state": state, "problem": problem} | result["summary"])
        features += [own | {"label": label} | row for label, row in result["features"].items()]
    summary = pd.DataFrame(rows, columns=["recording", "state", *results.COLUMNS, "problem"])
    summary = summary.astype({"files": "Int64", "tracks": "Int64"})
    write_csv(summary, out / SUMMARY)
    columns = ["recording", "label", *ALL_FEATURES, "reason"]
    write_csv(pd.DataFrame(features, columns=columns), out / FEATURES)
    return summary


def _printable(text: str) -> str:
    """Old archives have file names that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()
