"""What the cores can do: their rate of float32 matrix products, all at once.

OMP_NUM_THREADS=1 python -m benchmarks.float32_limit

Prints GFLOP/s, of the best of a few sizes and two libraries.
"""

import os
import time
from itertools import product
from multiprocessing import get_context

import numpy as np

from skinray.networks.cpu_runtime import ONE_CORE, openvino  # with its telemetry off


def products(side):
    """Which library is the quicker depends on the processor."""
    a, b = np.random.default_rng(0).random((2, side, side), np.float32)
    given = openvino.opset13.parameter(a.shape, np.float32)
    graph = openvino.Model(
        [openvino.opset13.matmul(given, openvino.opset13.constant(b), False, False)], [given]
    )
    request = openvino.Core().compile_model(graph, "CPU", ONE_CORE).create_infer_request()
    request.infer(a)
    return {"numpy": lambda: a @ b, "openvino": lambda: request.infer(share_outputs=True)}


def rate(library, side):
    multiply = products(side)[library]
    started, count = time.monotonic(), 0
    while (seconds := time.monotonic() - started) < 1.5:
        multiply()
        count += 1
    return 2 * side**3 * count / seconds / 1e9


if __name__ == "__main__":
    cores = len(os.sched_getaffinity(0))
    with get_context("fork").Pool(cores) as pool:
        trials = product(("numpy", "openvino"), (256, 512, 1024))
        print(max(sum(pool.starmap(rate, [trial] * cores, 1)) for trial in trials))
