"""One operation that was saved in several files."""

import random
import shutil
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surgiskill
from making import boxes_at, dump, make_video, number_of, numbered, read_video, scene, write
from surgiskill import InputError, InputWarning, import_path, list_clips
from surgiskill.study import copies, jobs
from surgiskill.study.clips import get_clip
from surgiskill.study.pictures import read_frames
from surgiskill.study.recordings import get_recording, save_upload
from surgiskill.study.worker import run_next
from surgiskill.video.decode import Scan, read_pictures, read_timeline
from surgiskill.video.joints import run_on
from surgiskill.video.parts import group_parts, one_recording
from surgiskill.video.playback import write_playback
from surgiskill.video.probe import probe
from surgiskill.video.timeline import read_index


def make_parts(folder, names, frames=5):
    """Numbered frames that run on from each file to the next."""
    return [
        make_video(folder / name, [numbered(frames * i + j) for j in range(frames)])
        for i, name in enumerate(names)
    ]


def shown(study, clip):
    clip = get_clip(study, clip)
    return [number_of(rgb) for _, rgb in read_frames(study, clip.recording_id, list(clip.frames))]


def paths(text):
    return [Path(f"{name}.mp4") for name in text.split("|")]


@pytest.mark.parametrize(
    "names",
    [
        "op_part1|op_part2",
        "Op 7 (Part 1 of 2)|op 7 (part 2 of 2)",
        "case3.part00|case3.part01|case3.part02",
        "LapCholePart1|LapCholePart2",
        "GX010123|GX020123",
        "GOPR0123|GP010123",
        "VTS_01_1|VTS_01_2",
    ],
)
def test_names_that_say_they_are_parts_are_joined(names):
    assert group_parts(paths(names)[::-1]) == [paths(names)]


@pytest.mark.parametrize(
    "names",
    [
        "case_001|case_002",
        "pt1|pt2",
        "participant1|participant2",
        "counterpart1|counterpart2",
        "a_part1|b_part2",
        "a/op_part1|b/op_part2",
        "part1_trial1|part2_trial1",
        "GX010123|GX010124",
        "Suturing_B001_capture1|Suturing_B001_capture2",
    ],
)
def test_other_names_are_not(names):
    assert group_parts(paths(names)) == [[path] for path in paths(names)]
    with pytest.raises(InputError, match="add --join"):
        one_recording(paths(names), join=False)


@pytest.mark.parametrize(
    ("names", "fault"),
    [
        ("a_part1|a_part3", "part 2 is missing"),
        ("a_part2|a_part3", "part 1 is missing"),
        ("a_part01|a_part1", "part 1 is there twice"),
        ("a_part1of3|a_part2of3", "part 3 is missing"),
    ],
)
def test_an_incomplete_set_stays_apart_unless_asked(names, fault):
    with pytest.warns(InputWarning, match=f"{fault}, so each file"):
        assert len(group_parts(paths(names))) == 2
    with pytest.warns(InputWarning, match=f"{fault}; joined"):
        assert one_recording(paths(names)) == paths(names)


@given(
    st.sampled_from(["op_part{}", "ch1_video_{}", "2024-03-01_VID{:03}", "{}", "GX{:02}0007"]),
    st.integers(2, 30),
    st.integers(),
)
def test_files_are_joined_by_their_numbers_however_they_are_listed(pattern, count, seed):
    ordered = [Path(pattern.format(number) + ".mp4") for number in range(1, count + 1)]
    assert one_recording(random.Random(seed).sample(ordered, count)) == ordered


def test_names_with_no_order_stay_as_listed():
    for names in ("start|middle|end", "day1/clip_7|day2/clip_3"):
        assert one_recording(paths(names)) == paths(names)
        with pytest.raises(InputError, match="do not show their order"):
            one_recording(paths(names), listed=False)
    chapters = paths("GX010007|GX020007|GX010008")
    assert one_recording(sorted(chapters)) == chapters


def test_unlike_parts_play_as_one_video(tmp_path):
    def pictures(first, size=(320, 180)):
        return [numbered(first + i, *size) for i in range(10)]

    turned = [np.rot90(picture, -1) for picture in pictures(20)]
    fields = {"flags": "+ildct+ilme"}
    video = probe(
        [
            make_video(tmp_path / "a.mp4", pictures(0), options={"bf": "2"}),
            make_video(tmp_path / "b.avi", pictures(10, (640, 360)), codec="mpeg4", fps=50),
            make_video(tmp_path / "c.mp4", turned, rotation=90),
            make_video(tmp_path / "d.mpg", pictures(30), codec="mpeg2video", options=fields),
        ]
    )
    times = np.cumsum([0] + [0.04] * 10 + [0.02] * 10 + [0.04] * 19)
    timeline, scan = read_timeline(video), Scan(video)
    assert read_index(video) is None and video.interlaced
    assert timeline.times == pytest.approx(times) and timeline.duration_s == pytest.approx(1.4)
    seen = [(p.frame, p.time_s, number_of(p.to_rgb(320, 180))) for p in scan]
    assert seen == [(i, time_s, i) for i, time_s in enumerate(scan.timeline.times)]
    assert scan.timeline.times == pytest.approx(times)
    for known in (timeline, scan.timeline):
        picked = read_pictures(video, known, [9, 10, 29, 39])
        assert [number_of(p.to_rgb(320, 180)) for p in picked] == [9, 10, 29, 39]
    write_playback(video, timeline, range(5, 35), tmp_path / "copy.mp4")
    copy = read_video(tmp_path / "copy.mp4")
    assert [number_of(picture) for _, picture in copy] == list(range(5, 35))
    assert [time_s for time_s, _ in copy] == pytest.approx(times[5:35] - times[5], abs=1e-3)


def test_a_stream_split_between_keyframes_keeps_its_times(tmp_path):
    whole = make_video(tmp_path / "all.ts", frames=100, codec="mpeg2video", options={"g": "25"})
    content, parts = whole.read_bytes(), [tmp_path / "1.ts", tmp_path / "2.ts"]
    middle = len(content) * 2 // 5 // 188 * 188
    for part, own in zip(parts, [content[:middle], content[middle:]], strict=True):
        part.write_bytes(own)
    named = [shutil.copy(part, part.with_stem(f"part{part.stem}")) for part in parts]
    assert run_on(named)
    scan = Scan(probe(parts))
    seen = [(p.time_s, number_of(p.to_rgb(320, 180))) for p in scan]
    assert 75 < len(seen) < 100 and seen[-1] == (pytest.approx(3.96), 99)
    assert scan.timeline.times.tolist() == [time_s for time_s, _ in seen]
    assert scan.timeline.duration_s == pytest.approx(4)


def test_analyze_takes_the_parts_of_one_recording(tmp_path, cli):
    parts = make_parts(tmp_path, ["v10.mp4", "v9.mp4"], frames=10)
    boxes = write(tmp_path / "b.csv", boxes_at([(0.5, 0.5)] * 20))
    command = ["analyze", *parts, "--out", tmp_path / "out", "--detections", boxes, "--overlay"]
    assert "add --join" in cli(*command)[2]
    assert cli(*command, "--join")[0] == 0
    assert pd.read_csv(tmp_path / "out" / "tracks.csv")["frame"].tolist() == [0, 5, 10, 15]
    overlay = [number_of(picture) for _, picture in read_video(tmp_path / "out" / "overlay.mp4")]
    assert overlay == [*range(10, 20), *range(10)]
    status, output, _ = cli(*command, "--join", "--task", "knot_tying")
    assert status == 0 and "No score: its boxes do not come from the detector" in output


def test_a_folder_of_parts_is_one_recording(study, tmp_path, cli):
    parts = make_parts(tmp_path / "in", [f"op_part{i}of11.mp4" for i in range(1, 12)], frames=3)
    before = [part.read_bytes() for part in parts]
    status, output, _ = cli("import", tmp_path / "in", "--study", study.folder)
    assert status == 0 and "Added 1 video" in output and "9of11.mp4 + op_part10of" in output
    assert shown(study, "op") == list(range(33))
    held = dump(study)
    import_path(study, tmp_path / "in")
    assert dump(study) == held and [part.read_bytes() for part in parts] == before

    clip = surgiskill.cut_clip(study, 1, "joint", 1, 1.16)
    copies.make_playback(study, 1, clip.frames)
    copy = copies.copy_path(study, copies.find_playback(study, 1, clip.frames))
    assert [number_of(picture) for _, picture in read_video(copy)] == [25, 26, 27, 28]

    boxes = write(tmp_path / "b.csv", "source,frame,label,x1,y1,x2,y2\nop,31,hook,1,1,50,50")
    import_path(study, boxes)
    surgiskill.export_annotations(study, tmp_path / "coco", "coco")
    (exported,) = (tmp_path / "coco").rglob("*frame_000031.jpg")
    assert number_of(read_video(exported)[0][1]) == 31

    moved = (tmp_path / "in").rename(tmp_path / "moved")
    with pytest.raises(InputError, match=r"op_part1of11\.mp4: has moved"):
        get_recording(study, 1).check_file()
    assert import_path(study, moved).recordings == 0
    get_recording(study, 1).check_file()
    make_video(moved / "op_part4of11.mp4", frames=2)
    with pytest.raises(InputError, match=r"op_part4of11\.mp4: has changed"):
        get_recording(study, 1).check_file()


def test_a_recorders_names_are_joined_on_request(study, tmp_path, cli):
    folder = tmp_path / "in"
    make_parts(folder / "case 5", ["ch1_video_9.mp4", "ch1_video_10.mp4"])
    make_parts(folder / "unclear", ["start.mp4", "end.mp4"], frames=4)
    status, _, errors = cli("import", folder, "--study", study.folder, "--join")
    assert status == 1 and "end.mp4 to start.mp4: their names do not show their order" in errors
    listed = [folder / "unclear" / name for name in ("start.mp4", "end.mp4")]
    assert cli("import", *listed, "--study", study.folder, "--join")[0] == 0
    assert list_clips(study)["clip"].tolist() == ["case 5", "start"]
    assert (shown(study, "case 5"), shown(study, "start")) == (list(range(10)), list(range(8)))


def test_parts_that_were_imported_apart_stay_apart(study, tmp_path):
    make_parts(tmp_path / "in", ["op_part1.mp4", "op_part2.mp4"])
    assert import_path(study, tmp_path / "in", join=False).recordings == 2
    with pytest.warns(InputWarning, match="stay apart"):
        assert import_path(study, tmp_path / "in").recordings == 0
    manifest = write(tmp_path / "in" / "m.csv", "file\nop_part1.mp4\nop_part2.mp4")
    assert import_path(study, manifest).clips == 0
    assert import_path(study, tmp_path / "in", join=True).recordings == 1


def test_a_part_that_does_not_fit_is_named_and_nothing_is_stored(study, tmp_path):
    first, second = make_parts(tmp_path / "in", ["op_part1.mp4", "op_part2.mp4"])
    held = dump(study)
    for spoil, cause in [
        (lambda: make_video(second, [numbered(0, 320, 240)]), "320×240, another shape"),
        (lambda: write(second, "text"), "not a video"),
        (lambda: shutil.copy(first, second), "is a copy of op_part1.mp4"),
    ]:
        spoil()
        (problem,) = import_path(study, tmp_path / "in").problems
        assert problem.startswith("op_part2.mp4") and cause in problem and "--no-join" in problem
    assert dump(study) == held


@pytest.mark.parametrize(
    ("rows", "name"),
    [
        ("in/op_part1.mp4 + in/op_part2.mp4,A", "op"),
        ('"in\\op_part1.mp4;in\\op_part2.mp4",A', "op"),
        ("in/op_part*.mp4,A", "op"),
        ("in,A", "in"),
        ("in/op_part2.mp4,A\nin/op_part1.mp4,A", "op"),
    ],
)
def test_a_manifest_gives_parts_in_several_ways(study, tmp_path, rows, name):
    make_parts(tmp_path / "in", ["op_part1.mp4", "op_part2.mp4"])
    manifest = write(tmp_path / "m.csv", f"file,surgeon\n{rows}")
    assert [import_path(study, manifest).clips for _ in range(2)] == [1, 0]
    assert shown(study, name) == list(range(10))


def test_a_manifests_rows_are_otherwise_clips_of_their_own(study, tmp_path):
    make_parts(tmp_path, ["a_part1.mp4", "a_part2.mp4", "v1.mp4", "v2.mp4"])
    rows = "a_part1.mp4,x,3\na_part2.mp4,x,4\nv1.mp4,y,\nv2.mp4,y,"
    manifest = write(tmp_path / "m.csv", f"file,operation,score\n{rows}")
    assert import_path(study, manifest).recordings == 4
    other = surgiskill.Study(tmp_path / "other", create=True)
    assert import_path(other, manifest, join=True).recordings == 3
    assert shown(other, "v1") == list(range(10, 20))
    rows = "v2.mp4 + v1.mp4,back,0.12,0.28\nv1.mp4 + gone.mp4,lost,,"
    result = import_path(study, write(manifest, f"file,clip,start_s,end_s\n{rows}"))
    assert result.problems == ["gone.mp4: there is no such file."]
    assert shown(study, "back") == [18, 19, 10, 11]
    make_parts(tmp_path, ["part1.mp4", "part2.mp4", "part3.mp4"], frames=2)
    rows = "part1.mp4,3\npart2.mp4,3\npart3.mp4,4"
    assert import_path(study, write(manifest, f"file,score\n{rows}")).ratings == 3


def moving(path, start, made=None):
    """An instrument that moves slowly over one background, as on a bench."""
    make_video(path, [scene(start + 0.002 * i)[0] for i in range(20)])
    if made:  # in a MOV's header, as seconds from 1904
        content = bytearray(path.read_bytes())
        struct.pack_into(">I", content, content.rindex(b"mvhd") + 8, 3_800_000_000 + made)
        path.write_bytes(content)
    return path


@pytest.mark.parametrize("name", ["part", "knots_part"])
def test_participants_are_not_taken_for_parts(study, tmp_path, name):
    folder = tmp_path / "in"
    for number, start in enumerate([0.2, 0.7], 1):
        moving(folder / f"{name}{number}.mp4", start)
    manifest = write(folder / "m.csv", f"file\n{name}1.mp4\n{name}2.mp4")
    for path in (folder, manifest):
        other = surgiskill.Study(tmp_path / f"of {path.name}", create=True)
        with pytest.warns(InputWarning, match=f"{name}2.mp4: neither its picture nor its clock"):
            assert import_path(other, path).recordings == 2
    assert import_path(study, folder, join=True).recordings == 1
    assert [import_path(study, path).recordings for path in (folder, manifest)] == [0, 0]


@pytest.mark.filterwarnings("ignore::surgiskill.InputWarning")
def test_parts_run_on_by_their_picture_or_their_clock(tmp_path):
    first, second = moving(tmp_path / "part1.mp4", 0.2, made=1), tmp_path / "part2.mp4"
    assert run_on([first, moving(second, 0.24)])
    assert run_on([first, moving(second, 0.7, made=2)])
    assert not run_on([first, moving(second, 0.7, made=600)])
    assert not run_on([first, moving(second, 0.7, made=1)])  # exported together
    for path in (first, second):
        make_video(path, [np.zeros((48, 64, 3), np.uint8)] * 9)
    assert not run_on([first, second])


def test_uploaded_parts_are_joined_and_kept(study, tmp_path):
    uploads = []
    for part in make_parts(tmp_path, ["op_part1.mp4", "op_part2.mp4"])[::-1]:
        with part.open("rb") as content:
            uploads.append(str(save_upload(study, part.name, content)))
    jobs.submit(study, "import", "Importing", paths=uploads)
    run_next(study)
    moved = surgiskill.Study(study.folder.rename(tmp_path / "moved"))
    assert shown(moved, "op") == list(range(10))
