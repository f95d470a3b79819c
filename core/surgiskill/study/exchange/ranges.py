"""Import phases, events and gestures: all of a file, or nothing."""

import pandas as pd

from surgiskill.errors import InputError
from surgiskill.formats.annotations.dataset import Dataset
from surgiskill.formats.annotations.ranges import SECONDS, SIGNAL_FRAMES, read_ranges
from surgiskill.study.annotation.layers import source_layer
from surgiskill.study.annotation.ranges import store_ranges
from surgiskill.study.clips import END_SLACK_S
from surgiskill.study.exchange.manifests import Imported
from surgiskill.study.exchange.sources import Sources, Span, refuse_unmatched
from surgiskill.study.privacy.pseudonyms import restore_names
from surgiskill.study.signals import GESTURES_LAYER
from surgiskill.study.store import Study


def import_ranges(study: Study, dataset: Dataset, video: str | None) -> Imported:
    """Transcriptions take the place of a recording's imported gestures, as a manifest's do."""
    if (ranges := read_ranges(dataset)).empty:
        raise InputError(f"{dataset.title}: has a header, but no rows.")
    sources, parts = Sources(study), []
    spans = sources.match(ranges["source"], dataset.title, video, needs_video=False)
    for (source, unit), own in ranges.groupby(["source", "unit"]):
        if (span := spans[source]) is None:
            raise refuse_unmatched(own["place"].iloc[0], source)
        parts.append(_timed(own, unit, span, sources))
    ranges = restore_names(study, pd.concat(parts))
    ranges["made_by"] = ranges["made_by"].replace("", dataset.title)
    stored = 0
    with study.write() as db:
        for on_signal, own in ranges.groupby(ranges["unit"] == SIGNAL_FRAMES):
            layer_id = source_layer(db, GESTURES_LAYER if on_signal else dataset.title)
            stored += store_ranges(db, layer_id, own, on_signal=bool(on_signal))
    return Imported(ranges=stored)


def _timed(ranges: pd.DataFrame, unit: str, span: Span, sources: Sources) -> pd.DataFrame:
    """With `recording_id, start_s, end_s`. A transcription's times are by the signal's clock."""
    recording = sources.recordings.loc[span.recording_id]
    timeline, frames = sources.timeline(span.recording_id), span.frames
    first_s, last_s = timeline.time_at(frames.start), timeline.time_at(frames.stop)
    times, is_whole = ranges[["start", "end"]], len(frames) == recording["length"]
    if is_whole and pd.notna(recording["hz"]):  # a signal can outlast its video
        signal_s = recording["signal_frames"] / recording["hz"]
        last_s = max(last_s, signal_s + max(0, recording["offset_s"]))
    if unit == SECONDS:
        times = times + first_s
    elif unit == SIGNAL_FRAMES and pd.notna(recording["hz"]):
        times = times / recording["hz"] + (0 if is_whole else first_s - recording["offset_s"])
    else:
        times, length = times + frames.start, len(timeline.times)
        beyond_s = (times - length).clip(lower=0) * timeline.duration_s / length
        times = times.map(lambda frame: timeline.time_at(int(frame))) + beyond_s
    for place in ranges["place"][
        (times["start"] >= last_s) | (times["end"] > last_s + END_SLACK_S)
    ]:
        raise InputError(f"{place}: passes the end of {span.name}, at {last_s - first_s:.1f} s.")
    return ranges.assign(recording_id=span.recording_id, start_s=times["start"], end_s=times["end"])
