"""The fits of a skill model without each of its surgeons."""

from sqlite_utils import Database


def migrate(db: Database) -> None:
    db.execute(
        """
        create table model_folds (
            id integer primary key, model_id integer not null references models on delete cascade,
            left_out text not null, parameters text not null
        ) strict
        """
    )
    db.execute("create index model_folds_model on model_folds (model_id)")
