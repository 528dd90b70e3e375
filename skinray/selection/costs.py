"""What a set of features costs. Lower is better."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import log_softmax

from skinray.classifiers.folds import Fold
from skinray.classifiers.nearest import nearest_points
from skinray.selection.discriminant import class_statistics

_ERROR_WEIGHT = 0.99
_NEIGHBOURS = 5


class NeighbourCost:
    """The paper's: 0.99 x error of 5-NN on one hold-out + 0.01 x share of features kept."""

    def __init__(self, features: np.ndarray, labels: np.ndarray, fold: Fold) -> None:
        self._columns = [
            np.ascontiguousarray((features[rows] - features.mean(0)).T, np.float32) for rows in fold
        ]
        self._memberships = np.eye(labels.max() + 1, dtype=np.uint8)[labels[fold[0]]]
        self._truth = labels[fold[1]]

    def __call__(self, selected: np.ndarray) -> float:
        if not len(selected):
            return 1.0
        known, held = (columns[selected].T for columns in self._columns)
        neighbours = nearest_points(held, known, _NEIGHBOURS)[0]
        error = np.mean(self._memberships[neighbours].sum(axis=1).argmax(axis=1) != self._truth)
        share = len(selected) / len(self._columns[0])
        return float(_ERROR_WEIGHT * error + (1 - _ERROR_WEIGHT) * share)


class DiscriminantCost:
    """Class-balanced, cross-validated loss of a linear discriminant on standardised features.

    It is smooth, so one photo of a rare class cannot swing it. Covariances are worked out once, so
    a set costs one small solve for each fold.
    """

    def __init__(self, x: np.ndarray, labels: np.ndarray, folds: list[Fold]) -> None:
        weights = 1 / (np.bincount(labels)[labels] * (labels.max() + 1))
        self._folds = [
            (
                *class_statistics(x[a], labels[a]),
                np.ascontiguousarray(x[b].T),
                labels[b],
                weights[b],
            )
            for a, b in folds
        ]

    def __call__(self, selected: np.ndarray) -> float:
        loss = 0.0
        for all_means, covariance, held, truth, weights in self._folds:
            means = all_means[:, selected]
            factor = cho_factor(covariance[selected][:, selected], check_finite=False)
            directions = cho_solve(factor, means.T, check_finite=False)
            scores = held[selected].T @ directions - np.einsum("cf,fc->c", means, directions) / 2
            # Softened, since a discriminant is far too sure of itself in many dimensions.
            chances = np.exp(log_softmax(scores / 2, axis=1)[np.arange(len(truth)), truth])
            loss += float(weights @ (1 - chances))
        return loss
