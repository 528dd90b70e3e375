"""A greedy ranking of features by how far they part the classes."""

import numpy as np

_SHRINKAGE = 0.5
_BALANCE = 0.6  # 0 weighs each photo equally in the covariance, and 1 each class


def class_statistics(x: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Class means, and the covariance within classes, shrunk towards that of unrelated features."""
    means = np.stack([x[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    weights = np.bincount(labels)[labels] ** -_BALANCE
    residuals = (x - means[labels]) * np.sqrt(weights / weights.sum(), dtype=x.dtype)[:, None]
    covariance = (1 - _SHRINKAGE) * (residuals.T @ residuals)
    covariance[np.diag_indices_from(covariance)] += _SHRINKAGE
    return means, covariance


def greedy_ranking(x: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Each next feature adds most to the Mahalanobis distances between pairs of classes.

    A pair that is already far apart gains little from more, so the hard pairs decide.
    """
    means, covariance = (array.astype(np.float64) for array in class_statistics(x, labels))
    first, second = np.triu_indices(len(means), k=1)
    gaps, distances = means[first] - means[second], np.ones(len(first))
    variances, factors = covariance.diagonal().copy(), np.zeros((count, x.shape[1]))
    ranking: list[int] = []
    for step in range(count):  # a pivoted Cholesky factorisation takes out what is explained
        gains = gaps**2 / np.maximum(variances, 1e-9)
        worth = (1 / distances) @ gains
        worth[ranking] = -1
        ranking.append(pick := int(worth.argmax()))
        distances += gains[:, pick]
        spread = np.sqrt(variances[pick])
        factors[step] = (covariance[pick] - factors[:step, pick] @ factors[:step]) / spread
        gaps -= np.outer(gaps[:, pick] / spread, factors[step])
        variances -= factors[step] ** 2
    return np.array(ranking)
