"""Calibrate a trained network's class scores on its validation photos."""

import numpy as np

from skinray.classifiers.calibration import fit_temperature, sensitive_threshold
from skinray.classifiers.fitted import HEAD, FittedClassifier
from skinray.metrics.class_names import are_melanoma
from skinray.models.folder import SEEN_FILE, Model
from skinray.networks.torch_runtime import TorchRuntime
from skinray.report.training import TrainingReport
from skinray.training.lesions import LesionTask
from skinray.workflows.new_diagnosis import NewDiagnosis
from skinray.workflows.training_data import TrainingData

_PHOTOS_AT_ONCE = 4


def add_diagnosis(
    diagnosis: NewDiagnosis, model: Model, task: LesionTask, data: TrainingData, out: TrainingReport
) -> Model:
    examples = [example for own in data.validation for example in own]
    rows = np.flatnonzero([bool(example.label) for example in examples])
    runtime = TorchRuntime(task.spec, model.weights("network"), gpu=False, precision="float32")
    batches = np.split(rows, range(_PHOTOS_AT_ONCE, len(rows), _PHOTOS_AT_ONCE))
    scores = np.concatenate([task.validation_outputs(b, runtime)[0]["scores"] for b in batches])
    truth, melanoma = task.validation["label"].to_numpy()[rows], are_melanoma(data.classes)

    factor, offsets = fit_temperature(scores.astype(float), truth)
    arrays = {"calibration_weights": factor * np.eye(len(offsets)), "calibration_bias": offsets}
    classifier, threshold = FittedClassifier(HEAD, arrays), None
    even = classifier.probabilities(scores)
    if melanoma.any():
        threshold = sensitive_threshold((even @ melanoma)[melanoma[truth]], diagnosis.sensitivity)

    groups = np.array([data.groups.get(e.sha256, e.sha256) for e in examples])[rows]
    judged = diagnosis.judged(truth, even, groups, threshold)
    out.add_diagnoses(judged, {"path": [examples[row].path for row in rows]})
    record = {"validation": judged.figures()}
    return diagnosis.added_to(model, classifier, threshold, model.files[SEEN_FILE], record)
