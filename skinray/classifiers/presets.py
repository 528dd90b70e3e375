"""Fitting the classifiers. Every class counts the same, however rare it is."""

from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skinray.classifiers.fitted import DEGREES, KERNELS, Arrays, FittedClassifier
from skinray.classifiers.folds import Fold, tested_rows

_POINT_TYPE = np.float16  # stored training points are most of a model's size
_KERNEL_ROWS = 12_000  # up to here a kernel matrix fits in about a gigabyte, and is 10x faster


def fit_calibrated(
    preset: str, features: np.ndarray, labels: np.ndarray, selected: np.ndarray, folds: list[Fold]
) -> tuple[FittedClassifier, np.ndarray]:
    """Fit on all rows, and calibrate on held-out scores. Also gives those as probabilities.

    `labels` are 0 to n - 1, and each fold's training rows hold them all.
    """
    scores = np.concatenate(
        [fit(preset, features[a], labels[a], selected).scores(features[b]) for a, b in folds]
    )
    classifier = fit(preset, features, labels, selected)
    spread = scores.std() or 1.0
    weights, bias = logistic_weights(scores / spread, labels[tested_rows(folds)], strength=0.1)
    classifier.arrays.update(calibration_weights=weights / spread, calibration_bias=bias)
    return classifier, classifier.calibrate(scores)


def fit(
    preset: str, features: np.ndarray, labels: np.ndarray, selected: np.ndarray
) -> FittedClassifier:
    chosen = features[:, selected]
    mean, deviation = standard_scale(chosen)
    arrays = _FITTERS[preset]((chosen - mean) / deviation, labels)
    return FittedClassifier(
        preset, arrays | {"selected": selected, "mean": mean, "deviation": deviation}
    )


def standard_scale(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A feature that is constant, but for rounding, must not be blown up to matter."""
    mean, deviation = features.mean(axis=0), features.std(axis=0)
    return mean, np.where(deviation > 1e-5 * (1 + np.abs(mean)), deviation, 1)


def _svm(preset: str, x: np.ndarray, labels: np.ndarray) -> Arrays:
    """One against one, as a column of weights for each pair of classes."""
    x = x.astype(_POINT_TYPE).astype(np.float32)
    pairs = list(combinations(range(labels.max() + 1), 2))
    weights, bias = np.zeros((len(x), len(pairs)), np.float32), np.zeros(len(pairs))
    class_weight = dict(enumerate(len(labels) / (np.bincount(labels) * (labels.max() + 1))))
    for column, pair in enumerate(pairs):
        rows = np.flatnonzero(np.isin(labels, pair))
        options = {"C": 1, "class_weight": {label: class_weight[label] for label in pair}}
        if len(rows) <= _KERNEL_ROWS:
            own = x[rows]  # one array twice, so that numpy works out only half of the product
            svm = SVC(kernel="precomputed", **options).fit(KERNELS[preset](own, own), labels[rows])
        else:
            kind = {"kernel": "poly", "degree": DEGREES[preset]} if preset in DEGREES else {}
            svm = SVC(gamma="auto", coef0=1, **kind, **options)
            svm.fit(x[rows], labels[rows])
        weights[rows[svm.support_], column], bias[column] = svm.dual_coef_[0], svm.intercept_[0]
    support = weights.any(axis=1)
    return {"points": x[support].astype(_POINT_TYPE), "weights": weights[support], "bias": bias}


def _knn(x: np.ndarray, labels: np.ndarray) -> Arrays:
    return {
        "points": x.astype(_POINT_TYPE),
        "memberships": np.eye(labels.max() + 1, dtype=np.uint8)[labels],
    }


def _tree(splits: int, x: np.ndarray, labels: np.ndarray) -> Arrays:
    grown = DecisionTreeClassifier(
        max_leaf_nodes=splits + 1, class_weight="balanced", random_state=0
    )
    tree = grown.fit(x, labels).tree_
    return {
        "children": np.column_stack([tree.children_left, tree.children_right]),
        "tested": tree.feature.clip(0),
        "cuts": tree.threshold.copy(),
        "shares": tree.value[:, 0].copy(),
    }


def _logistic(x: np.ndarray, labels: np.ndarray) -> Arrays:
    weights, bias = logistic_weights(x, labels, strength=2 / x.shape[1])
    return {"weights": weights, "bias": bias}


def logistic_weights(
    x: np.ndarray, labels: np.ndarray, strength: float
) -> tuple[np.ndarray, np.ndarray]:
    """A column for each class, even for two."""
    model = LogisticRegression(C=strength, class_weight="balanced", max_iter=1000, tol=1e-3)
    model.fit(x, labels)
    weights, bias = model.coef_.T, model.intercept_
    if len(model.classes_) == 2:
        return np.hstack([-weights, weights]) / 2, np.hstack([-bias, bias]) / 2
    return weights, bias


_FITTERS: dict[str, Callable[[np.ndarray, np.ndarray], Arrays]] = {
    **{preset: partial(_svm, preset) for preset in KERNELS},
    **{f"{kind}-knn": _knn for kind in ("fine", "medium", "weighted", "cosine", "cubic")},
    "complex-tree": partial(_tree, 100),
    "simple-tree": partial(_tree, 4),
    "logistic": _logistic,
}
