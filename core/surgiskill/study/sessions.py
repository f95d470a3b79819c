"""A browser that a link has signed in. It has a secret of its own, which signing out ends."""

import secrets

from surgiskill.study import audit
from surgiskill.study.people import Person, hash_secret
from surgiskill.study.store import Study

MAX_SESSIONS = 100  # for each link; the oldest ends first


def start_session(study: Study, token: str) -> str:
    """The secret of a new session. It is good for as long as the link with this token."""
    secret, link = secrets.token_urlsafe(32), hash_secret(token)
    with study.write() as db:
        db.execute(
            "insert into sessions (secret_hash, token_hash) "
            "select ?, token_hash from links where token_hash = ?",
            [hash_secret(secret), link],
        )
        db.execute(
            "delete from sessions where id in "
            "(select id from sessions where token_hash = ? order by id desc limit -1 offset ?)",
            [link, MAX_SESSIONS],
        )
        audit.record_in(db, audit.SIGN_IN, "signed in")
    return secret


def find_session(study: Study, secret: str) -> Person | None:
    row = study.row(
        "select people.id, name, role, surgeon from sessions join links using (token_hash) "
        "join people on people.id = person_id where secret_hash = ? and expires > datetime('now')",
        [hash_secret(secret)],
    )
    return Person(**row) if row else None


def renew_session(study: Study, secret: str, token: str) -> None:
    """Move a session to the link that its person has just opened, so that their tabs go on."""
    with study.write() as db:
        db.execute(
            "update sessions set token_hash = links.token_hash from links "
            "where links.token_hash = ? and secret_hash = ?",
            [hash_secret(token), hash_secret(secret)],
        )
        audit.record_in(db, audit.SIGN_IN, "signed in")


def end_session(study: Study, secret: str) -> None:
    with study.write() as db:
        db.execute("delete from sessions where secret_hash = ?", [hash_secret(secret)])
        audit.record_in(db, audit.SIGN_IN, "signed out")
