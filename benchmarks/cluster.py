"""Two Dask workers in network namespaces of their own, against one, and against a local run.

    python benchmarks/cluster.py [VIDEO] [--only rate|faults]

The sender, the scheduler and each worker get a namespace, joined by veth pairs and a bridge, with
TLS. This machine's own network is not touched. Each worker is pinned to one core. The archive is
loops of VIDEO, or else of a simulated clip. Needs root, two cores, iproute2, util-linux and
`ffmpeg`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import surgiskill
from surgiskill.archive.address import Cluster
from surgiskill.archive.cluster import list_workers
from surgiskill.archive.folder import analyze_folder
from surgiskill.archive.nodes import make_key
from surgiskill.simulate.clips import render_clip, simulate_path

SCHEDULER = "tls://10.77.0.2:8786"
FFMPEG = ["ffmpeg", "-nostdin", "-v", "error"]


def run(*command):
    subprocess.run([str(part) for part in command], check=True)


def cut_archive(source, folder, files, seconds):
    """Files that all differ: the source looped, each a fifth of a second longer."""
    folder.mkdir(parents=True)
    if source is None:
        rng, source = np.random.default_rng(7), folder.with_suffix(".mp4")
        render_clip(source, simulate_path(1, rng), rng)
    for i in range(files):
        stretch = ["-stream_loop", -1, "-i", source, "-t", seconds + i / 5, "-an", "-c", "copy"]
        run(*FFMPEG, *stretch, folder / f"case_{i}.mp4")
    return folder


class Network:
    """Its namespaces have no names, and go with the processes that hold them."""

    def __init__(self, stack, key):
        self.stack, self.key, self.hosts = stack, key, 1
        run("ip", "link", "set", "lo", "up")
        run("ip", "link", "add", "name", "hub", "up", "type", "bridge")
        run("ip", "address", "add", "10.77.0.1/24", "dev", "hub")

    def start(self, role, core=None, hide=None):
        """`surgiskill cluster ROLE` on a new host, which may see an empty folder at `hide`."""
        self.hosts += 1
        setup = [
            "echo; read joined",
            f"ip address add 10.77.0.{self.hosts}/24 dev eth0; ip link set eth0 up",
            *(['mount -t tmpfs none "$HIDE"'] if hide else []),
            'exec "$@"',
        ]
        command = [
            *("unshare", "--net", "--mount", "sh", "-ec", "; ".join(setup), "sh"),
            *(["taskset", "-c", str(core)] if core is not None else []),
            *(sys.executable, "-m", "surgiskill", "cluster", role, SCHEDULER, "--key", self.key),
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        node = subprocess.Popen(command, env=os.environ | {"HIDE": str(hide)}, **pipes)
        self.stack.enter_context(node)
        self.stack.callback(node.terminate)
        node.stdout.readline()
        peer = ["peer", "name", "eth0", "netns", node.pid]
        run("ip", "link", "add", f"to{self.hosts}", "master", "hub", "up", "type", "veth", *peer)
        print(file=node.stdin, flush=True)
        said = node.stdout.readline().strip()
        sockets = Path(f"/proc/{node.pid}/net/tcp").read_text().splitlines()
        ports = sum(line.split()[3] == "0A" for line in sockets)
        print(f"{said}, in {Path(f'/proc/{node.pid}/ns/net').readlink()}; open ports: {ports}")
        return node


def read_results(out):
    files = [path for path in out.rglob("*") if path.suffix in (".csv", ".json")]
    return {path.relative_to(out): path.read_bytes() for path in files}


def analyse(title, archive, out, expected=None, **options):
    start = time.perf_counter()
    result = analyze_folder(archive, out, **options)
    seconds, video_s = time.perf_counter() - start, result.summary["duration_s"].sum()
    if result.problems or (expected and read_results(out) != expected):
        sys.exit(f"{title}: the results differ from the local run's. {result.problems}")
    same = f"; all {len(expected)} files are the local run's, byte for byte" if expected else ""
    print(f"{title}: {seconds:.1f} s, {video_s / seconds:.1f} times real time{same}", flush=True)
    return seconds


def killing(node):
    """Progress that kills a worker once 30% is done, while it has a recording in hand."""

    def progress(share):
        if share > 0.3 and node.poll() is None:
            (child,) = psutil.Process(node.pid).children()
            if child.cpu_percent(0.1) > 0:
                node.kill()
                node.wait()
                print(f"Killed a worker at {share:.0%}.")

    return progress


def main(source, only, files, seconds, scratch, stack):
    archive = cut_archive(source, scratch / "archive", files, seconds)
    print(f"{files} files of {seconds} s from {source.name if source else 'a simulated clip'}")
    analyse("Local, with the start of its processes", archive, scratch / "local")
    expected = read_results(scratch / "local")
    make_key(key := scratch / "cluster.pem")
    network, cluster, cores = Network(stack, key), Cluster(SCHEDULER, key), os.sched_getaffinity(0)
    network.start("scheduler")
    warm, times = cut_archive(archive / "case_0.mp4", scratch / "warm", 2, 4), []
    for number, core in enumerate(sorted(cores)[:2], 1):
        last = network.start("worker", core)
        if only != "faults":
            analyze_folder(warm, scratch / f"warm{number}", cluster=cluster)
            out = scratch / f"by{number}"
            times.append(analyse(f"Workers: {number}", archive, out, expected, cluster=cluster))
    if only != "faults":
        print(f"Two workers have {times[0] / times[1]:.2f} times the rate of one.")
    if only == "rate":
        return
    options = {"cluster": cluster, "progress": killing(last)}
    analyse("Two workers, one killed", archive, scratch / "killed", expected, **options)
    assert last.poll() == -9 and len(list_workers(cluster)) == 1

    network.start("worker", hide=archive)
    second = network.start("worker", max(cores))
    study = surgiskill.Study(scratch / "study", create=True)
    surgiskill.import_path(study, archive)
    result = surgiskill.analyze_clips(study, cluster=cluster, progress=killing(second))
    assert second.poll() == -9 and (result.clips, result.problems) == (files, [])
    for clip in surgiskill.list_clips(study)["clip"]:
        tracks = pd.read_csv(scratch / "local" / clip / "tracks.csv")
        columns = ["frame", "track_id", "label", "score", "x1", "y1", "x2", "y2"]
        stored = surgiskill.get_tracks(study, clip)[columns]
        pd.testing.assert_frame_equal(stored, tracks[columns], rtol=0, atol=1e-5)
    print("A study, with one worker killed and one that sees no video: the local run's tracks.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, nargs="?")
    parser.add_argument("--only", choices=["rate", "faults"])
    parser.add_argument("--files", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    given, network = parser.parse_args(), str(Path("/proc/self/ns/net").readlink())
    if given.inside in (None, network):
        os.execvp("unshare", ["unshare", "--net", sys.executable, *sys.argv, "--inside", network])
    warnings.showwarning = lambda message, *_: print(f"Warning: {message}")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        main(given.video, given.only, given.files, given.seconds, Path(folder), stack)
