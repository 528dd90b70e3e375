"""Drawn stand-ins for dermoscopy photos, for the demo and for tests."""

import cv2
import numpy as np
from numpy.random import Generator

_SKINS = ((226, 178, 164), (216, 165, 165), (208, 166, 140), (232, 196, 186))
_PIGMENTS = {"even": (150, 98, 72), "mottled": (96, 62, 52), "red": (165, 55, 88)}
KINDS = tuple(_PIGMENTS)


def draw_lesion(
    seed: int, kind: str = "even", width: int = 600, height: int = 450
) -> tuple[np.ndarray, np.ndarray]:
    """RGB pixels and the true boolean mask."""
    rng = np.random.default_rng(seed)
    rows, columns = np.mgrid[:height, :width].astype(np.float32)
    x, y = columns / width - rng.uniform(0.42, 0.58), rows / height - rng.uniform(0.42, 0.58)
    roughness = 0.12 if kind == "mottled" else 0.04
    angle = np.arctan2(y, x)
    waves = sum(
        rng.normal(0, roughness / k) * np.cos(k * angle + rng.uniform(0, 7)) for k in range(2, 9)
    )
    depth = 1 + 2 * waves - np.hypot(x / rng.uniform(0.16, 0.26), y / rng.uniform(0.2, 0.32))
    patches, grain = (_clouds(rng, width, height, cells) for cells in (9, 110))
    cover = (0.4 + 6 * depth).clip(0, 1) * (0.88 + 0.07 * grain)
    pigment = np.array(_PIGMENTS[kind]) * (1 + 2 * roughness * patches - 0.2 * depth)[..., None]
    skin = np.array(_SKINS[rng.integers(len(_SKINS))]) * (1 + 0.012 * (patches + grain))[..., None]
    light = 1 - 0.25 * (x**2 + y**2)
    pixels = (skin + cover[..., None] * (pigment - skin)) * light[..., None]
    pixels *= 1 + 0.012 * _clouds(rng, width, height, 300)[..., None]  # pores, or it looks blurred
    return pixels.clip(0, 255).astype(np.uint8), depth > 0


def mottle(pixels: np.ndarray, seed: int) -> np.ndarray:
    """A copy whose hue varies from place to place, as that of real skin does."""
    rng, (height, width) = np.random.default_rng(seed), pixels.shape[:2]
    tints = np.dstack([_clouds(rng, width, height, 45) * share for share in (0.7, 1.3, 1.8)])
    return (pixels * (1 + 0.012 * tints)).clip(0, 255).astype(np.uint8)


def draw_hairs(pixels: np.ndarray, seed: int, count: int = 15) -> np.ndarray:
    """A copy with curved hairs, brown to black, 1 to 4 pixels thick on a photo of 600."""
    rng, hairy, size = np.random.default_rng(seed), pixels.copy(), np.array(pixels.shape[1::-1])
    along = np.linspace(0, 1, 60)[:, None]
    for _ in range(count):
        start, bend, end = rng.uniform(-0.1, 1.1, (3, 2)) * size
        curve = (1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * end
        colour = (rng.uniform(0.15, 1) * np.array([105, 75, 60])).tolist()
        thickness = max(1, round(rng.uniform(0.5, 3.5) * size.max() / 600))
        points = [(16 * curve).astype(np.int32)]
        cv2.polylines(hairy, points, False, colour, thickness, cv2.LINE_AA, shift=4)
    return hairy


def _clouds(rng: Generator, width: int, height: int, cells: int) -> np.ndarray:
    noise = rng.standard_normal((cells * 3 // 4, cells), np.float32)
    return cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)
