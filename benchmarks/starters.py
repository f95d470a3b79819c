"""Fit the starter skill models on a study of JIGSAWS, and print what each makes of a new surgeon.

python benchmarks/starters.py STUDY [kinematics] [video]
"""

import sys
import warnings

import surgiskill
from surgiskill.skill.data import KINEMATICS, SOURCES
from surgiskill.skill.starters import STARTERS, write_starter
from surgiskill.skill.validation import fit_with_interval
from surgiskill.study.rating.items import list_items
from surgiskill.study.recordings import get_recording
from surgiskill.study.signals import find_signal
from surgiskill.study.skill.measured import get_rated

TASKS = ("suturing", "knot_tying", "needle_passing")


def fit_starter(study, task, source):
    models = {}
    for item in list_items(study, task):
        rated = get_rated(study, task, "best", item.name, source)
        model = fit_with_interval(rated.clips, "best", item.scale, others=rated.others).model
        models[item.name] = model
        verdict = "scores" if model.beats_constant else "withholds"
        print(f"{source}, {task}, {item.name}: {verdict}, ±{model.margin:.1f}", flush=True)
    clips, detectors = rated.clips, []
    if source == KINEMATICS:
        digests = [find_signal(study, clip).digest for clip in clips["clip"]]
    else:
        digests = [get_recording(study, int(each)).sha256 for each in clips["recording_id"]]
        detectors = sorted(clips["detector"].unique())
    write_starter(STARTERS / source / f"{task}.json", models, digests, detectors)


if __name__ == "__main__":
    warnings.simplefilter("ignore", surgiskill.InputWarning)
    jigsaws = surgiskill.Study(sys.argv[1])
    for each_source in sys.argv[2:] or SOURCES:
        for each_task in TASKS:
            fit_starter(jigsaws, each_task, each_source)
