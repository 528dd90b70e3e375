"""Random changes of view, colour and file quality, so that a network holds on other cameras."""

import cv2
import numpy as np
from numpy.random import Generator

from skinray.imaging.resize import resize_photo


def augment(
    pixels: np.ndarray, mask: np.ndarray, width: int, height: int, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A uint8 photo and a uint8 0..255 mask, both at the working size."""
    pixels, mask = _change_view(pixels, mask, width, height, rng)
    pixels = _change_colour(pixels, rng)
    if rng.random() < 0.15:
        pixels, mask = _add_dark_corners(pixels, mask, rng)
    return _change_quality(pixels, rng), mask


def mix(
    first: tuple[np.ndarray, ...], second: tuple[np.ndarray, ...], share: float
) -> tuple[np.ndarray, ...]:
    """Two photos laid over each other, and their truths likewise (Zhang et al. 2018).

    Booleans say which truths are known, and hold only where they do for both.
    """
    return tuple(
        a & b if a.dtype == bool else cv2.addWeighted(a, share, b, 1 - share, 0).reshape(a.shape)
        for a, b in zip(first, second, strict=True)
    )


def _change_view(
    pixels: np.ndarray, mask: np.ndarray, width: int, height: int, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    # The close views teach lesions that fill the frame.
    zoom = np.exp(rng.uniform(0.3, 0.7) if rng.random() < 0.1 else rng.uniform(-0.25, 0.3))
    angle = rng.uniform(-np.pi, np.pi) if rng.random() < 0.6 else 0
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    stretch = rng.choice([-1, 1], 2) * np.exp(rng.uniform(-0.1, 0.1, 2)) / zoom
    size, source_size = np.array([width, height]), np.array(mask.shape[::-1])
    linear = (source_size / size)[:, None] * turn * stretch
    centre = (source_size - 1) / 2 + source_size * rng.uniform(-0.08, 0.08, 2)
    to_source = np.column_stack([linear, centre - linear @ (size - 1) / 2])
    flags, shape = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (width, height)
    pixels, mask = (
        cv2.warpAffine(image, to_source, shape, flags=flags, borderMode=cv2.BORDER_REFLECT)
        for image in (pixels, mask)
    )
    return pixels, mask


def _change_colour(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    gains = np.exp(rng.uniform(-0.2, 0.15) + rng.uniform(-0.08, 0.08, 3))
    curve = (np.arange(256)[:, None] / 255) ** np.exp(rng.uniform(-0.25, 0.25)) * gains
    curve = (curve - 0.6) * np.exp(rng.uniform(-0.25, 0.2)) + 0.6
    pixels = cv2.LUT(pixels, (255 * curve.clip(0, 1)).round().astype(np.uint8)[None])
    saturation = rng.uniform(0.7, 1.35)
    return cv2.transform(pixels, saturation * np.eye(3) + (1 - saturation) / 3)


def _add_dark_corners(
    pixels: np.ndarray, mask: np.ndarray, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A dermoscope's round field of view."""
    height, width = mask.shape
    rows, columns = np.ogrid[:height, :width]
    distance = np.hypot(rows - height / 2, columns - width / 2) / width
    light = ((rng.uniform(0.45, 0.62) - distance) / rng.uniform(0.01, 0.08)).clip(0, 1)
    shaded = pixels * (light + (1 - light) * rng.uniform(0, 0.15))[..., None]
    return shaded.astype(np.uint8), mask * (light > 0.3)


def _change_quality(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    height, width = pixels.shape[:2]
    choice = rng.random()
    if choice < 0.15:
        scale = rng.uniform(0.5, 0.9)
        small = resize_photo(pixels, round(width * scale), round(height * scale))
        pixels = resize_photo(small, width, height)
    elif choice < 0.35:
        amount = rng.uniform(0.3, 1.2)
        pixels = cv2.addWeighted(
            pixels, 1 + amount, cv2.GaussianBlur(pixels, (5, 5), 1), -amount, 0
        )
    if rng.random() < 0.2:
        noise = rng.uniform(1, 4) * rng.standard_normal((height, width, 1), np.float32)
        pixels = (pixels + noise).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.4:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))]
        saved = cv2.imencode(".jpg", pixels[..., ::-1], quality)[1]
        pixels = cv2.imdecode(saved, cv2.IMREAD_COLOR_RGB)
    return pixels
