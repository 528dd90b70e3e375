"""A trained classifier as plain arrays, and its predictions. Only numpy is needed here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import safetensors.numpy

Arrays = dict[str, np.ndarray]
_ROWS_AT_ONCE = 512


def cubic_kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(1 + a.b / s^2)^3, where s^2 is the number of standardised features."""
    base = 1 + (a @ b.T) / a.shape[1]
    return base * base * base


def nearest_points(x: np.ndarray, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices and squared distances of each row's k nearest points, in no order."""
    partial_distances = np.einsum("ij,ij->i", points, points) - 2 * x @ points.T
    k = min(k, len(points))
    indices = np.argpartition(partial_distances, k - 1, axis=1)[:, :k]
    own_length = np.einsum("ij,ij->i", x, x)[:, None]
    return indices, np.take_along_axis(partial_distances, indices, axis=1) + own_length


def _svm_margins(arrays: Arrays, x: np.ndarray) -> np.ndarray:
    return cubic_kernel(x, arrays["points"].astype(x.dtype)) @ arrays["weights"] + arrays["bias"]


def _knn_votes(k: int, arrays: Arrays, x: np.ndarray) -> np.ndarray:
    indices, squared = nearest_points(x, arrays["points"].astype(x.dtype), k)
    weights = 1 / np.maximum(squared, 1e-9)
    votes = np.einsum("nk,nkc->nc", weights, arrays["memberships"][indices])
    return votes / votes.sum(axis=1, keepdims=True)


def _linear_scores(arrays: Arrays, x: np.ndarray) -> np.ndarray:
    return x @ arrays["weights"] + arrays["bias"]


_SCORERS: dict[str, Callable[[Arrays, np.ndarray], np.ndarray]] = {
    "cubic-svm": _svm_margins,
    "weighted-knn": partial(_knn_votes, 10),
    "fine-knn": partial(_knn_votes, 1),
    "logistic": _linear_scores,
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
        chosen = features[:, self.arrays["selected"]].astype(np.float64)
        x = (chosen - self.arrays["mean"]) / self.arrays["deviation"]
        starts = range(0, len(x), _ROWS_AT_ONCE)
        score = _SCORERS[self.preset]
        return np.concatenate([score(self.arrays, x[i : i + _ROWS_AT_ONCE]) for i in starts])

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return self.calibrate(self.scores(features))

    def calibrate(self, scores: np.ndarray) -> np.ndarray:
        logits = scores @ self.arrays["calibration_weights"] + self.arrays["calibration_bias"]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
