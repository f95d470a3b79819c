"""The audit log: who viewed, changed, exported or deleted what, and when.

An entry holds ids and fixed words, never a name, so deleting a name leaves none here.
"""

import getpass
import logging
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the store itself imports this module
    from sqlite_utils import Database

    from surgiskill.study.store import Study

VIEW, CHANGE, EXPORT, DELETE, SIGN_IN, BACKUP = ACTIONS = (
    *("view", "change", "export", "delete", "sign-in", "backup"),
)
VIEW_MINUTES = 10  # a video is fetched in many pieces, and a page is drawn many times
_COLUMNS = "person_id, account, via, action, what, clip_id, recording_id, subject_id"
_INSERT = f"insert into audit ({_COLUMNS}) values (?, ?, ?, ?, ?, ?, ?, ?)"
_SEEN = f"""
    select 1 from audit where ({_COLUMNS}) is (?, ?, ?, ?, ?, ?, ?, ?)
    and at > strftime('%Y-%m-%dT%H:%M:%SZ', 'now', '-{VIEW_MINUTES} minutes')
"""
# What a change to each table is called. Any other table goes by its own name.
_CALLED = {
    "ratings": "answers flags items",
    "rounds": "assignments",
    "annotations": "drawn_boxes seen_frames ranges edits layers sheets",
    "recordings": "videos signals parts pictures box_tables detections",
    "analyses": "boxes camera",
    "models": "model_clips model_folds comparisons",
    "proposals": "decisions",
    "masks": "mask_covers",
    # Bookkeeping, and what is only kept so as not to work it out again.
    "": "audit jobs sessions copies followed signal_features features mask_searches "
    "masks.has_inside detectors.curve assignments.answer assignments.is_done",
}
_WORDS = {table: word for word, tables in _CALLED.items() for table in tables.split()}
_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)

_actor: ContextVar[tuple[str, int | None]] = ContextVar("actor", default=("library", None))
_subjects: ContextVar[list[tuple]] = ContextVar("subjects")


def act_as(via: str, person_id: int | None = None) -> None:
    """Say who this thread or task works for, via the `app`, a `command`, a `job` or the `library`.

    Outside the app there is no person, and entries name the computer's account.
    """
    _actor.set((via, person_id))


def record(
    study: Study,
    action: str,
    what: str = "",
    *,
    clip: int | None = None,
    recording: int | None = None,
    person: int | None = None,
) -> None:
    """Add an entry, outside any transaction. `what` must name nobody and no file.

    A full disk must not stop a backup or a sign-in, so then the entry goes to the terminal.
    """
    _add(study, action, [_entry(action, what, clip, recording, person)])


def record_export(
    study: Study, what: str, *, names: bool, recordings: Iterable[int | None] = (None,)
) -> None:
    """With an entry for each recording."""
    what = f"{what}, with {'real names' if names else 'pseudonyms'}"
    _add(study, EXPORT, [_entry(EXPORT, what, None, each, None) for each in recordings])


def _add(study: Study, action: str, entries: list[list]) -> None:
    try:
        if action != VIEW or not study.row(_SEEN, *entries):
            with study.write() as db:
                if action != VIEW or not db.execute(_SEEN, *entries).fetchone():
                    db.conn.executemany(_INSERT, entries)
    except OSError as error:
        logging.error("Not in the audit log (%s): %s", error, ", ".join(map(str, entries)))


def record_in(
    db: Database,
    action: str,
    what: str,
    *,
    clip: int | None = None,
    recording: int | None = None,
    person: int | None = None,
) -> None:
    """Add an entry that stands or falls with the transaction, in place of its `change`."""
    db.execute(_INSERT, _entry(action, what, clip, recording, person))
    _subjects.set([])


def about(
    *, clip: int | None = None, recording: int | None = None, person: int | None = None
) -> None:
    """Inside `Study.write`, say what the change concerns. Each call makes an entry."""
    subjects = _subjects.get()
    if subjects and not any(subjects[-1]):
        subjects.pop()
    subjects.append((clip, recording, person))


@contextmanager
def noting_changes(db: Database) -> Iterator[None]:
    """Log what the block changes, in its own transaction. SQLite itself says which tables."""
    changed, before = set[str](), db.conn.total_changes

    def note(code: int, table: str | None, column: str | None, *_: object) -> int:
        if code in _WRITES and table and not table.startswith("sqlite_"):
            changed.add(_WORDS.get(f"{table}.{column}", _WORDS.get(table, table)))
        return sqlite3.SQLITE_OK

    token = _subjects.set([(None, None, None)])
    db.conn.set_authorizer(note)
    try:
        yield
        what = ", ".join(sorted(changed - {""})).replace("_", " ")
        if what and db.conn.total_changes > before:
            db.conn.executemany(_INSERT, [_entry(CHANGE, what, *ids) for ids in _subjects.get()])
    finally:
        db.conn.set_authorizer(None)
        _subjects.reset(token)


def _entry(action: str, what: str, *ids: int | None) -> list:
    via, person_id = _actor.get()
    account = "" if via == "app" else _account()
    return [person_id, account, via, action, what, *(each and int(each) for each in ids)]


def _account() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container can run under a number with no name
        return "unknown"
