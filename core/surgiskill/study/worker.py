"""The process that runs a study's jobs: `python -m surgiskill.study.worker FOLDER`."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from filelock import FileLock

from surgiskill.errors import InputError, InputWarning, describe
from surgiskill.files import remove
from surgiskill.progress import Progress
from surgiskill.study import audit, copies, jobs
from surgiskill.study.clips import list_clips
from surgiskill.study.exchange.exporting import EXPORTS, export_annotations, export_path
from surgiskill.study.exchange.manifests import Imported
from surgiskill.study.importing import import_path
from surgiskill.study.motion.analyzing import analyze_clips
from surgiskill.study.motion.operations import analyze_operation
from surgiskill.study.privacy import masks
from surgiskill.study.privacy.mask_review import search_masks
from surgiskill.study.recordings import drop_upload_if_unused
from surgiskill.study.skill.comparisons import compare_features
from surgiskill.study.skill.publishing import export_paper, paper_path
from surgiskill.study.store import Study

_POLL_S = 0.1
_REPORT_S = 0.25
_notes: ContextVar[list[str]] = ContextVar("notes")  # the warnings of the job in hand


class Cancelled(Exception):
    pass


def _import(study: Study, progress: Progress, paths: list[str], **options: Any) -> str:
    files = [study.folder / path for path in paths]
    try:
        total = import_path(study, files, progress=progress, **options)
    finally:
        for path in files:
            drop_upload_if_unused(study, path)
    if total.problems and total == Imported(problems=total.problems):
        raise Failed(total.problems)
    _notes.get().extend(total.problems)
    return str(total)


def _export(study: Study, progress: Progress, format: str, **options: Any) -> str:
    out = export_path(study, format, names=options.get("names", False))
    return f"Exported {export_annotations(study, out, format, progress=progress, **options)}."


def _analyze(study: Study, progress: Progress, clips: list[int] | None) -> str:
    if clips is not None:  # one may have been removed while the job waited
        clips = list_clips(study).index.intersection(clips).tolist()
    result = analyze_clips(study, clips, progress=progress)
    if result.problems:
        raise Failed([str(result), *result.problems])
    return ""


def _operation(study: Study, progress: Progress, recording_id: int) -> str:
    analyze_operation(study, recording_id, progress)
    return ""


def _fit(study: Study, progress: Progress, **options: Any) -> str:
    from surgiskill.study.skill.fitting import fit_model  # scikit-learn is slow to import

    fit_model(study, progress=progress, **options)
    return ""


def _paper(study: Study, progress: Progress, task: str, **options: Any) -> str:
    export_paper(study, paper_path(study, task), [task], progress=progress, **options)
    return ""


def _train(study: Study, progress: Progress, detector_id: int) -> str:
    # Here, to keep ONNX Runtime out of the server.
    from surgiskill.study.detection.detector_runs import run_training

    run_training(study, detector_id, progress)
    return f"Detector {detector_id} is trained. Compare it on the Detector page."


def _gestures(study: Study, progress: Progress, task: str, measure: bool) -> str:
    from surgiskill.study.skill.gesture_models import run_training

    return run_training(study, task, measure=measure, progress=progress)


def _suggest(study: Study, progress: Progress, **options: Any) -> str:
    from surgiskill.study.detection.picking import suggest_frames

    suggest_frames(study, progress=progress, **options)
    return ""


def _compare(study: Study, progress: Progress, task: str) -> str:
    compare_features(study, task, progress=progress)
    return ""


def _playback(
    study: Study, progress: Progress, recording_id: int, frames: list[int], masked: bool = True
) -> str:
    copies.make_playback(study, recording_id, range(*frames), progress, masked=masked)
    return ""


def _mask(study: Study, progress: Progress, recording_id: int) -> str:
    masks.find_mask(study, recording_id, progress=progress)
    return ""


def _masks(study: Study, progress: Progress) -> str:
    if problems := search_masks(study, progress):
        raise Failed(problems)
    return ""


def _round(study: Study, progress: Progress, round_id: int) -> str:
    if problems := copies.make_round_playback(study, round_id, progress):
        raise Failed(problems)
    return ""


def _overlay(study: Study, progress: Progress, clip_id: int) -> str:
    copies.make_overlay(study, clip_id, progress)
    return ""


class Failed(Exception):
    """A batch had problems; the argument is a line for each."""


WORK: dict[str, Callable[..., str]] = {
    "import": _import,
    "export": _export,
    "analyze": _analyze,
    "upload": _analyze,
    "operation": _operation,
    "fit": _fit,
    "paper": _paper,
    "train": _train,
    "gestures": _gestures,
    "suggest": _suggest,
    "compare": _compare,
    "playback": _playback,
    "round": _round,
    "overlay": _overlay,
    "mask": _mask,
    "masks": _masks,
}
# Someone is waiting for a playback copy or an upload, so those never queue behind the rest.
LANES = [
    *(["playback"], ["round"], ["overlay", "mask"], ["train", "gestures"], ["upload"]),
    ["masks"],
    ["import", "export", "analyze", "operation", "fit", "paper", "compare", "suggest"],
]


def run_next(study: Study, kinds: Collection[str] = tuple(WORK)) -> bool:
    """Run the oldest waiting job, and say whether there was one."""
    if (job := jobs.claim(study, kinds)) is None:
        return False
    reported = time.monotonic()
    _notes.set([])
    audit.act_as("job")

    def progress(share: float) -> None:
        nonlocal reported
        if time.monotonic() - reported > _REPORT_S:
            reported = time.monotonic()
            if not jobs.report(study, job.id, share):
                raise Cancelled

    try:
        state, lines = "done", [WORK[job.kind](study, progress, **json.loads(job.arguments))]
    except Cancelled:
        return True
    except Failed as error:
        state, lines = "failed", error.args[0]
    except (InputError, OSError) as error:
        state, lines = "failed", [describe(error)]
    except Exception:
        logging.exception("Job %d failed", job.id)
        state, lines = "failed", ["A fault in surgiskill stopped this; the terminal has details."]
    jobs.finish(study, job.id, state, "\n".join([*lines, *_notes.get()]).strip())
    return True


@contextmanager
def running_worker(study: Study) -> Iterator[None]:
    """Keep a worker process alive while the block runs."""
    stop = threading.Event()

    def supervise() -> None:
        while not stop.is_set():
            command = [sys.executable, "-P", "-m", __name__, str(study.folder)]
            # It ends when its input closes, so it cannot outlive a server that is killed.
            with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as worker:
                while not stop.wait(0.5) and worker.poll() is None:
                    pass

    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stop.set()
        supervisor.join()


def _keep_warning(message: Warning | str, category: type[Warning], *_: Any) -> None:
    if issubclass(category, InputWarning):
        _notes.get().append(str(message))
    else:
        logging.warning("%s", message)


def main(study: Study) -> None:
    if sys.platform != "win32":
        os.nice(10)  # pages and videos come first
    warnings.simplefilter("always", InputWarning)
    warnings.showwarning = _keep_warning  # type: ignore[assignment]
    lock = FileLock(study.folder / ".worker.lock", thread_local=False)

    def serve_lane(kinds: list[str]) -> None:
        while True:
            if not run_next(study, kinds):
                time.sleep(_POLL_S)

    def start() -> None:
        lock.acquire()  # a second server on the study waits here, and shares the first's worker
        jobs.requeue(study, crashed=True)
        for name in (copies.COPIES, EXPORTS):
            for partial in (study.folder / name).glob(".*.part"):
                remove(partial)
        for kinds in LANES:
            threading.Thread(target=serve_lane, args=[kinds], daemon=True).start()

    def crash(failure: threading.ExceptHookArgs) -> None:
        logging.error("The worker stopped", exc_info=failure.exc_value)
        os._exit(1)  # the server starts another

    threading.excepthook = crash
    threading.Thread(target=start, daemon=True).start()
    sys.stdin.read()
    if lock.is_locked:
        jobs.requeue(study, crashed=False)
    os._exit(0)  # without waiting for work in hand: it is back in the queue


if __name__ == "__main__":
    served = Study(sys.argv[1])
    with served.keeping_open():  # each lane looks for work ten times a second
        main(served)
