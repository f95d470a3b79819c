"""The tables that leave a study."""

from pathlib import Path

import pandas as pd

from surgiskill.errors import InputError
from surgiskill.files import replacing, scratch_folder
from surgiskill.formats.ratings import widen_ratings
from surgiskill.formats.tables import write_table
from surgiskill.rating.table import compute_consensus
from surgiskill.study import audit
from surgiskill.study.privacy.pseudonyms import Pseudonyms, get_key
from surgiskill.study.rating.ratings import get_ratings
from surgiskill.study.rating.review import get_answers, get_comments
from surgiskill.study.store import Study


def _consensus(study: Study) -> pd.DataFrame:
    ratings = get_ratings(study)
    parts = {item: compute_consensus(rows) for item, rows in ratings.groupby("item", sort=False)}
    return pd.concat(parts or {"": compute_consensus(ratings)}, names=["item"]).reset_index()


TABLES = {
    "ratings": get_ratings,
    "ratings-wide": get_ratings,
    "consensus": _consensus,
    "answers": get_answers,
    "comments": get_comments,
}


def for_export(study: Study, table: pd.DataFrame, what: str, *, names: bool) -> pd.DataFrame:
    """A table as it leaves the study. `what` is its entry in the audit log."""
    audit.record_export(study, what, names=names)
    return study.mark(table if names else Pseudonyms(study).hide(table))


def get_table(study: Study, name: str, *, names: bool = False) -> pd.DataFrame:
    """One of `TABLES`, for export."""
    if name not in TABLES:
        raise InputError(f"There is no table {name!r}; choose from {', '.join(TABLES)}.")
    table = for_export(study, TABLES[name](study), name, names=names)
    if name == "ratings-wide":  # only now, since its raters become headings
        return study.mark(widen_ratings(table.drop(columns="simulated", errors="ignore")))
    return table


def export_table(
    study: Study, path: Path | str, table: str = "ratings", *, names: bool = False
) -> int:
    """Write one of the study's tables as CSV, or as Excel if the name ends in .xlsx.

    It has pseudonyms, unless `names` is set.
    """
    write_table(rows := get_table(study, table, names=names), Path(path))
    return len(rows)


def take_key(study: Study) -> pd.DataFrame:
    """The key, for export."""
    return for_export(study, get_key(study), "key", names=True)


def export_key(study: Study, path: Path | str) -> int:
    """Write which name each pseudonym stands for, to a file that only its owner can read."""
    key = take_key(study)
    with replacing(path := Path(path)) as partial, scratch_folder(path.parent) as private:
        write_table(key, written := private / path.name)
        written.chmod(0o600)
        written.replace(partial)
    return len(key)
