"""Slime mould feature selection, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skinray.classifiers.folds import grouped_folds
from skinray.classifiers.presets import standard_scale
from skinray.selection.costs import DiscriminantCost, NeighbourCost
from skinray.selection.discriminant import greedy_ranking
from skinray.selection.slime_mould import Search, search

_SEED_NOISE = 0.05
_PRICE_OF_A_CHANGE = 0.0005  # among a thousand tries, smaller gains come by chance


class SlimeMouldSelector(SelectorMixin, BaseEstimator):
    """Keeps the features whose position ends above 0.5, and at least one.

    `variant="paper"` is the search as published, and ignores `max_features`. `"guided"` starts from
    a greedy discriminant ranking, under a class-balanced cost. After `fit`, `history_` holds the
    lowest cost at each step.
    """

    def __init__(
        self,
        variant: str = "guided",
        max_features: int = 250,
        agents: int = 10,
        iterations: int = 100,
        random_state: int = 0,
    ) -> None:
        self.variant = variant
        self.max_features = max_features
        self.agents = agents
        self.iterations = iterations
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows of one group stay on one side of the search's own hold-outs."""
        X, y = validate_data(self, X, y, dtype=np.float32, ensure_min_samples=2)
        check_classification_targets(y)
        labels = np.unique(y, return_inverse=True)[1]
        groups = np.arange(len(X)) if groups is None else np.asarray(groups)
        variants = {"paper": self._as_published, "guided": self._guided}
        if self.variant not in variants:
            raise ValueError(f"variant must be one of {', '.join(variants)}, not {self.variant}")
        found = variants[self.variant](X, labels, groups, np.random.default_rng(self.random_state))
        self.support_ = np.zeros(X.shape[1], bool)
        self.support_[self._kept(found.position)] = True
        self.history_ = found.history
        return self

    def _as_published(
        self, x: np.ndarray, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator
    ) -> Search:
        cost = NeighbourCost(x, labels, grouped_folds(labels, groups, 5, self.random_state)[0])
        return search(
            lambda position: cost(np.flatnonzero(position > 0.5)),
            lambda count: rng.random((count, x.shape[1])),
            *(self.agents, self.iterations, rng),
            shrinking=True,
        )

    def _guided(
        self, x: np.ndarray, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator
    ) -> Search:
        mean, deviation = standard_scale(x)
        x, total = (x - mean) / deviation, x.shape[1]
        kept = min(self.max_features, total)
        ranking = greedy_ranking(x, labels, min(2 * kept, total))
        start = np.zeros(total)
        start[ranking] = 1 - (np.arange(len(ranking)) + 0.5) / (2 * kept)  # the first `kept` > 0.5
        folds = grouped_folds(labels, groups, 3, self.random_state)
        whole = [fold for fold in folds if len(np.unique(labels[fold[0]])) == labels.max() + 1]
        cost = DiscriminantCost(x, labels, whole)

        def spawn(count: int) -> np.ndarray:
            noise = rng.normal(0, _SEED_NOISE, (count, total))
            noise[:1] = 0  # so the search never ends above the ranking's own cost
            return (start + noise).clip(0, 1)

        def priced(position: np.ndarray) -> float:
            chosen = self._kept(position)
            return cost(chosen) + _PRICE_OF_A_CHANGE * len(np.setxor1d(chosen, ranking[:kept]))

        return search(
            priced,
            spawn,
            *(self.agents, self.iterations, rng),
            shrinking=False,
        )

    def _kept(self, position: np.ndarray) -> np.ndarray:
        most = self.max_features if self.variant == "guided" else len(position)
        count = min(most, max(1, int((position > 0.5).sum())))
        return np.sort(np.argsort(-position, kind="stable")[:count])

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
