"""The second paper's two-phase fuzzy segmentation. It needs no weights.

Sizes in pixels suit the working size of 256x192. All were chosen on training photos.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

_WINDOW = (5, 5)
_SKIN_RING = 0.75  # the share of the field, from its centre outwards, that is not taken for skin
_RIM = 0.95  # what is dark out there, and not near the centre too, is shading
_LEAST_CONTRAST = 6  # grey levels; or plain skin's own grain would be a lesion
_CENTRE = 0.4  # of the radius
_GREEN, _BLUE = 0.2, 0.8
_J_PERCENTILE, _K_PERCENTILE = 35, 40  # of the darkness outside and inside the first mask
_GROWTH = 0.1  # of the lesion's radius: people draw outlines beyond the pigment
_MUCH_LARGER = 1.5
_LEAK = 0.03  # of the field's edge; a mask that gains more of it has run into shading
_FEWEST_SKIN_SAMPLES = 20


class LFunction(NamedTuple):
    """The fuzzy number "as light as skin", over darkness."""

    j: float
    k: float

    def membership(self, darkness: np.ndarray) -> np.ndarray:
        """1 up to j, falling evenly to 0 at k."""
        return ((self.k - darkness) / (self.k - self.j)).clip(0, 1)

    @property
    def defuzzified(self) -> float:
        """The darkness whose membership is one half."""
        return (self.j + self.k) / 2


def fuzzy_mask(pixels: np.ndarray, phase: int = 2) -> np.ndarray:
    field, windows = field_of_view(pixels), cv2.blur(pixels, _WINDOW)
    first = _first_phase(windows, field)
    if phase == 1 or not first.any():
        return first
    second = _second_phase(windows, field, first)
    if second.sum() <= _MUCH_LARGER * first.sum():
        return second
    # The first mask was only the lesion's darkest part, which put k too high.
    again = _second_phase(windows, field, second)
    edge = field & (cv2.erode(field.view(np.uint8), _disc(9), borderValue=0) == 0)
    return second if again[edge].mean() > second[edge].mean() + _LEAK else again


def _first_phase(windows: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Windows that are darker than the skin by a standard deviation, in all three planes."""
    radius, sampled = _radius(*field.shape), field[::4, ::4]
    colours, radii = windows[::4, ::4][sampled], radius[::4, ::4][sampled]
    ring = colours[radii >= np.quantile(radii, _SKIN_RING)]
    contrast = np.maximum(colours.std(axis=0), _LEAST_CONTRAST)
    usual, lightest = np.percentile(ring, [50, 95], axis=0) - contrast
    aside = np.zeros_like(field)
    # A red lesion is no darker in the red plane, and a very large one covers most of the ring.
    for limits in (usual, (255, *usual[1:]), (255, *lightest[1:])):
        mask = clean_up(cv2.inRange(windows, (0, 0, 0), limits) > 0, field)
        if (mask & (radius < _CENTRE)).any():
            return mask
        if not aside.any() and not (mask & (radius > np.quantile(radii, _RIM))).any():
            aside = mask
    return aside


def _second_phase(windows: np.ndarray, field: np.ndarray, first: np.ndarray) -> np.ndarray:
    skin = field & (cv2.dilate(first.view(np.uint8), _disc(9)) == 0)
    if skin[::4, ::4].sum() < _FEWEST_SKIN_SAMPLES:
        return first
    light = cv2.addWeighted(windows[..., 1], _GREEN, windows[..., 2], _BLUE, 0, dtype=cv2.CV_32F)
    darkness = _lighting(light, skin) - light
    number = LFunction(
        np.percentile(darkness[::2, ::2][(field & ~first)[::2, ::2]], _J_PERCENTILE),
        np.percentile(darkness[first], _K_PERCENTILE),
    )
    second = clean_up(darkness > number.defuzzified, field)
    return second if number.k > number.j and second.any() else first


def _lighting(light: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """How light bare skin would be at each pixel: a slope, and a fall towards the rim."""
    terms, sampled = _surface_terms(*skin.shape), skin[::4, ::4]
    known, values = terms[::4, ::4][sampled], light[::4, ::4][sampled]
    weights = np.ones(len(values), np.float32)
    for _ in range(2):  # the second fit gives little say to hair, rulers and other spots
        ridge = np.diag([0, 0.01, 0.01, 0.01]) * weights.sum()
        factors = np.linalg.solve((known.T * weights) @ known + ridge, (known.T * weights) @ values)
        errors = np.abs(values - known @ factors)
        weights = 1 / np.maximum(errors, np.median(errors) + 1e-3)
    factors[3] = min(factors[3], 0)  # a dark centre is lesion, and not lighting
    return terms @ factors.astype(np.float32)


def field_of_view(pixels: np.ndarray) -> np.ndarray:
    """False in a dermoscope's dark corners."""
    brightness = cv2.blur(np.maximum.reduce(cv2.split(pixels)), (3, 3))
    dark = brightness < np.percentile(brightness[::4, ::4], 90) / 2
    count, regions = cv2.connectedComponents((dark & (_radius(*dark.shape) > 0.75)).view(np.uint8))
    is_corner = np.zeros(count, np.uint8)
    is_corner[regions[[0, 0, -1, -1], [0, -1, 0, -1]]] = 1
    is_corner[0] = 0
    return cv2.dilate(is_corner[regions], _disc(9)) == 0


def clean_up(mask: np.ndarray, field: np.ndarray) -> np.ndarray:
    """The one region that is largest and most central, filled and a little grown."""
    opened = cv2.morphologyEx((mask & field).view(np.uint8), cv2.MORPH_OPEN, _disc(5))
    count, regions = cv2.connectedComponents(cv2.morphologyEx(opened, cv2.MORPH_CLOSE, _disc(9)))
    region = np.zeros(mask.shape, np.uint8)
    if count == 1:
        return region.view(bool)
    sizes = np.bincount(regions.ravel())[1:]
    worth = np.bincount(regions.ravel(), _centrality(*mask.shape))[1:] / np.sqrt(sizes)
    main = (regions == 1 + worth.argmax()).view(np.uint8)
    outlines, _ = cv2.findContours(main, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(region, outlines, -1, 1, cv2.FILLED)
    reach = _GROWTH * np.sqrt(cv2.countNonZero(region) / np.pi) - 0.5
    return (cv2.distanceTransform(1 - region, cv2.DIST_L2, 3) <= max(0, reach)) & field


@lru_cache(maxsize=4)
def _radius(height: int, width: int) -> np.ndarray:
    """0 at the centre, and 1 at the middle of each edge."""
    rows, columns = np.meshgrid(*(np.linspace(-1, 1, n) for n in (height, width)), indexing="ij")
    return np.hypot(rows, columns).astype(np.float32)


@lru_cache(maxsize=4)
def _centrality(height: int, width: int) -> np.ndarray:
    return np.exp(-((_radius(height, width) / _CENTRE) ** 2) / 2).ravel().astype(float)


@lru_cache(maxsize=4)
def _surface_terms(height: int, width: int) -> np.ndarray:
    y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in (height, width)), indexing="ij")
    return np.dstack([np.ones_like(x), x, y, x**2 + (y * height / width) ** 2]).astype(np.float32)


def _disc(size: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size))
