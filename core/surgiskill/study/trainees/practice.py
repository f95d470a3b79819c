"""What a clip's surgeon should practise, from how it differs from experts' clips."""

from dataclasses import replace

import numpy as np
import pandas as pd

from surgiskill.errors import InputError
from surgiskill.features.hands import compute_hand_metrics
from surgiskill.feedback import advice
from surgiskill.feedback.advice import Tip
from surgiskill.feedback.motion import MEASURES, compare_motion, find_moment
from surgiskill.feedback.rated import Comment
from surgiskill.skill.data import find_groups
from surgiskill.skill.experts import SMOOTHNESS, Comparison
from surgiskill.skill.report import NOT_THE_TASK, Score
from surgiskill.study.clips import Clip, list_clips
from surgiskill.study.motion.analyses import get_features, get_qualities, get_trajectories
from surgiskill.study.remembering import remember
from surgiskill.study.signals import Kept, list_signals
from surgiskill.study.skill.experts import choose_experts, compare_with_experts
from surgiskill.study.skill.highlights import find_highlights
from surgiskill.study.store import Study
from surgiskill.study.trainees.attempts import find_shift, to_clip_time

_FROM_HANDS = {"path_length": "path", "idle_share": "pauses"}
_FROM_TRACKS = {"distance": "path", "radius_66": "spread", "direction_change": "turns"}
_LEAST_IMPACT = 0.01  # of the scale: a smaller loss is not worth a word


def find_tips(
    study: Study, clip: Clip, estimate: Score, comments: list[Comment]
) -> tuple[list[Tip], str]:
    """Up to three tips, and what they rest on or why there are none.

    The model's impacts count only where its score is shown.
    """
    start_s, duration_s = list_clips(study, only=clip.id).loc[clip.id, ["start_s", "duration_s"]]
    if estimate.cause in NOT_THE_TASK:
        basis = "This recording cannot be compared with others of its task. Is it the right file?"
        return advice.choose_tips([], comments, duration_s), basis
    comparison = compare_with_experts(study, clip.id)
    rows = to_clip_time(study, clip, comparison.differences).dropna(subset="unusual")
    # Smoothness is the hardest to act on, so it gives way to any other clear difference.
    rows = rows.assign(plain=(rows["measure"] != SMOOTHNESS) & (rows["unusual"] >= advice.CLEAR))
    rows = rows.sort_values(["plain", "unusual"], ascending=False).drop_duplicates("gesture")
    tips, experts = [advice.gesture_tip(row) for row in rows.itertuples()], comparison.experts
    basis = ""
    if sum(tip.unusual >= advice.CLEAR for tip in tips) < advice.TIPS:
        try:
            more, whose = _motion_tips(study, clip)
            tips, experts = tips + more, experts or whose
        except InputError as error:
            basis = f"Your movements have not been compared with experts': {error}."
    worst = None
    if not estimate.withheld:
        tips, worst = _add_impacts(study, clip, estimate, comparison, tips, start_s)
    tips = advice.choose_tips(tips, comments, duration_s, worst)
    if experts:
        is_measured = [tip.value is not None for tip in tips]
        rest = f"Nothing{' else' * any(is_measured)} that was measured stands out. "
        basis = f"{rest * (sum(is_measured) < advice.TIPS)}You are compared with {experts}."
    if estimate.cause == "unlike":
        basis = (
            f"Check that this is the right task and sensor before you trust a comparison. {basis}"
        )
    if tips and estimate.withheld:
        basis += " The advice rests on measured differences and comments, not on the model."
    return tips, basis


def _motion_tips(study: Study, clip: Clip) -> tuple[list[Tip], str]:
    """For the whole clip, from its signal if that has positions and else from its tracks."""
    clips, signals = list_clips(study, clip.task), list_signals(study, clip.task)
    signal = signals[clip.id].load(study) if clip.id in signals else None
    if signal and (signal.tools() or pd.isna(clips.at[clip.id, "analysis_id"])):
        alike = [i for i, kept in signals.items() if set(kept.channels) <= set(signal.channels)]
        best, experts = _find_experts(study, clip, clips, clips.index.isin(alike))
        own, *theirs = (_measure_hands(study, signals[i]) for i in [clip.id, *best])
        differences = compare_motion(own, pd.concat(theirs))
        start_s = signals[clip.id].frames.start / signal.hz + find_shift(study, clip)
    else:
        (differences, experts), signal, start_s = _compare_tracks(study, clip, clips), None, 0
    tips: list[Tip] = []
    for row in differences[differences["unusual"] >= advice.WORTH_SAYING].itertuples():
        moving = signal or get_trajectories(study, clip.id, [row.instrument])
        path = moving.paths().get(row.instrument, moving.values)
        taken = [(tip.moment[0] - start_s, tip.moment[1] - start_s) for tip in tips]
        first, last = find_moment(path, moving.hz, row.measure, taken)
        tips.append(advice.motion_tip(row, (max(0, first + start_s), max(0, last + start_s))))
    return tips, experts


def _measure_hands(study: Study, kept: Kept) -> pd.DataFrame:
    """A signal with no positions still has its time."""

    def measure() -> pd.DataFrame:
        signal = kept.load(study)
        metrics = compute_hand_metrics(signal).rename(columns=_FROM_HANDS)
        # A robot's hands, since those are what a trainee knows left and right by.
        hands = [name for name in metrics.index if name.startswith("master")]
        metrics = metrics.reindex(hands or list(signal.tools()) or [""], columns=MEASURES)
        return metrics.assign(time=signal.duration_s).rename_axis("instrument").reset_index()

    return remember(study, ("hands", kept.digest, kept.frames, kept.hz), measure)


def _compare_tracks(study: Study, clip: Clip, clips: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    if pd.isna(clips.at[clip.id, "analysis_id"]):
        raise InputError("the video has not been analysed yet")
    features = get_features(study, clip.task).dropna(subset="count")
    features = features[~(features["label"] + "_left").isin(features["label"])]  # a pair, by side
    best, experts = _find_experts(study, clip, clips, clips.index.isin(features["clip_id"]))
    features = features[features["clip_id"].isin([clip.id, *best])]
    busiest = features[features["clip_id"] != clip.id].groupby("label")["distance"].sum().idxmax()
    quality = get_qualities(study, only=clip.id).get(clip.id)
    if quality and (reason := quality.why_too_poor([busiest])):
        raise InputError(reason)
    is_own, is_steady = features["clip_id"] == clip.id, features["steady_distance"].notna()
    steady = "steady_" * bool(is_steady[is_own].all() and is_steady.mean() > 0.5)
    names = {steady + feature: measure for feature, measure in _FROM_TRACKS.items()}
    table = features.rename(columns={"label": "instrument", "idle_share": "pauses", **names})
    table = table.assign(time=table["clip_id"].map(clips["duration_s"]))
    if (differences := compare_motion(table[is_own], table[~is_own])).empty:
        raise InputError("the instruments of this task were not found in the video")
    return differences, experts


def _find_experts(
    study: Study, clip: Clip, clips: pd.DataFrame, is_alike: np.ndarray
) -> tuple[pd.Index, str]:
    groups = find_groups(clips)
    others = clips[is_alike & (groups != groups[clips.index.get_loc(clip.id)])]
    chosen, words = choose_experts(study, clip.task, others)
    if chosen.empty:
        raise InputError("the study has too few well-rated attempts of this kind by other people")
    return (
        chosen.index,
        f"{len(chosen)} {words} trials by {chosen['group'].nunique()} other surgeons",
    )


def _add_impacts(
    study: Study,
    clip: Clip,
    estimate: Score,
    comparison: Comparison,
    tips: list[Tip],
    start_s: float,
) -> tuple[list[Tip], Tip | None]:
    """The tips with the lowest impact within each, and the worst moment of all."""
    try:
        found = find_highlights(
            study, clip.id, target=estimate.target, fit_score=False, comparison=comparison
        )
    except InputError:
        return tips, None
    if found.score.withheld or found.impacts.empty:
        return tips, None
    impacts = found.impacts["impact"].to_numpy()
    starts, ends = found.time_s(found.impacts[["start_frame", "end_frame"]].to_numpy().T) - start_s
    middles = (starts + ends) / 2
    is_loss = impacts < -_LEAST_IMPACT * (estimate.scale[1] - estimate.scale[0])

    def with_impact(tip: Tip) -> Tip:
        losses = impacts[is_loss & (middles >= tip.moment[0]) & (middles <= tip.moment[1])]
        return replace(tip, impact=float(losses.min())) if len(losses) else tip

    at = impacts.argmin()
    worst = advice.model_tip((max(0, starts[at]), ends[at]), float(impacts[at]))
    return [with_impact(tip) for tip in tips], worst if is_loss[at] else None
