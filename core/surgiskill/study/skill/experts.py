"""Choose a task's experts, and compare a clip's gestures with theirs."""

import json
from collections.abc import Iterator

import pandas as pd

from surgiskill.errors import InputError
from surgiskill.gestures import STARTERS, within
from surgiskill.skill.data import find_groups
from surgiskill.skill.experts import Comparison, Reference, measure_gestures
from surgiskill.study.access import upload_ids
from surgiskill.study.clips import get_clip, list_clips
from surgiskill.study.motion.traces import Trace, list_traces, trace_source
from surgiskill.study.rating.items import find_item, list_items
from surgiskill.study.rating.ratings import get_truth
from surgiskill.study.remembering import remember
from surgiskill.study.signals import list_gestures
from surgiskill.study.skill.gestures import find_gestures, present_names
from surgiskill.study.store import Study
from surgiskill.words import fold, plain_name

MIN_TRIALS, MIN_SURGEONS, MAX_TRIALS = 4, 2, 20
EXPERT_LEVELS = {"e", "expert", "consultant", "attending", "faculty", "specialist", "senior"}


def compare_with_experts(study: Study, clip: int | str, source: str | None = None) -> Comparison:
    """Each gesture beside the same gesture by other surgeons who are experts. It needs no score."""
    found = get_clip(study, clip)
    gestures = find_gestures(study, found.id)
    if gestures.empty:
        return Comparison.lacking(gestures, gestures.attrs["missing"] or "no gesture was found")
    clips = list_clips(study, found.task)
    traces = list_traces(study, found.task, trace_source(clips, found.id, source))
    if (trace := traces.get(found.id)) is None:
        return Comparison.lacking(gestures, "its motion has not been measured")
    try:
        signal = trace.load(study)
    except InputError:
        return Comparison.lacking(gestures, "no instrument could be followed in its video")
    others = clips[(groups := find_groups(clips)) != groups[clips.index.get_loc(found.id)]]
    others = others[others.index.isin(traces)]
    for reference, experts in _find_references(study, found.task, others, traces):
        if gestures["gesture"].isin(reference.shares).any():
            tools = reference.tools if set(reference.tools) <= set(signal.paths()) else []
            done = measure_gestures(signal, gestures, tools, trace.start_s)
            needed = done[["start_s", "end_s"]].assign(needed=reference.needed(done))
            return Comparison(reference.compare(done), gestures, needed, experts)
    needs = f"{MIN_TRIALS} expert trials with these gestures, by {MIN_SURGEONS} other surgeons"
    return Comparison.lacking(gestures, f"a comparison needs {needs}")


def choose_experts(study: Study, task: str, clips: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The experts' among these rows of `list_clips`, best first; and a word for them.

    Those whose level says expert, less any rated below the median: experience is not skill.
    With too few of those, it is the best-rated third. With too few again, it is empty.
    """
    clips = clips.drop(upload_ids(study), errors="ignore").assign(truth=float("nan"))
    if list_items(study, task):
        truth = get_truth(study, find_item(study, task, None).name)["truth"]
        clips["truth"] = truth.reindex(clips.index)  # else an empty table would take its rows
    clips = clips.sort_values("truth", ascending=False, kind="stable")
    is_senior = clips["level"].isin(
        [each for each in clips["level"].dropna().unique() if fold(each) in EXPERT_LEVELS]
    )
    is_poor = clips["truth"] < clips["truth"].median()
    is_best = (clips["truth"] >= clips["truth"].quantile(2 / 3)) & (
        clips["truth"] > clips["truth"].min()
    )
    for is_chosen, words in [(is_senior & ~is_poor, "expert"), (is_best, "best-rated")]:
        # In turns, so that one surgeon with many trials is not the whole standard.
        chosen = clips[is_chosen].assign(group=lambda own: find_groups(own) if len(own) else 0)
        turns = chosen.groupby("group").cumcount().sort_values(kind="stable")
        chosen = chosen[chosen.index.isin(turns.index[:MAX_TRIALS])]
        if len(chosen) >= MIN_TRIALS and chosen["group"].nunique() >= MIN_SURGEONS:
            return chosen, words
    return clips[:0].assign(group=0), ""


def fit_reference(study: Study, traces: list[Trace], gestures: list[pd.DataFrame]) -> Reference:
    """From these trials, with the tools that they all show. It is kept until one changes."""

    def fit() -> Reference:
        signals = [trace.load(study) for trace in traces]
        tools = sorted(set.intersection(*(set(signal.tools()) for signal in signals)))
        trials = [
            measure_gestures(signal, own, tools, trace.start_s)
            for signal, own, trace in zip(signals, gestures, traces, strict=True)
        ]
        return Reference.fit(trials, tools)

    marks = [tuple(each[part]) for each in gestures for part in ("start_s", "end_s", "gesture")]
    return remember(study, (*(trace.key for trace in traces), *marks), fit)


def read_starter(task: str) -> dict | None:
    """The `reference`, the words for its `experts`, and the `prices` for each target."""
    paths = {path.stem: path.with_suffix(".json") for path in STARTERS.glob("*.onnx")}
    path = paths.get(plain_name(task))
    return json.loads(path.read_text(encoding="utf-8")) if path and path.is_file() else None


def _find_references(
    study: Study, task: str, others: pd.DataFrame, traces: dict[int, Trace]
) -> Iterator[tuple[Reference, str]]:
    """The study's experts as labelled; the starter's; then the study's with predicted gestures."""
    experts, words = choose_experts(study, task, others)
    labels = list_gestures(study, experts["recording_id"].tolist()).assign(is_predicted=False)
    by_recording = dict(list(labels.groupby("recording_id")))

    def labelled(i: int) -> pd.DataFrame:
        own = by_recording.get(others.at[i, "recording_id"], labels[:0])
        return within(own, traces[i].start_s, traces[i].end_s)

    for gestures_of in (labelled, lambda i: find_gestures(study, i)):
        found = {i: own for i in experts.index if len(own := gestures_of(i))}
        usable = experts.loc[list(found)]
        if len(usable) >= MIN_TRIALS and (count := usable["group"].nunique()) >= MIN_SURGEONS:
            try:
                reference = fit_reference(study, [traces[i] for i in found], list(found.values()))
            except InputError:
                continue
            yield reference, f"{len(usable)} {words} trials by {count} other surgeons"
        if gestures_of is labelled and (starter := read_starter(task)):
            names, stored = present_names(study), starter["reference"]
            renamed = {
                part: {names.get(name, name): value for name, value in stored[part].items()}
                for part in ("ranges", "shares", "returns", "counts")
            }
            yield Reference(**renamed, tools=stored["tools"]), starter["experts"]
