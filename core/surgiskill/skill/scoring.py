"""Score one recording that belongs to no study."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from surgiskill.errors import InputError
from surgiskill.features.boxes import measure_boxes, name_measures
from surgiskill.features.sets import measure_set, name_columns
from surgiskill.signals import Signal
from surgiskill.skill.data import widen
from surgiskill.skill.model import SkillModel
from surgiskill.video.timeline import DEFAULT_RATE_HZ

if TYPE_CHECKING:
    from surgiskill.pipeline import Analysis

OTHER_DETECTOR = "its boxes do not come from the detector that the model learnt from"


def tabulate_signal(model: SkillModel, signal: Signal) -> pd.DataFrame:
    """A table of one row, with what the model needs of a signal."""
    signal, problem = signal.at_rate(model.hz or signal.hz), None
    row = {"duration_s": signal.duration_s}
    try:
        for name in model.sets:
            values = measure_set(signal, name)
            row |= zip(name_columns(signal.channels, name, len(values)), values, strict=True)
    except InputError as error:
        problem = str(error)
    table = pd.DataFrame(np.array([list(row.values())]), columns=list(row))
    return table.assign(channels=[tuple(signal.channels)], problem=problem)


def score_video(model: SkillModel, detectors: list[str], analysis: Analysis) -> pd.Series:
    """A row of `SkillModel.score`. `detectors` made the boxes that the model learnt from."""
    if analysis.rate_hz != DEFAULT_RATE_HZ:
        reason = f"the model's features are taken at {DEFAULT_RATE_HZ:g} Hz"
        return pd.Series({"withheld": reason, "cause": "not_analysed"})
    if analysis.made_by not in detectors:
        return pd.Series({"withheld": OTHER_DETECTOR, "cause": "not_analysed"})
    table = widen(analysis.features.reset_index().assign(clip_id=0))
    size = analysis.video.width, analysis.video.height
    boxes = measure_boxes(analysis.tracks, size, analysis.duration_s, analysis.rate_hz)
    table = table.join(pd.DataFrame([np.ravel(list(boxes.values()))], columns=name_measures(boxes)))
    return model.score(
        table.assign(duration_s=analysis.duration_s, quality=[analysis.quality])
    ).iloc[0]
