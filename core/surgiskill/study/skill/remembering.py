"""Keep what is slow to fit in this process's memory, for as long as its inputs stay the same."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from surgiskill.study.store import Study

Result = TypeVar("Result")
_MAX_KEPT = 256
_kept: OrderedDict[Hashable, Any] = OrderedDict()
_lock = threading.Lock()


def remember(study: Study, key: Hashable, make: Callable[[], Result]) -> Result:
    """What `make` gave for this key before, or else gives now. Errors are not kept."""
    key = study.folder, study.id, key
    with _lock:
        if key in _kept:
            _kept.move_to_end(key)
            return _kept[key]
    made = make()
    with _lock:
        _kept[key] = made
        if len(_kept) > _MAX_KEPT:
            _kept.popitem(last=False)
    return made


def describe_inputs(study: Study) -> int:
    """A number that changes with whatever a skill model could be fitted on."""
    queries = [
        "select count(*), max(id), total(id * score) from ratings",
        "select id, task, surgeon, operation from clips",
        "select recording_id, hz, offset_s from signals",
        *(f"select count(*), max(id) from {table}" for table in ("models", "analyses", "relabels")),
        "select count(*), total(length(measured)) from features",
        *(f"select * from {table}" for table in ("items", "tasks", "settings")),
    ]
    with study.read() as db:
        return hash(tuple(tuple(db.execute(sql)) for sql in queries))
