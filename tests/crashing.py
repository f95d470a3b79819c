"""People who save as the browser's outbox does, and a server to kill or starve under them."""

import io
import json
import multiprocessing
import random
import threading
import time
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress

import httpx2 as httpx
import psutil

import surgiskill
from browsing import free_port, signed_in
from making import make_video, write
from surgiskill.cli import main
from surgiskill.study import jobs
from surgiskill.study.annotation.sheets import own_sheets
from surgiskill.study.people import get_person
from surgiskill.study.safekeeping.checking import check_study

RATERS, CLIP_FRAMES = ["A", "B"], 50
# Servers are forked from a process that has the libraries loaded, or each would take seconds.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["surgiskill.ui.launch", "surgiskill.ui.routes", "crashing"])


def make_study(folder, clips):
    """A round and a batch over overlapping clips of one simulated video, which is kept inside."""
    study = surgiskill.Study(folder, create=True)
    study.set_setting("simulated", "1")
    make_video(folder / "case.mp4", frames=clips + CLIP_FRAMES)
    rows = [f"case.mp4,c{i},{i / 25},{(i + CLIP_FRAMES) / 25}" for i in range(clips)]
    manifest = write(folder / "clips.csv", "\n".join(["file,clip,start_s,end_s", *rows]))
    surgiskill.import_path(study, manifest)
    for name in RATERS:
        surgiskill.invite(study, name)
    surgiskill.create_round(study, "One", RATERS, repeat_share=0, seed=0)
    surgiskill.create_batch(study, "Boxes", RATERS, clips=["c0"], shared=1, seed=0)
    return study


class Saver:
    """One tab. An edit is sent again, under its id, until the server acknowledges it."""

    def __init__(self, client, address, make_edit):
        self.client, self.address, self.make_edit = client, address, make_edit
        self.acknowledged, self.waiting, self.refusals = [], None, []

    def save(self):
        self.waiting = self.waiting or self.make_edit(len(self.acknowledged))
        try:
            response = self.client.post(self.address, json=[self.waiting])
        except httpx.TransportError:
            return False
        if response.status_code != 200:
            self.refusals.append(response.status_code)
            return False
        assert "error" not in response.json()[0], response.text
        self.acknowledged.append(self.waiting)
        self.waiting = None
        return True


class Rig:
    """A study's server on a fixed port, with each rater saving answers and boxes."""

    def __init__(self, study, seed, patience_s=120):
        self.study, self.port, self.rng = study, free_port(), random.Random(seed)
        self.patience_s = patience_s
        self.server, self.answerers, self.drawers, self._clients = None, [], [], ExitStack()

    def __enter__(self):
        self.start()
        for name in RATERS:
            link = surgiskill.invite(self.study, name)
            client = self._clients.enter_context(signed_in(link, timeout=self.patience_s))
            self.answerers.append(Saver(client, "/api/rate", self._answers(name)))
            self.drawers.append(Saver(client, "/api/sheets", self._boxes(name)))
        return self

    def __exit__(self, *_):
        self._clients.close()
        self.kill()

    @property
    def savers(self):
        return self.answerers + self.drawers

    def _answers(self, name):
        sql = "select key from assignments where person_id = ?"
        keys = [row["key"] for row in self.study.rows(sql, [get_person(self.study, name).id])]
        return lambda n: {
            "id": f"{name}{n}",
            "key": keys[n % len(keys)],
            "answer": {"scores": {"score": 1 + (n + n // len(keys)) % 5}},
        }

    def _boxes(self, name):
        (sheet,) = own_sheets(self.study, get_person(self.study, name))

        def make(n):
            box = {"frame": n % CLIP_FRAMES, "box": [1, 1, 2 + n / 100, 9], "label": 1}
            box |= {"track": None, "occluded": False, "origin": "drawn"}
            change = {"type": "box", "key": f"{name}{n}", "before": None, "after": box}
            return {"id": f"{name}{n}", "sheet": sheet.key, "changes": [change]}

        return make

    def start(self, *, wait=True):
        self.server = _FORKS.Process(target=_serve, args=(self.study.folder, self.port))
        self.server.start()
        if wait:
            self.wait(self._is_up)

    def _is_up(self):
        assert self.server.is_alive(), "The server did not start."
        # It listens before it is ready, and requests wait; the worker starts last.
        return psutil.Process(self.server.pid).children()

    def kill(self):
        """SIGKILL for the server and its worker, either one first."""
        if not self.server.is_alive():
            return
        server = psutil.Process(self.server.pid)
        victims = [server, *server.children()]
        for process in self.rng.sample(victims, len(victims)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.server.join()
        self.wait(lambda: not any(map(_is_working, victims)))

    @contextmanager
    def saving(self):
        """Everyone saves as fast as the server lets them, while the block runs."""
        stop, errors = threading.Event(), []

        def keep_saving(saver):
            try:
                while not stop.is_set():
                    saver.save() or time.sleep(0.01)
            except Exception as error:
                errors.append(error)

        threads = [threading.Thread(target=keep_saving, args=[each]) for each in self.savers]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()
        assert not errors, errors

    def crash(self, *, during_job):
        """Kill the running server and its worker, a random number of saves from now."""
        if during_job:
            self.wait(self._has_job_moved())
        enough = self.count() + self.rng.randint(1, 60)
        with self.saving():
            self.wait(lambda: self.count() >= enough)
            time.sleep(self.rng.uniform(0, 0.05))
            self.kill()

    def _has_job_moved(self):
        sql = "select id, state, attempts from jobs"
        before = self.study.rows(sql)

        def has_moved():
            now = self.study.rows(sql)
            is_running = any(job["state"] == "running" and job not in before for job in now)
            return is_running or not self.count_jobs()

        return has_moved

    def count(self):
        return sum(len(saver.acknowledged) for saver in self.savers)

    def count_jobs(self):
        return sum(job.active for job in jobs.open_jobs(self.study))

    def verify(self):
        """All that was acknowledged is stored once, and nothing else but what is on its way."""
        for savers, sql in [
            (self.answerers, "select edit_id as id from answers"),
            (self.drawers, "select id from edits"),
            (self.drawers, "select key as id from drawn_boxes"),
        ]:
            unsure = {saver.waiting["id"] for saver in savers if saver.waiting}
            stored = [row["id"] for row in self.study.rows(sql) if row["id"] not in unsure]
            assert sorted(stored) == sorted(e["id"] for each in savers for e in each.acknowledged)
        sql = (
            "select key, score, answer from assignments join people on people.id = person_id "
            "join ratings on ratings.clip_id = assignments.clip_id and rater = name"
        )
        rated = {row["key"]: row for row in self.study.rows(sql)}
        for saver in self.answerers:
            for key, edit in {edit["key"]: edit for edit in saver.acknowledged}.items():
                sent = [e for e in (edit, saver.waiting) if e and e["key"] == key]
                scores = json.loads(rated[key]["answer"])["scores"]
                assert scores == {"score": rated[key]["score"]}
                assert scores in [e["answer"]["scores"] for e in sent]
        checked = check_study(self.study)
        assert not checked.problems and not checked.removed, checked

    def settle(self):
        """On a running server, what waits gets saved, and the jobs end."""
        assert all(saver.save() for saver in self.savers)
        self.wait(lambda: not self.count_jobs())
        self.verify()
        assert not list(self.study.folder.glob("playback/.*"))

    def wait(self, condition):
        deadline = time.monotonic() + self.patience_s
        while not condition():
            assert time.monotonic() < deadline, "It never happened."
            time.sleep(0.05)


def _is_working(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def _serve(folder, port):
    with redirect_stdout(io.StringIO()):
        main(["serve", "--study", str(folder), "--port", str(port)])
