"""How much a file may hold. Each limit is above real use, and is checked before the work begins."""

from surgiskill.errors import InputError

MB = 10**6

# Videos and pictures
SIDE_PX = 8192
HOURS = 24  # of a signal too
FRAMES = 10_000_000
PICTURE_BYTES = 300 * MB

# Tables
TABLE_BYTES = 200 * MB
TABLE_LINES = 2_000_000
TABLE_CELLS = 30_000_000
COLUMNS = 1000
LINE_BYTES = 100_000
PATH_CHARACTERS = 10_000  # in a manifest, where a cell can list many files
WORKBOOK_PART_BYTES = 10 * MB  # other than its sheets and their text

# Signals
SIGNAL_BYTES = 1000 * MB
SIGNAL_LINES = 20_000_000
SIGNAL_VALUES = 100_000_000
SIGNAL_HZ = 10_000

# Annotations
ANNOTATION_BYTES = 500 * MB
BOXES = 1_000_000
BOXES_A_FRAME = 300
LABELS = 100
OUTLINE_BYTES = MB
SETTINGS_BYTES = 100_000
YAML_BRACKETS = 200
JSON_VALUES = 30_000_000
XML_TAGS = 10_000_000  # of a workbook too
XML_ATTRIBUTES = 20_000_000

# Zips
ZIP_FILES = 500_000
ZIP_LIST_BYTES = 128 * MB
ZIP_DEPTH = 32
ZIP_BYTES = 20_000 * MB
ZIP_RATIO, ZIP_SMALL_BYTES = 100, 1000 * MB  # a small one may unpack by any ratio


def check_count(place: str, count: float, most: int, things: str) -> None:
    if count > most:
        raise InputError(f"{place}: has too many {things}; there can be {most:,} at most.")


def check_bytes(place: str, size: int, most: int, verb: str = "be") -> None:
    if size > most:
        raise InputError(f"{place}: can {verb} {most / MB:,g} MB at most.")


def check_sides(place: str, width: float, height: float) -> None:
    if max(width, height) > SIDE_PX:
        raise InputError(f"{place}: its pictures are over {SIDE_PX} pixels a side.")


def check_length(place: str, duration_s: float, frames: int = 0) -> None:
    if duration_s > HOURS * 3600:
        raise InputError(f"{place}: lasts over {HOURS} hours.")
    check_count(place, frames, FRAMES, "frames")
