"""`extract-features`, against both peers and the float32 limit."""

import numpy as np
import pyarrow.parquet as pq

from benchmarks.measure import measure
from benchmarks.suite.scoring import masks_in
from benchmarks.suite.workspace import figure_of, module, show, warm_rate
from skinray.models.folder import load_model
from skinray.storage.location import LocalPath

PHOTOS = 1000


def against_peers(space):
    """DeepLabv3+ and DenseNet-201 on 1,000 photos."""
    source, runs, seconds = space.small(PHOTOS), {}, {}
    for precision in ("float32", "int8"):
        runs[precision], took = space.skinray("extract-features", source, "--precision", precision)
        name = f"skinray, {precision}, {warm_rate(runs[precision]):.1f} images/s warm"
        seconds[precision] = show(name, took, PHOTOS)
    limit, work = figure_of("float32_limit"), gigaflops(runs["float32"] / "model")
    share = warm_rate(runs["float32"]) * work / limit
    print(
        f"  {work:.2f} GFLOP an image, {limit:.0f} GFLOP/s: float32 is at {share:.0%} of the limit"
    )

    batch = space.best_batch("paper", space.small(48))
    eager, loop = space.torch_loop("paper", source, batch)
    # Its best setting here. Ray would give the actor one thread, and leave a core to the readers.
    stock = measure([*module("stock_ray_data"), source, space.new(), 8, 2])
    for name, peer in ((f"PyTorch loop, batch {batch}", loop), ("Stock Ray Data", stock)):
        show(name, peer, PHOTOS)
        print("  Ratios:", *(f"{p} {peer.seconds / own:.2f}" for p, own in seconds.items()))

    exact, masks = features_in(eager), [masks_in(run / "results") for run in runs.values()]
    for precision, run in runs.items():
        errors = np.linalg.norm(features_in(run / "results") - exact, axis=1)
        errors /= np.linalg.norm(exact, axis=1)
        print(f"  {precision} from eager torch: {errors.mean():.1e}, at most {errors.max():.1e}")
    changed = sum(not np.array_equal(masks[0][name], masks[1][name]) for name in masks[0])
    print(f"  Masks that int8 changes: {changed}")


def features_in(folder):
    table = pq.read_table(folder, columns=["path", "features"]).sort_by("path")
    return np.array(table["features"].to_pylist())


def gigaflops(folder):
    """Of the convolutions and matrix products that skinray runs, which are fewer than timm's."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from skinray.networks.modules import load_network

    model = load_model(LocalPath(str(folder)))
    networks = {part: load_network(part, model.weights(r)) for r, part in model.spec.parts.items()}
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        for part, network in networks.items():
            network(torch.zeros(1, part.height, part.width, 3, dtype=torch.uint8))
    return counter.get_total_flops() / 1e9
