"""All that is learnt from one training fold: the features, the classifiers, and the choice."""

from dataclasses import dataclass

import numpy as np

from skinray.classifiers.fitted import Arrays, FittedClassifier
from skinray.classifiers.folds import Fold, grouped_folds
from skinray.classifiers.presets import fit_calibrated
from skinray.metrics.diagnosis import balanced_accuracy
from skinray.selection.selector import SlimeMouldSelector

INNER_FOLDS = 3
CLASSIFIER_PREFIX = "classifier."


@dataclass(frozen=True)
class Samples:
    features: np.ndarray
    labels: np.ndarray
    groups: np.ndarray


@dataclass(frozen=True)
class Recipe:
    selection: str
    max_features: int
    agents: int
    iterations: int
    presets: tuple[str, ...]
    seed: int

    def run_fold(self, samples: Samples, fold: Fold, baselines: bool) -> Arrays:
        """Learn from the fold's first rows alone, and give probabilities for its second.

        Keys: `selected`, `history`, `choice`, `classifier.*` of the chosen preset, and
        `<selected|all|random>/<preset>`.
        """
        training, test = fold
        x, labels, groups = (
            a[training] for a in (samples.features, samples.labels, samples.groups)
        )
        selected, history = self._select(x, labels, groups)
        feature_sets = {"selected": selected}
        if baselines and self.selection != "none":
            rng = np.random.default_rng([self.seed, int(test[0])])
            random = np.sort(rng.choice(x.shape[1], len(selected), replace=False))
            feature_sets |= {"all": np.arange(x.shape[1]), "random": random}

        inner = grouped_folds(labels, groups, INNER_FOLDS, self.seed)
        outcome = {"selected": selected, "history": history}
        rivals: list[tuple[float, FittedClassifier]] = []
        for name, columns in feature_sets.items():
            for preset in self.presets:
                classifier, predicted = fit_calibrated(preset, x, labels, columns, inner)
                if len(test):
                    outcome[f"{name}/{preset}"] = classifier.probabilities(samples.features[test])
                if name == "selected":
                    rivals.append((balanced_accuracy(labels, predicted), classifier))
        choice = int(np.argmax([score for score, _ in rivals]))
        outcome["choice"] = np.array([choice])
        return outcome | {CLASSIFIER_PREFIX + k: v for k, v in rivals[choice][1].arrays.items()}

    def _select(
        self, x: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.selection == "none":
            return np.arange(x.shape[1]), np.zeros(0)
        selector = SlimeMouldSelector(
            self.selection, self.max_features, self.agents, self.iterations, self.seed
        ).fit(x, labels, groups)
        return selector.get_support(indices=True), np.array(selector.history_)
