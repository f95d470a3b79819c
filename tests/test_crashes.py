import os
import shutil
import threading

import psutil
import pytest

from crashing import Rig, make_study
from surgiskill import import_path
from surgiskill.errors import DISK_FULL
from surgiskill.files import replacing
from surgiskill.study import connections, jobs, worker
from surgiskill.study.copies import find_playback


def test_kills_and_a_file_size_limit_lose_nothing_that_was_acknowledged(tmp_path):
    study = make_study(tmp_path / "study", clips=6)
    with Rig(study, seed=0) as rig:
        for during_job in (False, True, False):
            rig.crash(during_job=during_job)
            rig.verify()
            rig.start()
        assert all(saver.save() for saver in rig.savers)
        server = psutil.Process(rig.server.pid)
        usual = server.rlimit(psutil.RLIMIT_FSIZE)
        server.rlimit(psutil.RLIMIT_FSIZE, (4096, usual[1]))
        assert not any(saver.save() for saver in rig.savers)
        assert [saver.refusals for saver in rig.savers] == [[503]] * 4
        rig.verify()
        server.rlimit(psutil.RLIMIT_FSIZE, usual)
        rig.settle()
    assert study.rows("select kind, state from jobs") == [{"kind": "round", "state": "done"}]
    assert all(find_playback(study, 1, range(i, i + 50)) for i in range(6))


def test_a_full_database_is_one_clear_line_and_stores_nothing(study, monkeypatch):
    monkeypatch.setattr(connections, "_PRAGMAS", [*connections._PRAGMAS, "max_page_count = 1"])
    with study.keeping_open():
        with pytest.raises(OSError, match="disk is full"), study.write() as db:
            db.execute("insert into settings values ('small', '1')")
            db.execute("insert into settings values ('large', ?)", ["x" * 10**6])
        assert study.setting("small") == ""
        study.set_setting("small", "2")
    assert study.setting("small") == "2"


def test_commits_and_files_reach_the_disk_before_they_count(study, tmp_path, monkeypatch):
    assert study.row("pragma synchronous") == {"synchronous": 2}
    path, synced = tmp_path / "result", []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    with replacing(path) as partial:
        partial.write_text("whole")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_servers_connection_is_not_left_in_the_past(study):
    with study.keeping_open():
        with study.read() as db:
            half_read = db.execute("select * from labels")
            half_read.fetchone()
        with study.read(), study.write() as other:  # the first holds the one that was used
            other.execute("insert into settings values ('new', '1')")
        with study.read() as again:
            assert again.conn is db.conn
            assert again.execute("select value from settings where name = 'new'").fetchall()

        def add():
            for _ in range(20):
                with study.write() as db:
                    (n,) = db.execute("select value from settings where name = 'new'").fetchone()
                    db.execute("update settings set value = ? + 1 where name = 'new'", [n])

        threads = [threading.Thread(target=add) for _ in range(4)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
    assert study.setting("new") == "81"


def test_jobs_leave_the_last_room_to_answers_and_go_on_later(study, video, monkeypatch):
    import_path(study, video)
    request, usual = {"recording_id": 1, "frames": [0, 100]}, shutil.disk_usage(study.folder)
    jobs.submit(study, "playback", "Preparing", **request)
    free = iter([usual.total, usual.total])  # enough to start, and to report once
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usual._replace(free=next(free, 1000)))
    monkeypatch.setattr(worker, "_REPORT_S", -1)
    assert worker.run_next(study) and not worker.run_next(study)
    (job,) = jobs.open_jobs(study)
    assert (job.state, job.title) == ("queued", "Preparing (the disk is full)")
    assert not list(study.folder.glob("playback/*"))
    monkeypatch.undo()
    assert worker.run_next(study) and find_playback(study, 1, range(100))


def test_a_job_that_never_fits_on_the_disk_ends(study):
    job_id = jobs.submit(study, "playback", "Preparing")
    for _ in range(jobs.MAX_ATTEMPTS):
        assert jobs.claim(study, ["playback"])
        jobs.finish(study, job_id, "failed", f"a.mp4: {DISK_FULL}.")
    (job,) = jobs.open_jobs(study)
    assert job.state == "failed" and "too full" in job.message
