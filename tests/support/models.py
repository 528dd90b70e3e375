"""A real DeepLabv3+, small enough to train in seconds."""

import tempfile

import torch

from skinray.models.folder import SEEN_FILE, SEGMENTER_FILE, Model
from skinray.models.seen import NOTHING_SEEN
from skinray.models.spec import ModelSpec
from skinray.networks.specs import SegmenterSpec
from skinray.storage.location import LocalPath
from skinray.training.examples import Example, example_table
from skinray.training.lesions import LesionTask
from skinray.training.loop import Schedule, Worker, train
from skinray.training.pack import Pack, PackWriter
from tests.support.files import mask, photo

TINY = {"encoder": "test_efficientnet", "width": 64, "height": 48, "decoder_channels": 16}
SMALL_BACKBONE = {"backbone": "mobilenetv2_100.ra_in1k", "backbone_size": 64}
ONE_WORKER = Worker(0, 1, torch.device("cpu"), 1)


def packed(folder, files):
    """The pack and the examples, of (photo, mask) or (photo, mask, label) by name."""
    writer = PackWriter(LocalPath(str(folder)))
    examples = [Example(name, "", writer.add(*own[:2]), *own[2:]) for name, own in files.items()]
    writer.flush()
    return Pack(writer.folder), examples


def tiny_task(folder, **size):
    pack, examples = packed(folder, {str(n): (photo(n), mask(n)) for n in range(900, 924)})
    tables = example_table([examples[:20]], [1]), example_table([examples[20:]], [1])
    return LesionTask(SegmenterSpec(**TINY | size, atrous_rates=(2, 3, 4)), False, pack, *tables)


def schedule(epochs, steps):
    return Schedule(epochs, steps, 8, "adamw", learning_rate=0.01, weight_decay=0, seed=0)


def save_tiny_model(folder, **size):
    with tempfile.TemporaryDirectory() as scratch:
        task = tiny_task(scratch, **size)
        *_, state = train(task, schedule(1, 80), ONE_WORKER, None)
    files = {SEGMENTER_FILE: state["best"], SEEN_FILE: NOTHING_SEEN}
    Model(ModelSpec(segmenter=task.spec), files).save(LocalPath(str(folder)))
    return folder
