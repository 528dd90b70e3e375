"""What is done to a photo before any network sees it, in training and in scoring."""

import cv2
import numpy as np

from skinray.imaging.hair import remove_hair
from skinray.imaging.resize import resize_photo

_LARGEST_SCALE = 2.5  # of the longest side that is needed; finer detail would only cost time


def preprocess(pixels: np.ndarray, needed_side: int, hair: bool, histogram: bool) -> np.ndarray:
    scale = _LARGEST_SCALE * needed_side / max(pixels.shape[:2])
    if (hair or histogram) and scale < 1:
        pixels = resize_photo(pixels, *(max(1, round(scale * n)) for n in pixels.shape[1::-1]))
    pixels = remove_hair(pixels) if hair else pixels
    return equalise(pixels) if histogram else pixels


def equalise(pixels: np.ndarray) -> np.ndarray:
    """Of the lightness alone, so that hues are kept."""
    lightness, *colour = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb))
    return cv2.cvtColor(cv2.merge([cv2.equalizeHist(lightness), *colour]), cv2.COLOR_YCrCb2RGB)
