"""Kill the server and its worker at random moments, or fill their disk, while people save.

    python benchmarks/crashes.py kill [--kills 100]
    unshare --map-root-user --mount python benchmarks/crashes.py fill

After each, every acknowledged answer and box must be stored once, and `check` must pass.
`fill` mounts a small tmpfs, which only its own mount namespace sees.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from surgiskill.errors import describe
from surgiskill.study import jobs
from surgiskill.study.copies import find_playback
from surgiskill.study.safekeeping.backups import backup_study
from surgiskill.study.safekeeping.checking import check_study
from surgiskill.study.safekeeping.restoring import restore_study

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from crashing import CLIP_FRAMES, Rig, make_study

CLIPS = 40


def give_work(study, rng):
    """So that the worker always has a copy to write, and now and then a clip to analyse."""
    kinds = Counter(
        row["kind"] for row in study.rows("select kind from jobs where state = 'queued'")
    )
    for _ in range(3 - kinds["playback"]):
        frames = [rng.randrange(CLIPS), CLIPS + rng.randrange(10, CLIP_FRAMES)]
        jobs.submit(study, "playback", "Preparing", recording_id=1, frames=frames)
    if not kinds["analyze"] and rng.random() < 0.15:
        jobs.submit(study, "analyze", "Analysing", clips=[1 + rng.randrange(CLIPS)])


def kill(folder, kills):
    study, moments = make_study(folder / "study", CLIPS), Counter()
    with Rig(study, seed=0, patience_s=1800) as rig:
        for number in range(kills):
            give_work(study, rig.rng)
            if number and rig.rng.random() < 0.1:
                rig.start(wait=False)
                time.sleep(rig.rng.uniform(0, 0.5))
                rig.kill()
                moments["as the server started"] += 1
            else:
                if number:
                    rig.start()
                rig.crash(during_job=rig.rng.random() < 0.6)
                moments["while people saved"] += 1
            moments["with an edit on its way"] += any(saver.waiting for saver in rig.savers)
            moments["with a job unfinished"] += bool(
                study.row("select 1 from jobs where state = 'running'")
            )
            moments["with a file half written"] += any(study.folder.glob("playback/.*.part"))
            rig.verify()
            print(f"{number + 1} kills, {rig.count():,} saves", file=sys.stderr, flush=True)
        rig.start()
        rig.settle()
    print(f"{kills} kills:", ", ".join(f"{n} {moment}" for moment, n in moments.items()))
    report(rig)


def fill(folder):
    (disk := folder / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", disk], check=True)
    try:
        study, ballast = make_study(disk / "study", CLIPS), disk / "ballast"
        with Rig(study, seed=0, patience_s=1800) as rig:
            for is_killed in (False, True, False, True):
                give_work(study, rig.rng)
                refused = [len(saver.refusals) for saver in rig.savers]
                with rig.saving():
                    time.sleep(rig.rng.uniform(1, 3))
                    with suppress(OSError), ballast.open("wb", 0) as file:
                        while True:
                            file.write(bytes(4096))
                    for saver, before in zip(rig.savers, refused, strict=True):
                        rig.wait(lambda s=saver, n=before: len(s.refusals) > n + 3)
                    if is_killed:
                        rig.kill()
                print(f"Full ({shutil.disk_usage(disk).free} bytes free), killed: {is_killed}")
                try:
                    rig.verify()
                    made = backup_study(study, folder / f"{rig.count()}.zip")
                    print("  `check` passes, and a backup to another disk is made")
                    assert not restore_study(made.path, made.path.with_suffix("")).problems
                except OSError as error:
                    print(f"  {describe(error)}")
                ballast.unlink()
                if is_killed:
                    rig.start()
                rig.settle()
        print("Refusals by status:", dict(Counter(s for x in rig.savers for s in x.refusals)))
        report(rig)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def report(rig):
    study = rig.study
    answers, boxes = (sum(len(s.acknowledged) for s in x) for x in (rig.answerers, rig.drawers))
    print(f"{answers:,} answers and {boxes:,} boxes acknowledged, each stored once.")
    sql = "select kind, state, message, count(*) as n, sum(attempts > 1) as again from jobs"
    for row in study.rows(f"{sql} group by 1, 2, 3"):
        print("{n} {kind} jobs {state}, {again} of them started again. {message}".format(**row))
    assert all(find_playback(study, 1, range(i, i + CLIP_FRAMES)) for i in range(CLIPS)) or (
        study.row("select 1 from jobs where kind = 'round' and state = 'failed'")
    )
    samples = study.rows(
        "select count(frame) as n from analyses left join camera on analysis_id = id group by id"
    )
    assert all(row["n"] == CLIP_FRAMES // 5 for row in samples), samples
    print(f"{len(samples)} analyses, each whole. {check_study(study)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["kill", "fill"])
    parser.add_argument("--kills", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        kill(Path(scratch), options.kills) if options.what == "kill" else fill(Path(scratch))
