"""How a photo looks as a whole, in a few numbers that need no network."""

from typing import NamedTuple

import cv2
import numpy as np

from skinray.imaging.resize import resize_photo

SIZE = 256, 192  # at which a photo is looked at
THUMBNAIL_SIDE = 32
SWATCH_SHAPE = 64, 64, 3
_BLURRED = 0.35
_DARK, _GLARE_LEVEL, _MUCH_GLARE = 70, 245, 0.4


class Appearance(NamedTuple):
    """Of the middle of the photo, clear of dark corners. Spreads and details are logarithms."""

    lightness: float
    redness: float
    blueness: float
    lightness_spread: float
    redness_spread: float
    blueness_spread: float
    lightness_detail: float
    redness_detail: float
    blueness_detail: float
    finer_detail: float
    finest_detail: float


def thumbnail_of(swatch: np.ndarray) -> np.ndarray:
    """Grey and square, so that it can be turned. Copies of a photo are found by it."""
    grey = cv2.cvtColor(swatch, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)


def look_at(pixels: np.ndarray) -> tuple[Appearance, np.ndarray]:
    """Also gives a swatch: a small square copy, which is enough for colours."""
    pixels = resize_photo(pixels, *SIZE)
    swatch = cv2.resize(pixels, SWATCH_SHAPE[:2], interpolation=cv2.INTER_AREA)
    planes = cv2.cvtColor(_middle(swatch).astype(np.float32), cv2.COLOR_RGB2YCrCb)
    means, spreads = cv2.meanStdDev(planes)
    details = cv2.meanStdDev(cv2.Laplacian(planes, cv2.CV_32F))[1]
    grey = cv2.cvtColor(_middle(pixels), cv2.COLOR_RGB2GRAY)
    half = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    fine = [cv2.meanStdDev(cv2.Laplacian(level, cv2.CV_16S))[1] for level in (half, grey)]
    logarithms = np.log(np.concatenate([spreads, details, *fine]) + 0.01)
    return Appearance(*np.concatenate([means, logarithms])[:, 0].tolist()), swatch


def is_blurred(appearance: Appearance) -> bool:
    """By the finest detail against coarse detail, so that contrast does not matter."""
    return bool(np.exp(appearance.finest_detail - appearance.lightness_detail) < _BLURRED)


def is_badly_exposed(swatch: np.ndarray) -> bool:
    """Nine tenths of it is dark in every plane, or much of it is burnt out."""
    middle = _middle(swatch)
    pixels = middle.shape[0] * middle.shape[1]
    dark = cv2.countNonZero(cv2.inRange(middle, (0,) * 3, (_DARK,) * 3))
    glare = np.count_nonzero(cv2.cvtColor(middle, cv2.COLOR_RGB2GRAY) >= _GLARE_LEVEL)
    return bool(dark > 0.9 * pixels or glare > _MUCH_GLARE * pixels)


def _middle(pixels: np.ndarray) -> np.ndarray:
    rows, columns = pixels.shape[0] // 8, pixels.shape[1] // 8
    return pixels[rows:-rows, columns:-columns]
