"""`train detector`: the modified YOLOv3, with boxes taken from masks."""

from typing import Any

import numpy as np

from skinray.errors import UsageError
from skinray.imaging.boxes import box_of, cluster_anchors
from skinray.networks.specs import DetectorSpec
from skinray.networks.yolo import ANCHORS_A_CELL, STRIDES
from skinray.settings.training import TrainDetectorSettings
from skinray.storage.decode import decode_mask
from skinray.workflows.fine_tuning import with_parent
from skinray.workflows.network_training import run_training
from skinray.workflows.training_data import TrainingData


def run(settings: TrainDetectorSettings) -> dict[str, Any]:
    settings, parent = with_parent(settings, DetectorSpec)

    def design(data: TrainingData) -> DetectorSpec:
        files = (data.pack.read(example.place)[1] for own in data.training for example in own)
        masks = map(decode_mask, filter(None, files))
        boxes = np.array([box_of(mask) for mask in masks if mask.any()])
        if not len(boxes) or not data.classes:
            raise UsageError("the training photos show no lesion, or have no label. Check both")
        anchors = cluster_anchors(boxes, ANCHORS_A_CELL * len(STRIDES)).round(4)
        shape = settings.model_dump(include=set(DetectorSpec.model_fields))
        return DetectorSpec(**shape, anchors=anchors.tolist(), classes=data.classes)

    return run_training(settings, design, parent)
