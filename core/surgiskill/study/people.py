"""People, their roles, and the links that sign them in. Only a link's hash is stored."""

import hashlib
import secrets
import warnings
from dataclasses import dataclass

import pandas as pd

from surgiskill.errors import InputError, InputWarning
from surgiskill.study import audit
from surgiskill.study.store import Study
from surgiskill.words import fold, plain_name

RESEARCHER, RATER, TRAINEE = ROLES = ("researcher", "rater", "trainee")
DELETED = "deleted"  # the role of the nameless row that a deleted person leaves
OWNER = "owner"
LINK_DAYS, MAX_LINK_DAYS = 30, 365
MAX_NAME = 80
_COLUMNS = "id, name, role, surgeon"


@dataclass(frozen=True)
class Person:
    """`surgeon` is what the person is called in the details of the clips that they operated."""

    id: int
    name: str
    role: str
    surgeon: str | None


def get_owner(study: Study) -> Person:
    """The researcher who runs the study's server, or who has its folder."""
    row = study.row(f"select {_COLUMNS} from people where folded_name = ?", [OWNER])
    return Person(**row) if row else add_person(study, OWNER, RESEARCHER)


def get_person(study: Study, name: str) -> Person:
    row = study.row(f"select {_COLUMNS} from people where folded_name = ?", [fold(name)])
    if row is None:
        raise InputError(f"Nobody named {name!r} has been invited.")
    return Person(**row)


def get_people(study: Study) -> list[Person]:
    sql = f"select {_COLUMNS} from people where role != '{DELETED}'"
    return [Person(**row) for row in study.rows(sql)]


def add_person(
    study: Study, name: str, role: str | None = None, surgeon: str | None = None
) -> Person:
    """Add someone, by default as a rater, or change what is given about someone known."""
    if not 0 < len(name := " ".join(name.split())) <= MAX_NAME:
        raise InputError(f"A person needs a name of 1 to {MAX_NAME} characters.")
    if role not in (None, *ROLES):
        raise InputError(f"There is no role {role!r}; choose from {', '.join(ROLES)}.")
    if fold(name) == OWNER:
        if role not in (None, RESEARCHER):
            raise InputError("The owner is always a researcher; choose another name.")
        role = RESEARCHER
    with study.write() as db:
        # Ratings that were imported under this name are this person's, in their spelling.
        raters = [row[0] for row in db.execute("select distinct rater from ratings")]
        name = next((each for each in raters if fold(each) == fold(name)), name)
        known = db.execute("select id, role from people where folded_name = ?", [fold(name)])
        for person_id, old_role in known.fetchall():
            if role not in (None, old_role):  # a link opens only the role that it was made for
                db.execute("delete from links where person_id = ?", [person_id])
        ((person_id,),) = db.execute(
            "insert into people (name, folded_name, role, surgeon) "
            "values (?1, ?2, coalesce(?3, 'rater'), nullif(?4, '')) on conflict do update "
            "set role = coalesce(?3, role), surgeon = nullif(coalesce(?4, surgeon), '') "
            "returning id",
            [name, fold(name), role, surgeon and surgeon.strip()],
        ).fetchall()
        audit.about(person=person_id)
    return get_person(study, name)


def invite(
    study: Study,
    name: str,
    role: str | None = None,
    *,
    surgeon: str | None = None,
    days: float = LINK_DAYS,
) -> str:
    """Add the person if they are new, and give a link that signs them in. It is not kept."""
    if not 0 < days <= MAX_LINK_DAYS:
        raise InputError(f"A link lasts more than 0 days, and {MAX_LINK_DAYS} at most.")
    person, token = add_person(study, name, role, surgeon), secrets.token_urlsafe(32)
    if surgeon:
        rows = study.rows("select distinct surgeon from clips")
        if plain_name(surgeon) not in {plain_name(row["surgeon"] or "") for row in rows}:
            warnings.warn(f"No clip has the surgeon {surgeon!r} yet.", InputWarning, stacklevel=2)
    with study.write() as db:
        audit.about(person=person.id)
        db.execute("delete from links where expires < datetime('now')")
        db.execute(
            "insert into links values (?, ?, datetime('now', ?))",
            [hash_secret(token), person.id, f"+{days:f} days"],
        )
    address = get_address(study)
    # A browser sends nothing after # to any server, so no proxy can log it.
    return f"{address}/signin{'#' if address.startswith('https:') else '?'}token={token}"


def get_address(study: Study) -> str:
    """Where the study was last served."""
    return study.setting("address") or "http://127.0.0.1:8501"


def revoke(study: Study, name: str) -> int:
    """End all of a person's links, and count them. Their work stays."""
    person = get_person(study, name)
    with study.write() as db:
        audit.about(person=person.id)
        return db.execute("delete from links where person_id = ?", [person.id]).rowcount


def list_people(study: Study) -> pd.DataFrame:
    """`name, role, surgeon`, and when their last good link `expires`, in UTC."""
    return study.table(
        "select name, role, surgeon, max(expires) as expires from people "
        "left join links on person_id = id and expires > datetime('now') "
        f"where role != '{DELETED}' group by id order by folded_name"
    ).astype("str")


def find_person(study: Study, token: str | None) -> Person | None:
    """Whose token this is, if it is still good."""
    row = study.row(
        f"select {_COLUMNS} from people join links on person_id = id "
        "where token_hash = ? and expires > datetime('now')",
        [hash_secret(token or "")],
    )
    return Person(**row) if row else None


def hash_secret(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
