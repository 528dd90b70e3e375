"""A trained classifier as plain arrays, and its predictions. Only numpy is needed here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import safetensors.numpy

from skinray.classifiers.nearest import nearest_by_angle, nearest_by_cubes, nearest_points

Arrays = dict[str, np.ndarray]
Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]
HEAD = "head"  # the preset of a network that gives class scores itself
_ROWS_AT_ONCE = 512


def _polynomial(degree: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(1 + a.b / s^2)^degree, where s^2 is the number of standardised features."""
    base = a @ b.T
    base /= a.shape[1]
    base += 1
    power = base.copy() if degree > 2 else base
    for _ in range(degree - 1):
        power *= base
    return power


def _gaussian(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.exp((2 * a @ b.T - (a * a).sum(axis=1)[:, None] - (b * b).sum(axis=1)) / a.shape[1])


DEGREES = {"linear-svm": 1, "quadratic-svm": 2, "cubic-svm": 3}
KERNELS: dict[str, Kernel] = {name: partial(_polynomial, d) for name, d in DEGREES.items()}
KERNELS["gaussian-svm"] = _gaussian


def _svm_margins(kernel: Kernel, arrays: Arrays, x: np.ndarray) -> np.ndarray:
    return kernel(x, arrays["points"]) @ arrays["weights"] + arrays["bias"]


def _knn_votes(
    arrays: Arrays, x: np.ndarray, k: int = 10, nearest: Callable = nearest_points, power: int = 0
) -> np.ndarray:
    indices, squared = nearest(x, arrays["points"], k)
    weights = np.maximum(squared, 1e-9) ** -power
    votes = np.einsum("nk,nkc->nc", weights, arrays["memberships"][indices])
    return votes / votes.sum(axis=1, keepdims=True)


def _leaf_shares(arrays: Arrays, x: np.ndarray) -> np.ndarray:
    nodes, rows = np.zeros(len(x), int), np.arange(len(x))
    while (inner := arrays["children"][nodes, 0] >= 0).any():
        right = x[rows, arrays["tested"][nodes]] > arrays["cuts"][nodes]
        nodes = np.where(inner, arrays["children"][nodes, right.astype(int)], nodes)
    return arrays["shares"][nodes]


_SCORERS: dict[str, Callable[[Arrays, np.ndarray], np.ndarray]] = {
    **{name: partial(_svm_margins, kernel) for name, kernel in KERNELS.items()},
    "fine-knn": partial(_knn_votes, k=1),
    "medium-knn": _knn_votes,
    "weighted-knn": partial(_knn_votes, power=1),
    "cosine-knn": partial(_knn_votes, nearest=nearest_by_angle),
    "cubic-knn": partial(_knn_votes, nearest=nearest_by_cubes),
    "complex-tree": _leaf_shares,
    "simple-tree": _leaf_shares,
    "logistic": lambda arrays, x: x @ arrays["weights"] + arrays["bias"],
}


@dataclass(frozen=True)
class FittedClassifier:
    """features -> `selected` -> standardised -> the preset's scores -> calibrated probabilities."""

    preset: str
    arrays: Arrays

    @classmethod
    def load(cls, preset: str, content: bytes) -> "FittedClassifier":
        return cls(preset, safetensors.numpy.load(content))

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in self.arrays.items()})

    def scores(self, features: np.ndarray) -> np.ndarray:
        """In float64, so that rounding by batch cannot change which point is the nearest."""
        if self.preset == HEAD:
            return features.astype(np.float64)
        chosen = features[:, self.arrays["selected"]].astype(np.float64)
        x = (chosen - self.arrays["mean"]) / self.arrays["deviation"]
        arrays = {k: v.astype(x.dtype) if k == "points" else v for k, v in self.arrays.items()}
        starts = range(0, len(x), _ROWS_AT_ONCE)
        score = _SCORERS[self.preset]
        return np.concatenate([score(arrays, x[i : i + _ROWS_AT_ONCE]) for i in starts])

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return self.calibrate(self.scores(features))

    def calibrate(self, scores: np.ndarray) -> np.ndarray:
        logits = scores @ self.arrays["calibration_weights"] + self.arrays["calibration_bias"]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
