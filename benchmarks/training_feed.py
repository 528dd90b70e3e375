"""The training loop on files, against the same loop on samples that are already in memory.

SKINRAY_DATA=... python -m benchmarks.training_feed

A process a core, as Ray Train places its workers, so that no idle core can hide the feed's cost.
"""

import os
import tempfile
import time
from multiprocessing import get_context

import numpy as np
import torch

from benchmarks.inputs import enlarged_ham10000, members, resaved
from skinray.networks.specs import JointSpec
from skinray.training.examples import example_table
from skinray.training.lesions import LesionTask
from skinray.training.loop import Schedule, Worker, train
from tests.support.models import packed

SPEC = JointSpec(
    encoder="mobilenetv2_100.ra_in1k",
    width=256,
    height=192,
    decoder_channels=64,
    atrous_rates=(2, 3, 4),
    classes=("a", "b"),
)
SCHEDULE = Schedule(4, 8, 8, "adamw", learning_rate=1e-3, weight_decay=0.02, seed=0)


class InMemory(LesionTask):
    ready = None

    def sample(self, index, rng):
        InMemory.ready = self.ready or super().sample(index, rng)
        return self.ready


def rates(pack, table):
    """The two take turns, so that a drift in the machine's speed meets both."""
    worker, seconds = Worker(0, 1, torch.device("cpu"), 1), []
    tasks = (kind(SPEC, False, pack, table, table.slice(0, 1)) for kind in (LesionTask, InMemory))
    loops = [train(task, SCHEDULE, worker, None) for task in tasks]
    for loop in loops * SCHEDULE.epochs:
        started = time.monotonic()
        next(loop)
        seconds.append(time.monotonic() - started)
    return SCHEDULE.steps_per_epoch * SCHEDULE.batch_size / np.reshape(seconds, (-1, 2))[1:].mean(0)


def main(folder):
    masks, cores = members("ham10000/HAM10000_segment*.zip"), len(os.sched_getaffinity(0))
    files = {  # at the size at which training keeps larger photos
        name: (resaved(photo, (512, 384)), masks[f"{name[:-4]}_segmentation"], "ab"[number % 2])
        for number, (name, photo) in enumerate(enlarged_ham10000(200).items())
    }
    pack, examples = packed(folder, files)
    jobs = [(pack, example_table([examples], [1], SPEC.classes))] * cores
    with get_context("spawn").Pool(cores) as pool:
        fed, ready = np.sum(pool.starmap(rates, jobs), axis=0)
    print(f"  From files: {fed:.1f} photos/s, {fed / ready:.0%} of the {ready:.1f} from memory")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
