"""A lesion's shape, colours and size, after the ABCD rule. Lengths are in pixels of the photo."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from skinray.imaging.boxes import box_of

# Typical RGB values. The rule names the colours and gives no numbers.
COLOURS = {
    "white": (215, 205, 205),
    "red": (190, 70, 85),
    "light_brown": (185, 135, 105),
    "dark_brown": (110, 68, 50),
    "blue_grey": (105, 110, 135),
    "black": (35, 28, 30),
}
_LEAST_SHARE = 0.05  # of the lesion, for a colour to count
_CANVAS = 96  # pixels across the lesion, when it is laid over its mirror image
_SMOOTHING = 1.5  # pixels of the mask; without it, a circle's staircase is 5% too long
_TOUCH = 0.02  # of the outline


class Measurements(NamedTuple):
    asymmetry: float
    border_irregularity: float
    colours: list[str]
    diameter: float
    area: float
    lesion_x0: float
    lesion_y0: float
    lesion_x1: float
    lesion_y1: float


def measure(mask: np.ndarray, swatch: np.ndarray, width: int, height: int) -> Measurements:
    """`mask`, of one region, and `swatch` each cover the whole photo, at any size."""
    scale = np.array([width / mask.shape[1], height / mask.shape[0]], np.float32)
    outline = _outline(mask)
    smooth, area = _smoothed(outline) * scale, cv2.countNonZero(mask.view(np.uint8)) * scale.prod()
    enclosed = cv2.contourArea(smooth)
    hull = cv2.convexHull(outline)[:, 0] * scale @ np.array([1, 1j], np.complex64)
    return Measurements(
        _asymmetry(smooth) if enclosed else 0,
        max(1, cv2.arcLength(smooth, True) ** 2 / (4 * np.pi * enclosed)) if enclosed else 1,
        _colours(mask, swatch),
        float(np.abs(hull[:, None] - hull).max() + scale.mean() / 2),
        float(area),
        *box_of(mask) * (width, height, width, height),
    )


def is_cut_by_frame(mask: np.ndarray) -> bool:
    on_edge = sum(map(np.count_nonzero, (mask[0], mask[-1], mask[:, 0], mask[:, -1])))
    return bool(on_edge > _TOUCH * np.sqrt(4 * np.pi * np.count_nonzero(mask)))


def _outline(mask: np.ndarray) -> np.ndarray:
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return max(outlines, key=len)[:, 0].astype(np.float32)


def _smoothed(outline: np.ndarray) -> np.ndarray:
    closed = outline.take(np.arange(-4, len(outline) + 4), axis=0, mode="wrap")
    return cv2.GaussianBlur(closed, (1, 9), sigmaX=0, sigmaY=_SMOOTHING)[4:-4]


def _asymmetry(outline: np.ndarray) -> float:
    """The share of the lesion that its mirror image leaves uncovered; the mean of both axes."""
    moments = cv2.moments(outline)
    angle = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    upright = (outline - centre) @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    points = (upright / np.abs(upright).max() + 1) * (_CANVAS - 1) / 2
    canvas = np.zeros((_CANVAS, _CANVAS), np.uint8)
    cv2.fillPoly(canvas, [(16 * points).round().astype(np.int32)], 1, shift=4)
    covered = sum(cv2.countNonZero(canvas & cv2.flip(canvas, axis)) for axis in (0, 1))
    return 1 - covered / (2 * cv2.countNonZero(canvas))


def _colours(mask: np.ndarray, swatch: np.ndarray) -> list[str]:
    """Those that are the nearest to a twentieth of the lesion. Its rim, half skin, is left out."""
    cover = cv2.resize(
        mask.view(np.uint8), swatch.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT
    )
    inner = cv2.erode(cover, None)
    coarse = swatch[(inner if inner.any() else cover).view(bool)] >> 3
    counts = np.bincount(_nearest_colour()[tuple(coarse.T)], minlength=len(COLOURS))
    return [name for name, n in zip(COLOURS, counts, strict=True) if n > _LEAST_SHARE * len(coarse)]


@cache
def _nearest_colour() -> np.ndarray:
    """For each of 32 levels of R, G and B, by distance in CIELAB."""
    levels = (np.indices((32, 32, 32)).reshape(3, -1).T * 8 + 4, np.array(list(COLOURS.values())))
    every, named = (
        cv2.cvtColor(np.float32(rgb[None] / 255), cv2.COLOR_RGB2Lab)[0] for rgb in levels
    )
    return np.square(every[:, None] - named).sum(axis=2).argmin(axis=1).reshape(32, 32, 32)
