"""Back up a study while it is in use."""

import datetime
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from sqlite_utils import Database

from surgiskill.errors import InputError
from surgiskill.files import replacing
from surgiskill.progress import Progress, no_progress, part_of
from surgiskill.study import audit
from surgiskill.study.connections import DATABASE, connect, explaining
from surgiskill.study.safekeeping import snapshots
from surgiskill.study.safekeeping.checking import find_damage
from surgiskill.study.safekeeping.stored_files import NamedFile, list_named, list_wanted
from surgiskill.study.store import Study
from surgiskill.words import count

_TRIES = 3


@dataclass
class Backup:
    """The zip, with the number of `files` in it, and of sources `outside` the study and the zip.

    `problems` names each file that should be in it, but that the study itself has lost.
    """

    path: Path
    files: int
    outside: int
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        size = f"{self.path.stat().st_size / 1e6:,.1f} MB"
        text = f"Wrote {self.path} ({size}), with the database and {count(self.files, 'file')}."
        if self.outside:
            sources = count(self.outside, "source file")
            text += f" It does not hold the {sources} outside the study: back up those as well."
        return text


def backup_study(study: Study, out: Path | str, *, progress: Progress = no_progress) -> Backup:
    """Write a new zip, or one named by the time if `out` is a folder. It is read back first."""
    out = _choose_path(study, Path(out).resolve())
    with replacing(out) as partial:
        for _ in range(_TRIES):
            with snapshots.copying_database(study.folder, out.parent) as database:
                named = _read_copy(study, database)
                packed = pack_study(study, partial, database, named, part_of(progress, 0, 0.8))
            missing = {f for f in named if not f.is_outside and _name(f) not in packed}
            with study.read() as db:
                if missing <= set(list_named(db)):  # else one was deleted after the copy was made
                    break
        else:
            raise InputError("Recordings are being deleted. Back up when that is done.")
        snapshots.verify(partial)
    audit.record(study, audit.BACKUP, "backup")
    problems = [f"{f.path}: is missing from the study, and so from the backup." for f in missing]
    return Backup(out, len(packed), sum(file.is_outside for file in named), sorted(problems))


def pack_study(
    study: Study, path: Path, database: Path, named: list[NamedFile], progress: Progress
) -> set[str]:
    """A copy of the database, then the files: each of those is whole before a row names it."""
    names = list_wanted(study.folder, named)
    return set(snapshots.pack(path, database, study.folder, names, progress))


def timestamp() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y%m%dT%H%M%SZ")


def _name(file: NamedFile) -> str:
    return Path(file.path).as_posix()


def _choose_path(study: Study, out: Path) -> Path:
    if out.is_dir() or out.suffix.lower() != ".zip":
        if out.is_file():
            raise InputError(f"{out.name}: is a file; give a folder, or the name of a new .zip.")
        out /= f"{study.folder.name.lstrip('.')}-{timestamp()}.zip"
    if out.is_relative_to(study.folder):
        raise InputError("A backup inside the study would be lost with it; choose another place.")
    if out.exists():
        raise InputError(f"{out.name}: is there already, and a backup is never written over.")
    return out


def _read_copy(study: Study, database: Path) -> list[NamedFile]:
    with explaining(database.parent), closing(connect(database)) as connection:
        db = Database(connection, execute_plugins=False)
        if damage := find_damage(db):
            raise InputError(f"{study.folder.name}/{DATABASE}: {damage}, so it was not backed up.")
        return list_named(db)
