"""Show a network the lesion, and less of the skin. A photo with an empty mask stays whole."""

import numpy as np

from skinray.imaging.boxes import box_of
from skinray.imaging.resize import resize_mask

_MARGIN = 0.1  # of the box, on each side


def mask_background(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    if not mask.any():
        return pixels
    return pixels * resize_mask(mask, pixels.shape[1], pixels.shape[0])[..., None]


def crop_round(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    if not mask.any():
        return pixels
    start, end = box_of(mask).reshape(2, 2)
    margin, frame = _MARGIN * (end - start), np.array(pixels.shape[1::-1])
    x0, y0 = np.floor((start - margin).clip(0) * frame).astype(int)
    x1, y1 = np.ceil((end + margin) * frame).astype(int)
    return pixels[y0:y1, x0:x1]
