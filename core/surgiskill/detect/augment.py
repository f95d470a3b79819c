"""Vary training pictures as scopes, lights and recorders vary them."""

import itertools
import string

import cv2
import numpy as np
from numpy.random import Generator

from surgiskill.boxes import area, intersection
from surgiskill.detect.recipes import Variation
from surgiskill.detect.samples import Sample

_GREY = np.full((3, 3), 1 / 3)
_AROUND_GREY = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)


def augment(sample: Sample, other: Sample, pixels: int, how: Variation, rng: Generator) -> Sample:
    """A varied crop of `sample`, at times with a part of `other` in it."""
    width, height = how.crop
    crop = _warp(sample, pixels, how, rng)
    if _at_times(how.empty, rng):
        crop = _only_tissue(sample, how, rng) or crop
    if _at_times(how.cover, rng):
        _cover(crop.picture, _only_tissue(other, how, rng), rng)
    if _at_times(how.paste, rng):
        crop = _paste(crop, _warp(other, pixels, how, rng), rng)
    crop = crop._replace(picture=_recolour(crop.picture, how, rng))
    cut = int(rng.uniform(0.35, 0.65) * width) if rng.random() < 0.3 else width
    crop = _keep_inside(crop, (0, 0, cut, height))
    if cut < width:
        beside = _warp(other, pixels, how, rng)
        crop.picture[:, cut:] = _recolour(beside.picture, how, rng)[:, cut:]
        crop = _with_boxes_of(crop, _keep_inside(beside, (cut, 0, width, height)))
    if is_title_card := rng.random() < 0.015:
        crop.picture[:] = rng.integers(0, 256, 3) * rng.random() ** 2
        crop = _emptied(crop)._replace(complete=True)
    if _at_times(how.cover, rng):
        _round_off(crop, rng)
    if is_title_card or rng.random() < 0.15:
        _write_on(crop.picture, rng)
    return crop._replace(picture=_degrade(crop.picture, how, rng))


def move_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The boxes after an affine map of their picture."""
    linear, shift = matrix[:, :2], matrix[:, 2]
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 @ linear.T + shift
    halves = (boxes[:, 2:] - boxes[:, :2]) / 2
    # Turn the ellipse inside the box: turning its corners would make every box too large.
    halves = np.sqrt(halves**2 @ (linear**2).T)
    return np.hstack([centres - halves, centres + halves])


def _at_times(share: float, rng: Generator) -> bool:
    return share > 0 and rng.random() < share


def _warp(sample: Sample, pixels: int, how: Variation, rng: Generator) -> Sample:
    picture, boxes = sample.picture, sample.boxes
    height, width = picture.shape[:2]
    zoom = np.sqrt(pixels / (width * height)) * np.exp(rng.triangular(*np.log(how.zoom)))
    focus = rng.choice(boxes) if len(boxes) and _at_times(how.focus, rng) else None
    if focus is not None:
        zoom = min(zoom, 1.2 * min(how.crop / (focus[2:] - focus[:2])))
    scale = zoom * np.exp(rng.uniform(-0.1, 0.1, 2))
    scale *= np.where(rng.random(2) < (0.5, 0.2), -1, 1)
    angle = rng.normal(0, 0.2)
    if _at_times(how.turn, rng):
        angle = 1.5 * angle + np.pi / 2
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * scale
    if focus is None:
        middle, place = (0.5 + rng.uniform(-0.2, 0.2, 2)) * (width, height), np.full(2, 0.5)
    else:
        middle, place = (focus[:2] + focus[2:]) / 2, rng.uniform(0.15, 0.85, 2)
    matrix = np.column_stack([linear, place * how.crop - linear @ middle])
    boxes = move_boxes(boxes, matrix)
    if zoom < 0.45 and how.focus:  # so that fine detail is averaged, not skipped
        picture, matrix = cv2.pyrDown(picture), matrix * (2, 2, 1)
    return sample._replace(picture=cv2.warpAffine(picture, matrix, how.crop), boxes=boxes)


def _emptied(sample: Sample) -> Sample:
    return sample._replace(boxes=sample.boxes[:0], labels=[])


def _with_boxes_of(crop: Sample, other: Sample) -> Sample:
    return crop._replace(
        boxes=np.vstack([crop.boxes, other.boxes]),
        labels=[*crop.labels, *other.labels],
        complete=crop.complete and other.complete,
    )


def _keep_inside(crop: Sample, window: tuple[int, int, int, int]) -> Sample:
    inside = crop.boxes.clip(window[:2] * 2, window[2:] * 2)
    keep = area(inside) > 0.3 * area(crop.boxes)
    return crop._replace(boxes=inside[keep], labels=list(itertools.compress(crop.labels, keep)))


def _only_tissue(sample: Sample, how: Variation, rng: Generator) -> Sample | None:
    """A close view of a part of the picture that no box touches, if one is found."""
    size = np.array(sample.picture.shape[1::-1])
    sides = rng.uniform(0.3, 0.6, (12, 1)) * size.min() * np.divide(how.crop, max(how.crop))
    corners = rng.uniform(0.1, 0.9, (12, 2)) * (size - sides)
    windows = np.hstack([corners, corners + sides + 1])
    free = windows[~intersection(windows[:, None], sample.boxes).any(axis=1)]
    if not len(free) or not sample.complete:
        return None
    x1, y1, x2, y2 = free[0].astype(int)
    return _emptied(sample)._replace(picture=cv2.resize(sample.picture[y1:y2, x1:x2], how.crop))


def _blend(picture: np.ndarray, over: np.ndarray, mask: np.ndarray) -> None:
    soft = cv2.blur(mask, (9, 9))
    picture[:] = cv2.blendLinear(over, picture, soft, 1 - soft)


def _cover(picture: np.ndarray, tissue: Sample | None, rng: Generator) -> None:
    if tissue is not None:
        mask = np.zeros(picture.shape[:2], np.float32)
        centre = (rng.random(2) * mask.shape[::-1]).astype(int).tolist()
        cv2.ellipse(mask, centre, rng.integers(8, 30, 2).tolist(), 0, 0, 360, 1, -1)
        _blend(picture, tissue.picture, mask)


def _paste(crop: Sample, other: Sample, rng: Generator) -> Sample:
    """Add one instrument of `other` with its surroundings, where it hides no other."""
    height, width = crop.picture.shape[:2]
    other = _keep_inside(other, (0, 0, width, height))
    patches = (other.boxes + np.array([-8, -8, 8, 8])).clip(0)
    alone = (intersection(patches[:, None], np.vstack([crop.boxes, other.boxes])) > 0).sum(1) == 1
    if not alone.any():
        return crop
    chosen = int(rng.choice(np.flatnonzero(alone)))
    x1, y1, x2, y2 = patches[chosen].astype(int)
    mask = np.zeros((height, width), np.float32)
    mask[y1:y2, x1:x2] = 1
    _blend(crop.picture, other.picture, mask)
    pasted = other._replace(boxes=other.boxes[[chosen]], labels=[other.labels[chosen]])
    return _with_boxes_of(crop, pasted._replace(complete=True))


def _round_off(crop: Sample, rng: Generator) -> None:
    """Black out all but a disc that holds the middle of every box."""
    size = np.array(crop.picture.shape[1::-1])
    centre = rng.uniform(0.2, 0.8, 2) * size
    reach = np.hypot(*((crop.boxes[:, :2] + crop.boxes[:, 2:]) / 2 - centre).T).max(initial=0)
    radius = max(reach + 16, rng.uniform(0.45, 0.7) * size.max())
    mask = np.zeros(size[::-1], np.uint8)
    cv2.circle(mask, centre.astype(int).tolist(), int(radius), 1, -1)
    crop.picture[:] *= mask[..., None]


def _recolour(picture: np.ndarray, how: Variation, rng: Generator) -> np.ndarray:
    mix = _GREY + (np.eye(3) - _GREY) * rng.uniform(0.55, 1.5) + rng.normal(0, 0.03, (3, 3))
    if _at_times(how.colour, rng):
        hue = rng.normal(0, 0.3)
        mix = mix @ (_GREY + np.cos(hue) * (np.eye(3) - _GREY) + np.sin(hue) * _AROUND_GREY)
        mix *= np.exp(rng.normal(0.1, 0.13, (3, 1)))
    if _at_times(how.dim, rng):
        mix *= rng.uniform(0.25, 0.7)
    picture = cv2.transform(picture, mix * np.exp(rng.normal(0, 0.22)))
    smoke = rng.uniform(0, 0.3) * (rng.random() < 0.15)
    curve = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.2)) * (1 - smoke) + 0.7 * smoke
    return cv2.LUT(picture, (255 * curve).astype(np.uint8))


def _write_on(picture: np.ndarray, rng: Generator) -> None:
    def text(length: int) -> str:
        return "".join(rng.choice(list(string.ascii_letters + string.digits + " " * 10), length))

    x, y = (rng.uniform(0, 0.85, 2) * picture.shape[1::-1]).astype(int).tolist()
    if rng.random() < 0.4:  # a logo: dark letters on a pale plate
        right, bottom = rng.integers(14, 40, 2) + np.array([x, y])
        picture[y:bottom, x:right] = rng.integers(190, 256, 3)
        cv2.putText(picture, text(4), (x, y + 11), 0, 0.3, rng.integers(0, 160, 3).tolist())
    else:
        colour = (rng.integers(0, 2, 3) * 255).tolist()
        cv2.putText(picture, text(16), (x // 2, y + 20), 0, rng.uniform(0.3, 0.7), colour)


def _degrade(picture: np.ndarray, how: Variation, rng: Generator) -> np.ndarray:
    if rng.random() < 0.2:
        across, down = rng.uniform(0.3, 1.4, 2)
        picture = cv2.GaussianBlur(picture, (0, 0), across, sigmaY=down)
    if _at_times(how.blur, rng):
        kind = rng.random()
        if kind < 0.4:
            across, down = rng.uniform(0.6, 2.6, 2)
            picture = cv2.GaussianBlur(picture, (0, 0), across, sigmaY=down)
        elif kind < 0.8:
            gain = rng.uniform(0.4, 1.6)
            picture = cv2.addWeighted(picture, 1 + gain, cv2.blur(picture, (5, 5)), -gain, 0)
        else:
            quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 80))]
            packed = cv2.imencode(".jpg", picture, quality)[1]
            picture = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    if _at_times(how.dim, rng):
        noise = rng.standard_normal(picture.shape, np.float32) * rng.uniform(1, 5)
        picture = cv2.add(picture, noise, dtype=cv2.CV_8U)
    return picture
