"""What the cores can do: their rate of float32 matrix products, all at once.

OMP_NUM_THREADS=1 python -m benchmarks.float32_limit

Prints GFLOP/s, of the best of a few sizes.
"""

import os
import time
from multiprocessing import get_context

import numpy as np


def rate(side):
    a, b, product = np.random.default_rng(0).random((3, side, side), np.float32)
    started, count = time.monotonic(), 0
    while (seconds := time.monotonic() - started) < 1.5:
        np.matmul(a, b, out=product)
        count += 1
    return 2 * side**3 * count / seconds / 1e9


if __name__ == "__main__":
    cores = len(os.sched_getaffinity(0))
    with get_context("fork").Pool(cores) as pool:
        print(max(sum(pool.map(rate, [side] * cores, 1)) for side in (512, 1024, 2048)))
