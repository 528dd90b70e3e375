"""The flips and turns of a batch of pictures, whose axes 1 and 2 are rows and columns."""

import numpy as np


def view_count(width: int, height: int) -> int:
    """Only a square can take a quarter turn."""
    return 8 if width == height else 4


def to_view(batch: np.ndarray, view: int) -> np.ndarray:
    """View 0 is the picture as it is."""
    flipped = _flip(batch, view)
    return np.ascontiguousarray(flipped.swapaxes(1, 2) if view & 4 else flipped)


def from_view(batch: np.ndarray, view: int) -> np.ndarray:
    return _flip(batch.swapaxes(1, 2) if view & 4 else batch, view)


def _flip(batch: np.ndarray, view: int) -> np.ndarray:
    return np.flip(batch, tuple(axis for axis in (1, 2) if view & axis))
