"""The browsers that a link has signed in."""

from sqlite_utils import Database


def migrate(db: Database) -> None:
    db.execute(
        """
        create table sessions (
            id integer primary key, secret_hash text not null unique,
            token_hash text not null references links on delete cascade
        ) strict
        """
    )
    db.execute("create index sessions_link on sessions (token_hash)")
