"""Labels that the other photos' labels speak against."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skinray.auditing.neighbours import whitened
from skinray.classifiers.folds import grouped_folds
from skinray.classifiers.presets import logistic_weights

_FEWEST_GROUPS = 5  # of a class; with fewer, every one of its labels would look wrong
_SURE = 0.8
_UNLIKELY = 0.05
_STRENGTH = 3


class Doubt(NamedTuple):
    row: int
    suggested: str
    label_probability: float
    suggested_probability: float


def doubtful_labels(features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> list[Doubt]:
    """Worst first. Each photo is judged by a logistic regression that never saw its group."""
    known = [c for c in np.unique(labels) if len(set(groups[labels == c])) >= _FEWEST_GROUPS]
    if len(known) < 2:
        return []
    rows = np.flatnonzero(np.isin(labels, known))
    x, truth = whitened(features)[rows], np.searchsorted(known, labels[rows])
    logits = np.zeros((len(rows), len(known)))
    for training, test in grouped_folds(truth, groups[rows], _FEWEST_GROUPS, 0):
        counts = np.bincount(truth[training], minlength=len(known))
        if counts.all():
            weights, bias = logistic_weights(x[training], truth[training], _STRENGTH)
            # Halfway back to the classes' real shares: a rare label is not doubted for being rare,
            # nor a common one for a faint likeness to a rare class.
            logits[test] = x[test] @ weights + bias + np.log(counts) / 2
    chances = softmax(logits, axis=1)
    own, best = chances[np.arange(len(rows)), truth], chances.argmax(axis=1)
    return [
        Doubt(int(rows[i]), str(known[best[i]]), float(own[i]), float(chances[i].max()))
        for i in np.argsort(own, kind="stable")
        if best[i] != truth[i] and (own[i] < _UNLIKELY or chances[i].max() > _SURE)
    ]
