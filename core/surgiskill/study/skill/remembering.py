"""Keep what is slow to fit in this process's memory, for as long as its inputs stay the same."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from surgiskill.study import audit
from surgiskill.study.store import Study

Result = TypeVar("Result")
_MAX_KEPT = 256
_kept: OrderedDict[Hashable, Any] = OrderedDict()
_lock = threading.Lock()


def remember(
    study: Study, key: Hashable, make: Callable[[], Result], *, stamp: Hashable = None
) -> Result:
    """What `make` gave for this key and stamp before, or else gives now. Errors are not kept."""
    key = study.folder, study.id, key
    with _lock:
        if key in _kept and _kept[key][0] == stamp:
            _kept.move_to_end(key)
            return _kept[key][1]
    made = make()
    with _lock:
        _kept[key] = stamp, made
        if len(_kept) > _MAX_KEPT:
            _kept.popitem(last=False)
    return made


def last_change(study: Study) -> tuple:
    """A stamp for all that a score can rest on. No write gets past the audit log."""
    sql = (
        "select id, at from audit where action in (?, ?, ?) and what != 'annotations' "
        "order by id desc limit 1"
    )
    with study.read() as db:
        return tuple(db.execute(sql, [audit.CHANGE, audit.DELETE, audit.BACKUP]))  # a restore too
