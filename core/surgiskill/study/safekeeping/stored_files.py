"""The files that belong to a study: those that its database names, and those in its folder."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from sqlite_utils import Database

from surgiskill.files import is_partial
from surgiskill.study.connections import DATABASE
from surgiskill.study.copies import COPIES
from surgiskill.study.detection.detectors import DETECTORS
from surgiskill.study.exchange.exporting import EXPORTS
from surgiskill.study.exchange.stills import PICTURES
from surgiskill.study.recordings import UPLOADS
from surgiskill.study.safekeeping.snapshots import BACKUPS
from surgiskill.study.signals import SIGNALS
from surgiskill.study.skill.gestures import MODELS

VIDEO, STILL, SIGNAL, DETECTOR = "video", "still", "signal", "detector"
REMADE = (COPIES, EXPORTS)  # folders whose files are made again when needed
# By the whole name, since a study can be made in a folder that has `uploads` or `playback` already.
_COPY = "[0-9a-f]" * 32 + ".mp4"
_OWN = re.compile(
    rf"{UPLOADS}/[0-9a-f]{{16}}/[^/]+|{PICTURES}/[^/]+/[0-9a-f]{{24}}\.\w+"
    rf"|{SIGNALS}/[0-9a-f]+\.npy|{DETECTORS}/\d+/.+|{MODELS}/[^/]+\.onnx"
)
_NAMED = f"""
    select '{VIDEO}', path, substr(sha256, 1, 64), bytes, modified_ns
        from recordings join videos on recording_id = id where path != ''
    union select '{VIDEO}', path, sha256, bytes, modified_ns from parts
    union select '{STILL}', path, sha256, null, null from pictures
    union select '{SIGNAL}', '{SIGNALS}/' || digest || '.npy', digest, null, null from signals
    union select '{DETECTOR}', '{DETECTORS}/' || id || '/v' || id || '.onnx', version, null, null
        from detectors where version is not null
"""


@dataclass(frozen=True)
class NamedFile:
    """`study.folder / path` is the file. Only a video has a size and a date.

    `digest` is the file's SHA-256, a signal's own digest, or a detector's version.
    """

    kind: str
    path: str
    digest: str
    bytes: int | None
    modified_ns: int | None

    @property
    def is_outside(self) -> bool:
        return Path(self.path).is_absolute()


def list_named(db: Database) -> list[NamedFile]:
    return [NamedFile(*row) for row in db.execute(_NAMED).fetchall()]


def is_own(path: str) -> bool:
    """Whether the study itself put a file there, which exists nowhere else."""
    return bool(_OWN.fullmatch(Path(path).as_posix()))


def list_copies(folder: Path) -> list[Path]:
    return sorted((folder / COPIES).glob(_COPY))


def list_wanted(folder: Path, named: list[NamedFile]) -> list[str]:
    """What a backup holds. A source video can lie in a folder that `list_held` passes over."""
    inside = (Path(file.path).as_posix() for file in named if not file.is_outside)
    return sorted({*list_held(folder), *inside})


def list_held(folder: Path) -> list[str]:
    """The folder's files, less the database and what is made again. Links are not followed."""
    held = []
    for place, folders, files in os.walk(folder, onerror=_raise_unless_gone):
        here = Path(place).relative_to(folder)
        if not here.parts:
            folders[:] = [n for n in folders if n not in (*REMADE, BACKUPS, "lost+found")]
            files = [n for n in files if not n.startswith((".", DATABASE))]
        paths = [Path(place, name) for name in files if not is_partial(here / name)]
        held += [here / path.name for path in paths if path.is_file() and not path.is_symlink()]
    return sorted(path.as_posix() for path in held)


def _raise_unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error
