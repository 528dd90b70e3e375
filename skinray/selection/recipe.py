"""All that is learnt from one training fold: the features, the classifiers, and the choice."""

from dataclasses import dataclass

import numpy as np

from skinray.classifiers.calibration import sensitive_threshold
from skinray.classifiers.fitted import Arrays, FittedClassifier
from skinray.classifiers.folds import Fold, tested_rows
from skinray.classifiers.presets import fit_calibrated
from skinray.metrics.diagnosis import balanced_accuracy
from skinray.selection.samples import Samples
from skinray.selection.selector import SlimeMouldSelector

INNER_FOLDS = 3
FEWEST_LESIONS = 2  # of a class in a training fold, so that one can be held out to calibrate
CLASSIFIER_PREFIX = "classifier."
_CURVE_PARTS = (8, 4, 2)  # the learning curve trains on one such part of the fold


@dataclass(frozen=True)
class Recipe:
    selection: str
    max_features: int
    agents: int
    iterations: int
    presets: tuple[str, ...]
    seed: int
    melanoma: tuple[bool, ...]  # for each class
    sensitivity: float

    def run_fold(self, samples: Samples, fold: Fold, baselines: bool) -> Arrays:
        """Learn from the fold's first rows alone, and give probabilities for its second.

        Keys: `selected`, `history`, `choice`, `<selected|all|random>/<preset>`, and of the chosen
        preset `classifier.*`, `threshold` and `curve` (rows of training size and result).
        """
        training, test = samples[fold[0]].augmented(self.seed)[0], samples[fold[1]]
        selected, history = self._select(training)
        outcome = {"selected": selected, "history": history}
        rivals = [self._fit(preset, training, selected) for preset in self.presets]
        choice = int(np.argmax([balanced_accuracy(t, p.argmax(axis=1)) for _, t, p in rivals]))
        chosen, truth, held_out = rivals[choice]
        outcome["choice"] = np.array([choice])
        outcome |= {CLASSIFIER_PREFIX + name: array for name, array in chosen.arrays.items()}
        if any(self.melanoma):
            chances = (held_out @ self.melanoma)[np.array(self.melanoma)[truth]]
            outcome["threshold"] = np.array([sensitive_threshold(chances, self.sensitivity)])
        if not len(test.labels):
            return outcome
        for classifier, _, _ in rivals:
            outcome[f"selected/{classifier.preset}"] = classifier.probabilities(test.features)
        if baselines:
            outcome |= self._baselines(training, test, len(selected), int(fold[1][0]))
            outcome["curve"] = self._curve(chosen, training, test)
        return outcome

    def _select(self, training: Samples) -> tuple[np.ndarray, np.ndarray]:
        if self.selection == "none":
            return np.arange(training.features.shape[1]), np.zeros(0)
        selector = SlimeMouldSelector(
            self.selection, self.max_features, self.agents, self.iterations, self.seed
        ).fit(training.features, training.labels, training.groups)
        return selector.get_support(indices=True), np.array(selector.history_)

    def _fit(
        self, preset: str, training: Samples, columns: np.ndarray
    ) -> tuple[FittedClassifier, np.ndarray, np.ndarray]:
        """The classifier, and the labels and probabilities of its inner folds."""
        x, labels, inner = (
            training.features,
            training.labels,
            training.folds(INNER_FOLDS, self.seed),
        )
        classifier, held_out = fit_calibrated(preset, x, labels, columns, inner)
        return classifier, labels[tested_rows(inner)], held_out

    def _baselines(self, training: Samples, test: Samples, count: int, salt: int) -> Arrays:
        if self.selection == "none":
            return {}
        total, rng = training.features.shape[1], np.random.default_rng([self.seed, salt])
        sets = {"all": np.arange(total), "random": np.sort(rng.choice(total, count, replace=False))}
        return {
            f"{name}/{preset}": self._fit(preset, training, columns)[0].probabilities(test.features)
            for name, columns in sets.items()
            for preset in self.presets
        }

    def _curve(self, chosen: FittedClassifier, training: Samples, test: Samples) -> np.ndarray:
        """Balanced accuracy by the number of training rows, with the features already chosen."""
        parts = (training[training.folds(count, self.seed)[0][1]] for count in _CURVE_PARTS)
        classifiers = [
            (len(part.labels), self._fit(chosen.preset, part, chosen.arrays["selected"])[0])
            for part in parts
            if part.fewest_lesions(len(self.melanoma))[0] >= FEWEST_LESIONS
            and is_learnable(part, len(self.melanoma), self.seed)
        ]
        return np.array(
            [
                (size, balanced_accuracy(test.labels, c.probabilities(test.features).argmax(1)))
                for size, c in (*classifiers, (len(training.labels), chosen))
            ]
        )


def is_learnable(training: Samples, classes: int, seed: int) -> bool:
    """A patient with several classes can take a class's last lesion out of an inner fold."""
    folds = training.folds(INNER_FOLDS, seed)
    return all(len(np.unique(training.labels[rows])) == classes for rows, _ in folds)
