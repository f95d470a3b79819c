"""A clip's highlights, from a model that was not fitted on it."""

import warnings
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from surgiskill.errors import InputError, InputWarning
from surgiskill.progress import Progress, no_progress
from surgiskill.signals import Signal
from surgiskill.skill.costs import TIME, Prices, find_dues, measure_spending
from surgiskill.skill.data import KINEMATICS, MIN_CLIPS, MIN_GROUPS, VIDEO, find_groups
from surgiskill.skill.experts import Comparison
from surgiskill.skill.highlights import (
    HIGHLIGHT_MODELS,
    WINDOW,
    Frames,
    Highlights,
    lay_out_impacts,
)
from surgiskill.skill.impact import COEFFICIENTS, RIDGE, dct_impact, fit_dct
from surgiskill.skill.report import Score
from surgiskill.study.clips import Clip, get_clip, list_clips
from surgiskill.study.motion.analyses import get_qualities
from surgiskill.study.motion.analyzing import analyze_clips
from surgiskill.study.motion.traces import Trace, list_traces, trace_source
from surgiskill.study.rating.items import find_item, list_items
from surgiskill.study.rating.ratings import get_truth
from surgiskill.study.recordings import get_recording
from surgiskill.study.remembering import last_change, remember
from surgiskill.study.signals import find_signal, whole_signal
from surgiskill.study.skill.experts import compare_with_experts, read_starter
from surgiskill.study.skill.prices import fit_prices
from surgiskill.study.skill.scores import score_clip, score_with
from surgiskill.study.store import Study
from surgiskill.study.trainees.estimates import check_upload
from surgiskill.words import plain_name

_DCT_VIDEO_HZ = 30  # so that a clip of a few seconds has 50 coefficients, as kinematics would
_SPARE_FRAMES = 20
_TOO_FEW = f"a model needs {MIN_CLIPS} other rated clips from {MIN_GROUPS} surgeons or more"


@dataclass(frozen=True)
class _Request:
    study: Study
    clip: Clip
    source: str
    target: str | None
    own: dict[int, Trace]  # the clip's trace, if it has one
    stamp: tuple  # see `last_change`

    @property
    def key(self) -> tuple:
        return self.clip.id, self.source, self.target, self.stamp

    @cached_property
    def clips(self) -> pd.DataFrame:
        """The task's. Only a fit needs them."""
        return list_clips(self.study, self.clip.task)

    @cached_property
    def traces(self) -> dict[int, Trace]:
        return list_traces(self.study, self.clip.task, self.source)


def compute_highlights(
    study: Study,
    clip: int | str,
    *,
    model: str = "best",
    target: str | None = None,
    window: int = WINDOW,
    source: str | None = None,
) -> Highlights:
    """The impact of each window of frames on the clip's score for an item, or the total.

    `paper` is the published formula, which can blow up on a short trial; `dct` is that made stable.
    The `source` is the kinematics if the clip has them, and else its video, once analysed.
    """
    found = find_highlights(study, clip, model=model, target=target, window=window, source=source)
    name = get_clip(study, clip).name
    if found.missing:
        raise InputError(f"{name}: {found.missing}.")
    if not found.is_stable:
        message = "the paper's formula is ill-conditioned on a trial this short. Use dct or best"
        warnings.warn(f"{name}: {message}.", InputWarning, stacklevel=2)
    return found


def find_highlights(
    study: Study,
    clip: int | str,
    *,
    model: str = "best",
    target: str | None = None,
    window: int = WINDOW,
    source: str | None = None,
    fit_score: bool = True,
    comparison: Comparison | None = None,
) -> Highlights:
    """The same, but with no impacts it still gives the gestures, and says what is `missing`.

    Without `fit_score`, the score comes only from a stored model or a starter. A caller that has
    the clip's `comparison` with the experts already can hand it in.
    """
    if (kind := model.lower()) not in HIGHLIGHT_MODELS:
        raise InputError(f"Highlights come from {', '.join(HIGHLIGHT_MODELS)}, not {model!r}.")
    if window < 2:
        raise InputError("A window needs two frames or more.")
    found = get_clip(study, clip)
    source = trace_source(list_clips(study, only=found.id), found.id, source)
    if target and list_items(study, found.task):
        target = find_item(study, found.task, target).name
    own = list_traces(study, found.task, source, only=found.id)
    request = _Request(study, found, source, target, own, last_change(study))
    frames, score = _find_frames(request), None
    comparison = comparison or compare_with_experts(study, found.id, source)
    try:
        signal = _load(request, frames, window, kind)
        size = max(2, round(window * signal.hz / frames.hz))
        if kind == "best":
            impacts, name = _cost_impacts(request, signal, comparison, size)
        else:
            weights, name, score = remember(study, ("dct", *request.key), lambda: _dct(request))
            matrix = weights.reindex(signal.channels, fill_value=0).to_numpy()
            impacts = dct_impact(signal.values, matrix, size, RIDGE * (kind == "dct"))
    except InputError as error:
        missing = str(error).rstrip(".")
        return Highlights.lacking(frames, comparison, _score(request, fit_score), missing)
    table = lay_out_impacts(impacts, signal.hz, frames, window, comparison.gestures)
    is_stable = kind == "best" or bool(
        np.abs(impacts).max() < np.ptp(find_item(study, found.task, target).scale)
    )
    score = score or _score(request, fit_score)
    return Highlights(table, frames, comparison, score, name, is_stable=is_stable)


def analyze_for_highlights(
    study: Study, clip: int | str, source: str | None = None, progress: Progress = no_progress
) -> list[str]:
    """If the source is video, analyse the clip and its task's rated clips. Gives any problems."""
    found = get_clip(study, clip)
    clips = list_clips(study, found.task)
    if trace_source(clips, found.id, source) != VIDEO:
        return []
    rated = {row["clip_id"] for row in study.rows("select distinct clip_id from ratings")}
    is_due = clips.index.isin(rated | {found.id}) & clips["analysis_id"].isna() & clips["has_video"]
    return analyze_clips(study, clips.index[is_due].tolist(), progress=progress).problems


def _find_frames(request: _Request) -> Frames:
    study, clip = request.study, request.clip
    if request.source == KINEMATICS:
        kept = find_signal(study, clip.id)
        times_s = np.arange(kept.frames.start, kept.frames.stop + 1) / kept.hz
        return Frames(kept.frames.start, times_s + kept.offset_s, kept.offset_s)
    if not list_clips(study, only=clip.id).loc[clip.id, ["has_video", "has_boxes"]].any():
        raise InputError(f"{clip.name} has no video.")
    timeline, whole = (
        get_recording(study, clip.recording_id).timeline,
        whole_signal(study, clip.recording_id),
    )
    times_s = timeline.times[clip.frames.start : clip.frames.stop]
    times_s = np.append(times_s, timeline.time_at(clip.frames.stop))
    return Frames(clip.frames.start, times_s, whole.offset_s if whole else 0)


def _load(request: _Request, frames: Frames, window: int, kind: str) -> Signal:
    study, clip_id = request.study, request.clip.id
    if frames.count < (needed := window + (_SPARE_FRAMES if kind == "best" else COEFFICIENTS)):
        raise InputError(
            f"it has {frames.count} frames, and a highlight of {window} frames needs {needed}"
        )
    if clip_id not in request.own:
        raise InputError("its video has not been analysed yet")
    if request.source == KINEMATICS:
        return request.own[clip_id].load(study)
    quality = get_qualities(study, only=clip_id).get(clip_id)
    if quality and (reason := quality.why_too_poor()):
        raise InputError(reason)
    try:
        signal = request.own[clip_id].load(study)
    except InputError as error:
        raise InputError("no instrument could be followed in its video") from error
    signal = signal if kind == "best" else signal.at_rate(_DCT_VIDEO_HZ)
    if len(signal.values) < window * signal.hz / frames.hz + (
        3 if kind == "best" else COEFFICIENTS
    ):
        raise InputError(f"its paths are too short for a highlight of {window} frames")
    return signal


def _score(request: _Request, fit: bool) -> Score:
    def score() -> Score:
        study, clip = request.study, request.clip
        return score_clip(study, clip, request.source, target=request.target, fit=fit)

    found = remember(request.study, ("score", fit, *request.key), score)
    return check_upload(request.study, request.clip.id, found)


def _cost_impacts(
    request: _Request, signal: Signal, comparison: Comparison, window: int
) -> tuple[np.ndarray, str]:
    prices, name = remember(request.study, ("prices", *request.key), lambda: _prices(request))
    spent = measure_spending(signal)
    if not set(spent) & set(prices.points) - {TIME}:
        if request.source == KINEMATICS:
            raise InputError("none of the rated clips' channels moves in it")
        prices = prices.spread_over(spent.columns)
    if not any(prices.points.get(each) for each in spent):
        raise InputError("the ratings do not fall with time, travel or roughness")
    times_s = request.own[request.clip.id].start_s + (np.arange(len(spent)) + 0.5) / signal.hz
    return prices.impacts(spent, find_dues(spent, times_s, comparison.needed), window), name


def _prices(request: _Request) -> tuple[Prices, str]:
    if rated := _find_rated(request):
        prices = fit_prices(request.study, request.traces, rated[0])
        return prices, f"the price of time, travel and roughness, {rated[1]}"
    starter = read_starter(request.clip.task) or {"prices": {}}
    if (points := starter["prices"].get(plain_name(request.target or "grs"))) is None:
        raise InputError(_TOO_FEW)
    return Prices(points), "the price of time, travel and roughness in JIGSAWS"


def _find_rated(request: _Request) -> tuple[pd.Series, str] | None:
    """Others' ratings, and words for them: without the surgeon, or else without the recording."""
    study, clip, clips = request.study, request.clip, request.clips
    if not list_items(study, clip.task):
        return None
    truth = get_truth(study, find_item(study, clip.task, request.target).name)["truth"]
    truth, groups = truth.reindex(clips.index), pd.Series(find_groups(clips), clips.index)
    is_usable = truth.notna() & clips.index.isin(request.traces)
    who = "surgeon" if pd.notna(clips.at[clip.id, "surgeon"]) else "recording"
    for is_other, left_out in [
        (groups != groups[clip.id], who),
        (clips["recording_id"] != clip.recording_id, "recording"),
    ]:
        chosen = is_usable & is_other
        if chosen.sum() >= MIN_CLIPS and groups[chosen].nunique() >= MIN_GROUPS:
            return truth[chosen], f"fitted without this {left_out}"
    return None


def _dct(request: _Request) -> tuple[pd.DataFrame, str, Score | None]:
    """The DCT model's weights, channel by coefficient; its name; and for kinematics its score."""
    from surgiskill.study.skill.fitting import fit_without  # scikit-learn is slow to import

    study, clip = request.study, request.clip
    if request.source == VIDEO:
        return *_dct_of_paths(request), None
    chosen = fit_without(study, clip, model="dct", target=request.target, source=KINEMATICS)
    model, kept = chosen.model, find_signal(study, clip.id)
    weights = pd.Series(np.divide(model.coefficients, model.deviations), model.columns)
    columns = [f"{channel}.dct_{i}" for channel in kept.channels for i in range(COEFFICIENTS)]
    if not weights.index.isin(columns).any():
        raise InputError("it has none of the channels of the rated clips")
    matrix = weights.reindex(columns, fill_value=0).to_numpy().reshape(-1, COEFFICIENTS)
    # An orthonormal coefficient grows with the root of the rate.
    matrix = matrix * np.sqrt((model.hz or kept.hz) / kept.hz)
    return pd.DataFrame(matrix, kept.channels), chosen.name, score_with(study, chosen, clip)


def _dct_of_paths(request: _Request) -> tuple[pd.DataFrame, str]:
    """Of the clip's instruments that most rated clips show, on the clips that show them all."""
    if (rated := _find_rated(request)) is None:
        raise InputError(_TOO_FEW)
    signals = {}
    for i in [request.clip.id, *rated[0].index]:
        try:
            signal = request.traces[i].load(request.study).at_rate(_DCT_VIDEO_HZ)
        except InputError:
            continue
        if len(signal.values) >= COEFFICIENTS:
            signals[i] = pd.DataFrame(signal.values, columns=signal.channels)
    own, shown = signals.pop(request.clip.id), Counter(n for each in signals.values() for n in each)
    channels = [name for name in own if shown[name] >= 2 / 3 * len(signals)]
    usable = {i: each[channels] for i, each in signals.items() if set(channels) <= set(each)}
    groups = find_groups(request.clips.loc[list(usable)]) if usable else np.array([])
    if not channels or len(usable) < MIN_CLIPS or len(set(groups)) < MIN_GROUPS:
        raise InputError(f"{_TOO_FEW}, with the same instruments")
    values = [each.to_numpy() for each in usable.values()]
    weights = fit_dct(values, rated[0][list(usable)].to_numpy(), groups)
    return pd.DataFrame(weights, channels), f"dct of the instruments' paths, {rated[1]}"
