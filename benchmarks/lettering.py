"""Random text burned into real pictures, to train the text finder and to measure masks."""

import functools
import string
from pathlib import Path

import cv2
import numpy as np
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont

# Operations of m2cai16-tool-locations, and surgeons of JIGSAWS.
SPLITS = {
    "train": (["v01", "v03", "v04", "v05"], "BCDE"),
    "develop": (["v06", "v08"], "FG"),
    "test": (["v09", "v10"], "HI"),
}
SCRIPTS = {
    "latin": (0x61, 0x7A),
    "greek": (0x3B1, 0x3C9),
    "cyrillic": (0x430, 0x44F),
    "hebrew": (0x5D0, 0x5EA),
    "arabic": (0x628, 0x63A),
    "devanagari": (0x915, 0x939),
    "thai": (0xE01, 0xE2E),
    "kana": (0x30A2, 0x30F3),
    "han": (0x4E00, 0x7000),
    "hangul": (0xAC00, 0xD000),
}
STYLES = ["plain", "outline", "shadow", "plate", "faint"]
_COLOURS = [(255, 255, 255)] * 6 + [(255, 255, 0), (0, 255, 0), (0, 255, 255), (190, 190, 190)]


def list_frames(data, split):
    """The split's pictures of each operation."""
    folder = Path(data) / "m2cai16-tool-locations" / "JPEGImages"
    return [sorted(folder.glob(f"{name}_*.jpg")) for name in SPLITS[split][0]]


def list_benches(data, split):
    videos = sorted((Path(data) / "jigsaws").glob("*/video/*"))
    return [path for path in videos if path.stem.split("_")[-2][0] in SPLITS[split][1]]


def list_fonts(folder):
    """For each script, the font files of each subfolder that has it."""
    found = {}
    for family in sorted(Path(folder).iterdir()):
        for path in sorted(family.rglob("*.[ot]t[fc]")):
            if any(word in path.name for word in ("Symbol", "D05", "Weather", "sample", "Math")):
                continue
            codes = TTFont(path, fontNumber=0, lazy=True).getBestCmap() or {}
            for script, (first, last) in SCRIPTS.items():
                if first in codes and (script == "han" or last in codes):
                    found.setdefault(script, {}).setdefault(family.name, []).append(path)
    return found


def pick(rng, items):
    return items[rng.integers(len(items))]


def make_up_text(rng, script):
    """Random letters in the shape of a name, a date, a time or a number."""

    def word():
        letters = rng.integers(*SCRIPTS[script], rng.integers(2, 5 if script == "han" else 10))
        return "".join(map(chr, letters))

    if script == "latin" and rng.random() < 0.35:
        shape = pick(rng, ["##/##/####", "##:##:##", "####-##-##", "ID ########", "##.##.## ##:##"])
        return "".join(pick(rng, string.digits) if c == "#" else c for c in shape)
    name = pick(rng, [" ", " ", ", ", "^", ": "]).join(word() for _ in range(rng.integers(1, 4)))
    return pick(rng, [name.upper(), name.title()])


@functools.cache
def _open_font(path, size_px):
    return ImageFont.truetype(path, size_px)


def draw_line(rng, fonts, size_px, latin_share=0.75):
    """The ink of a line of text, from 0 to 255 and cropped tight, and its script."""
    while True:
        script = "latin" if rng.random() < latin_share else pick(rng, list(fonts))
        font = _open_font(pick(rng, pick(rng, list(fonts[script].values()))), size_px)
        text = make_up_text(rng, script)
        sheet = Image.new("L", (size_px * (2 * len(text) + 2), 3 * size_px))
        pen = ImageDraw.Draw(sheet)
        pen.fontmode = "1" if rng.random() < 0.15 and size_px > 10 else "L"
        pen.text((size_px, size_px // 2), text, 255, font)
        if (box := sheet.getbbox()) and box[3] - box[1] >= 0.45 * size_px:
            return np.array(sheet.crop(box)), script


def choose_colour(rng, behind):
    """One that stands out from what is behind it, as whoever set up the recorder would see to."""
    light = behind.mean()
    for _ in range(5):
        colour = pick(rng, _COLOURS) if rng.random() < 0.7 else rng.integers(0, 256, 3)
        if abs(np.dot(colour, [0.3, 0.59, 0.11]) - light) > 50:
            return np.array(colour, np.float32)
    return np.full(3, 255 * (light < 128), np.float32)


def burn(picture, ink, x, y, colour, style):
    """Put the ink's top left corner at x, y. It may pass the picture's edges."""
    edge = max(1, round(min(ink.shape) / 12))
    margin = 3 * edge
    alpha = np.pad(ink, margin).astype(np.float32) / 255
    opposite = np.full(3, 255 * (colour.mean() < 80), np.float32)
    layers = [(alpha * (0.6 if style == "faint" else 1), colour)]
    if style == "outline":
        layers.insert(0, (cv2.dilate(alpha, np.ones((2 * edge + 1,) * 2)), opposite))
    elif style == "shadow":
        layers.insert(0, (0.8 * np.roll(alpha, (edge, edge), (0, 1)), opposite))
    elif style == "plate":
        layers.insert(0, (np.full_like(alpha, 0.7), opposite))
    x, y = x - margin, y - margin
    part = picture[max(y, 0) : max(y + len(alpha), 0), max(x, 0) : max(x + alpha.shape[1], 0)]
    for share, paint in layers:
        share = share[max(-y, 0) :, max(-x, 0) :][: part.shape[0], : part.shape[1], None]
        part[:] = part + share * (paint - part)
