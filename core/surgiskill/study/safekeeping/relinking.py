"""Find source files that have moved, by their content."""

import functools
from collections.abc import Sequence
from pathlib import Path

from sqlite_utils import Database

from surgiskill.formats.images import IMAGE_SUFFIXES
from surgiskill.progress import Progress, each_with_progress, no_progress
from surgiskill.study.recordings import hash_file, stored_path
from surgiskill.study.safekeeping.snapshots import BACKUPS
from surgiskill.study.safekeeping.stored_files import REMADE, STILL, NamedFile
from surgiskill.study.store import Study


def find_moved(
    study: Study,
    lost: Sequence[NamedFile],
    folders: Sequence[Path],
    progress: Progress = no_progress,
) -> dict[NamedFile, Path]:
    """Under any name, at any depth. A video is only compared with files of its size."""
    if not lost:
        return {}
    candidates = _list_candidates(study, folders)
    by_name: dict[str, list[Path]] = {}
    by_size: dict[int | None, list[Path]] = {}
    for path in candidates:
        by_name.setdefault(path.name, []).append(path)
        by_size.setdefault(path.stat().st_size, []).append(path)

    @functools.cache
    def digest(path: Path) -> str | None:
        try:
            return hash_file(path)
        except OSError:  # somebody else's file
            return None

    @functools.cache
    def all_pictures() -> dict[str | None, Path]:
        return {digest(p): p for p in candidates if p.suffix.lower() in IMAGE_SUFFIXES}

    found = {}
    for file, _ in each_with_progress(lost, progress):
        name = Path(file.path).name
        likely = by_name.get(name, []) if file.kind == STILL else by_size.get(file.bytes, [])
        likely = sorted(likely, key=lambda path: path.name != name)
        place = next((path for path in likely if digest(path) == file.digest), None)
        if place is None and file.kind == STILL:
            place = all_pictures().get(file.digest)
        if place:
            found[file] = place
    return found


def _list_candidates(study: Study, folders: Sequence[Path]) -> list[Path]:
    """Not in a bin or another hidden folder, nor among what the study may delete."""
    passing = [study.folder / name for name in (*REMADE, BACKUPS)]
    return sorted(
        path
        for folder in map(Path.resolve, folders)
        for path in folder.rglob("*")
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not any(map(path.is_relative_to, passing))
        and _is_file(path)
    )


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def relink(study: Study, places: dict[NamedFile, Path]) -> None:
    """Store where each file is now, with its date, which spares reading it again before use."""
    if not places:
        return
    with study.write() as db:
        for file, path in places.items():
            new = stored_path(study, path)
            if file.kind == STILL:
                _relink_still(db, file, new)
                continue
            for table in ("recordings", "parts"):
                db.execute(
                    f"update {table} set path = ?, modified_ns = ? "
                    "where path = ? and substr(sha256, 1, 64) = ?",
                    [new, path.stat().st_mtime_ns, file.path, file.digest],
                )


def _relink_still(db: Database, file: NamedFile, new: str) -> None:
    """Its folder moves along, so that stills imported from there later join the same recording."""
    sql = "update pictures set path = ? where sha256 = ? and path = ? returning recording_id"
    for (recording_id,) in db.execute(sql, [new, file.digest, file.path]).fetchall():
        (folder,) = db.execute(
            "select path from recordings where id = ?", [recording_id]
        ).fetchone()
        if Path(file.path).is_relative_to(folder):
            within = Path(file.path).relative_to(folder).parts
            if Path(new).parts[-len(within) :] == within:
                moved = str(Path(new).parents[len(within) - 1])
                db.execute("update recordings set path = ? where id = ?", [moved, recording_id])
