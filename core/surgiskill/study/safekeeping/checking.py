"""Verify a study's database and files, and mend what can be mended without loss."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import av
import numpy as np
from sqlite_utils import Database

from surgiskill.errors import InputError
from surgiskill.files import remove
from surgiskill.progress import Progress, each_with_progress, no_progress, part_of
from surgiskill.signals import Signal
from surgiskill.study.connections import DATABASE
from surgiskill.study.migrations import migrations
from surgiskill.study.recordings import hash_file
from surgiskill.study.safekeeping.relinking import find_moved, relink
from surgiskill.study.safekeeping.snapshots import is_inside
from surgiskill.study.safekeeping.stored_files import (
    DETECTOR,
    SIGNAL,
    STILL,
    VIDEO,
    NamedFile,
    list_copies,
    list_named,
)
from surgiskill.study.skill.gestures import MODELS, open_model
from surgiskill.study.store import Study
from surgiskill.words import count

LEFTOVER_HOURS = 24  # a younger part of a file may belong to work in hand


@dataclass
class Checked:
    """How many `files` were looked at, what was mended, and a line for each thing that is wrong."""

    files: int = 0
    relinked: int = 0
    removed: int = 0
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        found = count(len(self.problems), "problem") if self.problems else "all is well"
        lines = [f"Checked the database and {count(self.files, 'file')}: {found}."]
        if self.relinked:
            lines.append(f"Relinked {count(self.relinked, 'file')} that had moved.")
        if self.removed:
            lines.append(f"Removed {count(self.removed, 'unfinished or damaged file')}.")
        return " ".join(lines)


def check_study(
    study: Study,
    search: Path | str | Sequence[Path | str] = (),
    *,
    quick: bool = False,
    progress: Progress = no_progress,
) -> Checked:
    """Read the database and every file, and relink moved ones that are in the `search` folders.

    `quick` trusts a video whose size and date are unchanged, and a still or a copy that is there.
    """
    folders = [Path(search)] if isinstance(search, Path | str) else list(map(Path, search))
    for folder in (folder for folder in folders if not folder.is_dir()):
        raise InputError(f"{folder.name}: there is no such folder to search.")
    with study.read() as db:
        db.execute("begin")  # one moment, whatever is written meanwhile
        if damage := find_damage(db):
            return Checked(problems=[f"{DATABASE}: {damage}. Restore a backup."])
        result, files = Checked(problems=_find_orphans(db)), list_named(db)
    sound, faults = _check_files(study, files, quick, part_of(progress, 0, 0.7))
    lost = [file for file in faults if file.kind in (VIDEO, STILL)]
    moved = find_moved(study, lost, folders, part_of(progress, 0.7, 0.9))
    relink(study, sound | moved)
    with study.read() as db:  # a recording may have been deleted meanwhile
        wrong = [file for file in list_named(db) if file in faults and file not in moved]
    result.problems += [f"{file.path}: {faults[file]}. {_advise(file)}" for file in wrong]
    models, copies = _find(study, f"{MODELS}/*.onnx"), list_copies(study.folder)
    result.problems += filter(None, map(_check_gesture_model, models))
    result.removed = _remove_leftovers(study)
    for path, _ in each_with_progress([] if quick else copies, part_of(progress, 0.9, 1)):
        if not _is_whole_video(path):
            path.unlink(missing_ok=True)  # it is made again when needed
            result.removed += 1
    result.files, result.relinked = len(files) + len(models) + len(copies), len(moved)
    return result


def find_damage(db: Database) -> str | None:
    """What makes the database unfit for use, if anything."""
    (verdict,) = db.execute("pragma integrity_check(1)").fetchone()
    if verdict != "ok":
        return f"is damaged ({verdict.splitlines()[-1]})"
    for table in blank_database().tables:
        columns = set(db.table(table.name).columns_dict) if table.name in db.table_names() else ()
        if lacking := set(table.columns_dict).difference(columns):
            return f"lacks {table.name}.{min(lacking)}"
    for file in list_named(db):
        if not (file.is_outside or is_inside(file.path)):
            return f"names a file by a path that leads out of the study, {file.path[:80]!r}"
    return None


def blank_database() -> Database:
    """That of a new study."""
    migrations.apply(db := Database(memory=True))
    return db


def _find_orphans(db: Database) -> list[str]:
    sql = 'select "table", parent, count(*) from pragma_foreign_key_check group by 1, 2'
    return [
        f"{DATABASE}: {table} has {count(rows, 'row')} that {parent} no longer has a match for."
        for table, parent, rows in db.execute(sql).fetchall()
    ]


def _check_files(
    study: Study, files: list[NamedFile], quick: bool, progress: Progress
) -> tuple[dict[NamedFile, Path], dict[NamedFile, str]]:
    """The videos that are the same under a new date, and what is wrong with other files."""
    redated, faults = {}, {}
    for file, _ in each_with_progress(files, progress):
        path = study.folder / file.path
        try:
            status = path.stat()
            is_touched = file.kind == VIDEO and (
                (status.st_size, status.st_mtime_ns) != (file.bytes, file.modified_ns)
            )
            is_trusted = quick and file.kind in (VIDEO, STILL) and not is_touched
            if not (is_trusted or _is_same(study, file)):
                faults[file] = "has changed, or is damaged"
            elif is_touched:
                redated[file] = path
        except FileNotFoundError:
            faults[file] = "has moved or gone"
        except OSError as error:
            faults[file] = f"cannot be read ({error.strerror})"
    return redated, faults


def _is_same(study: Study, file: NamedFile) -> bool:
    path = study.folder / file.path
    if file.kind == DETECTOR:  # its version ends in the start of its hash
        return hash_file(path).startswith(file.digest.rpartition("-")[2])
    if file.kind != SIGNAL:
        return hash_file(path) == file.digest
    rows = study.rows("select channels, hz from signals where digest = ? limit 1", [file.digest])
    try:
        values = np.load(path, mmap_mode="r")
    except Exception:  # its header is read as Python, which can fail in many ways
        return False
    return all(
        Signal(values, json.loads(r["channels"]), r["hz"]).digest() == file.digest for r in rows
    )


def _advise(file: NamedFile) -> str:
    if file.kind in (VIDEO, STILL):
        return "Search the folder that has the original (--search)."
    return "Copy it out of a backup."


def _find(study: Study, pattern: str) -> list[Path]:
    return sorted(study.folder.glob(pattern))


def _check_gesture_model(path: Path) -> str | None:
    try:
        open_model(path)
    except InputError as error:
        return f"{MODELS}/{path.name}: {error}."
    return None


def _is_whole_video(path: Path) -> bool:
    """Whether it has all the pictures that its index promises."""
    try:
        with av.open(path, format="mp4") as file:
            packets = [p.size > 0 and not p.is_corrupt for p in file.demux(video=0)]
            return 0 < file.streams.video[0].frames == sum(packets)
    except FileNotFoundError:
        return True
    except av.FFmpegError, IndexError:
        return False


def _remove_leftovers(study: Study) -> int:
    """Parts of files that a crash left behind."""
    removed, before = 0, time.time() - 3600 * LEFTOVER_HOURS
    for path in _find(study, "**/.*.part"):
        with suppress(FileNotFoundError):
            if max(each.stat().st_mtime for each in [path, *path.rglob("*")]) < before:
                remove(path)
                removed += 1
    return removed
