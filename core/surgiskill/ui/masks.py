"""The Masks page's editor. Changes are a draft until they are confirmed."""

import base64
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from surgiskill.boxes import XYXY
from surgiskill.study import audit
from surgiskill.study.pictures import read_frames
from surgiskill.study.privacy.mask_review import mask_version
from surgiskill.study.privacy.masks import read_mask
from surgiskill.study.store import Study
from surgiskill.video.covers import ADDED, SPAN, Covers, cover_rgb, make_mask
from surgiskill.video.encode import fit_size
from surgiskill.video.playback import SHORT_SIDE_PX

_OUTLINE = "#00e5ff"


@dataclass
class Draft:
    """The table editor starts from `base` in each `turn`, and `table` is what it last gave."""

    version: str
    stored: pd.DataFrame
    base: pd.DataFrame
    table: pd.DataFrame
    turn: int = 0

    @property
    def is_changed(self) -> bool:
        before, now = (each[[*SPAN, *XYXY]].to_numpy(float) for each in (self.stored, self.table))
        return not np.array_equal(before, now, equal_nan=True)

    def replace(self, table: pd.DataFrame) -> None:
        self.base = self.table = table.reset_index(drop=True)
        self.turn += 1

    def add(self, frames: range, box: list[float] | None = None) -> None:
        row = make_mask([(frames.start, frames.stop, *(box or [np.nan] * 4), ADDED)])
        self.replace(pd.concat([self.table, row]))


def open_draft(study: Study, recording_id: int, *, afresh: bool = False) -> Draft:
    """It follows the stored mask, unless it holds changes."""
    key, version = f"mask draft {recording_id}", mask_version(study, recording_id)
    draft = st.session_state.get(key)
    if afresh or draft is None or (draft.version != version and not draft.is_changed):
        mask = read_mask(study, recording_id)
        st.session_state[key] = Draft(version, mask, mask, mask, draft.turn + 1 if draft else 0)
    return st.session_state[key]


def edit_table(draft: Draft, recording_id: int) -> None:
    if (key := f"covers {recording_id} {draft.turn}") not in st.session_state:
        draft.base = draft.table.reset_index(drop=True)  # the editor forgets when it is not shown
    whole = st.column_config.NumberColumn(min_value=0, step=1, format="%d")
    draft.table = st.data_editor(
        draft.base,
        key=key,
        num_rows="dynamic",
        hide_index=True,
        disabled=["reason"],
        placeholder="",
        column_config=dict.fromkeys([*SPAN, *XYXY], whole),
    )


def choose_frame(mask: pd.DataFrame, count: int, key: str) -> int:
    """By a slider, or by jumping to where a cover starts or has just ended."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        frame = st.slider("Frame", 0, count - 1, key=key)
        changes = np.setdiff1d(mask[list(SPAN)], count)
        for name, found in [
            ("Previous change", changes[changes < frame][-1:].tolist()),
            ("Next change", changes[changes > frame][:1].tolist()),
        ]:
            moved = dict(zip([key], found, strict=False))
            st.button(name, disabled=not moved, on_click=st.session_state.update, args=[moved])
    return frame


def show_frame(
    study: Study, recording_id: int, frame: int, mask: pd.DataFrame, key: str
) -> list[float] | None:
    """The picture beside what raters would get. Gives a box that was dragged on it."""
    audit.record(study, audit.VIEW, "unmasked picture", recording=recording_id)
    ((_, picture),) = read_frames(study, recording_id, [frame])
    boxes = Covers(mask).on(frame)
    left, right = st.columns(2)
    left.caption("The original. Drag over it to hide a box.")
    original = _as_figure(picture)
    for x1, y1, x2, y2 in boxes[~np.isnan(boxes[:, 0])]:
        original.add_shape(x0=x1, y0=y1, x1=x2, y1=y2, line={"color": _OUTLINE})
    config = {"displayModeBar": False}
    chosen = left.plotly_chart(
        original, key=key, on_select="rerun", selection_mode="box", config=config
    )
    right.caption("With this mask.")
    masked = _as_figure(cover_rgb(picture, boxes))
    right.plotly_chart(masked, key="masked picture", config=config | {"staticPlot": True})
    for box in chosen["selection"]["box"]:
        (x1, x2), (y1, y2) = sorted(box["x"]), sorted(box["y"])
        return np.clip([x1, y1, x2, y2], 0, picture.shape[1::-1] * 2).round().tolist()
    return None


def _as_figure(picture: np.ndarray) -> go.Figure:
    """Its axes are the picture's pixels."""
    height, width = picture.shape[:2]
    small = cv2.resize(picture, fit_size(width, height, SHORT_SIDE_PX), None, 0, 0, cv2.INTER_AREA)
    jpeg = base64.b64encode(cv2.imencode(".jpg", np.flip(small, 2))[1].tobytes()).decode()
    image = {"source": f"data:image/jpeg;base64,{jpeg}", "xref": "x", "yref": "y", "x": 0, "y": 0}
    axis = {"visible": False, "constrain": "domain"}
    layout = {
        "images": [image | {"sizex": width, "sizey": height, "sizing": "stretch"}],
        "xaxis": axis | {"range": [0, width]},
        "yaxis": axis | {"range": [height, 0], "scaleanchor": "x"},
        "margin": dict.fromkeys("lrtb", 0),
        "height": 320,
        "dragmode": "select",
        "selectdirection": "d",
    }
    # Plotly selects only where there are points.
    corners = go.Scatter(x=[0, width], y=[0, height], mode="markers", opacity=0, hoverinfo="none")
    return go.Figure(corners, layout)
