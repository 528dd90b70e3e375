"""One photo of the gallery. Its picture is encoded anew from pixels, so no EXIF data survives."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
import simplejpeg

from skinray.errors import ImageError
from skinray.imaging.appearance import THUMBNAIL_SIDE
from skinray.imaging.resize import resize_photo
from skinray.storage.decode import decode_mask, decode_photo

_LONGER_SIDE = 280
_QUALITY = 70


@dataclass
class Card:
    row: dict[str, Any]
    picture: bytes
    is_stand_in: bool  # the photo is out of reach or has changed, so the row's thumbnail is shown
    outline: str  # points of a polygon, in the photo's pixels
    similar: list[int] = field(default_factory=list)

    @property
    def size(self) -> int:
        """At most so many bytes of the page. An escaped character takes up to five."""
        return len(self.picture) * 4 // 3 + len(self.outline) + 5 * len(self.row["path"].encode())


def card_of(row: dict[str, Any], content: bytes | None) -> Card:
    pixels = None
    if content and hashlib.sha256(content).hexdigest() == row["sha256"]:
        with suppress(ImageError):
            pixels = decode_photo(content, _LONGER_SIDE // 2, row["path"]).pixels
    is_stand_in = pixels is None
    if pixels is None:
        grey = np.frombuffer(row["thumbnail"], np.uint8).reshape(THUMBNAIL_SIDE, -1)
        pixels = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    frame = np.array([row["width"], row["height"]])
    size = (frame * _LONGER_SIDE / frame.max()).round().clip(1).astype(int)
    picture = simplejpeg.encode_jpeg(resize_photo(pixels, *size), _QUALITY, colorsubsampling="420")
    return Card(row, picture, is_stand_in, _outline(decode_mask(row["mask"]), frame))


def _outline(mask: np.ndarray, frame: np.ndarray) -> str:
    found, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not found:
        return ""
    points = (cv2.approxPolyDP(found[0], 0.8, True)[:, 0] + 0.5) * frame / mask.shape[::-1]
    return " ".join(f"{x:.0f},{y:.0f}" for x, y in points)
