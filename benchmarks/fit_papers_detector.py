"""Whether the second paper's detector learns: its config, on four photos, without augmentation.

SKINRAY_DATA=... python -m benchmarks.fit_papers_detector [STEPS]

Only the batch differs: 4 photos in 2 parts, in place of 64 in 16.
"""

import sys
import tempfile

import numpy as np
import torch

from benchmarks.inputs import ham10000_rows, members
from skinray.imaging.boxes import box_of, cluster_anchors
from skinray.imaging.resize import resize_photo
from skinray.networks.specs import DetectorSpec
from skinray.settings.training import TrainDetectorSettings
from skinray.storage.decode import decode_mask
from skinray.training.examples import example_table
from skinray.training.lesions import LesionTask
from skinray.training.loop import Schedule, Worker, train
from tests.support.models import packed
from tests.support.processes import CHECKOUT

CLASSES, STEPS_AN_EPOCH = ("mel", "nv"), 10


class Unaugmented(LesionTask):
    drawn = iter(range(10**9))

    def sample(self, index, rng):
        index = next(self.drawn) % len(self.training)
        pixels, mask = self._unpack(self.training, index)
        truth = super().sample(index, rng)[0][2:]
        return [(resize_photo(pixels, 512, 512), box_of(mask).astype(np.float32), *truth)]


def main(folder, steps):
    unused = dict.fromkeys(("input", "model", "masks", "labels"), "unused")
    paper = TrainDetectorSettings.load(CHECKOUT / "configs/paper-2/detector.yaml", **unused)
    photos, masks = (members(f"ham10000/HAM10000_{kind}*.zip") for kind in ("images", "segment"))
    rows = ham10000_rows()
    files = {
        name: (photos[name], masks[f"{name}_segmentation"], label)
        for label in CLASSES
        for name in [name for name in photos if rows[name]["dx"] == label][:2]
    }
    pack, examples = packed(folder, files)
    boxes = np.array([box_of(decode_mask(mask)) for mask in list(masks.values())[:500]])
    shape = paper.model_dump(include=set(DetectorSpec.model_fields))
    spec = DetectorSpec(**shape, anchors=cluster_anchors(boxes, 9).tolist(), classes=CLASSES)
    table = example_table([examples], [1], CLASSES)
    optimiser = paper.optimizer, paper.learning_rate, paper.weight_decay
    schedule = Schedule(steps // STEPS_AN_EPOCH, STEPS_AN_EPOCH, 4, *optimiser, 0, subdivisions=2)
    task = Unaugmented(spec, paper.pretrained, pack, table, table)
    for state in train(task, schedule, Worker(0, 1, torch.device("cpu"), 1), None):
        print({name: round(value, 3) for name, value in state["history"][-1].items()}, flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch, int(sys.argv[1]) if sys.argv[1:] else 60)
