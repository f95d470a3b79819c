"""The queue of long work. It is a table of the study, so jobs outlive tabs and restarts.

A job goes from queued to running, and ends as done, failed or cancelled. One that is cut
short by a crash or a full disk goes back into the queue.
"""

import json
import shutil
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from sqlite_utils import Database

from surgiskill.errors import DISK_FULL
from surgiskill.study.recordings import drop_upload_if_unused
from surgiskill.study.store import Study

MAX_ATTEMPTS = 5
RESERVE_BYTES = 100_000_000  # which jobs leave free, so that answers can still be saved
_NO_ROOM = "The disk is too full for this. Make room, and start it again."
# An import that stops drops its uploads, so it cannot start again.
_CAN_WAIT = "id = ? and kind != 'import'"
_ACTIVE = "state in ('queued', 'running')"
_COLUMNS = "id, kind, arguments, title, state, progress, message"


@dataclass(frozen=True)
class Job:
    id: int
    kind: str
    arguments: str
    title: str
    state: str
    progress: float
    message: str

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")


def submit(study: Study, kind: str, title: str, **arguments: Any) -> int:
    """Queue a job, unless the same one is already waiting or running. Gives its id."""
    request = [kind, json.dumps(arguments, sort_keys=True)]
    with study.write() as db:
        same = f"select id from jobs where kind = ? and arguments = ? and {_ACTIVE}"
        add = "insert into jobs (kind, arguments, title) values (?, ?, ?) returning id"
        row = db.execute(same, request).fetchall() or db.execute(add, [*request, title]).fetchall()
        return row[0][0]


def last_job(study: Study, kind: str, **arguments: Any) -> Job | None:
    """The newest job with this request."""
    sql = f"select {_COLUMNS} from jobs where kind = ? and arguments = ? order by id desc limit 1"
    row = study.row(sql, [kind, json.dumps(arguments, sort_keys=True)])
    return Job(**row) if row else None


def open_jobs(study: Study) -> list[Job]:
    """Jobs that are under way, and ended ones with a message that nobody has dismissed."""
    sql = f"select {_COLUMNS} from jobs where {_ACTIVE} or (message != '' and not seen) order by id"
    listed = [Job(**row) for row in study.rows(sql)]
    if has_room(study):
        return listed
    return [replace(j, title=f"{j.title} (the disk is full)") if j.active else j for j in listed]


def has_room(study: Study) -> bool:
    """On a very small disk, the reserve is a tenth of it."""
    disk = shutil.disk_usage(study.folder)
    return disk.free >= min(RESERVE_BYTES, disk.total / 10)


def cancel(study: Study, job_id: int) -> None:
    """A running job stops at its next report of progress, and keeps what it has finished."""
    waiting = "select arguments from jobs where id = ? and kind = 'import' and state = 'queued'"
    with study.write() as db:
        imports = db.execute(waiting, [job_id]).fetchall()
        db.execute(f"update jobs set state = 'cancelled' where id = ? and {_ACTIVE}", [job_id])
    for (arguments,) in imports:  # it will never run, and so never clear up after itself
        for path in json.loads(arguments)["paths"]:
            drop_upload_if_unused(study, study.folder / path)


def dismiss(study: Study, job_ids: Collection[int]) -> None:
    with study.write() as db:
        db.conn.executemany("update jobs set seen = 1 where id = ?", [[i] for i in job_ids])


def claim(study: Study, kinds: Collection[str]) -> Job | None:
    """Take the oldest waiting job of these kinds, unless the disk is nearly full."""
    waiting = (
        "select min(id) from jobs where state = 'queued' "
        "and kind in (select value from json_each(?))"
    )
    values = [json.dumps(list(kinds))]
    # Look first: looking takes no lock.
    if not (has_room(study) and any(study.rows(waiting, values)[0].values())):
        return None
    with study.write() as db:
        rows = db.execute(
            f"update jobs set state = 'running', attempts = attempts + 1 where id = ({waiting}) "
            f"returning {_COLUMNS}",
            values,
        ).fetchall()
        return Job(*rows[0]) if rows else None


def report(study: Study, job_id: int, progress: float) -> bool:
    """Record a job's progress, and say whether it should go on."""
    with study.write() as db:
        if not has_room(study):
            _put_back(db, _CAN_WAIT, [job_id], _NO_ROOM)
        sql = "update jobs set progress = ? where id = ? and state = 'running'"
        return db.execute(sql, [progress, job_id]).rowcount == 1


def finish(study: Study, job_id: int, state: str, message: str) -> None:
    with study.write() as db:
        if state == "failed" and DISK_FULL in message:
            _put_back(db, _CAN_WAIT, [job_id], _NO_ROOM)
        sql = "update jobs set state = ?, message = ? where id = ? and state = 'running'"
        db.execute(sql, [state, message, job_id])


def requeue(study: Study, *, crashed: bool) -> None:
    """Put back the jobs of a worker that has stopped. One that keeps crashing it fails."""
    with study.write() as db:
        db.execute("update jobs set attempts = attempts - ? where state = 'running'", [not crashed])
        _put_back(db, "true", [], f"The worker crashed on this job {MAX_ATTEMPTS} times.")


def _put_back(db: Database, where: str, values: list, failure: str) -> None:
    """Running jobs that have an attempt left. The others end with the `failure`."""
    running = f"where state = 'running' and {where}"
    db.execute(f"update jobs set state = 'queued' {running} and attempts < {MAX_ATTEMPTS}", values)
    db.execute(f"update jobs set state = 'failed', message = ? {running}", [failure, *values])
