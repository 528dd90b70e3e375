"""From a network's verdict on each pixel to one lesion, and its stored form."""

import cv2
import numpy as np


def main_region(mask: np.ndarray) -> np.ndarray:
    """The largest connected region, with its holes filled."""
    outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    region = np.zeros(mask.shape, np.uint8)
    if outlines:
        cv2.drawContours(region, [max(outlines, key=cv2.contourArea)], -1, 1, cv2.FILLED)
    return region.view(bool)


def mask_png(mask: np.ndarray) -> bytes:
    """8-bit, 0 or 255."""
    return cv2.imencode(".png", mask.view(np.uint8) * np.uint8(255))[1].tobytes()


def same_shape(width: int, height: int, mask: np.ndarray) -> bool:
    """Whether the mask can be a scaled copy of this frame, and not a turned or cropped one."""
    return abs(mask.shape[1] * height / (mask.shape[0] * width) - 1) < 0.05
