import json
import subprocess
import sys

import cv2
import pandas as pd
import pytest

import surgiskill
from making import boxes_at, read_video, scene, write


def test_detect_on_pictures(tmp_path, cli):
    cv2.imwrite(str(tmp_path / "one.PNG"), scene(0.4)[0][..., ::-1])
    write(tmp_path / "broken.jpg", "text")
    status, _, errors = cli("detect", tmp_path, "--out", tmp_path / "boxes.csv")
    boxes = pd.read_csv(tmp_path / "boxes.csv")
    assert (status, errors) == (0, "Warning: broken.jpg: not a picture that can be read.\n")
    assert ",".join(boxes) == "source,frame,label,score,x1,y1,x2,y2"
    assert boxes.iloc[0, :3].tolist() == ["one", 0, "clipper"]
    assert boxes.iloc[0, 4:].tolist() == pytest.approx(scene(0.4)[1], abs=12)
    cli("detect", tmp_path / "one.PNG", "--out", tmp_path / "more.csv", "--min-score", 0.001)
    assert len(pd.read_csv(tmp_path / "more.csv")) > len(boxes)


def test_analyze_gives_the_studys_own_score(demo, tmp_path, cli):
    video, out = demo.folder / "simulated" / "sim_A4.mp4", tmp_path / "out"
    status, output, _ = cli("analyze", video, "--out", out, "--overlay", "--study", demo.folder)
    assert status == 0 and "90% interval" in output and "Simulated" in output
    assert "The study has this recording" in output
    expected = surgiskill.score_clips(demo).set_index("clip").loc["sim_A4"]
    score = json.loads((out / "score.json").read_text())
    assert [score[key] for key in ("score", "low", "high")] == pytest.approx(
        expected[["score", "low", "high"]].tolist(), abs=0.006
    )
    header = (out / "tracks.csv").read_text().splitlines()[0]
    assert header.startswith("frame,time_s,track_id,label,score,x1,y1,x2,y2")
    assert {"clipper", "grasper"} <= set(json.loads((out / "features.json").read_text()))
    assert len(read_video(out / "overlay.mp4")) == len(read_video(video))

    assert (
        "No score: the model's features are taken at 5 Hz"
        in cli("analyze", video, "--out", out, "--rate", 10, "--study", demo.folder)[1]
    )
    assert json.loads((out / "score.json").read_text())["score"] is None
    cli("analyze", video, "--out", out)
    written = {"camera.csv", "features.json", "quality.json", "tracks.csv"}
    assert {path.name for path in out.iterdir()} == written


def test_evaluate_fit_and_score(demo, tmp_path, cli):
    study, out = ("--study", demo.folder), tmp_path / "p.csv"
    status, output, _ = cli(
        "evaluate", *study, "--task", "Clip application", "--source", "video", "--out", out
    )
    assert status == 0
    assert all(
        word in output for word in ("constant", "duration", "Accuracy ±1", "rho", "Simulated")
    )
    predictions = pd.read_csv(out)
    assert list(predictions)[:5] == ["clip", "surgeon", "fold", "truth", "predicted"]
    assert predictions["simulated"].all() and predictions["fold"].nunique() == 10
    assert "coefficient" in cli("fit", *study, "--model", "paper", "--source", "video")[1]
    assert cli("score", *study, "--out", out)[0] == 0
    assert pd.read_csv(out)[["score", "low", "high"]].notna().all(axis=None)


def test_without_ratings_there_is_no_score(study, video, tmp_path, cli):
    cli("import", video, "--study", study.folder)
    status, _, errors = cli("fit", "--study", study.folder)
    assert status == 1 and "clip, rater and score" in errors
    status, output, _ = cli("analyze", video, "--out", tmp_path / "o", "--study", study.folder)
    assert status == 0 and "No score" in output


def test_bad_input_is_one_line(tmp_path, video, cli):
    late = write(tmp_path / "late.csv", boxes_at([(0.5, 0.5)], [100]))
    out = ("--out", tmp_path / "out")
    for arguments, message in [
        (("analyze", late, *out), "late.csv: not a video"),
        (("analyze", video, *out, "--detections", late), "late.csv: has frame 100"),
        (("analyze", video, *out, "--rate", 0), "rate must be above 0"),
        (("analyze", video, "--out", late), "late.csv"),
        (("detect", video, *out, "--model", late), "late.csv: not a detector"),
        (("detect", video, "--out", video), "is the input"),
        (("evaluate", "--study", tmp_path / "typo", *out), "typo: not a study"),
    ]:
        status, _, errors = cli(*arguments)
        (line,) = errors.splitlines()
        assert status == 1 and message in line
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("surgiskill.cli", "numpy pandas streamlit"),
        ("surgiskill.pipeline", "torch streamlit"),
        ("surgiskill.ui.routes, surgiskill.ui.launch", "torch trackpy sklearn onnxruntime"),
    ],
)
def test_heavy_libraries_stay_off_the_import_path(module, absent):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(loaded) & set(absent.split())
