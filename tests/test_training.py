import json
import pickle
import re
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
from torchvision.models.detection import fasterrcnn_resnet50_fpn

from making import write
from surgiskill import Detector
from surgiskill.detect.loss import imitation_loss
from surgiskill.detect.measure import measure_detections
from surgiskill.detect.model_file import load_weights
from surgiskill.detect.network import Network, Readable
from surgiskill.detect.paper import PaperLearner
from surgiskill.detect.recipes import DISTILLED
from surgiskill.errors import InputError
from surgiskill.resources import STARTER_DETECTOR
from surgiskill.runtime import open_session
from surgiskill.simulate.render import draw_random_picture
from surgiskill.training import (
    FROM_SCRATCH,
    PAPER,
    Sample,
    detect_samples,
    fine_tuning,
    fit_detector,
    read_folder,
)

TINY = replace(fine_tuning(8), epochs=3, crops=4, batch=2)


def drawn(count, operations, seed=5):
    rng = np.random.default_rng(seed)
    return [
        Sample(f"{number:03}", operations[number % len(operations)], *draw_random_picture(rng))
        for number in range(count)
    ]


def weights(path):
    return {each.name: each.raw_data for each in onnx.load(path).graph.initializer}


@pytest.fixture
def voc(tmp_path):
    for name, operation, picture, boxes, labels, _ in drawn(16, ["op0", "op1", "op2", "op3"]):
        cv2.imwrite(str(tmp_path / f"{operation}_{name}.jpg"), picture[..., ::-1])
        objects = "".join(
            f"<object><name>{label.title()}</name><bndbox>"
            f"<xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin>"
            f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
            for label, (x1, y1, x2, y2) in zip(labels, boxes, strict=True)
        )
        write(tmp_path / f"{operation}_{name}.xml", f"<annotation>{objects}</annotation>")
    return tmp_path


def test_train_measures_exports_and_does_not_repeat_finished_work(voc, cli):
    out = voc / "out"
    command = ("train", voc, "--out", out, "--epochs", 1, "--no-pretrained", "--test", "op3")
    status, output, _ = cli(*command)
    assert status == 0 and "On op3" in output
    assert json.loads((out / "metrics.json").read_text())["labels"]["mean"]["boxes"] > 0
    for name, operations in [("held-out.onnx", 3), ("detector.onnx", 4)]:
        assert Detector(out / name).about["operations"] == [f"op{i}" for i in range(operations)]
    assert Detector(out / "detector.onnx").labels == ["clipper", "grasper"]
    written = (out / "detector.onnx").stat().st_ino
    assert cli(*command)[0] == 0 and (out / "detector.onnx").stat().st_ino == written


def test_fine_tuning_adds_a_label_and_keeps_one_that_it_never_sees(tmp_path):
    def renamed(samples):
        names = {"clipper": "clipper", "grasper": "forceps"}
        return [each._replace(labels=[names[name] for name in each.labels]) for each in samples]

    curve, validation = [], renamed(drawn(16, "c", seed=6))
    path = fit_detector(
        (each for each in renamed(drawn(110, "ab")) if each.labels == ["forceps"]),
        tmp_path / "tuned.onnx",
        replace(fine_tuning(10), epochs=2, crops=128, batch=4, learning_rate=3e-3),
        start=STARTER_DETECTOR,
        validation=iter(validation),
        on_epoch=curve.append,
    )
    detector = Detector(path)
    assert detector.labels == [*Detector().labels, "forceps"]
    truth, found = detect_samples(validation, detector)
    best = found.sort_values("score").drop_duplicates(["source", "x1"], keep="last")
    ap50 = measure_detections(truth, best)["ap50"]
    assert ap50["forceps"] > 0.7 and ap50["clipper"] > 0.7
    assert detector.about["memory"].keys() == set(detector.labels)
    assert [each["epoch"] for each in curve] == [1, 2] and curve[1]["loss"] < curve[0]["loss"]
    assert curve[1]["map50"] > 0.7
    assert [each.name for each in tmp_path.rglob("*.*")] == ["tuned.onnx"]


def test_a_cancelled_run_resumes_to_the_same_weights(tmp_path):
    samples, shares = drawn(8, "ab"), []
    samples[0] = samples[0]._replace(complete=False)

    def fit(name, progress):
        path = tmp_path / name
        return fit_detector(samples, path, TINY, start=STARTER_DETECTOR, progress=progress)

    def cancel(share):
        if share > 0.7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit("a.onnx", cancel)
    assert not (tmp_path / "a.onnx").exists()
    resumed = weights(fit("a.onnx", shares.append))
    assert len(shares) == 2
    assert resumed == weights(fit("b.onnx", shares.append)) != weights(STARTER_DETECTOR)


def test_a_student_imitates_a_transformer(tmp_path):
    samples, small = drawn(8, "ab"), replace(TINY.variation, crop=(64, 64))
    teacher, student = (
        replace(each, pretrained=False, epochs=1, crops=2, batch=2, variation=small)
        for each in DISTILLED
    )
    teacher = replace(teacher, backbone="vit_tiny_patch16_224")
    path = fit_detector(samples, tmp_path / "teacher.onnx", teacher)
    network, picture = Network(teacher.backbone, 2, pretrained=False), samples[0].picture[:96, :160]
    load_weights(network, path)
    exported = open_session(path.read_bytes()).run(None, {"pictures": picture[None]})[0]
    expected = Readable(network).eval()(torch.from_numpy(picture[None]))
    assert exported == pytest.approx(expected.detach().numpy(), abs=1e-3)

    taught = fit_detector(samples, tmp_path / "taught.onnx", student, start=path)
    alone = fit_detector(samples, tmp_path / "alone.onnx", replace(student, imitate=0))
    assert weights(taught).keys() == weights(alone).keys() and weights(taught) != weights(alone)
    renamed = [each._replace(labels=["forceps"] * len(each.labels)) for each in samples]
    with pytest.raises(InputError, match="a teacher needs the same labels"):
        fit_detector(renamed, tmp_path / "other.onnx", student, start=path)


def test_imitation_is_best_at_the_teachers_answer():
    taught = torch.randn(2, 4, 4, 8, generator=torch.Generator().manual_seed(0))
    least = imitation_loss(taught, taught)
    for channel in range(8):
        moved = taught + 0.5 * (torch.arange(8) == channel)
        assert imitation_loss(moved, taught) > least


def test_stills_in_a_table_are_grouped_by_operation(tmp_path):
    names = ["op1_5", "op1_6", "op2_5"]
    for name in names:
        cv2.imwrite(str(tmp_path / f"{name}.png"), np.zeros((20, 20, 3), np.uint8))
    rows = [f"{name},0,hook,1,1,9,9" for name in names]
    write(tmp_path / "boxes.csv", "\n".join(["source,frame,label,x1,y1,x2,y2", *rows]))
    assert list(read_folder(tmp_path)[0]["operation"]) == ["op1", "op1", "op2"]
    with pytest.raises(InputError, match="op1_5: two of the folders"):
        read_folder(tmp_path, tmp_path)


def test_fixed_norms_give_the_same_answer():
    torch.manual_seed(0)
    network = Network(FROM_SCRATCH.backbone, 2, pretrained=False)
    pictures = torch.randint(0, 256, (2, 64, 64, 3))
    network(pictures)  # so that the statistics are not the trivial ones
    before = network.eval()(pictures)
    network.fix_norms()
    torch.testing.assert_close(network(pictures), before)


def test_what_cannot_be_trained_on_is_refused(tmp_path):
    def refused(message, samples, recipe=TINY, **options):
        with pytest.raises(InputError, match=message):
            fit_detector(samples, tmp_path / "model.onnx", recipe, **options)

    samples = drawn(8, "ab")
    refused("10 boxes or more, and has 4", samples[:2])
    refused("two operations", drawn(8, "a"))
    refused("b is both in training and in validation", samples, validation=drawn(1, "b"))
    refused("000: has 2 boxes but 0 labels", [samples[0]._replace(labels=[])])
    refused("notes.onnx: not a detector", samples, start=write(tmp_path / "notes.onnx", "text"))
    refused("timm has no model", samples, replace(TINY, backbone="hf-hub:some/where"))
    refused("is the small network", samples, PAPER, start=STARTER_DETECTOR)
    stripped = onnx.load(STARTER_DETECTOR)
    stripped.metadata_props[0].value = json.dumps({"labels": ["a"], "pixels": 61440})
    onnx.save(stripped, tmp_path / "stripped.onnx")
    refused("stripped.onnx: can detect, but", samples, start=tmp_path / "stripped.onnx")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_the_papers_weights_load_without_running_code(tmp_path):
    (tmp_path / "trap.pth").write_bytes(pickle.dumps(Trap(tmp_path / "sprung"), protocol=2))
    torch.save({"other": torch.zeros(1)}, tmp_path / "other.pth")
    for name, message in [("trap.pth", "not a file of plain"), ("other.pth", "not the weights")]:
        with pytest.raises(InputError, match=f"{name}: {message}"):
            PaperLearner(replace(PAPER, weights=tmp_path / name), ["a"], None)
    assert not (tmp_path / "sprung").exists()


def test_the_papers_detector_trains_from_a_file_and_detects(tmp_path):
    torch.manual_seed(0)
    published = {  # named as in COCO's file, which is older than today's modules
        re.sub(r"(_blocks\.\d|rpn\.head\.conv)(\.0)+", r"\1", name): value
        for name, value in fasterrcnn_resnet50_fpn(weights_backbone=None).state_dict().items()
    }
    assert {"rpn.head.conv.weight", "backbone.fpn.inner_blocks.0.bias"} < published.keys()
    for name in published:
        if name.endswith("bn3.weight"):  # random weights would overflow
            published[name] *= 0.1
    safetensors.torch.save_file(published, tmp_path / "coco.safetensors")
    recipe = replace(PAPER, weights=tmp_path / "coco.safetensors", pixels=64**2, epochs=1, crops=2)
    samples = drawn(8, "ab")
    path = fit_detector(samples, tmp_path / "paper.onnx", recipe)

    learner = PaperLearner(recipe, Detector(path).labels, path)
    first = [each["backbone.body.conv1.weight"] for each in (learner.state.state_dict(), published)]
    assert 0 < (first[0] - first[1]).abs().max() < 0.01  # from the file, and all layers learn
    picture = samples[0].picture
    with torch.no_grad():
        boxes, _, scores = learner.readable().eval()(torch.from_numpy(picture[None]))
    found = Detector(path).find(picture, 0.01)
    assert found[0].score == pytest.approx(scores[0].item(), abs=1e-3)
    assert found[0].box * (480, 270, 480, 270) == pytest.approx(boxes[0].numpy(), abs=0.5)

    learner.recipe, rates = PAPER, []
    for epoch in (0, 4, 5, 14):
        learner.step(epoch, 15)
        rates.append(learner.optimizer.param_groups[0]["lr"])
    assert rates == [0.005, 0.005, 0.0025, 0.00125]
