"""Time the detector's network beside torchvision's SSDlite, on one core of ONNX Runtime.

    python benchmarks/detector_speed.py [m2cai16-tool-locations [--model FILE]] [--video FILE]

With the folder, int8 is tried too, and its mAP50 is measured on the validation operations.
With a video, so are skipping pictures that no sample needs, and detecting while decoding.
"""

import argparse
import io
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import cv2
import numpy as np
import torch
from detector_data import LEFT_OUT, TRAINING, VALIDATION, tables
from onnxruntime import quantization
from torchvision.models.detection import ssdlite320_mobilenet_v3_large

from surgiskill import Detector
from surgiskill.detect.detector import MIN_SCORE, input_size
from surgiskill.detect.measure import measure_detections
from surgiskill.resources import STARTER_DETECTOR
from surgiskill.runtime import open_session
from surgiskill.simulate.render import draw_random_picture
from surgiskill.threads import map_in_order
from surgiskill.training import detect_samples, read_samples
from surgiskill.video.decode import Scan, read_pictures, read_timeline
from surgiskill.video.probe import probe
from surgiskill.video.timeline import DEFAULT_RATE_HZ, sample_frames

BATCH = 8


class SSDlite(torch.nn.Module):
    """With random weights no box reaches the least score, which spares it all suppression."""

    def __init__(self, labels, whole):
        super().__init__()
        self.whole = whole
        self.ssd = ssdlite320_mobilenet_v3_large(
            num_classes=labels + 1, weights_backbone=None, score_thresh=MIN_SCORE
        )
        for module in self.ssd.modules():
            module.momentum = 1
        self.network(torch.rand(2, 3, 320, 320))  # real statistics: subnormal numbers are slow

    def network(self, pictures):
        return tuple(self.ssd.head(list(self.ssd.backbone(pictures).values())).values())

    def forward(self, pictures):
        return tuple(self.ssd([pictures[0]])[0].values()) if self.whole else self.network(pictures)

    def session(self):
        graph, example = io.BytesIO(), (torch.rand(1, 3, 320, 320),)
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(self.eval(), example, graph, input_names=["pictures"], dynamo=False)
        return open_session(graph.getvalue())


def quantize(model, folder, scratch):
    pictures, boxes = tables(folder, TRAINING)
    samples = read_samples(pictures[::20], boxes)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            sample = next(samples, None)
            return sample and {"pictures": cv2.resize(sample.picture, (320, 192))[None]}

    folded, path = scratch / "folded.onnx", scratch / "int8.onnx"
    quantization.quant_pre_process(model, folded, skip_symbolic_shape=True)
    quantization.quantize_static(
        folded,
        path,
        Reader(),
        per_channel=True,
        reduce_range=True,  # AVX2 overflows without
        activation_type=quantization.QuantType.QUInt8,
        op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool"],
    )
    return path


def time_video(detector, path):
    video = probe(path)
    timeline, size = read_timeline(video), detector.input_size(video.width, video.height)
    frames = sample_frames(timeline.times, DEFAULT_RATE_HZ)
    ways = {
        "decoding every picture": (map, lambda: Scan(video).samples(DEFAULT_RATE_HZ)),
        "skipping": (map, lambda: read_pictures(video, timeline, frames)),
        "skipping, with threads": (map_in_order, lambda: read_pictures(video, timeline, frames)),
    }
    times = {name: [] for name in ways}
    for _ in range(5):
        for name, (each, pictures) in ways.items():
            start = time.perf_counter()
            list(each(lambda picture: detector.find(picture.to_rgb(*size)), pictures()))
            times[name].append(time.perf_counter() - start)
    for name, each in times.items():
        print(f"{path.name}, {name}: {min(each):.2f} s")


def main(folder, model, video, scratch):
    detector, rng = Detector(model), np.random.default_rng(0)
    picture = cv2.resize(draw_random_picture(rng)[0], detector.input_size(1280, 720))
    ours = open_session(model.read_bytes())
    theirs, bare = (SSDlite(len(detector.labels), whole).session() for whole in (True, False))
    small = cv2.resize(picture, input_size(1280, 720, detector.pixels))
    square, batch = rng.random((1, 3, 320, 320), np.float32), np.stack([small] * BATCH)
    runs = {
        "SSDlite": (1, lambda: theirs.run(None, {"pictures": square})),
        "SSDlite's network": (1, lambda: bare.run(None, {"pictures": square})),
        "Detector.find": (1, lambda: detector.find(picture)),
        "its network": (1, lambda: ours.run(None, {"pictures": small[None]})),
        f"its network, {BATCH} at once": (BATCH, lambda: ours.run(None, {"pictures": batch})),
    }
    if folder:
        int8 = Detector(quantize(model, folder, scratch))
        runs["Detector.find, int8"] = (1, lambda: int8.find(picture))
        for name, each in {"float": detector, "int8": int8}.items():
            found = detect_samples(read_samples(*tables(folder, VALIDATION, LEFT_OUT)), each)
            print(f"mAP50, {name}: {measure_detections(*found)['ap50']['mean']:.3f}")
    times = {name: [] for name in runs}
    for _ in range(40):  # in turn, so that a busy machine slows all alike
        for name, (frames, run) in runs.items():
            run()  # fill the cache, as the frame before does
            start = time.thread_time()
            run()
            times[name].append((time.thread_time() - start) / frames)
    medians = {name: statistics.median(each) for name, each in times.items()}
    for name, median in medians.items():
        ratio = next(iter(medians.values())) / median
        print(f"{name}: {1000 * median:.1f} ms a frame, {ratio:.2f} times SSDlite's speed")
    if video:
        time_video(detector, video)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--video", type=Path)
    parser.add_argument("--model", type=Path, default=STARTER_DETECTOR)
    with tempfile.TemporaryDirectory() as scratch:
        main(**vars(parser.parse_args()), scratch=Path(scratch))
