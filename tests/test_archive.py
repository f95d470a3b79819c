"""Folders and studies on several processes, and on a Dask cluster on loopback."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import acting
import surgiskill
from browsing import wait_for
from making import make_video, scene, write
from surgiskill.archive import cluster as sending
from surgiskill.archive import folder as folders
from surgiskill.archive import local, nodes, processes
from surgiskill.archive.address import Cluster
from surgiskill.archive.folder import analyze_folder
from surgiskill.archive.run import run_here, run_tasks
from surgiskill.archive.tasks import Source, Task, Work
from surgiskill.errors import InputError, InputWarning
from surgiskill.resources import STARTER_DETECTOR
from surgiskill.study import jobs, worker
from surgiskill.study.detection.detectors import add_detector, use_detector
from surgiskill.study.motion import analyses
from surgiskill.study.motion.archives import get_cluster
from surgiskill.study.skill.file_scores import get_scorer
from surgiskill.video.parts import group_parts

NAMES = ["2020/case", "2021/case", "long"]


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)


def act(call, sources=()):
    return Task("case", 1, lambda: Work(call, sources), lambda _: None)


def stall(path):
    return act(partial(acting.stall, path))


def has_ended(path):
    try:
        return psutil.Process(int(path.read_text())).status() == "zombie"
    except psutil.NoSuchProcess:
        return True


def stop_at(path):
    def progress(share):
        if path.exists() and path.read_text():
            raise KeyboardInterrupt

    return progress


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for i, name in enumerate(["2020/case", "2021/case", "long_part1", "long_part2"]):
        pictures = [scene(0.3 + 0.04 * i + 0.01 * frame)[0] for frame in range(8)]
        make_video(folder / f"{name}.mp4", pictures, fps=5)
    return folder


@pytest.fixture
def here(monkeypatch):
    """Analyse folders in this process, which has the libraries loaded."""
    monkeypatch.setattr(folders, "run_tasks", lambda tasks, by, **_: run_here(tasks, by))


def read_results(out):
    names = ["tracks.csv", "camera.csv", "features.json", "quality.json"]
    return {(each, name): (out / each / name).read_text() for each in NAMES for name in names}


def test_a_folder_gives_each_videos_own_results_past_a_bad_file(videos, tmp_path):
    folder, out = shutil.copytree(videos, tmp_path / "videos"), tmp_path / "out"
    write(folder / "2020" / os.fsdecode(b"m\xfcller.mp4"), "text")
    run = analyze_folder(folder, out, processes=2)
    assert str(run) == "Analysed 3 recordings; 0 done before, 1 failed."
    assert run.problems[0].startswith("2020/m") and "not a video" in run.problems[0]
    for name, pattern in zip(NAMES, ["2020/case*", "2021/case*", "long*"], strict=True):
        surgiskill.analyze(sorted(folder.glob(pattern))).save(tmp_path / "alone" / name)
    assert read_results(out) == read_results(tmp_path / "alone")
    summary = pd.read_csv(out / "summary.csv")
    assert summary["state"].tolist() == ["done", "failed", "done", "done"]
    assert summary["duration_s"].dropna().tolist() == [1.6, 1.6, 3.2]
    assert set(pd.read_csv(out / "features.csv")["recording"]) == set(NAMES)


def test_a_rerun_does_only_what_is_missing_or_has_changed(videos, tmp_path, here, monkeypatch, cli):
    folder = shutil.copytree(videos / "2020", tmp_path / "videos")
    out, video = folder / "out", folder / "case.mp4"

    def analysed(**options):
        return analyze_folder(folder, out, **options).analysed

    assert [analysed(), analysed()] == [1, 0]
    assert [analysed(overlay=True), analysed(overlay=True), analysed()] == [1, 0, 0]
    write(out / "case" / "tracks.csv", "frame")
    assert analysed() == 1 and not (out / "case" / "overlay.mp4").exists()
    (out / "case" / "done.json").unlink()
    assert analysed() == 1
    before = video.stat()
    shutil.copy(videos / "2021" / "case.mp4", video)
    os.utime(video, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert analysed() == 1
    monkeypatch.setattr(folders, "METHOD", 0)
    assert analysed() == 1
    own = surgiskill.Detector(shutil.copy(STARTER_DETECTOR, tmp_path / "own.onnx"))
    assert [analysed(detector=own), analysed(detector=own, rate_hz=2)] == [1, 1]
    assert cli("analyze", folder, "--out", out, "--task", "suturing")[0] == 0
    assert json.loads((out / "case" / "score.json").read_text())["task"] == "suturing"
    assert analysed(scorer=get_scorer(None, "suturing")) == 0
    assert analysed(scorer=get_scorer(None, "knot_tying")) == 1


STEMS = ["a", "A", "a/a", "a_part1", "a_part2", "a.mp4", "summary.csv"]


@given(st.sets(st.sampled_from([stem + suffix for stem in STEMS for suffix in (".mp4", ".avi")])))
def test_no_two_recordings_share_a_folder(names):
    groups = group_parts(sorted(Path("/videos", name) for name in names))
    named = folders._name_groups(groups, Path("/videos"))
    assert sorted(named.values()) == sorted(groups) and "summary.csv" not in named


def test_a_crash_or_a_hang_stops_no_other(tmp_path, monkeypatch):
    tasks = [act(acting.warn), act(acting.fail), act(acting.crash)]
    with pytest.warns(InputWarning, match="odd"):
        problems = run_tasks(tasks, None, processes=2)
    monkeypatch.setattr(processes, "STALL_MINUTES", 0.01)
    problems |= run_tasks([stall(tmp_path / "pid")], None)
    for problem, cause in zip(problems.values(), ["a fault", "crashed", "still"], strict=True):
        assert cause in problem
    assert not [p for p in psutil.Process().children() if processes.__name__ in p.cmdline()]


def test_processes_end_with_a_run_that_is_stopped_or_killed(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_tasks([stall(tmp_path / "pid")], None, progress=stop_at(tmp_path / "pid"))
    assert has_ended(tmp_path / "pid")
    code = (
        "import acting, sys; from surgiskill.archive.processes import *;"
        "Processes().run(functools.partial(acting.stall, Path(sys.argv[1])), None, 1, float)"
    )
    with subprocess.Popen([sys.executable, "-c", code, second := tmp_path / "second"]) as parent:
        wait_for(lambda: second.exists() and second.read_text())
        parent.kill()
    wait_for(lambda: has_ended(second))


def test_memory_bounds_the_processes_and_their_threads_fill_the_cores(monkeypatch):
    memory = psutil.virtual_memory()._replace(available=16 * 10**9)
    monkeypatch.setattr(local.joblib, "cpu_count", lambda: 64)
    monkeypatch.setattr(local.psutil, "virtual_memory", lambda: memory)
    assert local.count_processes() == 16
    assert [local.count_threads(16, wanted) for wanted in (0.1, 7)] == [4, 7]


def test_a_study_is_analysed_again_by_a_new_method(study, videos, monkeypatch):
    surgiskill.import_path(study, videos / "2020")
    for method in (1, 2, 3):
        monkeypatch.setattr(analyses, "METHOD", method)
        assert [surgiskill.analyze_clips(study).clips for _ in range(2)] == [1, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("{v} --out {v}/long_part1.mp4/out", "long_part1.mp4: is a file"),
        ("{v}/none.mp4 --out {v}/long_part1.mp4", "long_part1.mp4: is a file"),
        ("{v} --out {v}", "holds the videos"),
        ("{t} --out {t}/out", "holds no video"),
        ("{v} {v} --out {t}/out", "no other path"),
        ("{v} --out {t}/out --task knitting", "knitting"),
        ("{v} --out {t}/out --scheduler tcp://head.invalid:8786", "unencrypted"),
        ("{v} --out {t}/out --scheduler tls://127.0.0.1:8786", "go together"),
        ("{v} --out {t}/out --scheduler 127.0.0.1:8786", "looks like"),
        ("{v} --out {t}/out --scheduler tls://127.0.0.1:0 --key {v}/long_part1.mp4", "not a clu"),
    ],
)
def test_a_mistake_is_one_line_before_any_work(arguments, message, videos, tmp_path, cli):
    status, _, errors = cli("analyze", *arguments.format(v=videos, t=tmp_path).split())
    (line,) = errors.splitlines()
    assert status == 1 and message in line and not (tmp_path / "out").exists()


def test_dask_is_not_needed_on_one_computer():
    code = "import sys, surgiskill.archive.folder, surgiskill.archive.local; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"dask", "distributed"} & set(loaded)


def test_a_cluster(videos, study, tmp_path, cli, monkeypatch):
    key = tmp_path / "cluster.pem"
    assert cli("cluster", "key", key)[0] == 0 and key.stat().st_mode & 0o077 == 0
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "surgiskill", "cluster", *arguments, "--key", key]
            node = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(node.terminate)
            address = node.stdout.readline().split()[-1]
            listening = [c for c in psutil.Process(node.pid).net_connections() if not c.raddr]
            assert [f"tls://{c.laddr.ip}:{c.laddr.port}" for c in listening] == [address]
            return node, Cluster(address, key)

        scheduler, cluster = start("scheduler", "tls://127.0.0.1:0")
        start("worker", cluster.scheduler, "--processes", "1")

        nodes.make_key(tmp_path / "other.pem")
        with pytest.raises(InputError, match="another key"):
            sending.connect(Cluster(cluster.scheduler, tmp_path / "other.pem"))

        assert analyze_folder(videos, tmp_path / "far", cluster=cluster).analysed == 3
        with monkeypatch.context() as patch:
            patch.setattr(folders, "run_tasks", lambda tasks, by, **_: run_here(tasks, by))
            analyze_folder(videos, tmp_path / "near")
        assert read_results(tmp_path / "far") == read_results(tmp_path / "near")

        # A study's job goes to its cluster, with its own detector.
        surgiskill.import_path(study, videos / "2020")
        use_detector(study, add_detector(study, STARTER_DETECTOR))
        used = cli("cluster", "use", cluster.scheduler, "--key", key, "--study", study.folder)
        assert "takes 1 at once" in used[1] and get_cluster(study) == Cluster(
            cluster.scheduler, str(key)
        )
        jobs.submit(study, "analyze", "Analysing", clips=None)
        with monkeypatch.context() as patch:
            patch.setattr(surgiskill.Detector, "find", None)
            worker.run_next(study)
        assert set(surgiskill.get_tracks(study, "case")["made_by"].str[:3]) == {"v1-"}

        unseen = act(acting.rest, sources=[Source(tmp_path / "unseen.mp4", 0, "")])
        problems = run_tasks([unseen, act(acting.rest)], None, cluster=cluster)
        assert list(problems) == [unseen] and "cannot read" in problems[unseen]
        with monkeypatch.context() as patch, pytest.raises(InputError, match=r"has av .*, not 1"):
            patch.setattr(sending, "list_versions", lambda: {"av": "1"})
            run_tasks([act(acting.rest)], None, cluster=cluster)

        pid = tmp_path / "pid"
        with pytest.raises(KeyboardInterrupt):
            run_tasks([stall(pid)], None, cluster=cluster, progress=stop_at(pid))
        wait_for(lambda: has_ended(pid))
        with pytest.raises(InputError, match="scheduler was lost"):
            run_tasks([stall(pid)], None, cluster=cluster, progress=lambda _: scheduler.kill())
