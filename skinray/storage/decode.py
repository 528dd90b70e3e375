"""Bytes to pixels. Training and scoring both come through here."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageOps

from skinray.errors import ImageError
from skinray.storage import names

MAX_PIXELS = 250_000_000
SIGNATURE_BYTES = 132
Image.MAX_IMAGE_PIXELS = None  # Pillow's limit is under a 200-megapixel phone's; ours is checked
warnings.filterwarnings("ignore", module=r"PIL\.")  # about metadata that is never used

_READABLE = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_SIGNATURES = {
    "DICOM": rb".{128}DICM",
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "BMP": rb"BM.{4}\0{4}",
    "camera raw": rb"II\*\0.{4}CR|IIRO|IIU\0|FUJIFILM|.{4}ftypcrx",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "WEBP": rb"RIFF.{4}WEBP",
    "HEIC": rb".{4}ftyp(hei[cxms]|hevc|m[is]f1)",
    "AVIF": rb".{4}ftypavi[fs]",
    "GIF": rb"GIF8[79]a",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "JPEG 2000": rb"\0\0\0\x0cjP  ",
}
# libjpeg draws a picture from damaged data and only warns. These warnings mean lost pixels.
_JPEG_DAMAGE = re.compile(
    r"premature end|bad huffman|bad arithmetic|instead of RST|\d{3,} extraneous bytes.*0xd[0-79]",
    re.IGNORECASE,
)


class Photo(NamedTuple):
    pixels: np.ndarray  # (rows, columns, 3) uint8 RGB, upright, perhaps smaller than the photo
    width: int
    height: int


def format_of(content: bytes) -> str | None:
    matches = (name for name, mark in _SIGNATURES.items() if re.match(mark, content, re.DOTALL))
    return next(matches, None)


def decode_photo(content: bytes, needed_side: int, name: str = "") -> Photo:
    """A large JPEG is decoded at 1/2, 1/4 or 1/8 size, with both sides well over `needed_side`."""
    with _opened(content, name) as image:
        if format_of(content) != "JPEG" or image.mode == "CMYK":
            pixels = _rgb(ImageOps.exif_transpose(image))
            return Photo(pixels, pixels.shape[1], pixels.shape[0])
        width, height = image.size
        factor = next((f for f in (8, 4, 2) if min(width, height) >= 1.5 * needed_side * f), 1)
        pixels = _decode_jpeg(content, -(-width // factor), -(-height // factor))
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        if orientation in (5, 6, 7, 8):
            pixels, width, height = pixels.transpose(1, 0, 2), height, width
        if orientation in (2, 3, 6, 7):
            pixels = pixels[:, ::-1]
        if orientation in (3, 4, 7, 8):
            pixels = pixels[::-1]
        return Photo(np.ascontiguousarray(pixels), width, height)


def decode_mask(content: bytes) -> np.ndarray:
    """True on the lesion: 0/1, 0/255, 1-bit, 16-bit, palette, coloured or JPEG-smoothed."""
    with _opened(content) as image:
        levels = _levels(image)
        levels = levels.max(axis=2) if levels.ndim == 3 else levels
        # An empty mask saved as JPEG has faint noise, which is no lesion.
        floor = 16 if image.format == "JPEG" else 0
    return levels > max(floor, levels.max() / 2)


def looks_like_mask(content: bytes) -> bool:
    """Whether nearly every channel of every pixel lies at the darkest or the brightest level."""
    try:
        with _opened(content) as image:
            image.draft(None, (256, 256))
            levels = _levels(image)[::2, ::2]
    except ImageError:
        return False
    top = levels.max()
    return bool(np.mean((levels <= 0.06 * top) | (levels >= 0.94 * top)) > 0.95) and (
        levels.min() <= 0.06 * top or top == 255
    )


@contextmanager
def _opened(content: bytes, name: str = "") -> Iterator[Image.Image]:
    if not content:
        raise ImageError("the file is empty")
    kind, ending = format_of(content), names.split_name(name)[1]
    # Most raw formats are TIFFs whose first picture is only a preview.
    if ending in names.RAW_ENDINGS and kind in ("TIFF", None):
        kind = "camera raw"
    elif ending in names.OTHER_PHOTO_ENDINGS and kind is None:
        kind = ending.upper()
    if kind is None:
        raise ImageError("not an image, or damaged at its start")
    if kind not in _READABLE:
        raise ImageError(f"the {kind} format is not supported: convert it to JPEG, PNG or TIFF")
    try:
        with Image.open(io.BytesIO(content), formats=[kind]) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ImageError(
                    f"{image.width}x{image.height} pixels is past the limit of {MAX_PIXELS:,}"
                )
            yield image
    except ImageError:
        raise
    except Image.UnidentifiedImageError:
        raise ImageError(f"the {kind} file is damaged or cut off: bad header") from None
    except Exception as error:  # decoders raise all kinds on bad data
        raise ImageError(f"the {kind} file is damaged or cut off: {error}") from None


def _decode_jpeg(content: bytes, width: int, height: int) -> np.ndarray:
    try:
        return simplejpeg.decode_jpeg(content, min_width=width, min_height=height)
    except ValueError as warning:
        if _JPEG_DAMAGE.search(str(warning)):
            raise
    # Cameras' harmless quirks. Pillow passes over them, and still refuses a cut-off file.
    with Image.open(io.BytesIO(content)) as image:
        image.draft(None, (width, height))
        return _rgb(image)


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode == "F":
        raise ImageError("floating-point pixels are not supported: save it with 8 or 16 bits")
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        black = Image.new("RGBA", image.size, "black")
        image = Image.alpha_composite(black, image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def _levels(image: Image.Image) -> np.ndarray:
    upright = ImageOps.exif_transpose(image)
    if upright.mode == "F" or upright.mode.startswith("I"):
        return np.asarray(upright)
    if upright.mode in ("1", "L"):
        return np.asarray(upright.convert("L"))
    return _rgb(upright)
