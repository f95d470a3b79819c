"""Time `surgiskill analyze` beside FFmpeg's decoding and the paper's detector, in one run.

    python benchmarks/analyze.py [VIDEO]

VIDEO, or else a simulated clip, is looped and encoded to two minutes of 720p H.264 at 30 fps.
`--hour` also loops the easier file to an hour. The figures of detector_speed.py come first.
Needs `ffmpeg` on PATH and `make install`.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SECONDS, SAMPLES = 120, 600
SURGISKILL = Path(sys.executable).with_name("surgiskill")
FFMPEG = ["ffmpeg", "-nostdin", "-v", "error"]
# How hard a file is to decode sets the baseline, so an easy and a hard one are both timed.
ENCODINGS = {
    "x264 defaults": ("null", []),
    "10 Mbit/s, with sensor noise": ("noise=alls=6:allf=t", ["-b:v", "10M"]),
}
RCNN = """
import time, torch, torchvision
model = torchvision.models.detection.fasterrcnn_resnet50_fpn(
    weights=None, weights_backbone=None, num_classes=3, min_size=800).eval()
times = []
with torch.inference_mode():
    for _ in range(6):
        picture, start = torch.rand(3, 720, 1280), time.perf_counter()
        model([picture])
        times.append(time.perf_counter() - start)
print(sorted(times[1:])[2])
"""


def run(*command):
    """Seconds, and peak memory in MB. This process stays small, as a child starts at its size."""
    start = time.perf_counter()
    process = subprocess.Popen([str(part) for part in command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def simulated_clip(path):
    code = (
        "import sys, pathlib, numpy; from surgiskill.simulate.clips import *; "
        "rng = numpy.random.default_rng(7); "
        "render_clip(pathlib.Path(sys.argv[1]), simulate_path(1, rng), rng)"
    )
    run(sys.executable, "-c", code, path)
    return path


def main(source, folder, repeats, hour):
    print(f"Source: {source.name if source else 'simulated'}; {os.cpu_count()} cores", flush=True)
    source = source or simulated_clip(folder / "source.mp4")
    subprocess.run([sys.executable, Path(__file__).with_name("detector_speed.py")], check=True)
    rcnn_s = float(subprocess.check_output([sys.executable, "-c", RCNN]))
    print(f"Faster R-CNN R50-FPN at 800 px: {rcnn_s:.2f} s a frame, {rcnn_s * SAMPLES:.0f} s")
    part, video, longer = (folder / f"{name}.mp4" for name in ("part", "video", "longer"))
    for name, (noise, options) in ENCODINGS.items():
        looped = ["-y", "-stream_loop", -1, "-i", source, "-t", SECONDS // 6, "-an"]
        filters = f"fps=30,scale=1280:720,setsar=1,{noise},format=yuv420p"
        run(*FFMPEG, *looped, "-vf", filters, "-c:v", "libx264", *options, part)
        run(*FFMPEG, "-y", "-stream_loop", 5, "-i", part, "-c", "copy", video)
        commands = [
            [*FFMPEG, "-i", video, "-f", "null", "-"],
            [SURGISKILL, "analyze", video, "--out", folder / "out"],
        ]
        rounds = [[run(*command) for command in commands] for _ in range(repeats)]
        decode_s, analyze_s = (statistics.median(r[i][0] for r in rounds) for i in (0, 1))
        peak_mb = max(r[1][1] for r in rounds)
        print(f"\n{name} ({video.stat().st_size * 8 / SECONDS / 1e6:.1f} Mbit/s)")
        print(f"  analyze: {analyze_s:.2f} s, {peak_mb:.0f} MB")
        print(f"  {rcnn_s * SAMPLES / analyze_s:.0f} times faster than Faster R-CNN")
        print(f"  {analyze_s / decode_s:.2f} times ffmpeg's decoding ({decode_s:.2f} s)")
        if hour and not options:
            run(
                *FFMPEG,
                "-y",
                "-stream_loop",
                3600 // SECONDS - 1,
                "-i",
                video,
                "-c",
                "copy",
                longer,
            )
            longer_s, longer_mb = run(SURGISKILL, "analyze", longer, "--out", folder / "out")
            ratio = longer_s / run(*FFMPEG, "-i", longer, "-f", "null", "-")[0]
            print(f"  an hour: {longer_s:.0f} s, {longer_mb:.0f} MB, {ratio:.2f} times decoding")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, nargs="?")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--hour", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.video, Path(scratch), arguments.repeats, arguments.hour)
