"""The files that go with deleted rows. All are ones that the study itself made."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sqlite_utils import Database

from surgiskill.files import remove
from surgiskill.study.copies import COPIES
from surgiskill.study.exchange.exporting import EXPORTS
from surgiskill.study.privacy.deleting.rows import column, staying
from surgiskill.study.recordings import UPLOADS
from surgiskill.study.safekeeping.snapshots import BACKUPS
from surgiskill.study.safekeeping.stored_files import is_own, list_copies, list_named
from surgiskill.study.signals import SIGNALS
from surgiskill.study.store import Study

_STORING_S = 600
_WITH_PATHS = ("recordings", "parts", "pictures")
_WITH_PARTS = (".", COPIES, EXPORTS, BACKUPS)  # an import and a restore unpack at the top


def find_files(study: Study, db: Database, rows: Mapping[str, str]) -> dict[str, list[Path]]:
    """By what they are called. Any export or backup may hold what is deleted, so all of them go."""
    folder, copies = study.folder, staying(db, "id", "copies", rows)
    found = {
        "uploaded file": [folder / path for path in _paths(db, rows) if is_own(path)],
        "upload that was never imported": _find_strays(study, db),
        "playback copy": [p for p in list_copies(folder) if p.stem not in copies],
        "signal": [folder / SIGNALS / f"{digest}.npy" for digest in find_digests(db, rows)],
        "stored export": list((folder / EXPORTS).glob("*.zip")),
        "automatic backup": list((folder / BACKUPS).glob("before-*.zip")),
        "half-written file": [
            path for name in _WITH_PARTS for path in (folder / name).glob(".*.part")
        ],
    }
    return {noun: sorted(filter(Path.exists, paths)) for noun, paths in found.items()}


def find_sources(study: Study, db: Database, rows: Mapping[str, str]) -> list[Path]:
    """The videos and stills that were read where they lie. They are the user's, and stay."""
    paths = (study.folder / path for path in _paths(db, rows) if not is_own(path))
    return sorted(filter(Path.is_file, paths))


def find_digests(db: Database, rows: Mapping[str, str]) -> set[str]:
    """Of the signals that no other recording has."""
    return column(db, "digest", "signals", rows) - staying(db, "digest", "signals", rows)


def remove_files(study: Study, paths: list[Path]) -> None:
    for path in paths:
        remove(path)
        if path.parent.parent != study.folder:  # a folder of pictures is named after their zip
            with suppress(OSError):
                path.parent.rmdir()


def _find_strays(study: Study, db: Database) -> list[Path]:
    """Uploads that a crash or a cancelled import left. A new one may be about to be stored."""
    named, before = {Path(file.path) for file in list_named(db)}, time.time() - _STORING_S
    jobs = db.execute("select arguments from jobs where state in ('queued', 'running')").fetchall()
    return [
        path
        for path in (study.folder / UPLOADS).glob("*/*")
        if is_own(str(name := path.relative_to(study.folder)))
        and name not in named
        and not any(path.parent.name in arguments for (arguments,) in jobs)
        and path.stat().st_mtime < before
    ]


def _paths(db: Database, rows: Mapping[str, str]) -> set[str]:
    going = set().union(*(column(db, "path", table, rows) for table in _WITH_PATHS))
    return going.difference([""], *(staying(db, "path", table, rows) for table in _WITH_PATHS))
