"""Find and erase rows by the database's own foreign keys, so that no table can be forgotten."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from graphlib import TopologicalSorter

from sqlite_utils import Database

from surgiskill.errors import InputError
from surgiskill.study.store import Study

_REFERENCES = """
    select each.name, key."table", group_concat(key."from"), coalesce(
        group_concat(key."to"),
        (select group_concat(name) from pragma_table_info(key."table") where pk)
    )
    from sqlite_schema as each, pragma_foreign_key_list(each.name) as key
    where each.type = 'table' and on_delete != 'SET NULL' group by each.name, key.id
"""


def among(column: str, ids: Iterable[int]) -> str:
    return f"{column} in ({', '.join(str(int(each)) for each in ids)})"


def follow(
    db: Database, roots: Mapping[str, str], spared: Collection[tuple[str, str]] = ()
) -> dict[str, str]:
    """A condition for each table's rows that hang on the roots', those that hang on others first.

    `roots` has a condition for each of its tables. `spared` are (table, parent) not to follow.
    """
    keys = [key for key in db.execute(_REFERENCES).fetchall() if key[:2] not in spared]
    order = TopologicalSorter[str](dict.fromkeys(roots, ()))
    for table, parent, *_ in keys:
        order.add(table, parent)
    found: dict[str, str] = {}
    for name in order.static_order():
        conditions = [f"({roots[name]})"] if name in roots else []
        conditions += [
            f"({columns}) in (select {targets} from {parent} where {found[parent]})"
            for table, parent, columns, targets in keys
            if table == name and parent in found
        ]
        if conditions:
            found[name] = " or ".join(conditions)
    return dict(reversed(found.items()))


def column(db: Database, name: str, table: str, rows: Mapping[str, str]) -> set:
    """Its values, in the rows that go."""
    sql = f"select distinct {name} from {table} where {rows.get(table, 0)}"
    return {value for (value,) in db.execute(sql)}


def staying(db: Database, name: str, table: str, rows: Mapping[str, str]) -> set:
    """Its values, in the rows that stay."""
    return column(db, name, table, {table: f"({rows.get(table, 0)}) is not 1"})


def unused(db: Database, table: str) -> Iterator[str]:
    """Conditions that hold for a row to which nothing refers."""
    for child, parent, columns, targets in db.execute(_REFERENCES).fetchall():
        if parent == table:
            yield f"{targets} not in (select {columns} from {child} where {columns} is not null)"


def wipe_free_space(study: Study) -> None:
    """Write the database anew and empty its log, so that neither has bytes of what was deleted."""
    again = "Run `surgiskill delete traces` once that is put right."
    try:
        with study.read() as db:
            db.execute("vacuum")
            is_busy = db.execute("pragma wal_checkpoint(truncate)").fetchone()[0]
    except OSError as error:
        raise InputError(f"It is deleted, but traces remain: {error.strerror}. {again}") from error
    if is_busy:
        raise InputError(f"It is deleted, but traces remain: a program is still reading. {again}")
