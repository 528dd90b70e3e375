"""Nearest neighbours by cosine, in FAISS."""

import faiss
import numpy as np

_EXACT_UP_TO = 20_000
_CELLS_SEARCHED = 12
_MOST_SAMPLED, _MOST_AXES = 10_000, 128


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    vectors = np.asarray(vectors, np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def nearest_others(units: np.ndarray, count: int) -> np.ndarray:
    """(pairs, 2): each row with its `count` nearest others, nearest first."""
    rows, length = units.shape
    index: faiss.Index = faiss.IndexFlatIP(length)
    if rows > _EXACT_UP_TO:
        cells = faiss.IndexIVFFlat(index, length, int(np.sqrt(rows)), faiss.METRIC_INNER_PRODUCT)
        cells.cp.max_points_per_centroid, cells.nprobe = 64, _CELLS_SEARCHED
        cells.train(units)
        index = cells
    index.add(units)
    found = index.search(units, count + 1)[1]
    others = (found >= 0) & (found != np.arange(rows)[:, None])
    own, place = np.nonzero(others & (others.cumsum(axis=1) <= count))
    return np.column_stack([own, found[own, place]])


def whitened(features: np.ndarray) -> np.ndarray:
    """Unit vectors along the main axes, each counting alike, so that what is rare stands out."""
    sample = features[:: 1 + len(features) // _MOST_SAMPLED].astype(np.float32)
    mean = sample.mean(axis=0)
    variances, axes = np.linalg.eigh((sample - mean).T @ (sample - mean))
    kept = min(_MOST_AXES, max(8, len(sample) // 8))  # with as many as rows, all lie equally far
    projection = axes[:, -kept:] / np.sqrt(variances[-kept:].clip(0) + 1e-6 * variances[-1] + 1e-12)
    return unit_rows(features @ projection - mean @ projection)
