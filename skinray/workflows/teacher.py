"""Soft labels for a network to learn from, made of a larger network's features."""

from dataclasses import replace

import numpy as np

from skinray.classifiers.presets import fit
from skinray.environment import log
from skinray.errors import UsageError
from skinray.storage.location import Location
from skinray.storage.schema import feature_matrix
from skinray.workflows.finished_run import open_run
from skinray.workflows.training_data import TrainingData


class Teacher:
    def __init__(self, location: Location) -> None:
        self._run, model = open_run(location)
        if not model.spec.backbone:
            raise UsageError(
                f"{location} has no backbone's features. Make it by `extract-features`"
            )
        self.record = model.spec.model_dump(include={"backbone", "preprocessing"})

    def with_soft_labels(self, data: TrainingData) -> TrainingData:
        """The classifier is fitted here, so that it knows no held-out lesion's label."""
        rows = self._run.read(["path", "sha256", "features"]).drop_null()
        row_of = {sha256: row for row, sha256 in enumerate(rows["sha256"].to_pylist())}
        taught = [e for own in data.training for e in own if e.label and e.sha256 in row_of]
        if not data.classes or {example.label for example in taught} != set(data.classes):
            raise UsageError(
                f"{self._run.root} must hold labelled training photos of every class. "
                "Run `extract-features` on the same files"
            )
        log.info("The teacher knows %d of the training photos", len(taught))
        features = feature_matrix(rows)[[row_of[example.sha256] for example in taught]]
        labels = np.array([data.classes.index(example.label) for example in taught])
        logits = fit("logistic", features, labels, np.arange(features.shape[1])).scores(features)
        soft = {e.sha256: tuple(row) for e, row in zip(taught, logits.tolist(), strict=True)}
        sets = [[e._replace(teacher=soft.get(e.sha256, ())) for e in own] for own in data.training]
        return replace(data, training=sets)
