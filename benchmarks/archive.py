"""What an archive takes: the cores, for small and large files; and a study's database.

    python benchmarks/archive.py cores [VIDEO]
    python benchmarks/archive.py database VIDEO [--hours 10 100]

`cores` times a folder beside its files one after another, each on all threads. `database` repeats
VIDEO's tracks to an hour, and fills a study with such hours. It then adds clips that have
features but no boxes, up to 10,000. Needs `ffmpeg`.
"""

import argparse
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from cluster import cut_archive
from growing import copy_clips, copy_rows, plan_copies

import surgiskill
from surgiskill.archive.folder import analyze_folder
from surgiskill.archive.local import count_processes
from surgiskill.study.clips import get_clip, list_clips, store_clip
from surgiskill.study.motion.analyses import get_qualities, store_analysis
from surgiskill.study.motion.box_measures import box_table
from surgiskill.study.privacy.deleting.rows import wipe_free_space
from surgiskill.study.recordings import Recording, list_recordings, store_recording
from surgiskill.study.safekeeping.backups import backup_study
from surgiskill.study.safekeeping.checking import find_damage
from surgiskill.video.timeline import steady_timeline

SHAPES = {"Many small": (16, 10), "Few large": (2, 100)}  # files, and seconds
OPERATIONS = 10_000


def timed(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def cores(source, scratch):
    peak = [0]

    def watch(_):
        with suppress(psutil.Error):
            peak.extend(child.memory_info().rss for child in psutil.Process().children())

    def in_turn(folder):
        for path in folder.rglob("*.mp4"):
            surgiskill.analyze(path).save(scratch / "out")

    in_turn(cut_archive(source, scratch / "warm", 1, 2))
    for name, shape in SHAPES.items():
        cut_archive(source, scratch / name, *shape)
        before = timed(in_turn, scratch / name)
        now = timed(analyze_folder, scratch / name, scratch / f"{name} out", progress=watch)
        again = timed(analyze_folder, scratch / name, scratch / f"{name} out")
        print(
            f"{name} {shape}: in turn {before:.1f} s, already loaded; {count_processes()} "
            f"processes {now:.1f} s, with their start; a rerun {again:.2f} s",
            flush=True,
        )
    print(f"The largest process: {max(peak) / 1e6:.0f} MB")


def make_hour(source):
    """Its tracks end to end. The features stay those of the source."""
    analysis = surgiskill.analyze(source)
    frames, seconds = len(analysis.frames), analysis.duration_s
    steps = {"frame": frames, "time_s": seconds, "sample": round(seconds * 5) + 1}
    steps["track_id"] = analysis.tracks["track_id"].max()

    def repeat(table):
        own = [name for name in steps if name in table]
        copies = [
            table.assign(**{name: table[name] + i * steps[name] for name in own})
            for i in range(int(np.ceil(3600 / seconds)))
        ]
        return pd.concat(copies, ignore_index=True).query("time_s < 3600")

    timeline = steady_timeline(round(3600 * frames / seconds), frames / seconds)
    tracks, camera = repeat(analysis.tracks), repeat(analysis.camera)
    whole = range(len(timeline.times))
    return replace(analysis, timeline=timeline, frames=whole, tracks=tracks, camera=camera)


def add_clip(study, hour, number):
    recording = Recording(None, hour.video, hour.timeline, f"generated {number}", 0, 0)
    with study.write() as db:
        recording_id, _ = store_recording(study, db, recording)
        store_clip(db, f"case_{number}", recording_id, hour.timeline, hour.frames, {})
    return get_clip(study, f"case_{number}").id


def add_light_clips(study, count):
    """Copies of the first clip's rows, without boxes, camera or frame times."""
    with study.write() as db:
        plan_copies(db, dict.fromkeys(range(10**6, 10**6 + count), 1))
        copy_rows(db, "recordings", "id", sha256="new")
        copy_rows(db, "videos", "recording_id", times="x''")
        copy_clips(db)
        copy_rows(db, "analyses", "id", clip_id="new")
        copy_rows(db, "features", "analysis_id")


def time_queries(study):
    queries = {
        "list the clips": lambda: list_clips(study),
        "list the recordings": lambda: list_recordings(study),
        "all features": lambda: surgiskill.get_features(study),
        "all qualities": lambda: get_qualities(study),
        "find nothing to analyse": lambda: surgiskill.analyze_clips(study),
        "one clip's features": lambda: surgiskill.get_features(study, only=1),
        "one hour's tracks": lambda: surgiskill.get_tracks(study, 1),
    }
    return {name: min(timed(query) for _ in range(3)) for name, query in queries.items()}


def time_upkeep(study, backup):
    """What reads or writes the whole database."""
    with study.read() as db:
        checking = timed(find_damage, db)
    return {
        "check the database": checking,
        "back up": timed(backup_study, study, backup),
        "wipe after a deletion": timed(wipe_free_space, study),
    }


def database(source, scratch, sizes):
    hour, study = make_hour(source), surgiskill.Study(scratch / "study", create=True)
    file, table, hours = study.folder / "study.db", {}, 0
    hour.save(scratch / "files")
    written = sum(path.stat().st_size for path in (scratch / "files").iterdir())
    print(f"An hour has {len(hour.tracks)} boxes, and is {written / 1e6:.1f} MB of files")
    for size in sizes:
        clips = [add_clip(study, hour, number) for number in range(hours, size)]
        stores = [timed(store_analysis, study, clip, hour) for clip in clips]
        hours, megabytes = size, file.stat().st_size / 1e6
        print(f"{hours} hours: {megabytes:.0f} MB, {megabytes / hours:.2f} MB an hour", flush=True)
        table[f"{hours} hours"] = time_queries(study) | {
            "store an hour": np.median(stores[-5:]),
            "measure it for models": timed(box_table, study, list_clips(study, only=clips[-1])),
            **time_upkeep(study, scratch / f"{hours}.zip"),
        }
    add_light_clips(study, OPERATIONS - hours)
    table[f"and {OPERATIONS} clips"] = time_queries(study)
    print(pd.DataFrame(table).to_string(float_format="{:.3f} s".format, na_rep=""))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["cores", "database"])
    parser.add_argument("video", type=Path, nargs="?")
    parser.add_argument("--hours", type=int, nargs="+", default=[10, 100])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if given.part == "cores":
            cores(given.video, Path(folder))
        else:
            database(given.video or parser.error("Name a video."), Path(folder), given.hours)
