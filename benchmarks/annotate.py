"""Time the Annotate page in Chromium, on a one-hour video with 100,000 boxes.

    python benchmarks/annotate.py [VIDEO]

The hour is VIDEO, or else a simulated clip, over and over. The boxes are generated.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import surgiskill
from surgiskill.simulate.clips import render_clip, simulate_path
from surgiskill.study import copies
from surgiskill.study.annotation.drawn import store_boxes
from surgiskill.study.annotation.layers import source_layer
from surgiskill.study.recordings import get_recording
from surgiskill.video.decode import read_timeline
from surgiskill.video.playback import write_playback
from surgiskill.video.probe import probe
from surgiskill.video.timeline import sample_frames

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import annotator, draw_box, go, launch, seek, serving

HOUR_S, BOXES, STEPS = 3600, 100_000, 45
# From the key going down to the new frame being on screen with its boxes.
STEP = """player => {
  window.waited = new Promise((done) => addEventListener("keydown", ({ timeStamp }) => {
    const before = player.dataset.frame, watcher = new MutationObserver(() => {
      if (player.dataset.frame === before) return;
      watcher.disconnect();
      done(performance.now() - timeStamp);
    });
    watcher.observe(player, { attributes: true });
  }, { once: true, capture: true }));
}"""


def make_hour(video, folder):
    """A playback copy repeated, so that the hour can be its own playback copy."""
    timeline = read_timeline(probe(video))
    write_playback(probe(video), timeline, range(len(timeline.times)), folder / "part.mp4")
    with av.open(str(folder / "hour.mp4"), "w", options={"movflags": "faststart"}) as hour:
        for turn in range(int(np.ceil(HOUR_S / timeline.duration_s))):
            with av.open(str(folder / "part.mp4")) as part:
                source = part.streams.video[0]
                stream = hour.streams[0] if turn else hour.add_stream_from_template(source)
                shift = round(turn * timeline.duration_s / source.time_base)
                for packet in filter(lambda each: each.size, part.demux(source)):
                    packet.pts = packet.dts = packet.pts + shift
                    packet.stream = stream
                    hour.mux(packet)
    return folder / "hour.mp4"


def make_study(folder, video):
    rng, study = np.random.default_rng(0), surgiskill.Study(folder / "study", create=True)
    if video is None:
        render_clip(video := folder / "video.mp4", simulate_path(3, rng), rng)
    study.set_setting("simulated", "1")
    surgiskill.import_path(study, hour := make_hour(video, folder))
    recording = get_recording(study, 1)
    copies._reserve(study, [1, 0, len(recording.timeline.times), "plain"]).hardlink_to(hour)
    frames = sample_frames(recording.timeline.times, 5)
    track, row = np.divmod(np.arange(BOXES), len(frames))
    x = (0.05 + 0.15 * track + 0.01 * np.sin(row / 9)) * recording.video.width
    y = (0.4 + 0.2 * np.sin(row / 20 + track)) * recording.video.height
    boxes = pd.DataFrame({"frame": frames[row], "track_id": track, "x1": x, "y1": y}).assign(
        recording_id=1, x2=x + 60, y2=y + 60, label="grasper", occluded=False
    )
    boxes = boxes.assign(origin="imported", made_by="generated")
    with study.write() as db:
        store_boxes(db, source_layer(db, "generated"), boxes.drop_duplicates("frame"), boxes)
    return study, len(recording.timeline.times)


def time_steps(page, start):
    seek(page, start)
    waits = []
    for step in range(STEPS):
        page.wait_for_timeout(250)  # long enough for the page to ask for suggestions
        page.locator(".player").evaluate(STEP)
        page.keyboard.press("ArrowLeft" if step % 3 == 2 else "ArrowRight")
        waits.append(page.evaluate("window.waited"))
    return statistics.median(waits), max(waits)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, nargs="?")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        large, length = make_study(Path(scratch), parser.parse_args().video)
        with serving(large) as (_, _, link):
            tab, sent = launch(playwright).new_page(viewport={"width": 1400, "height": 1000}), []
            tab.on("websocket", lambda socket: socket.on("framesent", lambda m: sent.append(m)))
            tab.goto(link)
            tab.get_by_role("tab", name="Cut clips").click()
            bare = time_steps(tab, length // 2)[0]
            began = time.perf_counter()
            go(tab, "Annotate")
            annotator(tab, proposals=True)
            print(f"Open: {time.perf_counter() - began:.1f} s")
            median, worst = time_steps(tab, length // 2)
            print(f"Frame step: {median:.0f} ms at the median, {worst:.0f} ms at worst")
            print(f"  {median / bare:.2f} times the player's with no boxes ({bare:.0f} ms)")
            sent.clear()
            for i in range(20):
                draw_box(tab, 0.04 * i + 0.02, 0.85, 0.04 * i + 0.04, 0.95)
            tab.get_by_text("Saved", exact=True).wait_for()
            saved = len(large.rows("select 1 from edits"))
            print(f"Drags: {saved} saved, with {len(sent)} messages to Streamlit")
            began = time.perf_counter()
            count = len(surgiskill.get_boxes(large, approved=False)[1])
            print(f"get_boxes: {count:,} in {time.perf_counter() - began:.1f} s")
