"""The suite's inputs, made once, and its ways of running things."""

import os
import sys
from functools import cached_property
from itertools import count, islice

import numpy as np
import pyarrow.parquet as pq

from benchmarks.inputs import data, enlarged_ham10000
from benchmarks.measure import SKINRAY, measure
from skinray.environment import REUSE_MEMORY
from tests.support.files import write


def module(name, *variables):
    """With the allocator's settings that skinray's own workers have."""
    tuned = map("=".join, REUSE_MEMORY.items())
    return ["env", *tuned, *variables, sys.executable, "-m", f"benchmarks.{name}"]


def figure_of(name, *arguments, prefix=()):
    """What a single-threaded benchmark prints."""
    return float(measure([*prefix, *module(name, "OMP_NUM_THREADS=1"), *arguments]).output)


def warm_rate(run):
    """Images a second, between the first fifth of the rows and the last tenth."""
    stamps = pq.read_table(run / "results", columns=["scored_at"])["scored_at"].to_numpy()
    start, end = np.quantile(stamps.astype(np.int64), [0.2, 0.9], method="lower")
    between = (stamps.astype(np.int64) > start) & (stamps.astype(np.int64) <= end)
    return between.sum() / ((end - start) / 1e6)


def show(name, took, photos=None):
    rate = f", {photos / took.seconds:.1f} images/s" if photos else ""
    print(f"  {name}: {took.seconds:.2f} s{rate}, {took.peak_gb:.2f} GB", flush=True)
    return took.seconds


class Workspace:
    def __init__(self, folder):
        self.folder, self._numbers, self._warm = folder, count(), set()

    @cached_property
    def photos(self):
        return enlarged_ham10000(10_000)

    def new(self):
        return self.folder / f"out-{next(self._numbers)}"

    def small(self, number):
        folder = self.folder / f"small-{number}"
        return (
            folder if folder.exists() else write(folder, dict(islice(self.photos.items(), number)))
        )

    def large(self, number):
        """Twelve photos of 3 to 12 megapixels, over and over."""
        folder, originals = self.folder / f"large-{number}", sorted(data("large").glob("*.jpg"))
        if not folder.exists():
            folder.mkdir()
            for index in range(number):
                os.symlink(originals[index % len(originals)], folder / f"{index:05d}.jpg")
        return folder

    def skinray(self, command, source, *options, prefix=()):
        """The run and its cost, with the caches filled."""
        if (command, *options) not in self._warm:
            self._warm.add((command, *options))
            measure([SKINRAY, command, self.small(1), self.new(), *options])
        run = self.new()
        return run, measure([*prefix, SKINRAY, command, source, run, *options])

    def torch_loop(self, kind, source, batch):
        out = self.new()
        return out, measure([*module("torch_loop"), source, out, kind, batch])

    def best_batch(self, kind, source):
        return min((1, 2, 4, 8), key=lambda batch: self.torch_loop(kind, source, batch)[1].seconds)
