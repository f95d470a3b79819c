import io

import psutil
import pytest

from browsing import wait_for
from making import make_video
from surgiskill import import_path, list_clips
from surgiskill.study import jobs, worker
from surgiskill.study.recordings import save_upload


def test_an_upload_is_imported_and_a_broken_one_leaves_nothing(study, video):
    good = save_upload(study, "../../case.mp4", io.BytesIO(video.read_bytes()))
    bad = save_upload(study, "notes.mp4", io.BytesIO(b"text"))
    jobs.submit(study, "import", "Importing", paths=[str(bad), str(good)])
    assert worker.run_next(study) and not worker.run_next(study)
    (job,) = jobs.open_jobs(study)
    assert job.message.startswith("Added 1 video, 1 clip and 0 ratings.\nnotes.mp4: not a video")
    assert list(study.folder.glob("uploads/*/*")) == [good]


def test_an_uploaded_manifest_reads_no_other_file(study, video):
    manifest = save_upload(study, "m.csv", io.BytesIO(f"file\n{video}".encode()))
    jobs.submit(study, "import", "Importing", paths=[str(manifest)])
    worker.run_next(study)
    assert jobs.open_jobs(study)[0].state == "failed"
    assert list_clips(study).empty


def test_the_same_request_is_queued_once_and_can_be_cancelled(study):
    first = jobs.submit(study, "analyze", "Analysing", clips=[1])
    assert jobs.submit(study, "analyze", "Analysing", clips=[1]) == first
    jobs.cancel(study, first)
    upload = save_upload(study, "patient.mp4", io.BytesIO(b"video"))
    jobs.cancel(study, jobs.submit(study, "import", "Importing", paths=[str(upload)]))
    assert not worker.run_next(study) and not upload.exists()


def test_cancelling_a_running_job_leaves_no_file(study, video, monkeypatch):
    import_path(study, video)
    jobs.submit(study, "playback", "Preparing", recording_id=1, frames=[0, 100])
    report = jobs.report

    def cancel_halfway(study, job_id, share):
        if share > 0.5:
            jobs.cancel(study, job_id)
        return report(study, job_id, share)

    monkeypatch.setattr(jobs, "report", cancel_halfway)
    monkeypatch.setattr(worker, "_REPORT_S", -1)
    worker.run_next(study)
    job = jobs.last_job(study, "playback", recording_id=1, frames=[0, 100])
    assert (job.state, job.progress) == ("cancelled", pytest.approx(0.5, abs=0.05))
    assert not list(study.folder.glob("playback/*"))


def test_a_job_that_keeps_crashing_the_worker_fails(study):
    jobs.submit(study, "analyze", "Analysing", clips=None)
    states = []
    for crashed in [False] * 6 + [True] * jobs.MAX_ATTEMPTS:
        jobs.claim(study, ["analyze"])
        jobs.requeue(study, crashed=crashed)
        states.append(jobs.open_jobs(study)[0].state)
    assert states == ["queued"] * (5 + jobs.MAX_ATTEMPTS) + ["failed"]


def test_a_killed_worker_is_replaced_and_its_job_finishes(study, tmp_path):
    import_path(study, make_video(tmp_path / "long.mp4", frames=500))
    jobs.submit(study, "analyze", "Analysing", clips=None)
    with worker.running_worker(study):
        wait_for(lambda: jobs.open_jobs(study)[0].state == "running")
        (process,) = [p for p in psutil.Process().children() if str(study.folder) in p.cmdline()]
        process.kill()
        wait_for(lambda: jobs.last_job(study, "analyze", clips=None).state == "done")
    assert list_clips(study)["analysis_id"].notna().all()
    assert not [p for p in psutil.Process().children() if str(study.folder) in p.cmdline()]
