"""`score` with each shipped model against the tuned PyTorch loop: whole processes, in one run.

SKINRAY_DATA=... python -m benchmarks.against_torch [PHOTOS [PHOTOS_FOR_THE_SLOW_ONES]]
"""

import sys
import tempfile
from itertools import islice
from pathlib import Path

from benchmarks.inputs import enlarged_ham10000
from benchmarks.measure import SKINRAY, measure
from tests.support.files import write

REUSE_MEMORY = [f"MALLOC_MMAP_THRESHOLD_={1 << 30}", f"MALLOC_TRIM_THRESHOLD_={1 << 32}"]
TRIAL_PHOTOS = {"joint": 400, "paper": 48}


def main(folder, count=10_000, slow_count=10_000):
    """With fewer photos, a slow one's time for all is worked out from its start and its rate."""
    photos = enlarged_ham10000(count)

    def seconds(name, number, command):
        source, out = folder / str(number), Path(tempfile.mkdtemp(dir=folder)) / "out"
        if not source.exists():
            write(source, dict(islice(photos.items(), number)))
        took = measure(command(source, out))
        print(f"  {name}, {number} photos: {took.seconds:.1f} s, {took.peak_gb:.1f} GB", flush=True)
        return took.seconds

    def rate(name, number, command):
        start, whole = seconds(name, 2, command), seconds(name, number, command)
        rate = count / (start + (whole - start) * (count - 2) / (number - 2))
        print(f"{name}: {rate:.1f} images/s on {count}", flush=True)
        return rate

    def loop(kind, batch):
        peer = ["env", *REUSE_MEMORY, sys.executable, "-m", "benchmarks.torch_loop"]
        return lambda source, out: [*peer, source, out, kind, batch]

    rates = {}
    for model in ("joint", "fuzzy-yolo", "deeplab-densenet"):

        def ours(source, out, model=model):
            return [SKINRAY, "score", source, out, "--model", model]

        seconds("filling the caches", 1, ours)
        rates[model] = rate(model, count if model == "joint" else slow_count, ours)
    for kind, trial in TRIAL_PHOTOS.items():
        best = min((1, 2, 4, 8), key=lambda n: seconds(f"batch {n}", trial, loop(kind, n)))
        number = count if kind == "joint" else slow_count
        theirs = rate(f"loop, {kind}, batch {best}", number, loop(kind, best))
        print(f"joint is {rates['joint'] / theirs:.2f}x that loop")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *map(int, sys.argv[1:]))
