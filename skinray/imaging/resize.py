"""The one way in which photos and masks change size."""

import cv2
import numpy as np


def resize_photo(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Stretch the whole photo, averaging over areas so that sharp files do not alias."""
    enlarging = width > pixels.shape[1] and height > pixels.shape[0]
    method = cv2.INTER_LINEAR if enlarging else cv2.INTER_AREA
    return cv2.resize(pixels, (width, height), interpolation=method)


def resize_mask(mask: np.ndarray, width: int, height: int) -> np.ndarray:
    """Boolean in and out. An enlarged outline is smooth, not a staircase."""
    if mask.shape == (height, width):
        return mask
    levels = mask.view(np.uint8) * np.uint8(255)
    if width > 1.5 * mask.shape[1]:
        levels = cv2.GaussianBlur(levels, (5, 5), 0.8)
    return resize_photo(levels, width, height) > 127
