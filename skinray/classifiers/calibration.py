"""From scores to probabilities that mean what they say, and from those to a threshold."""

from collections.abc import Sequence

import numpy as np

_OFFSET_RIDGE = 0.01  # a rare class may have a handful of held-out photos


def at_prevalence(even: np.ndarray, prevalence: Sequence[float] | np.ndarray | None) -> np.ndarray:
    """Probabilities for equally common classes, moved to this population by Bayes' rule."""
    if prevalence is None:
        return even
    odds = even * np.asarray(prevalence)
    return odds / odds.sum(axis=1, keepdims=True)


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """A factor, and an offset for each class, fitted with all classes counting equally."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    weights = 1 / (np.bincount(labels)[labels] * logits.shape[1])

    def loss(values: np.ndarray) -> float:
        chances = log_softmax(np.exp(values[0]) * logits + values[1:], axis=1)
        ridge = _OFFSET_RIDGE * values @ values
        return float(ridge - weights @ chances[np.arange(len(labels)), labels])

    best = minimize(loss, np.zeros(1 + logits.shape[1])).x
    return float(np.exp(best[0])), best[1:]


def sensitive_threshold(of_positives: np.ndarray, sensitivity: float) -> float:
    """The highest value that a new positive is expected to reach with this chance."""
    missed = int((1 - sensitivity) * (len(of_positives) + 1) + 1e-9)
    return float(np.sort(of_positives)[max(0, missed - 1)])
