"""Coarse summaries of thumbnails, which survive resizing, saving again, flips and turns."""

import numpy as np
from scipy.fft import dctn

from skinray.auditing.neighbours import unit_rows

_WAVES = 12  # along each side, in a sketch
_PAIRS_AT_ONCE = 8192


def sketches(thumbnails: np.ndarray) -> np.ndarray:
    """The coarse cosine waves, with the finer ones, which tell lesions apart, made to count."""
    waves = dctn(thumbnails.astype(np.float32), axes=(1, 2), norm="ortho")[:, :_WAVES, :_WAVES]
    return waves * np.hypot(*np.indices((_WAVES, _WAVES), np.float32)) ** 1.5


def keys_of(sketched: np.ndarray) -> np.ndarray:
    """The same for every flip and turn: a flip changes only signs, and a turn swaps the axes."""
    sizes = np.sqrt(np.abs(sketched))
    swapped, (rows, columns) = sizes.swapaxes(1, 2), np.triu_indices(_WAVES)
    halves = [pick(sizes, swapped)[:, rows, columns] for pick in (np.maximum, np.minimum)]
    return unit_rows(np.hstack([half - half.mean(axis=1, keepdims=True) for half in halves]))


def best_views(sketched: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each pair, the view of the second that is most like the first."""
    units = unit_rows(sketched.reshape(len(sketched), -1)).reshape(sketched.shape)
    rows, columns = (-1.0) ** np.indices((_WAVES, _WAVES), np.float32)
    signs = np.stack([rows * rows, rows, columns, rows * columns], axis=2).reshape(-1, 4)
    cosines = np.zeros((len(pairs), 8), np.float32)
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        a, b = units[pairs[start : start + _PAIRS_AT_ONCE].T]
        products = ((own * b).reshape(len(b), -1) for own in (a, a.swapaxes(1, 2)))
        cosines[start : start + len(b)] = np.hstack([product @ signs for product in products])
    return cosines.argmax(axis=1)
