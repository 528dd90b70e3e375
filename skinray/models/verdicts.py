"""From the networks' numbers to a row's diagnosis and box."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from skinray.classifiers.calibration import at_prevalence
from skinray.classifiers.familiarity import Familiarity
from skinray.classifiers.fitted import HEAD, FittedClassifier
from skinray.imaging.boxes import suppress
from skinray.metrics.class_names import are_melanoma
from skinray.models.findings import UNLIKE_TRAINING
from skinray.models.folder import CLASSIFIER_FILE, FAMILIARITY_FILE
from skinray.models.spec import ClassifierSpec
from skinray.networks.specs import DetectorSpec
from skinray.storage.schema import BOX_EDGES, PASSES_THRESHOLD, probability_column

Columns = dict[str, Any]
_CLEAR_LEAD = 0.2  # of the largest probability over the next


def diagnosis_columns(
    spec: ClassifierSpec,
    files: dict[str, bytes],
    outputs: Sequence[dict[str, np.ndarray]],
    appearance: np.ndarray,
    views: int,
) -> Iterator[Columns]:
    """For each photo, from the mean of its views' probabilities."""
    name = "scores" if spec.preset == HEAD else "features"
    evidence = np.concatenate([output[name].reshape(views, -1) for output in outputs])
    by_view = FittedClassifier.load(spec.preset, files[CLASSIFIER_FILE]).probabilities(evidence)
    even = by_view.reshape(len(outputs), views, -1).mean(axis=1)
    shown = at_prevalence(even, spec.prevalence).astype(np.float32)
    names = list(map(probability_column, spec.classes))
    features = np.stack([output["features"].reshape(views, -1)[0] for output in outputs])
    strangeness = Familiarity.load(files[FAMILIARITY_FILE]).strangeness(
        features if spec.as_trained else None, appearance
    )
    melanoma = even @ are_melanoma(spec.classes)
    for chances, risk, strange in zip(shown, melanoma, strangeness, strict=True):
        second, first = np.sort(chances)[-2:]
        doubts = {"uncertain": first - second < _CLEAR_LEAD, UNLIKE_TRAINING: strange > 1}
        verdicts = {
            "label": spec.classes[chances.argmax()],
            PASSES_THRESHOLD: spec.threshold and bool(risk >= spec.threshold.probability),
        }
        withheld = spec.withhold and doubts[UNLIKE_TRAINING]
        yield {
            **(dict.fromkeys([*verdicts, "box_class"]) if withheld else verdicts),
            **dict(zip(names, chances, strict=True)),
            "strangeness": strange,
            "flags": [flag for flag, raised in doubts.items() if raised],
        }


def box_columns(spec: DetectorSpec, candidates: np.ndarray, width: int, height: int) -> Columns:
    """The surest box, in the photo's own pixels."""
    boxes = suppress(candidates.reshape(-1, 5 + len(spec.classes)))
    if not len(boxes):
        return {"box_count": 0, "flags": ["no_box"]}
    return {
        **dict(zip(BOX_EDGES, boxes[0, :4] * (width, height, width, height), strict=True)),
        "box_score": boxes[0, 4],
        "box_class": spec.classes[boxes[0, 5:].argmax()],
        "box_count": len(boxes),
        "flags": [],
    }
