"""The cluster that a study's videos are analysed on."""

import json
from pathlib import Path

from surgiskill.archive.address import Cluster
from surgiskill.study.store import Study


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
