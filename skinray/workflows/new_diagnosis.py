"""What every training that ends in a diagnosis does last."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skinray.classifiers.calibration import at_prevalence
from skinray.classifiers.familiarity import Familiarity
from skinray.classifiers.fitted import FittedClassifier
from skinray.errors import UsageError
from skinray.metrics.class_names import are_melanoma
from skinray.metrics.diagnosis import Diagnoses
from skinray.models.compose import class_shares
from skinray.models.folder import CLASSIFIER_FILE, FAMILIARITY_FILE, SEEN_FILE, Model
from skinray.models.spec import ClassifierSpec, MelanomaThreshold
from skinray.settings.training import DiagnosingSettings


@dataclass(frozen=True)
class NewDiagnosis:
    classes: tuple[str, ...]
    prevalence: tuple[float, ...] | None
    sensitivity: float

    @classmethod
    def of(cls, settings: DiagnosingSettings, classes: tuple[str, ...]) -> "NewDiagnosis":
        if settings.prevalence and not classes:
            raise UsageError("--prevalence needs classes. Give --labels, or leave it out")
        shares = class_shares(classes, settings.prevalence) if settings.prevalence else None
        return cls(classes, shares, settings.sensitivity)

    def judged(
        self,
        truth: np.ndarray,
        even: np.ndarray,
        groups: np.ndarray,
        threshold: np.ndarray | float | None = None,
    ) -> Diagnoses:
        """These probabilities, labelled as the model will label them."""
        predicted = at_prevalence(even, self.prevalence).argmax(axis=1)
        passed = None if threshold is None else even @ are_melanoma(self.classes) >= threshold
        return Diagnoses(self.classes, truth, predicted, even, groups, passed)

    def added_to(
        self,
        model: Model,
        classifier: FittedClassifier,
        familiarity: Familiarity,
        threshold: float | None,
        seen: bytes,
        record: dict[str, Any],
    ) -> Model:
        stored = None
        if threshold is not None:
            stored = MelanomaThreshold(probability=threshold, sensitivity=self.sensitivity)
        own = ClassifierSpec(
            preset=classifier.preset,
            classes=self.classes,
            prevalence=self.prevalence,
            threshold=stored,
        )
        spec = model.spec.model_copy(update={"classifier": own, "views": False})
        files = model.files | {
            CLASSIFIER_FILE: classifier.to_bytes(),
            FAMILIARITY_FILE: familiarity.to_bytes(),
            SEEN_FILE: seen,
        }
        return Model(spec, files, model.training | {"classifier": record})
