"""`extract-features` against the stock Ray Data recipe: whole processes, in one run.

SKINRAY_DATA=... python -m benchmarks.against_stock [PHOTOS]
"""

import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import ray.data  # noqa: F401  (lets pyarrow read the peer's tensor column)

from benchmarks.inputs import enlarged_ham10000
from benchmarks.measure import SKINRAY, measure
from tests.support.files import write

BATCH_SIZES, TRIAL_PHOTOS = (2, 4, 8, 32), 96


def stock(photos, out, batch_size, threads=1):
    return measure(
        [sys.executable, "-m", "benchmarks.stock_ray_data", photos, out, batch_size, threads]
    )


def features(folder):
    table = pq.read_table(folder, columns=["path", "features"]).to_pydict()
    return np.array([row for _, row in sorted(zip(table["path"], table["features"], strict=True))])


def main(folder, count):
    photos = enlarged_ham10000(count)
    many, few = (
        write(folder / "many", photos),
        write(folder / "few", dict(islice(photos.items(), TRIAL_PHOTOS))),
    )
    measure([SKINRAY, "extract-features", next(few.iterdir()), folder / "warm"])  # fills the caches

    trials = {size: stock(few, folder / f"trial-{size}", size).seconds for size in BATCH_SIZES}
    best = min(trials, key=trials.get)
    print(
        f"Stock on {TRIAL_PHOTOS} photos, seconds by batch size:",
        {k: round(v, 1) for k, v in trials.items()},
    )
    ours = measure([SKINRAY, "extract-features", many, folder / "ours", "--precision", "float32"])
    theirs = stock(many, folder / "stock", best)

    # Not stock: Ray gives an actor one thread, and this lets it spill onto the readers' core.
    threaded = stock(many, folder / "threaded", best, threads=2)

    runs = {"skinray": ours, f"stock, batch {best}": theirs, "stock with two threads": threaded}
    for name, run in runs.items():
        print(
            f"{name}: {count / run.seconds:.2f} images/s, {run.seconds:.1f} s, {run.peak_gb:.2f} GB"
        )
    print(f"Ratio: {theirs.seconds / ours.seconds:.2f}")
    print(f"Ratio to two threads: {threaded.seconds / ours.seconds:.2f}")
    found, eager = features(folder / "ours/results"), features(folder / "stock")
    errors = np.linalg.norm(found - eager, axis=1) / np.linalg.norm(eager, axis=1)
    print(f"Largest relative difference of a photo's features from eager torch: {errors.max():.1e}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1500)
