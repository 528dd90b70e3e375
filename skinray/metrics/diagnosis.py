"""Diagnoses against the truth. Labels are class numbers; a row of NaN is a photo with no result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skinray.metrics.class_names import are_melanoma
from skinray.metrics.intervals import bootstrap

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


def calibration_bins(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Rows of count, mean confidence and accuracy: top-label, in bins of equal count.

    The probabilities are first shifted from equal priors to this set's.
    """
    known = predictions(probabilities) != MISS
    truth, probabilities = truth[known], probabilities[known]
    shifted = (probabilities + 1e-12) * np.bincount(truth, minlength=probabilities.shape[1])
    confidence, right = shifted.max(axis=1) / shifted.sum(axis=1), shifted.argmax(axis=1) == truth
    bins = np.array_split(np.argsort(confidence, kind="stable"), _CALIBRATION_BINS)
    return np.array([(len(b), confidence[b].mean(), right[b].mean()) for b in bins if len(b)])


def calibration_error(truth: np.ndarray, probabilities: np.ndarray) -> float | None:
    bins = calibration_bins(truth, probabilities)
    return (
        float(np.average(abs(bins[:, 1] - bins[:, 2]), weights=bins[:, 0])) if len(bins) else None
    )


@dataclass(frozen=True)
class Diagnoses:
    """Some photos' diagnoses beside their truth. A figure that they cannot give is None."""

    classes: Sequence[str]
    truth: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray  # with all classes equally common
    groups: np.ndarray
    passed: np.ndarray | None = None  # the melanoma threshold

    def __getitem__(self, rows: np.ndarray) -> "Diagnoses":
        arrays = (self.truth, self.predicted, self.probabilities, self.groups)
        passed = None if self.passed is None else self.passed[rows]
        truth, predicted, probabilities, groups = (array[rows] for array in arrays)
        return Diagnoses(self.classes, truth, predicted, probabilities, groups, passed)

    def figures(self) -> dict[str, Any]:
        melanoma = are_melanoma(self.classes)
        return {
            "diagnoses": len(self.truth),
            **self._headline(melanoma),
            "per_class": self.per_class(),
            "confusion": self.confusion().tolist(),
            "intervals": bootstrap(lambda rows: self[rows]._headline(melanoma), self.groups),
        }

    def per_class(self) -> dict[str, dict[str, float | None]]:
        numbers = np.arange(len(self.classes))
        return {name: self._against_rest(numbers == n) for n, name in enumerate(self.classes)}

    def confusion(self) -> np.ndarray:
        """A row for each true class."""
        answered = self.predicted != MISS
        confusion = np.zeros((len(self.classes), len(self.classes)), int)
        np.add.at(confusion, (self.truth[answered], self.predicted[answered]), 1)
        return confusion

    def _headline(self, melanoma: np.ndarray) -> dict[str, float | None]:
        figures = {
            "balanced_accuracy": balanced_accuracy(self.truth, self.predicted),
            "accuracy": float(np.mean(self.truth == self.predicted)),
            "calibration_error": calibration_error(self.truth, self.probabilities),
        }
        apart = self._against_rest(melanoma) if melanoma.any() else {}
        names = {"auc": "auc", "sensitivity": "recall", "specificity": "specificity"}
        figures |= {f"melanoma_{name}": apart.get(key) for name, key in names.items()}
        if self.passed is not None and melanoma.any():
            apart = self._against_rest(melanoma, self.passed)
            figures["threshold_sensitivity"] = apart["recall"]
            figures["threshold_specificity"] = apart["specificity"]
        return figures

    def _against_rest(
        self, members: np.ndarray, claimed: np.ndarray | None = None
    ) -> dict[str, float | None]:
        real, answered = members[self.truth], self.predicted != MISS
        claimed = answered & (members[self.predicted] if claimed is None else claimed)
        hits, cleared = (real & claimed).sum(), (~real & ~claimed & answered).sum()
        return {
            "photos": int(real.sum()),
            "accuracy": _ratio(hits + cleared, len(real)),
            "precision": _ratio(hits, claimed.sum()),
            "recall": _ratio(hits, real.sum()),
            "specificity": _ratio(cleared, (~real).sum()),
            "f1": _ratio(2 * hits, real.sum() + claimed.sum()),
            "auc": auc(real, self.probabilities @ members),
        }


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
