"""Train the text finder: `text_starter.py DATA FONTS data/text/text.onnx [STEPS]`.

DATA holds m2cai16-tool-locations and jigsaws. FONTS has a subfolder for each family of fonts.
"""

import sys
import time
from pathlib import Path

import av
import cv2
import numpy as np
import torch
from lettering import (
    STYLES,
    burn,
    choose_colour,
    draw_line,
    list_benches,
    list_fonts,
    list_frames,
    pick,
)
from torch import nn
from torch.nn import functional

from surgiskill.detect.model_file import write_model
from surgiskill.formats.images import read_image
from surgiskill.simulate.render import draw_random_picture

HEIGHT, WIDTH, CELL, BATCH = 96, 128, 4, 24


def layer(before, after, kernel=3, stride=1, dilation=1):
    padding = dilation * ((kernel - 1) // 2)
    convolution = nn.Conv2d(before, after, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


class Network(nn.Module):
    """For each cell of 4 × 4 pixels, the log odds that it lies in a line of text."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            layer(3, 16, 4, 2), layer(16, 32, 4, 2), layer(32, 32), layer(32, 48, 4, 2)
        )
        self.blocks = nn.ModuleList(layer(48, 48, dilation=each) for each in (1, 2, 1))
        self.head = nn.Sequential(nn.Conv2d(48, 4, 1), nn.PixelShuffle(2))
        nn.init.constant_(self.head[0].bias, -2)

    def forward(self, pictures):
        features = self.stem(pictures.permute(0, 3, 1, 2).float() / 64 - 2)
        for block in self.blocks:
            features = features + block(features)
        return self.head(features)[:, 0]


def load_backgrounds(data, rng):
    paths = [path for operation in list_frames(data, "train") for path in operation[::3]]
    pictures = [read_image(path) for path in paths]
    for path in list_benches(data, "train"):
        with av.open(path) as file:
            for share in (0.2, 0.7):
                file.seek(int(share * file.duration))
                pictures.append(next(file.decode(video=0)).to_ndarray(format="rgb24"))
    return pictures + [draw_random_picture(rng)[0] for _ in range(20)]


def cut_background(rng, picture):
    """Often the busiest of several parts, since glints and jaws are what passes for text."""
    zoom = max(np.exp(rng.uniform(-0.9, 0.7)), HEIGHT / picture.shape[0], WIDTH / picture.shape[1])
    height, width, parts = int(HEIGHT / zoom), int(WIDTH / zoom), []
    for _ in range(pick(rng, [1, 4, 8])):
        y, x = rng.integers(np.subtract(picture.shape[:2], (height, width)) + 1)
        parts.append(picture[y : y + height, x : x + width])
    part = max(parts, key=lambda each: cv2.norm(each[::4, 2::4, 2], each[::4, :-2:4, 2]))
    part = cv2.resize(part, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.5:
        part = cv2.flip(part, int(rng.integers(-1, 2)))
    mix = np.eye(3)[rng.permutation(3)] if rng.random() < 0.2 else np.eye(3)
    part = cv2.transform(part, mix * rng.uniform(0.85, 1.15, 3) * rng.uniform(0.6, 1.4))
    if rng.random() < 0.3:  # as endoscopes sharpen
        part = cv2.addWeighted(part, 2.2, cv2.blur(part, (3, 3)), -1.2, 0)
    return part


def add_shapes(rng, picture):
    """Borders, cards and marks that are no text."""
    colour = pick(rng, [(0, 0, 0), (0, 0, 0), (255,) * 3, rng.integers(0, 256, 3).tolist()])
    a, b = rng.integers(-20, WIDTH + 20, (2, 2)).tolist()
    kind = rng.integers(6)
    if kind == 0:
        picture[:] = colour
    elif kind == 1:
        cv2.rectangle(picture, a, b, colour, pick(rng, [-1, -1, 1, 3]))
    elif kind == 2:
        cv2.line(picture, a, b, colour, int(rng.integers(1, 6)), cv2.LINE_AA)
    elif kind == 5:
        step = int(rng.integers(3, 33))
        picture[:] = picture if rng.random() < 0.5 else rng.integers(256)
        for x in range(a[0], a[0] + 12 * step, step):
            shade = pick(rng, [colour, (0, 0, 0), (255,) * 3])
            cv2.rectangle(picture, (x, a[1]), (x + step, b[1]), shade, -1)
    else:
        radius, thickness = (rng.integers(3, 40), -1) if kind == 3 else (220, 200)
        cv2.circle(picture, a, int(radius), colour, thickness, cv2.LINE_AA)


def make_sample(rng, backgrounds, lines):
    picture = cut_background(rng, pick(rng, backgrounds))
    while rng.random() < 0.25:
        add_shapes(rng, picture)
    truth = np.zeros((HEIGHT, WIDTH), np.float32)
    for _ in range(pick(rng, [0, 0, 1, 1, 1, 2])):
        ink = pick(rng, lines)
        if rng.random() < 0.3:
            ink = cv2.resize(ink, None, fx=rng.uniform(0.7, 1.5), fy=1)
        if rng.random() < 0.08:
            ink = np.rot90(ink, rng.integers(1, 4))
        x, y = (
            int(rng.integers(min(-2, room - side - 4), max(5, room - side + 4)))
            for side, room in zip(ink.shape[::-1], (WIDTH, HEIGHT), strict=True)
        )
        place = np.s_[max(y, 0) : y + ink.shape[0], max(x, 0) : x + ink.shape[1]]
        if picture[place].size:
            style = pick(rng, ["plain", *STYLES])
            burn(picture, ink, x, y, choose_colour(rng, picture[place]), style)
            truth[place] = 1
    if rng.random() < 0.3:
        picture = cv2.GaussianBlur(picture, (3, 3), rng.uniform(0.4, 0.9))
    if rng.random() < 0.1:
        picture = (picture + rng.normal(0, rng.uniform(2, 14), (HEIGHT, WIDTH, 1))).clip(0, 255)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 100))]
    picture = cv2.imdecode(cv2.imencode(".jpg", picture.astype(np.uint8), quality)[1], 1)
    return picture, cv2.resize(truth, None, None, 1 / CELL, 1 / CELL, cv2.INTER_AREA)


def main(data, fonts, out, steps=5000):
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    rng, steps, fonts = np.random.default_rng(0), int(steps), list_fonts(fonts)
    backgrounds = load_backgrounds(data, rng)
    lines = []
    for _ in range(6000):  # some are drawn large and shrunk, as in a large video
        size_px, zoom = np.exp(rng.uniform(np.log(7), np.log(44))), pick(rng, [1, 1, 2])
        ink, _ = draw_line(rng, fonts, round(size_px * zoom))
        lines.append(cv2.resize(ink, None, None, 1 / zoom, 1 / zoom, cv2.INTER_AREA))
    network = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 6e-3, total_steps=steps, pct_start=0.1
    )
    losses = []
    for step in range(1, steps + 1):
        batch = zip(*(make_sample(rng, backgrounds, lines) for _ in range(BATCH)), strict=True)
        pictures, truth = (torch.from_numpy(np.stack(each)) for each in batch)
        each = functional.binary_cross_entropy_with_logits(
            network(pictures), truth, reduction="none"
        )
        worst = each[truth == 0].topk(200).values.sum() / each.numel()
        loss = (each * (1 + truth)).mean() + 2 * worst
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 250 == 0 or step == steps:
            print(step, f"{np.mean(losses[-250:]):.4f} {time.process_time():.0f} s", flush=True)
            readable = nn.Sequential(network, nn.Sigmoid())
            write_model(readable, Path(out), {"steps": step})
            network.train()


if __name__ == "__main__":
    main(*sys.argv[1:])
