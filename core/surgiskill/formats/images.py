"""Still pictures."""

from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from surgiskill import limits
from surgiskill.errors import InputError

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_FORMATS = ["JPEG", "PNG", "BMP", "TIFF", "WEBP"]


def read_image(path: Path) -> np.ndarray:
    """The picture as RGB, turned upright if it has an orientation tag."""
    read_size(path)  # refuses a huge one before it is decoded
    picture = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB)
    if picture is None:
        raise InputError(f"{path.name}: not a picture that can be read.")
    return picture


def read_size(path: Path) -> tuple[int, int]:
    """The upright picture's width and height, from its header."""
    limits.check_bytes(path.name, path.stat().st_size, limits.PICTURE_BYTES)
    try:
        with Image.open(path, formats=_FORMATS) as image:
            # Through the base class, since a PNG's own method decodes the whole picture.
            is_turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            size = (image.height, image.width) if is_turned else image.size
    except Image.DecompressionBombError:
        size = (limits.SIDE_PX + 1,) * 2  # Pillow's own limit is higher still
    except Exception as error:  # Pillow raises many kinds on a damaged header
        raise InputError(f"{path.name}: not a picture that can be read.") from error
    limits.check_sides(path.name, *size)
    return size
