"""Open a study, and read and write its database."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock
from sqlite_utils import Database
from sqlite_utils.utils import dedupe_keys

from surgiskill.errors import InputError
from surgiskill.files import replacing
from surgiskill.study import audit
from surgiskill.study.connections import DATABASE, Pool, connect, explaining
from surgiskill.study.migrations import migrations
from surgiskill.study.permissions import keep_private
from surgiskill.study.safekeeping.snapshots import BACKUPS, copying_database, pack


def set_types(table: pd.DataFrame, types: Mapping[str, Any]) -> pd.DataFrame:
    """As `astype`, which takes milliseconds over the columns that need no change."""
    for name, kind in types.items():
        if table[name].dtype != kind:
            table[name] = table[name].astype(kind)
    return table


class Study:
    """A study folder. Any thread or process can use it: each call has its own connection."""

    def __init__(self, folder: Path | str, *, create: bool = False) -> None:
        self.folder = Path(folder).resolve()
        self._pool: Pool | None = None
        if is_new := not (self.folder / DATABASE).exists():
            if not create:
                raise InputError(f"{self.folder.name}: not a study. `surgiskill import` makes one.")
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        keep_private(self.folder)
        if is_new:
            (self.folder / DATABASE).touch(mode=0o600)
        try:
            self._migrate()
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{self.folder.name}/{DATABASE}: cannot be opened ({error})."
            ) from error

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    def _migrate(self) -> None:
        with self.read() as db:
            known = {migration.name for migration in migrations.pending(Database(memory=True))}
            if any(migration.name not in known for migration in migrations.applied(db)):
                raise InputError(f"{self.folder.name}: made by a newer surgiskill; please upgrade.")
            if migrations.pending(db):
                with FileLock(self.folder / ".migration.lock"):
                    if migrations.applied(db) and (pending := migrations.pending(db)):
                        self._back_up(f"before-{pending[0].name}.zip")
                    db.enable_wal()
                    migrations.apply(db)

    def _back_up(self, name: str) -> None:
        """The database alone, since a migration changes no other file."""
        with (
            replacing(self.folder / BACKUPS / name) as partial,
            copying_database(self.folder, partial.parent) as database,
        ):
            pack(partial, database, self.folder, None)

    @contextmanager
    def keeping_open(self) -> Iterator[None]:
        """For a server: while the block runs, connections are used again, and writers queue."""
        with explaining(self.folder):
            pool = self._pool = Pool(self.folder / DATABASE)
        try:
            yield
        finally:
            self._pool = None
            pool.close()

    @contextmanager
    def read(self) -> Iterator[Database]:
        """A connection that nobody else is using."""
        with (
            explaining(self.folder),
            self._pool.lend() if self._pool else closing(connect(self.folder / DATABASE)) as own,
        ):
            # It is on already, and setting it again would drop the prepared statements.
            yield Database(own, execute_plugins=False, recursive_triggers=False)

    @contextmanager
    def write(self) -> Iterator[Database]:
        """One transaction: all of it is on the disk when the block ends, or none."""
        with self._pool.turn_to_write() if self._pool else nullcontext(), self.read() as db:
            # A plain BEGIN fails at once, without waiting, if another writer gets in first.
            db.execute("begin immediate")
            with audit.noting_changes(db):
                yield db
            db.commit()

    def rows(self, sql: str, values: Sequence = ()) -> list[dict[str, Any]]:
        with self.read() as db:
            cursor = db.conn.execute(sql, values)  # `db.query` would add two statements to each
            names = dedupe_keys(column[0] for column in cursor.description)
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def row(self, sql: str, values: Sequence = ()) -> dict[str, Any] | None:
        return next(iter(self.rows(sql, values)), None)

    def table(self, sql: str, values: Sequence = ()) -> pd.DataFrame:
        with self.read() as db:
            return pd.read_sql_query(sql, db.conn, params=tuple(values))

    def setting(self, name: str) -> str:
        """Blank if it was never set."""
        row = self.row("select value from settings where name = ?", [name])
        return row["value"] if row else ""

    def set_setting(self, name: str, value: str) -> None:
        with self.write() as db:
            db.execute("replace into settings values (?, ?)", [name, value])

    @cached_property
    def id(self) -> str:
        return self.setting("id")

    @property
    def simulated(self) -> bool:
        return bool(self.setting("simulated"))

    def mark(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table that is about to leave the study, with a column that says if it is simulated."""
        return table.assign(simulated=True) if self.simulated else table
