"""How well two thumbnails agree once one is laid over the other, for many pairs at a time."""

from functools import cache

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from skinray.imaging.appearance import THUMBNAIL_SIDE as SIDE

_STAGES = ((2.0, 4), (1.0, 4), (0.6, 3))  # blur in pixels, and steps
_DAMPING = 0.003  # a round lesion leaves its turn open, and the steps would run away along it
_FULL_OVERLAP, _LEAST_TEXTURE = 0.8, 0.17
_NOISE, _EDGE_WEIGHT = 0.3, 0.3
_EQUAL = 0.02  # of the contrast
_MIDDLE = (SIDE - 1) / 2
# x, y and 1 of each pixel, with the frame from -1 to 1.
_GRID = np.stack([*np.indices((SIDE, SIDE))[::-1] / _MIDDLE - 1, np.ones((SIDE, SIDE))])
_GRID = _GRID.reshape(3, -1).astype(np.float32)


def agreements(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The correlation of fine detail under the best affine warp (Lucas and Kanade 1981).

    Both are (pairs, side, side), with up to a thousand pairs: OpenCV takes no taller image.
    """
    first, second = first.astype(np.float32), second.astype(np.float32)
    warps = np.tile(np.eye(3, dtype=np.float32), (len(first), 1, 1))
    for blur, steps in _STAGES:
        warps = _refined(_blurred(first, blur), _blurred(second, blur), warps, steps)
    laid, shared = _laid(second, warps, cv2.INTER_CUBIC)
    x, y = (_detail(own) * shared for own in (first, laid.reshape(first.shape)))
    texture, least = np.sqrt(_dot(x, x) * _dot(y, y)), _LEAST_TEXTURE * SIDE**2
    # A small overlap agrees more easily by chance.
    trust = np.sqrt(shared.mean(axis=1) / _FULL_OVERLAP).clip(0, 1)
    correlations = trust * _dot(x, y) / np.maximum(texture, least)
    # Any plain blob can be warped onto any other, so without texture only equal pixels count.
    equal = (first - second).std(axis=(1, 2)) < _EQUAL * first.std(axis=(1, 2))
    return np.where((texture < least) & equal, 1, correlations)


def _refined(first: np.ndarray, second: np.ndarray, warps: np.ndarray, steps: int) -> np.ndarray:
    count = len(first)
    slopes = np.stack(np.gradient(first, axis=(2, 1)), axis=1).reshape(count, 2, 1, -1) * _MIDDLE
    effects = (slopes * _GRID).reshape(count, 6, -1)
    curvature = effects @ effects.swapaxes(1, 2)
    damping = _DAMPING * np.trace(curvature, axis1=1, axis2=2) + 1e-3
    solver = np.linalg.inv(curvature + damping[:, None, None] * np.eye(6, dtype=np.float32))
    for _ in range(steps):
        laid, shared = _laid(second, warps, cv2.INTER_LINEAR)
        x, y = (_centred(own, shared) for own in (first.reshape(count, -1), laid))
        errors = y * np.sqrt(_dot(x, x) / (_dot(y, y) + 1e-6))[:, None] - x  # at equal contrast
        change = (solver @ (effects @ errors[..., None])).reshape(count, 2, 3).clip(-0.25, 0.25)
        warps = warps - warps[..., :2] @ change
    return warps


def _laid(images: np.ndarray, warps: np.ndarray, method: int) -> tuple[np.ndarray, np.ndarray]:
    """The warped pixels, and which of them come from inside the frame."""
    x, y = warps[:, 0] @ _GRID, warps[:, 1] @ _GRID
    inside = np.maximum(np.abs(x), np.abs(y)) < 1 - 1 / _MIDDLE
    columns, rows = ((own.clip(-1, 1) + 1) * _MIDDLE for own in (x, y))
    rows += SIDE * np.arange(len(images), dtype=np.float32)[:, None]
    laid = cv2.remap(images.reshape(-1, SIDE), columns, rows, method, None, cv2.BORDER_REPLICATE)
    return laid, inside.astype(np.float32)


def _blurred(images: np.ndarray, sigma: float) -> np.ndarray:
    return _spread(sigma) @ images @ _spread(sigma).T


@cache
def _spread(sigma: float) -> np.ndarray:
    return gaussian_filter1d(np.eye(SIDE, dtype=np.float32), sigma, axis=0)


def _detail(images: np.ndarray) -> np.ndarray:
    """Evened out, and played down at the outline, which is much the same in many lesions."""
    detail = _blurred(images, 0.45) - _blurred(images, 0.9)
    steepness = np.sqrt(
        sum(slope * slope for slope in np.gradient(_blurred(images, 1.0), axis=(1, 2)))
    )
    strength = np.sqrt(_blurred(detail * detail, 1.2) + _NOISE**2) + _EDGE_WEIGHT * steepness
    return (detail / strength).reshape(len(images), -1)


def _centred(pixels: np.ndarray, shared: np.ndarray) -> np.ndarray:
    return (pixels - (_dot(pixels, shared) / (shared.sum(axis=1) + 1e-6))[:, None]) * shared


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)
