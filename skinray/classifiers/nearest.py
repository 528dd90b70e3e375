"""Indices and distances of each row's k nearest points, in no order."""

import numpy as np

_ROWS_AT_ONCE = 128
_BUNDLE = 32


def nearest_points(x: np.ndarray, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """By squared Euclidean distance.

    They lie in the bundles with the smallest minima, and a minimum is far cheaper than a partition.
    """
    count = len(points)
    k, bundles = min(k, count), max(k, -(-count // _BUNDLE))
    # One product gives |point|^2 - 2 x.point. The padding lies out of reach.
    right = np.zeros((points.shape[1] + 1, bundles * _BUNDLE), x.dtype)
    right[:-1, :count], right[-1] = -2 * points.T, np.finfo(x.dtype).max / 2
    right[-1, :count] = np.einsum("ij,ij->i", points, points)
    left, indices, partial = np.vstack([x.T, np.ones_like(x[:, 0])]).T, [], []
    for start in range(0, len(left), _ROWS_AT_ONCE):
        distances = left[start : start + _ROWS_AT_ONCE] @ right
        minima = distances.reshape(len(distances), _BUNDLE, bundles).min(axis=1)
        best = np.argpartition(minima, k - 1, axis=1)[:, :k, None]
        members = (best + bundles * np.arange(_BUNDLE)).reshape(len(distances), -1)
        order = np.argpartition(np.take_along_axis(distances, members, 1), k - 1, axis=1)
        indices.append(np.take_along_axis(members, order[:, :k], 1))
        partial.append(np.take_along_axis(distances, indices[-1], 1))
    return np.concatenate(indices), np.concatenate(partial) + np.einsum("ij,ij->i", x, x)[:, None]


def nearest_by_angle(x: np.ndarray, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    units = (a / np.linalg.norm(a, axis=1, keepdims=True).clip(1e-12) for a in (x, points))
    return nearest_points(next(units), next(units), k)


def nearest_by_cubes(x: np.ndarray, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Minkowski's distance for p = 3, a row at a time since no matrix product gives it."""
    points = points.astype(np.float32)
    gaps = (np.abs(points - row) for row in x.astype(np.float32))
    cubes = np.array([np.einsum("ij,ij->i", gap * gap, gap) for gap in gaps])
    indices = np.argsort(cubes, axis=1, kind="stable")[:, :k]
    return indices, np.take_along_axis(cubes, indices, axis=1)
