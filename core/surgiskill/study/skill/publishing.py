"""The export for a paper."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from surgiskill.errors import InputError
from surgiskill.formats.annotations import writing
from surgiskill.progress import Progress, each_with_progress, no_progress, part_of
from surgiskill.skill.data import LEVEL, MIN_CLIPS
from surgiskill.study import audit
from surgiskill.study.clips import find_task, list_clips
from surgiskill.study.exchange.exporting import EXPORTS
from surgiskill.study.privacy.pseudonyms import Pseudonyms
from surgiskill.study.rating.items import list_items
from surgiskill.study.rating.ratings import get_ratings, get_truth
from surgiskill.study.skill.measured import get_rated
from surgiskill.study.store import Study
from surgiskill.words import plain_name

SCHEMES = ("louo", "loso")


def export_paper(
    study: Study,
    out: Path | str,
    tasks: Sequence[str] = (),
    *,
    model: str = "best",
    targets: Sequence[str] = (),
    source: str | None = None,
    schemes: Sequence[str] = SCHEMES,
    names: bool = False,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """Write tables, their dictionary, figures and methods to a new folder or a .zip.

    By default it has the total of each task with enough ratings. It has pseudonyms, unless
    `names` is set. It holds no video, signal, comment or unrated clip. Returns the metrics.
    """
    from surgiskill.publication.package import write_package  # scikit-learn is slow to import

    with writing(Path(out), "the export") as folder:
        tasks = [find_task(study, task) for task in tasks] or _find_tasks(study, targets)
        wanted = [(task, target) for task in tasks for target in targets or [""]]
        found = {}
        for (task, target), step in each_with_progress(wanted, part_of(progress, 0, 0.3)):
            rated = get_rated(study, task, model, target or None, source, progress=step)
            if len(rated.clips) < MIN_CLIPS:
                raise InputError(
                    f"{task} needs {MIN_CLIPS} rated clips; it has {len(rated.clips)}."
                )
            found[rated.task, rated.target] = rated
        results = write_package(
            folder,
            list(found.values()),
            get_ratings(study),
            list(dict.fromkeys(schemes)) or SCHEMES,
            hide=None if names else partial(Pseudonyms(study).hide, rounds=True),
            simulated=study.simulated,
            progress=part_of(progress, 0.3, 1),
        )
    audit.record_export(study, "paper", names=names)
    return results["metrics"]


def paper_path(study: Study, task: str) -> Path:
    """Where the Models page keeps a task's export."""
    return study.folder / EXPORTS / f"paper-{plain_name(task)}{'.simulated' * study.simulated}.zip"


def _find_tasks(study: Study, targets: Sequence[str]) -> list[str]:
    """Those with enough clips that have each target."""

    def count(task: str, clips: pd.DataFrame, target: str) -> int:
        if plain_name(target) == LEVEL:
            return clips["level"].count()
        items = [item.name for item in list_items(study, task)]
        if not items or (target and plain_name(target) not in items):
            return 0
        return clips.index.isin(get_truth(study, plain_name(target) or items[0]).index).sum()

    tasks = [
        task
        for task, clips in list_clips(study).groupby("task")
        if all(count(task, clips, target) >= MIN_CLIPS for target in targets or [""])
    ]
    if not tasks:
        raise InputError(
            f"No task has {MIN_CLIPS} clips with {' and '.join(targets) or 'a rating'}."
        )
    return tasks
