"""A sheet as the Annotate page's player takes it."""

from dataclasses import replace
from typing import cast

from surgiskill.gestures import colour_gestures, describe_gesture
from surgiskill.labels import COLOURS, GESTURE, INSTRUMENT, colour_of
from surgiskill.study.annotation.contents import read_boxes, read_checked, read_ranges
from surgiskill.study.annotation.following import MAX_GAP_S
from surgiskill.study.annotation.labels import read_labels
from surgiskill.study.annotation.sheets import RANGES, Sheet, frames_to_do
from surgiskill.study.signals import Kept, whole_signal
from surgiskill.study.skill.gestures import LEAST_PIECE_S, predict_recording
from surgiskill.study.store import Study
from surgiskill.ui.timeline import describe_curves, describe_paths
from surgiskill.video.timeline import check_rate


def describe_sheet(study: Study, sheet: Sheet, kind: str, rate_hz: float) -> dict:
    """Its ranges, or else its boxes and frames."""
    check_rate(rate_hz)
    if kind == RANGES:
        return {"ranges": read_ranges(study, sheet)} | _predictions(study, sheet)
    return {
        "checked": read_checked(study, sheet),
        "boxes": read_boxes(study, sheet),
        "to_do": frames_to_do(study, sheet, rate_hz).tolist(),
        "max_gap_s": MAX_GAP_S,
    }


def _predictions(study: Study, sheet: Sheet) -> dict:
    found = predict_recording(study, sheet.recording_id, sheet.frames)
    rows = sorted(read_labels(study), key=lambda row: row["is_removed"])
    ids = {row["name"]: row["id"] for row in reversed(rows) if row["kind"] == GESTURE}
    note = found.attrs["missing"] and f"No gestures are predicted: {found.attrs['missing']}."
    return {
        "predicted": [
            [ids[row.gesture], row.start_s, row.end_s]
            for row in found.itertuples()
            if row.gesture in ids
        ],
        "note": note or "".join(f"Striped gestures come from {by}." for by in found["made_by"][:1]),
        "least_s": LEAST_PIECE_S,
    }


def describe_signal(study: Study, sheet: Sheet) -> dict:
    """What stands in for the pictures of a sheet that has only a signal."""
    kept = replace(cast(Kept, whole_signal(study, sheet.recording_id)), frames=sheet.frames)
    signal = kept.load(study)
    return describe_paths(signal, kept) | {"curves": describe_curves(signal)}


def describe_labels(study: Study) -> list[dict]:
    """All of them, since old work can have any. Those `offered` can be given to new work."""
    rows = read_labels(study)
    gestures = colour_gestures(row["name"] for row in rows if row["kind"] == GESTURE)
    spare, labels = list(COLOURS.values()), []
    colours: dict[tuple[str, str], str] = {}
    offered = set()
    for row in rows:
        kind, name = same = row["kind"], row["name"]
        if kind == GESTURE:
            colours[same] = gestures[name]
        else:
            colours.setdefault(
                same, colour_of(name) if kind == INSTRUMENT else spare[row["id"] % len(spare)]
            )
        is_offered = not row["is_removed"] and same not in offered
        offered |= {same} if is_offered else set()
        title = describe_gesture(name) if kind == GESTURE else name
        about = {"id": row["id"], "kind": kind, "name": title, "colour": colours[same]}
        labels.append(about | {"offered": is_offered})
    return labels
