import numpy as np
import pandas as pd
import pytest

import surgiskill
from making import dot, dump, make_video, write, write_signal
from surgiskill import InputError, InputWarning, Signal, get_signal, import_path, read_signal
from surgiskill.formats.gestures import read_gestures
from surgiskill.study.annotation.sheets import own_sheets
from surgiskill.study.people import add_person
from surgiskill.study.signals import find_offset

CLEAN = [[1.5, -2], [2.5, 0], [4, 1]]


@pytest.mark.parametrize(
    "text",
    [
        "time_s,a,b\n0,1.5,-2\n0.1,2.5,0\n0.2,4,1\n",
        "\ufeffTrial 1;;\r\n\r\nTime (ms);A;B\r\nms;mm;mm\r\n"
        "0;1,5;-2\r\n100;2,5;0\r\n;;\r\n200;4;1\r\n",
        ",t,a,b,\n0,5,1.5,-2,\n1,5.1,2.5,0,\n2,5.2,4,1,\n",
        "time   a   b\n 0.0  1.5  -2\n 0.1  2.5  0\n 0.2  4e0  1",
        "t,a,b\n0 s,1.5,(2)\n0.1 s,2.5,0\n0.2 s,4,1",
        "timestamp\ta\tb\n"
        + "".join(f"2024-02-03 10:00:00.{i}\t{a}\t{b}\n" for i, (a, b) in enumerate(CLEAN)),
    ],
)
def test_signals_as_people_save_them(tmp_path, text):
    signal = read_signal(write(tmp_path / "s.csv", text))
    assert (signal.values.tolist(), signal.channels, signal.hz) == (CLEAN, ["a", "b"], 10)


def test_short_dropouts_are_filled(tmp_path):
    text = "time_s,a,b\n0,0,0\n0.1,,1\n0.2,2,NaN\n0.3,3,3\n0.6,6,6\n0.7,7,7"
    with pytest.warns(InputWarning, match="dropouts in a, b"):
        signal = read_signal(write(tmp_path / "s.csv", text))
    assert signal.values.T.tolist() == [list(range(8))] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n1,2\n3,4", "give its rate"),
        ("time,a\n0,1\n10,2\n20,3", "has no unit"),
        (
            "t,x,hand\n" + "".join(f"{i // 2 / 10},{i},{'lr'[i % 2]}\n" for i in range(60)),
            "by hand",
        ),
        ("t,a\n0,1\n0.1,2\n0.05,3", "line 4: t goes back"),
        ("t,a,b\n0,1,1\n0.1,2,2\n0.2,3,x3", "line 4: b 'x3' is not a number"),
        ("t,a\n0,1\n0.1,2\n0.2,inf", "line 4: a is infinite"),
        ("t,a\n0,1\n0.1,2\n0.2,2\n9,3", "line 5: over 2 s are missing"),
        (
            "t,a,b\n" + "".join(f"{i / 2},1,{i if i < 3 else ''}\n" for i in range(9)),
            "b drops out for 3.0 s",
        ),
    ],
)
def test_mistakes_in_signals_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"^s.csv.*{message}"):
        read_signal(write(tmp_path / "s.csv", text))


@pytest.mark.parametrize(
    "text",
    [
        "11 20 G1 \r\n21 40 G3 \r\n\r\n",
        "Gestures\nGesture;Start frame;End frame\ng3;20;40\nG01;10;19",
        "start_s,end_s,gesture\n1,2,1\n0:02,4,G3",
    ],
)
def test_gestures_as_people_save_them(tmp_path, text):
    assert read_gestures(write(tmp_path / "g.txt", text), 10).values.tolist() == [
        [1, 2, "G1"],
        [2, 4, "G3"],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 20 G1\n10 30 G2", "line 1: .* overlaps"),
        ("1 20 G1\n21 G2", "line 2"),
        ("start,end,gesture\n1,2,a", "no unit"),
    ],
)
def test_mistakes_in_gestures_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_gestures(write(tmp_path / "g.txt", text), 10)


@pytest.fixture
def jigsaws(tmp_path):
    """Made-up numbers in the published layout, with its quirks."""
    task, rng = tmp_path / "JIGSAWS" / "Knot_Tying", np.random.default_rng(0)
    for name in ("kinematics/AllGestures", "transcriptions"):
        (task / name).mkdir(parents=True)
    for trial, frames in {"B001": 60, "B002": 150, "B003": 60, "H002": 0}.items():
        path = task / "kinematics" / "AllGestures" / f"Knot_Tying_{trial}.txt"
        np.savetxt(path, rng.normal(size=(frames, 76)), "%15.8f", newline="\r\n")
    lines = [f"Knot_Tying_{t}\t\tN\t13\t\t3\t2\t1\t2\t2\t3\r\n" for t in ("B001", "B002", "G001")]
    write(task / "meta_file_Knot_Tying.txt", "".join(lines) + "\r\n")
    write(task / "transcriptions" / "Knot_Tying_B001.txt", "1 30 G12 \r\n31 50 G13 \r\n")
    return task


def test_jigsaws_as_published_and_its_videos_later(study, jigsaws, cli):
    status, output, notes = cli("import", jigsaws.parent, "--study", study.folder)
    assert (status, output) == (0, "Added 0 videos, 2 signals, 2 clips and 14 ratings.\n")
    assert all(
        n in notes for n in ("B003: skipped, as it has no score", "H002: skipped", "G001: has no")
    )
    for name, frames in {"B001_capture1": 64, "B001_capture2": 65, "B002_capture2": 90}.items():
        make_video(
            jigsaws / "video" / f"Knot_Tying_{name}.avi", frames=frames, fps=30, codec="mpeg4"
        )
    person = add_person(study, "Ann")
    surgiskill.create_batch(study, "Gestures", ["Ann"], kind="ranges", shared=0)
    assert {len(sheet.frames) for sheet in own_sheets(study, person)} == {60, 150}
    notes = cli("import", jigsaws, "--study", study.folder)[2]
    assert {len(sheet.frames) for sheet in own_sheets(study, person)} == {64, 90}
    assert "B002.txt: lasts 5.0 s, and its video 3.0 s" in notes and "B001" not in notes
    clips = surgiskill.list_clips(study)
    assert (
        clips[["task", "surgeon", "level"]].values.tolist() == [["knot_tying", "B", "novice"]] * 2
    )
    assert (clips["duration_s"] * 30).round().tolist() == [64, 90]
    signal = get_signal(study, "Knot_Tying_B002")
    assert (signal.values.shape, signal.channels[38]) == ((150, 76), "slave_left_x")
    assert surgiskill.get_gestures(study, "Knot_Tying_B001").iloc[0].tolist() == [0, 1, "G12"]
    held = dump(study)
    cli("import", jigsaws.parent, "--study", study.folder)
    assert dump(study) == held
    status, output, _ = cli(
        "score",
        jigsaws / "kinematics" / "AllGestures" / "Knot_Tying_B002.txt",
        "--task",
        "knot_tying",
    )
    assert status == 1 and not output  # noise is nothing like a trial


def test_a_lag_is_found_and_an_offset_can_be_set(study, tmp_path):
    rng = np.random.default_rng(0)
    x = 160 + np.repeat(rng.uniform(-4, 4, 44) * rng.integers(0, 2, 44), 15).cumsum() / 2
    make_video(tmp_path / "v.mp4", [dot(each, 90, radius=30) for each in x[:600]], fps=30)
    write_signal(
        tmp_path / "s.csv", Signal(np.column_stack([x, np.arange(660)])[45:645], ["x", "n"], 30)
    )
    manifest = write(
        tmp_path / "m.csv", "file,signals,hz,clip,start_s,end_s\nv.mp4,s.csv,30,part,5,8"
    )
    with pytest.warns(InputWarning, match=r"seems to start at 1\.[45]\d s"):
        import_path(study, manifest)
    assert get_signal(study, "part").values[0, 1] == 195
    surgiskill.set_offset(study, "part", round(find_offset(study, "part"), 1))
    assert get_signal(study, "part").values[[0, -1], 1].tolist() == [150, 239]


def test_a_mistake_in_a_manifest_leaves_no_signal_behind(study, tmp_path):
    write(tmp_path / "s.csv", pd.DataFrame(CLEAN, columns=["a", "b"]))
    held = dump(study)
    with pytest.raises(InputError, match="line 2"):
        import_path(study, write(tmp_path / "m.csv", "file,hz,score\ns.csv,10,55"))
    assert dump(study) == held and not list(study.folder.glob("signals/*"))
    result = import_path(study, write(tmp_path / "m.csv", "file,hz\ns.csv,10\ngone.csv,10"))
    assert (result.clips, result.problems) == (1, ["gone.csv: there is no such file."])


def test_a_bluetooth_sensors_packets_counters_and_text(tmp_path):
    rows = [f"{i},{i // 4 * 40_000 + i % 4 * 500},{i % 7},Probe 1,,walk" for i in range(600)]
    text = "\n".join(["PacketCounter,Time (µs),ax,port,marker,task", *rows])
    with pytest.warns(InputWarning, match="port, marker, task"):
        signal = read_signal(path := write(tmp_path / "s.csv", text))
        with pytest.raises(InputError, match="not 30"):
            read_signal(path, 30)
    assert (signal.channels, len(signal.values), round(signal.hz)) == (["ax"], 600, 100)


def test_rows_that_were_lost_whole_keep_their_time(tmp_path):
    text = "a;b\n0;0\n\n1;1\n" + ";\n" * 5 + "7;7\n" + ";\n" * 9
    with pytest.warns(InputWarning, match="dropouts"):
        assert read_signal(write(tmp_path / "s.csv", text), 10).values[:, 0].tolist() == [*range(8)]


@pytest.mark.parametrize(
    ("channels", "hands"),
    [
        ("left_forceps_x left_forceps_y hand_r_x hand_r_y", ["left_forceps", "hand_r"]),
        ("x1 y1 x_left y_left posx posy x y", ["1", "left", "pos", "tool"]),
        ("ax ay left_gx left_gy acc_x acc_y force_x force_y q_w q_x q_y", []),
    ],
)
def test_which_channels_are_positions(channels, hands):
    assert list(Signal(np.zeros((2, 11)), channels.split(), 30).paths()) == hands
