"""Calibrate a trained network's class scores, and note what its photos are like."""

import numpy as np

from skinray.classifiers.calibration import fit_temperature, sensitive_threshold
from skinray.classifiers.familiarity import MOST_PHOTOS, Familiarity
from skinray.classifiers.fitted import HEAD, FittedClassifier
from skinray.imaging.resize import resize_photo
from skinray.metrics.class_names import are_melanoma
from skinray.models.folder import SEEN_FILE, Model
from skinray.networks.specs import TrainedSpec
from skinray.networks.torch_runtime import TorchRuntime
from skinray.reporting.training import TrainingReport
from skinray.storage.decode import decode_photo
from skinray.training.examples import Example
from skinray.training.pack import Pack
from skinray.workflows.new_diagnosis import NewDiagnosis
from skinray.workflows.training_data import TrainingData

_PHOTOS_AT_ONCE = 4


def add_diagnosis(
    diagnosis: NewDiagnosis,
    model: Model,
    spec: TrainedSpec,
    data: TrainingData,
    out: TrainingReport,
) -> Model:
    runtime = TorchRuntime(spec, model.weights("network"), gpu=False, precision="float32")
    held_out = [example for own in data.validation for example in own if example.label]
    trained = [example for own in data.training for example in own]
    drawn = np.random.default_rng(0).permutation(len(trained))[
        : max(0, MOST_PHOTOS - len(held_out))
    ]
    examples = held_out + [trained[row] for row in drawn]
    features, scores = _outputs(runtime, spec, data.pack, examples)
    groups = np.array([data.groups.get(e.sha256, e.sha256) for e in examples])
    set_of = {e.sha256: n for n, own in enumerate(data.training + data.validation) for e in own}
    sets = np.array([set_of[e.sha256] for e in examples])
    looks = np.array([e.appearance for e in examples])
    familiarity = Familiarity.fit(features, looks, groups, sets)

    scores, groups = scores[: len(held_out)], groups[: len(held_out)]
    truth = np.array([data.classes.index(example.label) for example in held_out])
    melanoma = are_melanoma(data.classes)
    factor, offsets = fit_temperature(scores.astype(float), truth)
    arrays = {"calibration_weights": factor * np.eye(len(offsets)), "calibration_bias": offsets}
    classifier, threshold = FittedClassifier(HEAD, arrays), None
    even = classifier.probabilities(scores)
    if melanoma.any():
        threshold = sensitive_threshold((even @ melanoma)[melanoma[truth]], diagnosis.sensitivity)

    judged = diagnosis.judged(truth, even, groups, threshold)
    out.add_diagnoses(judged, {"path": [example.path for example in held_out]})
    seen, record = model.files[SEEN_FILE], {"validation": judged.figures()}
    return diagnosis.added_to(model, classifier, familiarity, threshold, seen, record)


def _outputs(
    runtime: TorchRuntime, spec: TrainedSpec, pack: Pack, examples: list[Example]
) -> tuple[np.ndarray, np.ndarray]:
    """Features and class scores."""
    found = []
    for start in range(0, len(examples), _PHOTOS_AT_ONCE):
        batch = examples[start : start + _PHOTOS_AT_ONCE]
        files = (pack.read(example.place)[0] for example in batch)
        photos = (decode_photo(file, max(spec.width, spec.height)).pixels for file in files)
        pixels = np.stack([resize_photo(photo, spec.width, spec.height) for photo in photos])
        found.append(dict(zip(spec.outputs, runtime(pixels), strict=True)))
    features, scores = (np.concatenate([f[name] for f in found]) for name in ("features", "scores"))
    return features, scores
