"""Diagnoses against the truth. Labels are class numbers; a row of NaN is a photo with no result."""

from collections.abc import Sequence
from typing import Any

import numpy as np

MISS = -1
_CALIBRATION_BINS = 10


def predictions(probabilities: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(probabilities).any(axis=1), MISS, probabilities.argmax(axis=1))


def balanced_accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Mean recall of the classes that the truth holds."""
    sizes = np.bincount(truth)
    hits = np.bincount(truth, weights=truth == predicted)
    return float(np.mean(hits[sizes > 0] / sizes[sizes > 0]))


def auc(positive: np.ndarray, scores: np.ndarray) -> float | None:
    """The chance that a positive outranks a negative; ties count half. No score ranks worst."""
    scores = np.where(np.isnan(scores), np.where(positive, -1, 2), scores)
    negatives = np.sort(scores[~positive])
    if not len(negatives) or not positive.any():
        return None
    below = np.searchsorted(negatives, scores[positive], "left")
    not_above = np.searchsorted(negatives, scores[positive], "right")
    return float(np.mean(below + not_above) / (2 * len(negatives)))


def calibration_error(truth: np.ndarray, probabilities: np.ndarray) -> float | None:
    """Top-label, in bins of equal count, after a shift from equal priors to this set's."""
    known = predictions(probabilities) != MISS
    if not known.any():
        return None
    truth, probabilities = truth[known], probabilities[known]
    shifted = (probabilities + 1e-12) * np.bincount(truth, minlength=probabilities.shape[1])
    confidence = shifted.max(axis=1) / shifted.sum(axis=1)
    excess = (confidence - (shifted.argmax(axis=1) == truth))[np.argsort(confidence, kind="stable")]
    return float(sum(abs(b.sum()) for b in np.array_split(excess, _CALIBRATION_BINS)) / len(truth))


def summarise(
    truth: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray, classes: Sequence[str]
) -> dict[str, Any]:
    """A figure that the data cannot give is None. Confusion has a row for each true class."""
    per_class = {}
    for label, name in enumerate(classes):
        real, claimed = truth == label, predicted == label
        hits = int((real & claimed).sum())
        per_class[name] = {
            "photos": int(real.sum()),
            "precision": _ratio(hits, claimed.sum()),
            "recall": _ratio(hits, real.sum()),
            "specificity": _ratio((~real & ~claimed & (predicted != MISS)).sum(), (~real).sum()),
            "f1": _ratio(2 * hits, real.sum() + claimed.sum()),
            "auc": auc(real, probabilities[:, label]),
        }
    answered = predicted != MISS
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (truth[answered], predicted[answered]), 1)
    return {
        "balanced_accuracy": balanced_accuracy(truth, predicted),
        "accuracy": float(np.mean(truth == predicted)),
        "coverage": float(answered.mean()),
        "calibration_error": calibration_error(truth, probabilities),
        "per_class": per_class,
        "confusion": confusion.tolist(),
    }


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
