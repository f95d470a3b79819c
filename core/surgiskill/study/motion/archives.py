"""The cluster that a study's videos are analysed on, and its model for a folder of others."""

import json
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from surgiskill.archive.address import Cluster
from surgiskill.study.store import Study

if TYPE_CHECKING:
    from surgiskill.archive.results import Scorer


def get_cluster(study: Study) -> Cluster | None:
    """None where the study uses this computer."""
    stored = study.setting("cluster")
    return Cluster(*json.loads(stored)) if stored else None


def use_cluster(study: Study, cluster: Cluster | None) -> None:
    """From the next job on. The study keeps the key's path, not the key."""
    if cluster is None:
        return study.set_setting("cluster", "")
    cluster.check()
    key = cluster.key and str(Path(cluster.key).resolve())
    study.set_setting("cluster", json.dumps([cluster.scheduler, key]))


def get_scorer(study: Study | None, task: str | None = None) -> "Scorer":
    """For `analyze_folder`: a study's newest model of video, or else the task's starter."""
    from surgiskill.archive.results import Scorer  # these import the module that imports this
    from surgiskill.skill.data import VIDEO
    from surgiskill.skill.starters import need_starter
    from surgiskill.study.skill.models import get_model
    from surgiskill.study.skill.scores import score_analysis

    if study:
        name = f"model {get_model(study, task, source=VIDEO).id} of study {study.id}"
    else:
        need_starter(task, VIDEO)
        name = f"starter for {task}, {version('surgiskill')}"
    return Scorer(name, partial(score_analysis, study, task=task))
