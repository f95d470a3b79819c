"""What is hidden from raters: finding it, painting over it, and a researcher's corrections."""

import io
import re

import av
import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import expect

import surgiskill
from browsing import clip_on_screen, drag, go, point, press, serving, wait_for
from making import dump, make_video, number_of, read_video, scene, write
from surgiskill import InputError, create_round, import_path, invite
from surgiskill.hiding import Seen, draw_mask
from surgiskill.study import copies, jobs
from surgiskill.study.clips import get_clip
from surgiskill.study.exchange.exporting import export_path
from surgiskill.study.privacy import masks
from surgiskill.study.privacy.mask_review import (
    clear_mask,
    confirm_mask,
    get_mask,
    list_masks,
    mask_version,
    reset_mask,
)
from surgiskill.study.worker import run_next
from surgiskill.video.covers import Covers, make_mask
from surgiskill.video.decode import read_timeline
from surgiskill.video.playback import write_playback
from surgiskill.video.probe import probe
from surgiskill.video.timeline import steady_timeline

NAME = "Quaxwell"
WHOLE = [np.nan] * 4
ROOM = np.full((270, 480, 3), (70, 110, 150), np.uint8)


def letter(picture, text, x, y, size=15):
    """The picture with the text, and the rows and columns that hold its ink."""
    image, font = Image.fromarray(picture), ImageFont.load_default(size)
    ImageDraw.Draw(image).text((x, y), text, "white", font)
    x1, y1, x2, y2 = map(int, font.getbbox(text))
    return np.array(image), np.s_[y + y1 : y + y2, x + x1 : x + x2]


def is_blank(part):
    return np.ptp(part.reshape(-1, 3), axis=0).max() < 12


def named_pictures():
    """At 5 fps: a title card, the room, a caption for 2 s, and all along a name and a clock."""
    for frame in range(60):
        picture = ROOM if frame < 10 else scene(0.4 + frame / 300)[0]
        texts = [(f"{NAME.upper()}, Z. 0412", 6, 4), (f"10:42:{frame:02}", 410, 250, 12)]
        texts += [(NAME, 90, 90, 60)] * (frame < 5) + [(f"Dr {NAME}", 30, 200)] * (40 <= frame < 50)
        places = []
        for text in texts:
            picture, place = letter(picture, *text)
            places.append(place)
        yield picture, places


def add_name_everywhere(source, path):
    """In tags, in the samples of a sound, and in closed captions inside the picture stream."""
    pairs = b"".join(b"\xfc" + NAME[i : i + 2].encode() for i in range(0, len(NAME), 2))
    caption = b"\xb5\x00\x31GA94\x03" + bytes([0x40 + len(pairs) // 3, 0xFF]) + pairs + b"\xff"
    unit = bytes([6, 4, len(caption)]) + caption + b"\x80"
    with av.open(source) as plain, av.open(path, "w") as file:
        stream = file.add_stream_from_template(plain.streams.video[0])
        sound = file.add_stream("pcm_u8", rate=8000, layout="mono")
        file.metadata["title"] = stream.metadata["handler_name"] = NAME
        for packet in filter(lambda each: each.size, plain.demux()):
            longer = av.Packet(len(unit).to_bytes(4) + unit + bytes(packet))
            for name in ("pts", "dts", "duration", "time_base", "is_keyframe"):
                setattr(longer, name, getattr(packet, name))
            longer.stream = stream
            file.mux(longer)
        samples = np.frombuffer(NAME.encode() * 1000, np.uint8)[None]
        frame = av.AudioFrame.from_ndarray(samples, "u8", "mono")
        frame.sample_rate, frame.pts = 8000, 0
        file.mux(sound.encode(frame) + sound.encode())
    return path


def has_captions(file):
    with av.open(file) as video:
        return any("A53_CC" in frame.side_data for frame in video.decode(video=0))


def test_a_name_in_file_name_metadata_audio_and_picture_reaches_no_rater(
    study, tmp_path, open_page
):
    pictures, places = zip(*named_pictures(), strict=True)
    plain = make_video(tmp_path / "plain.mp4", pictures, fps=5)
    source = add_name_everywhere(plain, tmp_path / f"{NAME}.mov")
    assert has_captions(source) and source.read_bytes().count(NAME.encode()) > 1000
    import_path(study, source)
    invite(study, "Ann")
    create_round(study, "First", ["Ann"], per_clip=1)
    sent, videos = [], []

    def keep(route):
        reply = route.fetch()
        sent.append(f"{reply.url} {reply.headers}".encode() + reply.body())
        if reply.headers.get("content-type") == "video/mp4":
            videos.append(reply)
        route.fulfill(response=reply)

    def hear(data):
        sent.append(data if isinstance(data, bytes) else data.encode())

    with serving(study) as (_, address, link):
        rater = open_page()
        rater.route(re.compile("/(api|media)/"), keep)
        rater.on("websocket", lambda socket: socket.on("framereceived", hear))
        rater.on("response", lambda reply: hear(f"{reply.url} {reply.headers}"))
        rater.goto(invite(study, "Ann"))
        clip_on_screen(rater, 1)
        hear(rater.content())
        assert not [each for each in sent if NAME.lower().encode() in each.lower()]
        content, url = videos[0].body(), videos[0].url
        with av.open(io.BytesIO(content)) as file:
            assert [stream.type for stream in file.streams] == ["video"]
            shown = [frame.to_ndarray(format="rgb24") for frame in file.decode()]
        assert len(shown) == 60 and not has_captions(io.BytesIO(content))
        for picture, original, inked in zip(shown[10:], pictures[10:], places[10:], strict=True):
            assert all(is_blank(picture[p]) and not is_blank(original[p]) for p in inked)
        assert all(np.abs(picture[:120] - 64.0).max() < 8 for picture in shown[:10])
        # What is to be rated is still there, and the caption's place while it has none.
        for frame in (25, 59):
            assert np.abs(shown[frame][40:240] - pictures[frame][40:240].astype(int)).mean() < 4
        rater.unroute_all(behavior="ignoreErrors")
        old = copies.copy_path(study, copies.find_playback(study, 1, range(60)))

        owner = open_page()
        owner.goto(link)
        go(owner, "Masks")
        expect(owner.get_by_text("Nobody has confirmed it yet")).to_be_visible()
        press(owner, "Next change")
        first = get_mask(study, 1)[["start_frame", "end_frame"]].stack().loc[lambda x: x > 0].min()
        expect(owner.get_by_test_id("stSliderThumbValue")).to_have_text(str(first))
        expect(owner.get_by_role("button", name="Previous change")).to_be_enabled()
        area = ".js-plotly-plot .nsewdrag >> nth=0"
        drag(owner, point(owner, area, 0.6, 0.4), point(owner, area, 0.8, 0.6))
        expect(owner.get_by_text("Your changes apply once you confirm them")).to_be_visible()
        assert old.exists()
        press(owner, "Confirm the mask")
        expect(owner.get_by_text("Confirmed by")).to_be_visible()
        added = get_mask(study, 1).query("reason == 'added'").iloc[0, :6].tolist()
        assert added == pytest.approx([0, 60, 288, 108, 384, 162], abs=3) and not old.exists()
        wait_for(lambda: copies.find_playback(study, 1, range(60)))
        (tmp_path / "again.mp4").write_bytes(rater.request.get(url).body())
        again = read_video(tmp_path / "again.mp4")
        assert is_blank(again[30][1][112:158, 292:380]) and not is_blank(
            shown[30][112:158, 292:380]
        )
        copies.make_playback(study, 1, range(60), masked=False)
        plain_id = copies.find_playback(study, 1, range(60), masked=False)
        assert not rater.request.get(f"{address}/api/videos/{plain_id}").ok


@pytest.mark.parametrize("options", [{}, {"rotation": 90}, {"pixel_aspect": 2}])
def test_covers_land_on_their_frames_and_place(tmp_path, options):
    video = probe(make_video(tmp_path / "case.mp4", frames=20, **options))
    width, height = video.width, video.height
    mask = make_mask([(6, 9, 0, 0, width / 2, height / 2, ""), (12, 14, *WHOLE, "")])
    for name, covers in (("plain", None), ("masked", mask)):
        write_playback(video, read_timeline(video), range(5, 20), tmp_path / name, mask=covers)
    pairs = zip(read_video(tmp_path / "plain"), read_video(tmp_path / "masked"), strict=True)
    for frame, ((time_s, plain), (same_s, masked)) in enumerate(pairs, 5):
        assert time_s == same_s
        assert is_blank(masked[: height // 3, : width // 2]) >= (frame in (6, 7, 8, 12, 13))
        assert (np.abs(masked - 1.0 * plain).mean() < 2) == (frame not in (6, 7, 8, 12, 13))
        is_kept = np.abs(masked - 1.0 * plain)[height // 2 + 8 :].mean() < 2
        assert is_kept == (frame not in (12, 13))


@given(st.lists(st.booleans(), min_size=2, max_size=40), st.booleans())
def test_whatever_a_sample_shows_is_hidden_up_to_the_samples_beside_it(marks, is_text):
    line, nothing = np.array([[0.1, 0.1, 0.3, 0.15, 0.99]]), np.zeros((0, 5))
    seen = [
        Seen(5 * i, line if marked and is_text else nothing, 0.9 * (is_text or not marked))
        for i, marked in enumerate(marks)
    ]
    frames = range(5 * len(marks) - 4)
    mask = draw_mask(seen, steady_timeline(len(frames), 10), frames, (400, 200), lambda: True)
    assert mask.empty != any(marks) and mask["end_frame"].between(1, len(frames)).all()
    for i in np.flatnonzero(marks):
        for frame in set(range(5 * i - 4, 5 * i + 5)) & set(frames):
            (box,) = Covers(mask).on(frame)
            assert (box * [1, 1, -1, -1] <= [40, 20, -120, -30]).all() == is_text


def test_a_faint_smear_over_a_caption_does_not_grow_its_cover():
    caption, smear = [0.4, 0.91, 0.58, 0.97, 1], [0.35, 0.2, 0.62, 1, 0.6]
    seen = [Seen(5 * i, np.array([caption] + [smear] * (i == 2)), 0.9) for i in range(6)]
    mask = draw_mask(seen, steady_timeline(26, 10), range(26), (480, 270), lambda: True)
    assert 230 < mask["y1"].item() < 0.91 * 270


def test_a_long_video_is_searched_in_pieces_as_they_are_needed(study, tmp_path):
    """One frame a second: 25 in the room, and 45 inside under a name."""
    inside, place = letter(scene(0.5)[0], NAME, 380, 8)
    import_path(study, make_video(tmp_path / "long.mp4", [ROOM] * 25 + [inside] * 45, fps=1))
    assert copies.find_playback(study, 1, range(3)) is None
    copies.make_playback(study, 1, range(3))
    first = copies.find_playback(study, 1, range(3))
    assert list_masks(study).loc[1, ["state", "searched"]].tolist() == ["to confirm", 20 / 70]
    assert is_blank(read_video(copies.copy_path(study, first))[0][1][:100])
    confirm_mask(study, "long")
    ((_, picture),) = masks.read_masked_frames(study, 1, [30])
    assert is_blank(picture[place]) and list_masks(study).loc[1, "state"] == "to confirm"
    spans = get_mask(study, "long")[["start_frame", "end_frame", "reason"]].to_numpy().tolist()
    assert spans == [[0, 25, "outside the body"], [24, 70, "text"]]
    assert copies.find_playback(study, 1, range(3)) == first


def test_a_bench_stays_whole_and_shares_its_copy(study, video):
    import_path(study, video)
    copies.make_playback(study, 1, range(100))
    copy = copies.find_playback(study, 1, range(100))
    assert get_mask(study, 1).empty and copy == copies.find_playback(
        study, 1, range(100), masked=False
    )
    confirm_mask(study, 1, make_mask([(10, 20, *WHOLE, "")]))
    assert copies.find_playback(study, 1, range(100)) is None
    copies.make_playback(study, 1, range(100))
    shown = read_video(copies.copy_path(study, copies.find_playback(study, 1, range(100))))
    assert [number_of(picture) for _, picture in shown] == [*range(10), *[0] * 10, *range(20, 100)]


def test_a_copy_is_not_kept_if_its_mask_changes_while_it_is_written(study, video):
    import_path(study, video)
    confirm_mask(study, 1, make_mask([(0, 5, *WHOLE, "")]))
    get_mask(study, 1)
    changes = [make_mask([(0, 9, *WHOLE, "")])]

    def meanwhile(_):
        if changes:
            confirm_mask(study, 1, changes.pop())

    copies.make_playback(study, 1, range(12), meanwhile)
    (file,) = (study.folder / copies.COPIES).iterdir()
    assert [number_of(picture) for _, picture in read_video(file)] == [*[0] * 9, 9, 10, 11]


def test_stills_exports_and_overlays_are_masked(study, tmp_path):
    named, place = letter(scene(0.5)[0], f"{NAME} 0412", 10, 240)
    (tmp_path / "stills").mkdir()
    for name, picture in {"a": named, "b": scene(0.6)[0], "c": ROOM}.items():
        cv2.imwrite(tmp_path / "stills" / f"{name}.png", np.flip(picture, 2))
    import_path(study, tmp_path / "stills")
    a, b, c = (picture for _, picture in masks.read_masked_frames(study, 1, range(3)))
    assert is_blank(a[place]) and (b == scene(0.6)[0]).all() and (c[0, 0] == 64).all()

    import_path(study, make_video(tmp_path / "case.mp4", [named] * 5))
    write(tmp_path / "boxes.csv", "source,frame,label,x1,y1,x2,y2\ncase,2,hook,1,1,9,9")
    import_path(study, tmp_path / "boxes.csv")
    surgiskill.export_annotations(study, tmp_path / "out", "coco")
    (exported,) = (tmp_path / "out").rglob("*.jpg")
    assert is_blank(cv2.imread(exported)[place])

    surgiskill.analyze_clips(study)
    copies.make_overlay(study, (clip := get_clip(study, "case")).id)
    overlay = copies.copy_path(study, copies.find_overlay(study, clip))
    assert is_blank(read_video(overlay)[2][1][place])
    clear_mask(study, "case")
    assert not overlay.exists() and get_mask(study, "case").empty
    reset_mask(study, "case")
    assert get_mask(study, "case")["reason"].tolist() == ["text"]
    surgiskill.export_annotations(study, stored := export_path(study, "coco"), "coco")
    surgiskill.confirm_mask(study, "case")
    assert stored.exists()
    surgiskill.confirm_mask(study, "case", get_mask(study, "case").assign(y1=0))
    assert not stored.exists()


def test_searching_all_recordings_goes_on_past_one_that_is_gone(study, video, tmp_path):
    gone = make_video(tmp_path / "a_gone.mp4", frames=10)
    import_path(study, [gone, video])
    gone.unlink()
    jobs.submit(study, "masks", "Searching")
    assert run_next(study, ["masks"])
    assert list_masks(study)["searched"].tolist() == [0, 1]
    assert "a_gone.mp4: has moved or gone" in jobs.last_job(study, "masks").message


def test_correcting_a_mask_from_the_command_line(study, video, tmp_path, cli):
    import_path(study, video)
    where, table = ("--study", study.folder), tmp_path / "mask.csv"
    assert "not searched" in cli("masks", "list", *where)[1]
    assert cli("masks", "show", "case", *where, "--out", table)[:2] == (0, "Nothing is hidden.\n")
    header, version, before = table.read_text(), mask_version(study, 1), dump(study)
    for row, cause in {
        "5,5,,,,": "start_frame < end_frame ≤ 100",
        "0,9,1,2,3,": "or none",
        "0,9,9,2,3,4": "x1 < x2",
        "0,9,400,2,500,4": "off the picture",
        "0,9,0,0,0.5,0.5": "pixels",
    }.items():
        write(table, header + row)
        status, _, error = cli("masks", "confirm", "case", *where, "--mask", table)
        assert status and "mask.csv, line 2" in error and cause in error
    assert dump(study) == before
    write(table, header + ",,-5,0,30,20\n90,,,,,")
    assert (
        "Boxes: 1. Stretches hidden whole: 1"
        in cli("masks", "confirm", "case", *where, "--mask", table)[1]
    )
    wanted = make_mask([(0, 100, 0, 0, 30, 20, "added"), (90, 100, *WHOLE, "added")])
    pd.testing.assert_frame_equal(get_mask(study, 1), wanted)
    assert list_masks(study).loc[1, "state"] == "confirmed"
    assert study.row("select 1 from audit where what like '%masks%' and recording_id = 1")
    with pytest.raises(InputError, match="changed meanwhile"):
        confirm_mask(study, 1, make_mask(), version=version)
    assert cli("masks", "show", "case", *where, "--again")[1].count("added") == 2
    with study.write() as db:
        db.execute("update mask_covers set reason = 'text'")
    confirm_mask(study, 1, write(table, header + "0,100,0,0,60,20,text\n90,100,,,,,Text"))
    assert get_mask(study, 1)["reason"].tolist() == ["added", "text"]
    assert "60" in cli("masks", "show", "case", *where, "--again")[1]  # a box that was widened
