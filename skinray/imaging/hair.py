"""DullRazor (Lee et al. 1997): find dark hair, and fill it in from the skin on both sides."""

from functools import lru_cache

import cv2
import numpy as np

# Lengths are shares of the photo's longer side, and contrasts are grey levels.
_ACROSS = 0.02  # the closing's lines, which must bridge the thickest hair
_ALONG = 0.07  # a hair runs nearly straight for at least this far
_LINE_SIDE = 300  # the size, in pixels, at which straight runs are looked for
_DIRECTIONS = 16
_TEXTURE = 3  # a hair must be this many times as deep as the texture round it
_FAINT, _CLEAR = 8, 10


def remove_hair(pixels: np.ndarray) -> np.ndarray:
    """Pixels away from any hair stay exactly as they are."""
    hair = find_hair(pixels)
    if not hair.any() or hair.all():
        return pixels
    spots, filled = np.flatnonzero(hair), pixels.copy()
    filled.reshape(-1, 3)[spots] = _interpolate(pixels, hair)
    filled.reshape(-1, 3)[spots] = _adaptive_median(filled, spots)
    return filled


def find_hair(pixels: np.ndarray) -> np.ndarray:
    """True on thin dark things that are also long, as a pigment network and dots are not."""
    grey, side = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), max(pixels.shape[:2])
    lines = _lines(_ACROSS * side, 4)
    closed = np.maximum.reduce([cv2.morphologyEx(grey, cv2.MORPH_CLOSE, line) for line in lines])
    depth = closed - grey

    scale = min(1, _LINE_SIDE / side)
    size = [max(1, round(scale * length)) for length in grey.shape[::-1]]
    # So that a line still fits in a thin hair that bends.
    thickened = cv2.dilate(depth, None, iterations=max(1, round(side / 600)))
    small = cv2.resize(thickened, size, interpolation=cv2.INTER_AREA)
    lines = _lines(_ALONG * max(size), _DIRECTIONS)
    runs = [cv2.morphologyEx(small, cv2.MORPH_OPEN, line) for line in lines]
    # Amid texture, a run can be found in every direction. A hair stands out in one.
    texture = cv2.blur(np.minimum.reduce(runs), (9, 9))
    straight = cv2.addWeighted(np.maximum.reduce(runs), 1, texture, -_TEXTURE, 0)
    near = cv2.dilate((straight > _CLEAR).view(np.uint8), None)
    near = cv2.resize(near, grey.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    rim = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return cv2.dilate(near & (depth > _FAINT), rim, iterations=max(1, round(side / 600))).view(bool)


@lru_cache(maxsize=16)
def _lines(length: float, count: int) -> list[np.ndarray]:
    """Line-shaped structuring elements, in `count` directions."""
    reach = max(1, round(length / 2))
    steps, elements = np.arange(-reach, reach + 1), []
    for angle in np.arange(count) * np.pi / count:
        rows, columns = (np.rint(steps * f(angle)).astype(int) for f in (np.sin, np.cos))
        element = np.zeros((2 * rows.max() + 1, 2 * columns.max() + 1), np.uint8)
        element[rows + rows.max(), columns + columns.max()] = 1
        elements.append(element)
    return elements


def _interpolate(pixels: np.ndarray, hair: np.ndarray) -> np.ndarray:
    """Bilinear: along each hair pixel's row and its column. The shorter way across counts more."""
    height, width = hair.shape
    colours = pixels.reshape(-1, 3)
    columns, rows = np.divmod(np.flatnonzero(cv2.transpose(hair.view(np.uint8)).view(bool)), height)
    by_column = rows * width + columns
    order = np.argsort(by_column)
    by_row = by_column[order]
    across, across_weight = _bridge(colours, by_row, columns[order], 1, width)
    down, down_weight = (
        values[order] for values in _bridge(colours, by_column, rows, width, height)
    )
    return ((across * across_weight + down * down_weight) / (across_weight + down_weight)).round()


def _bridge(
    colours: np.ndarray, spots: np.ndarray, places: np.ndarray, step: int, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Colours between the ends of each run of `spots`, and weights that fall with its length.

    `places` are the spots' positions along their lines, which are `length` pixels long.
    """
    starts = np.flatnonzero((np.diff(spots, prepend=-2 * step) != step) | (places == 0))
    sizes = np.diff(starts, append=len(spots))
    has_start, has_end = places[starts] > 0, places[starts] + sizes < length
    before, after = spots[starts] - step, spots[starts] + sizes * step
    first = np.where(has_start, before, np.where(has_end, after, spots[starts]))
    ends = [colours[i].astype(np.float32) for i in (first, np.where(has_end, after, first))]
    slopes = (ends[1] - ends[0]) / (sizes[:, None] + 1).astype(np.float32)
    travelled = (np.arange(len(spots)) - starts.repeat(sizes) + 1).astype(np.float32)
    values = ends[0].repeat(sizes, axis=0) + slopes.repeat(sizes, axis=0) * travelled[:, None]
    return values, (sizes.astype(np.float32) ** -2).repeat(sizes)[:, None]


def _adaptive_median(pixels: np.ndarray, spots: np.ndarray) -> np.ndarray:
    """The 3x3 median, or the 5x5 one where the first is itself its window's darkest value."""
    images = cv2.medianBlur(pixels, 3), cv2.medianBlur(pixels, 5), cv2.erode(pixels, None)
    narrow, wide, darkest = (image.reshape(-1, 3).take(spots, axis=0) for image in images)
    return np.where(narrow > darkest, narrow, wide)
