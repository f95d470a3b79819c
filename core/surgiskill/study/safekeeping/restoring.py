"""Restore a backup into a new folder, or in place of the study that it was made of."""

import shutil
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from sqlite_utils import Database
from sqlite_utils.db import quote_identifier

from surgiskill.errors import InputError
from surgiskill.files import is_partial, remove, replacing, scratch_folder
from surgiskill.progress import Progress, no_progress, part_of
from surgiskill.rating.answers import IDENTIFIABLE
from surgiskill.study import audit
from surgiskill.study.connections import DATABASE, DamagedError, connect
from surgiskill.study.exchange.exporting import list_exports
from surgiskill.study.migrations.sql import run
from surgiskill.study.people import list_people
from surgiskill.study.safekeeping import snapshots
from surgiskill.study.safekeeping.backups import pack_study, timestamp
from surgiskill.study.safekeeping.checking import blank_database, check_study, find_damage
from surgiskill.study.safekeeping.snapshots import BACKUPS
from surgiskill.study.safekeeping.stored_files import (
    is_own,
    list_copies,
    list_held,
    list_named,
    list_wanted,
)
from surgiskill.study.store import Study
from surgiskill.video.covers import ADDED
from surgiskill.words import count

# Going back in time must not let anyone in again, change a pseudonym, or shorten the audit log.
_KEPT = (
    "audit",
    "people",
    "links",
    "sessions",
    "settings",
    "_sqlite_migrations",
    "sqlite_sequence",
)
_HERE = "('address', 'backup_folder', 'cluster')"  # settings that are of one computer and one time
_MERGE = f"""
    delete from main.people as now where exists (
        select 1 from backup.people as earlier
        where (earlier.id = now.id) != (earlier.folded_name = now.folded_name)
    );
    delete from main.links where person_id not in (select id from main.people);
    delete from main.sessions where token_hash not in (select token_hash from main.links);
    insert or ignore into main.people select * from backup.people;
    delete from main.settings where name != 'secret' and name not in {_HERE};
    insert or ignore into main.settings select * from backup.settings
"""
# Nor may it show raters again what someone has hidden or flagged since.
_SET_ASIDE = f"""
    create temp table hidden as select * from main.mask_covers where reason = '{ADDED}'
        except select * from backup.mask_covers;
    delete from hidden where recording_id not in (select id from backup.recordings);
    create temp table flagged as select * from main.flags where flag = '{IDENTIFIABLE}'
        and not is_cleared and assignment_id in (select id from backup.assignments)
"""
_PUT_BACK = """
    insert or ignore into main.masks (recording_id) select recording_id from hidden;
    insert into main.mask_covers select * from hidden;
    replace into main.flags select * from flagged
"""


@dataclass
class Restored:
    """The study, what the person should know, and the `problems` that a quick check found."""

    study: Study
    notes: list[str]
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join(self.notes)


def restore_study(
    backup: Path | str,
    folder: Path | str,
    *,
    replace: bool = False,
    links: bool = False,
    progress: Progress = no_progress,
) -> Restored:
    """Nothing changes until the whole backup has been read and found sound.

    A study in the folder is only changed if `replace` is set. It is backed up first, and may be
    in use. In a new folder nobody's link works, unless `links` is set.
    """
    backup, folder = Path(backup).resolve(), Path(folder).resolve()
    present, is_new = _find_present(folder, replace), not folder.exists()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with scratch_folder(folder) as scratch:
            about = snapshots.unpack(backup, scratch, part_of(progress, 0, 0.6))
            staged, has_files = _open_unpacked(backup, scratch), about["files"] is not None
            notes = [f"Restored {folder.name} as it was at {about['made']}.", *_reset(staged)]
            if present:
                notes += _replace(present, staged, backup, has_files, part_of(progress, 0.6, 0.8))
            else:
                notes.append(_settle_links(staged, links))
                if not has_files and backup.parent.name == BACKUPS:
                    _copy_files(backup.parents[1], scratch)
                _move_files(scratch, folder, [*_list_unpacked(staged), DATABASE])
    finally:
        with suppress(OSError):
            if is_new:
                folder.rmdir()  # if nothing came of it
    study = Study(folder)
    audit.record(study, audit.BACKUP, "restored")
    checked = check_study(study, quick=True, progress=part_of(progress, 0.8, 1))
    return Restored(study, notes, checked.problems)


def _find_present(folder: Path, replace: bool) -> Study | None:
    if not (folder / DATABASE).exists():
        names = [Path(path.name) for path in folder.iterdir()] if folder.exists() else []
        if any(not is_partial(name) and name.name != "lost+found" for name in names):
            raise InputError(f"{folder.name}: is not empty; restore into a new folder.")
        return None
    if not replace:
        raise InputError(
            f"{folder.name}: is a study already. Restore into a new folder, or choose to replace "
            "it (--replace)."
        )
    with suppress(InputError, DamagedError), (study := Study(folder)).read() as db:
        if not find_damage(db):
            return study
    raise InputError(f"{folder.name}: cannot be opened or is damaged; restore into a new folder.")


def _open_unpacked(backup: Path, scratch: Path) -> Study:
    """In today's format, and without any code that its database may have brought along."""
    (scratch / DATABASE).chmod(0o600)
    own = {sql for (sql,) in blank_database().execute("select sql from sqlite_schema")}
    try:
        with closing(connect(scratch / DATABASE)) as connection:
            sql = "select type, name, sql from sqlite_schema where type in ('trigger', 'view')"
            for kind, name, code in connection.execute(sql).fetchall():
                if code not in own:
                    connection.execute(f"drop {kind} if exists {quote_identifier(name)}")
            connection.execute("select value from settings")  # a blank one would become a study
        with (staged := Study(scratch)).read() as db:
            damage = find_damage(db)
    except (sqlite3.Error, TypeError) as error:
        damage = f"cannot be opened ({error})"
    except DamagedError:
        damage = "is damaged"
    except InputError as error:
        damage = str(error).partition(": ")[2].rstrip(".")
    if damage:
        raise InputError(f"{backup.name}/{DATABASE}: {damage}.")
    return staged


def _reset(staged: Study) -> list[str]:
    """Jobs name files and folders of another time, and playback copies are not in a backup."""
    with staged.write() as db:
        waiting = db.execute("delete from jobs where state in ('queued', 'running')").rowcount
        db.execute("delete from jobs where kind = 'playback'")  # one that failed is tried again
        db.execute("delete from copies")
        db.execute(f"delete from settings where name in {_HERE}")
        db.execute("delete from sessions")  # people may have signed out since
    return [f"{count(waiting, 'unfinished job')} of that time will not go on."] * bool(waiting)


def _settle_links(staged: Study, keep: bool) -> str:
    if keep:
        names = ", ".join(list_people(staged).dropna(subset="expires")["name"]) or "nobody"
        return f"Links work as they did then, even if revoked since, for: {names}."
    with staged.write() as db:
        db.execute("delete from links")
    return "No link works, since some may have been revoked later. Send people new ones."


def _copy_files(source: Path, target: Path) -> None:
    for name in list_held(source) if (source / DATABASE).exists() else []:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source / name, target / name)


def _list_unpacked(staged: Study) -> list[str]:
    with staged.read() as db:
        names = list_wanted(staged.folder, list_named(db))
    return [name for name in names if (staged.folder / name).is_file()]


def _move_files(source: Path, target: Path, names: list[str]) -> None:
    for name in names:
        with replacing(target / name) as partial:
            shutil.move(source / name, partial)


def _replace(
    study: Study, staged: Study, backup: Path, has_files: bool, progress: Progress
) -> list[str]:
    """In one transaction. Writers wait, so none gets between the last copy and the change."""
    if staged.id != study.id:
        raise InputError(f"{backup.name}: is of another study; restore it into a new folder.")
    kept = study.folder / BACKUPS / f"before-restore-{timestamp()}-{staged.folder.stem[1:]}.zip"
    names = _list_unpacked(staged)
    with study.read() as db:
        db.execute("pragma foreign_keys = off")  # emptying one table must not empty another
        db.execute("attach ? as backup", [str(staged.folder / DATABASE)])
        db.execute("begin immediate")
        with (
            replacing(kept) as partial,
            snapshots.copying_database(study.folder, kept.parent) as database,
        ):
            later = pack_study(study, partial, database, list_named(db), progress) - set(names)
        deletions = _copy_tables(db)
        _move_files(staged.folder, study.folder, names)
        passing = [*list_copies(study.folder), *list_exports(study).values()]
        db.commit()
    later_own = [study.folder / name for name in later if has_files and is_own(name)]
    for path in [*passing, *later_own]:
        remove(path)
    notes = [
        f"The study as it was until now is in {kept}.",
        "People and links stay. What researchers have hidden since stays hidden from raters.",
    ]
    if deletions:
        notes.append(f"This undid {count(deletions, 'deletion')}: see the audit log, and redo it.")
    return notes


def _copy_tables(db: Database) -> int:
    """From the attached backup. Gives the number of deletions that were made after it."""
    run(db, _SET_ASIDE)
    for table in blank_database().tables:
        if table.name not in _KEPT:
            columns = ", ".join(f'"{name}"' for name in table.columns_dict)
            db.execute(f"delete from main.{table.name}")
            db.execute(
                f"insert into main.{table.name} ({columns}) "
                f"select {columns} from backup.{table.name}"
            )
    run(db, _MERGE)
    run(db, _PUT_BACK)
    return db.execute(
        "select count(*) from main.audit where action = ? "
        "and id > (select coalesce(max(id), 0) from backup.audit where action = ?)",
        [audit.DELETE] * 2,
    ).fetchone()[0]
