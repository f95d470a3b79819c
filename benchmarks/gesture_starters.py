"""Make the starters in data/gestures from an imported JIGSAWS: `gesture_starters.py STUDY`.

With --no-networks, it keeps the networks and makes only the aggregates.
"""

import json
import sys
from dataclasses import asdict

import surgiskill
from surgiskill.gestures import STARTERS
from surgiskill.skill.recognition.trials import Recipe, fit_recogniser
from surgiskill.study.motion.traces import list_traces
from surgiskill.study.rating.items import list_items
from surgiskill.study.rating.ratings import get_truth
from surgiskill.study.skill.experts import choose_experts, fit_reference
from surgiskill.study.skill.gesture_models import load_trials
from surgiskill.study.skill.gestures import find_gestures
from surgiskill.study.skill.prices import fit_prices

study = surgiskill.Study(sys.argv[1])
for task in ("suturing", "knot_tying", "needle_passing"):
    traces = list_traces(study, task, "kinematics")
    experts, word = choose_experts(
        study, task, surgiskill.list_clips(study, task).loc[list(traces)]
    )
    gestures = [find_gestures(study, i) for i in experts.index]
    truths = {item.name: get_truth(study, item.name)["truth"] for item in list_items(study, task)}
    aggregates = {
        "experts": f"{len(experts)} {word} trials by {experts['group'].nunique()} JIGSAWS surgeons",
        "reference": asdict(fit_reference(study, [traces[i] for i in experts.index], gestures)),
        "prices": {
            name: fit_prices(study, traces, truth.reindex(traces).dropna()).points
            for name, truth in truths.items()
        },
    }
    short = json.loads(json.dumps(aggregates), parse_float=lambda text: float(f"{float(text):.3g}"))
    (STARTERS / f"{task}.json").write_text(json.dumps(short) + "\n")
    if "--no-networks" not in sys.argv:
        trials = list(load_trials(study, task).values())
        model = fit_recogniser(
            trials, Recipe(members=4), about={"name": "the starter gesture model"}
        )
        (STARTERS / f"{task}.onnx").write_bytes(model)
    print(f"{task}: {aggregates['experts']}", flush=True)
