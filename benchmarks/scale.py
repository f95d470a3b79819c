"""Time pages, commands and functions on the demo, at the first paper's size, and at ten times that.

    python benchmarks/scale.py FOLDER [--parts pages rating functions commands] [--only WORD ...]
        [--sizes demo paper tenfold]

The studies are made in FOLDER the first time, and each part runs on a copy. Processor time is in
brackets: for a page, the server's. The slowest calls are timed as commands alone.

Left out is what takes its time from a video, a signal or a file, and not from the study: detecting,
analysing, propagating, searching for masks, uploads, archives and clusters, scoring a file,
exporting pictures, and suggesting frames. So is training a detector or a gesture model, which
takes its time from its epochs; `tables` and `reproduce`, which repeat `evaluate`; and `check`
without `--quick`, which reads every video. Nor is every call timed that changes one row.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
from growing import RATERS, TRAINEE, copy_study, grow, make_small
from pages import time_pages, time_rating
from playwright.sync_api import sync_playwright

import surgiskill as sk
from surgiskill.study import remembering
from surgiskill.study.clips import get_clip

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import launch

SIZES = {"demo": 0, "paper": 1, "tenfold": 10}
PARTS = ["pages", "rating", "functions", "commands"]
CLIP = "sim_B2"
COMMANDS = f"""
    people list
    rounds list
    masks list
    agreement
    audit --out log.csv
    key --out key.csv
    export --out ratings.csv
    import ratings.csv
    export --out boxes --format coco --no-pictures
    score --out scores.csv
    cohort
    highlights --clip {CLIP} --out impact.csv
    feedback TRAINEE
    release ratings
    evaluate --source video --out predictions.csv
    fit --source video
    paper --source video --scheme loso --out paper
    check --quick
    backup --out backup.zip
    restore backup.zip --study restored
    delete recording sim_A1 --yes
"""
# From a small process, since a child's peak memory starts at its parent's.
MEASURE = """import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
wall_s, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([wall_s, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024]))"""


def time_commands(study, is_wanted):
    """By name: seconds, the processor's seconds, and peak memory in MB."""
    times = {}
    for line in filter(is_wanted, ["--help", *map(str.strip, COMMANDS.strip().splitlines())]):
        words = [TRAINEE if word == "TRAINEE" else word for word in line.split()]
        command = [sys.executable, "-c", MEASURE, sys.executable, "-m", "surgiskill", *words]
        command += ["--study", study.folder] * (line != "--help" and "--study" not in words)
        done = subprocess.run(command, cwd=study.folder.parent, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        times[line] = [json.loads(done.stdout)]
    return times


def list_calls(study):
    """Those that change the study come last."""
    out, clips, clip = study.folder.parent, sk.list_clips(study), get_clip(study, CLIP)
    plain = """list_clips get_features get_qualities analyze_clips get_model score_clips list_masks
        get_audit_log list_releases get_cohort get_boxes get_ranges list_vocabulary list_people
        compare_annotators list_detectors list_rubrics list_rounds get_progress get_answers
        get_comments get_ratings"""
    of_clip = """get_tracks get_trajectories get_signal get_gestures find_gestures get_mask
        compare_with_experts compute_highlights get_instrument_use list_proposals"""
    arguments = {
        **dict.fromkeys(plain.split(), ()),
        **dict.fromkeys(of_clip.split(), (CLIP,)),
        "get_consensus": ["score"],
        "score_clip": [clip],
        "score_attempts": [clips.index.tolist()],
        "get_feedback": [TRAINEE],
        "review_comments": [clips.index.tolist()],
        "export_table": [out / "ratings.csv"],
        "import_path": [out / "ratings.csv"],
        "export_key": [out / "key.csv"],
        "invite": ["Someone"],
        "adjudicate": [CLIP, {"score": 3}],
        "relabel_track": [CLIP, int(sk.get_tracks(study, CLIP)["track_id"].iloc[0]), "hook"],
        "cut_clip": [clip.recording_id, "part", 1, 3],
        "confirm_mask": [CLIP],
        "release_ratings": [],
        "withdraw_ratings": [],
        "release_example": [CLIP],
        "create_round": ["Another", RATERS],
        "create_batch": ["Boxes", RATERS],
        "get_batch": ["Boxes"],
    }

    def agree():
        agreement = sk.compute_agreement(sk.get_ratings(study))
        return agreement.statistics, agreement.raters, agreement.pairs, agreement.disputed

    return {
        "Study": lambda: sk.Study(study.folder),
        "compute_agreement": agree,
        "export_annotations": lambda: sk.export_annotations(
            study, out / "boxes", "coco", pictures=False
        ),
        **{name: partial(getattr(sk, name), study, *given) for name, given in arguments.items()},
        "plan_deletion": lambda: sk.plan_deletion(study, person=RATERS[0]),
    }


def time_functions(study, is_wanted):
    times = {}
    for name, call in list_calls(study).items():
        if is_wanted(name):
            remembering._kept.clear()  # or a call would gain from those before it
            start, used = time.perf_counter(), time.process_time()
            call()
            times[name] = [(time.perf_counter() - start, time.process_time() - used)]
    return times


def show(title, by_size, visit=0):
    """A Markdown table, with the ratio of processor time between the two larger studies."""
    table = pd.DataFrame(
        {
            size: {name: runs[visit] for name, runs in times.items() if len(runs) > visit}
            for size, times in by_size.items()
        }
    )
    print(
        f"\n| {title} | {' | '.join(table)} | tenfold / paper |\n|{'---|' * (table.shape[1] + 2)}"
    )
    for name, row in table.iterrows():
        cells = [
            f"{wall_s:.2f} ({used_s:.2f})" + "".join(f", {each:.0f} MB" for each in memory)
            for wall_s, used_s, *memory in row
        ]
        has_both = {"paper", "tenfold"} <= set(table) and row["paper"][1]
        ratio = f"{row['tenfold'][1] / row['paper'][1]:.1f}" if has_both else ""
        print(f"| {name} | {' | '.join(cells)} | {ratio} |", flush=True)


def find_study(folder, size):
    """Its folder, made first unless that was finished before."""
    if not (marker := folder / f"{size}.made").exists():
        for old in folder.glob(f"{size}*"):
            shutil.rmtree(old)
        if size == "demo":
            make_small(folder / size)
        else:
            grow(copy_study(find_study(folder, "demo"), folder / size), SIZES[size])
        marker.touch()
    return folder / size


def main(options):
    folder = options.folder.resolve()
    sources = {size: find_study(folder, size) for size in options.sizes}

    def is_wanted(name):
        return not options.only or any(word in name for word in options.only)

    def run(measure, size, *arguments):
        print(f"{time.strftime('%X')} {measure.__name__}, {size}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            return measure(copy_study(sources[size], Path(scratch) / "study"), *arguments)

    with sync_playwright() as playwright:
        if "pages" in options.parts:
            browser = launch(playwright)
            times = {size: run(time_pages, size, browser, is_wanted) for size in sources}
            show("Page, first visit (s)", times)
            show("Page, later visit (s)", times, 1)
            browser.close()
        if "rating" in options.parts and (size := options.sizes[-1]) != "demo":
            print(f"\nRating, {size}:")
            run(time_rating, size, launch(playwright))
    if "functions" in options.parts:
        sources["warm-up"] = find_study(folder, "demo")  # so that imports are not counted
        times = {size: run(time_functions, size, is_wanted) for size in ["warm-up", *options.sizes]}
        show("Function (s)", {size: times[size] for size in options.sizes})
    if "commands" in options.parts:
        show("Command (s)", {size: run(time_commands, size, is_wanted) for size in options.sizes})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--only", nargs="+", help="names that hold one of these words")
    warnings.simplefilter("ignore", sk.InputWarning)
    main(parser.parse_args())
