"""Check the GPU runtime against eager float32, and time it beside two eager loops.

python -m benchmarks.gpu_check [--cpu] [--backbone] [--batch 64] [--batches 50]

It needs no Ray and no data. `--backbone` adds DenseNet-201, which is a download. `--cpu` only tries
the script out. It ends with 1 if the runtime is outside the tolerances of docs/scoring.md.
"""

import argparse
import sys
import time

import numpy as np
import torch

from skinray.imaging.resize import resize_photo
from skinray.imaging.synthetic import KINDS, draw_lesion, mottle
from skinray.models.folder import find_model
from skinray.networks.modules import load_network
from skinray.networks.torch_runtime import TorchRuntime
from skinray.settings.base import CommandSettings
from skinray.storage.store import Store

NETWORKS = (("joint", "network"), ("fuzzy-yolo", "network"), ("deeplab-densenet", "segmenter"))
BACKBONE = ("deeplab-densenet", "backbone")
TOLERANCES = {"float32": 1e-3, "float16": 5e-2}
# In turn: a batch must not depend on the size or content of an earlier one, or change its outputs.
ROWS = (slice(1, 3), slice(None), slice(-3, None))


def eager(spec, weights, device, half):
    network = load_network(spec, weights).to(device)

    @torch.inference_mode()
    def run(pixels):
        with torch.autocast(device, torch.float16, enabled=half):
            outputs = network(torch.from_numpy(pixels).to(device))
        return [output.float().cpu().numpy() for output in outputs]

    return run


def rate(run, pixels, batches):
    """From pixels in the host's memory to outputs there, so the GPU has finished."""
    for _ in range(min(3, batches)):
        run(pixels)
    started = time.perf_counter()
    for _ in range(batches):
        run(pixels)
    return batches * len(pixels) / (time.perf_counter() - started)


def worst_error(outputs, expected):
    """Over the photos and the outputs, of the difference's length over the length."""
    pairs = [
        (a - b, b)
        for both in zip(outputs, expected, strict=True)
        for a, b in zip(*both, strict=True)
    ]
    return np.max([np.linalg.norm(difference) / np.linalg.norm(b) for difference, b in pairs])


def check(spec, weights, pixels, device, batches):
    expected, passed = eager(spec, weights, "cpu", half=False)(pixels), True
    torch.backends.cudnn.allow_tf32 = True  # torch's default, which the runtime turns off
    peers = [rate(eager(spec, weights, device, half), pixels, batches) for half in (False, True)]
    print("  eager float32: {:.0f} images/s; eager float16: {:.0f}".format(*peers))
    for precision, tolerance in TOLERANCES.items():
        runtime = TorchRuntime(spec, weights, device == "cuda", precision)
        found = [runtime(pixels[rows]) for rows in ROWS]
        errors = [
            worst_error(own, [e[rows] for e in expected])
            for own, rows in zip(found, ROWS, strict=True)
        ]
        error, speed = np.max(errors), rate(runtime, pixels, batches)
        passed &= bool(error <= tolerance)
        print(
            f"  skinray {precision}: {speed:.0f} images/s, {speed / max(peers):.2f}x the faster; "
            f"error {error:.1e} against a limit of {tolerance:g}"
        )
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--backbone", action="store_true")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--batches", type=int, default=50)
    options = parser.parse_args()
    if not (options.cpu or torch.cuda.is_available()):
        sys.exit("torch finds no GPU. Add --cpu to try the script without one")
    device = "cpu" if options.cpu else "cuda"
    print("On", "the CPU" if options.cpu else torch.cuda.get_device_name())
    photos = [mottle(draw_lesion(n, KINDS[n % 3])[0], n) for n in range(options.batch)]
    results = []
    for name, role in (*NETWORKS, BACKBONE) if options.backbone else NETWORKS:
        print(f"{name}, its {role}")
        model = find_model(Store.of(CommandSettings()), name)
        spec = model.spec.parts[role]
        pixels = np.stack([resize_photo(photo, spec.width, spec.height) for photo in photos])
        results.append(check(spec, model.weights(role), pixels, device, options.batches))
    sys.exit(0 if all(results) else "The runtime is outside its tolerance")


if __name__ == "__main__":
    main()
