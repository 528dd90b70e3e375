"""The ceiling: skinray's three steps in a process a core, with no Ray and nothing written.

OMP_NUM_THREADS=1 python -m benchmarks.bare_loop PHOTOS MODEL

Prints images a second, once warm.
"""

import os
import sys
import time
from multiprocessing import get_context

from skinray.models.folder import find_model
from skinray.models.pipeline import Inference, finish, prepare
from skinray.networks.cpu_runtime import CpuRuntime
from skinray.settings.base import CommandSettings
from skinray.storage.photos import list_photos
from skinray.storage.store import Store

SHARD = 32


def rate(photos, name, core, cores):
    store = Store.of(CommandSettings())
    model, listing = find_model(store, name), list_photos(store, photos)
    infer, entries = Inference(model, CpuRuntime), listing.entries[core::cores]
    for start in range(0, len(entries), SHARD):
        if start == SHARD:
            warm = time.monotonic()
        finish(model, infer(prepare(model.spec, listing.reader, entries[start : start + SHARD])))
    return (len(entries) - SHARD) / (time.monotonic() - warm)


if __name__ == "__main__":
    cores = len(os.sched_getaffinity(0))
    with get_context("fork").Pool(cores) as pool:
        print(sum(pool.starmap(rate, [(*sys.argv[1:], core, cores) for core in range(cores)])))
