"""Keep what is slow to work out in this process's memory, while its inputs stay the same."""

import copy
import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, cast

from surgiskill.study import audit
from surgiskill.study.store import Study

_MAX_KEPT = 256
_kept: OrderedDict[Hashable, Any] = OrderedDict()
_lock = threading.Lock()


def remember[Result](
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


def until_changed[Reader: Callable](read: Reader) -> Reader:
    """For a reader of all clips, which pages call on each run. One for `only` some is not kept."""

    @functools.wraps(read)
    def recall(study: Study, *arguments: Any, **options: Any) -> Any:
        make = functools.partial(read, study, *arguments, **options)
        if options.pop("only", None) is not None:
            return make()
        key, stamp = (read, *arguments, *options.items()), last_change(study, annotations=True)
        return copy.copy(remember(study, key, make, stamp=stamp))

    return cast(Reader, recall)


def last_change(study: Study, *, annotations: bool = False) -> tuple:
    """A stamp for all that a score can rest on. No write gets past the audit log."""
    sql = (
        "select id, at from audit where action in (?, ?, ?) and (? or what != 'annotations') "
        "order by id desc limit 1"
    )
    actions = audit.CHANGE, audit.DELETE, audit.BACKUP  # a restore too
    with study.read() as db:
        return tuple(db.execute(sql, [*actions, annotations]))
