"""What the migrations share."""

from sqlite_utils import Database

NOW = "text not null default (strftime('%Y-%m-%dT%H:%M:%SZ'))"


def run(db: Database, statements: str) -> None:
    for statement in statements.split(";"):  # executescript would end the migration's transaction
        db.execute(statement)
