"""How often the picture alone joins two trials on one bench, or parts one trial that was split.

python benchmarks/joints.py JIGSAWS_FOLDER

Every third video of each task is taken, from the third. The rule was chosen on the others.
A split is made 20 s into a trial, with no picture lost, and with ten.
"""

import itertools
import sys
from pathlib import Path

from surgiskill.video import joints
from surgiskill.video.probe import open_stream

NEAR = 14  # pictures in half a second


def read_splits(path, ends):
    with open_stream(path) as (container, stream):
        container.seek(20_000_000)
        middle = joints._shrink(itertools.islice(joints._decode(container, stream), 2 * NEAR + 10))
    before = ends._replace(last=middle[:NEAR][::-1])
    return {lost: (before, ends._replace(first=middle[NEAR + lost :][:NEAR])) for lost in (0, 10)}


if __name__ == "__main__":
    pairs = {"two trials": [], "split, 0 lost": [], "split, 10 lost": []}
    for folder in sorted(Path(sys.argv[1]).glob("*/video")):
        trials = {path: joints._read_ends(path) for path in sorted(folder.iterdir())[2::3]}
        pairs["two trials"] += itertools.permutations(trials.values(), 2)
        for path, ends in trials.items():
            for lost, pair in read_splits(path, ends).items():
                pairs[f"split, {lost} lost"].append(pair)
    for kind, own in pairs.items():
        print(
            f"{kind:15} {sum(joints._picture_runs_on(*pair) for pair in own)} of {len(own)} joined"
        )
