"""The peer: a tuned PyTorch loop with no Ray. A process a core, channels-last, small batches.

python -m benchmarks.torch_loop PHOTOS OUT paper|joint BATCH_SIZE

`paper` runs DeepLabv3+ and DenseNet-201, and `joint` the default model's network.
"""

import os
import sys
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import timm
import torch

from skinray.imaging.masks import main_region, mask_png
from skinray.imaging.resize import resize_photo
from skinray.models.folder import find_model
from skinray.networks.encoders import Normalise
from skinray.networks.modules import load_network
from skinray.networks.pretrained import pretrained_options
from skinray.settings.base import CommandSettings
from skinray.storage.store import Store


def eager_densenet():
    """As timm has it."""
    densenet = timm.create_model("densenet201.tv_in1k", **pretrained_options("densenet201.tv_in1k"))
    return torch.nn.Sequential(Normalise(densenet), densenet).eval()


@torch.inference_mode()
def score(files, out, kind, batch_size):
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    model = find_model(Store.of(CommandSettings()), kind.replace("paper", "deeplab-densenet"))
    role = model.spec.masking_role
    spec = model.spec.parts[role]
    first = load_network(spec, model.weights(role)).to(memory_format=torch.channels_last)
    second = kind == "paper" and eager_densenet().to(memory_format=torch.channels_last)
    masks, features = [], []
    for start in range(0, len(files), batch_size):
        photos = [cv2.imread(f, cv2.IMREAD_COLOR_RGB) for f in files[start : start + batch_size]]
        logits, *others = first(batch_of(photos, spec.width, spec.height))
        masks += [mask_png(main_region(lesion)) for lesion in (logits > 0).numpy()]
        features += list((second(batch_of(photos, 224, 224)) if second else others[0]).numpy())
    pq.write_table(pa.table({"path": files, "mask": masks, "features": features}), out)


def batch_of(photos, width, height):
    return torch.from_numpy(np.stack([resize_photo(photo, width, height) for photo in photos]))


def main(photos, out, kind, batch_size):
    files, cores = sorted(map(str, Path(photos).iterdir())), len(os.sched_getaffinity(0))
    Path(out).mkdir()
    jobs = [(files[n::cores], f"{out}/{n}.parquet", kind, int(batch_size)) for n in range(cores)]
    with get_context("fork").Pool(cores) as pool:
        pool.starmap(score, jobs)


if __name__ == "__main__":
    main(*sys.argv[1:])
