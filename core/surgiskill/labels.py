"""The kinds of label, the instruments that surgiskill knows by name, and the colour of each."""

import zlib

INSTRUMENT, PHASE, EVENT, GESTURE = KINDS = ("instrument", "phase", "event", "gesture")
RANGE_KINDS = KINDS[1:]
PAPER_INSTRUMENT = "clipper"
BAG = "specimenbag"
# Okabe and Ito's colours, which stay apart under colour blindness, and a grey.
COLOURS = {
    "bipolar": "#0072B2",
    "clipper": "#56B4E9",
    "grasper": "#009E73",
    "hook": "#E69F00",
    "irrigator": "#CC79A7",
    "robot": "#D55E00",
    "scissors": "#F0E442",
    BAG: "#999999",
}


def colour_of(label: str) -> str:
    spare = list(COLOURS.values())
    return COLOURS.get(label, spare[zlib.crc32(label.encode()) % len(spare)])
