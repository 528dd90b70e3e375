"""`score` with the default model, one factor at a time."""

import os
import time
import zipfile
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import pyarrow.parquet as pq

import skinray
from benchmarks.measure import SKINRAY, measure
from benchmarks.suite.workspace import figure_of, show, warm_rate
from skinray.storage.decode import decode_mask
from tests.support.files import write, zipped
from tests.support.s3 import KEYS, Bucket, s3_server

PAPER_PHOTOS = 600


def against_loop(space, photos, numbers, batch):
    for number in numbers:
        run, ours = space.skinray("score", photos(number))
        out, theirs = space.torch_loop("joint", photos(number), batch)
        show(f"skinray, {number}", ours, number)
        show(f"PyTorch loop, batch {batch}, {number}", theirs, number)
        print(f"  Ratio: {theirs.seconds / ours.seconds:.2f}")
    return run, out, ours


def small_photos(space):
    """600x450, against the PyTorch loops and the bare loop."""
    batch = space.best_batch("joint", space.small(400))
    run, _, ours = against_loop(space, space.small, (1, 200, 10_000), batch)
    warm, bare = warm_rate(run), figure_of("bare_loop", space.small(2000), "joint")
    print(f"  Warm: {warm:.1f} images/s, {warm / bare:.0%} of the bare loop's {bare:.1f}")

    # All 10,000 would take a third of the suite's time.
    batch = space.best_batch("paper", space.small(48))
    start, some = (space.torch_loop("paper", space.small(n), batch)[1] for n in (2, PAPER_PHOTOS))
    whole = start.seconds + (some.seconds - start.seconds) * 9998 / (PAPER_PHOTOS - 2)
    print(
        f"  The paper's two networks in the loop, batch {batch}, worked out from {PAPER_PHOTOS}: "
        f"{10_000 / whole:.1f} images/s on 10,000. Ratio: {whole / ours.seconds:.1f}"
    )


def large_photos(space):
    """3 to 12 megapixels, against the PyTorch loop with a full decode."""
    batch = space.best_batch("joint", space.large(72))
    run, out, _ = against_loop(space, space.large, (1, 200, 2000), batch)
    ours, theirs = masks_in(run / "results"), masks_in(out)
    ious = [(ours[name] & theirs[name]).sum() / (ours[name] | theirs[name]).sum() for name in ours]
    print(f"  IoU of the two sets of masks: mean {np.mean(ious):.4f}, least {min(ious):.4f}")
    warm, bare = warm_rate(run), figure_of("bare_loop", space.large(600), "joint")
    print(f"  Warm: {warm:.1f} images/s, {warm / bare:.0%} of the bare loop's {bare:.1f}")


def masks_in(folder):
    rows = pq.read_table(folder, columns=["path", "mask"]).to_pylist()
    return {Path(row["path"]).name: decode_mask(row["mask"]) for row in rows}


def sources(space):
    """2,000 photos from a folder, a zip and S3, whose server shares the cores."""
    photos = dict(islice(space.photos.items(), 2000))
    archive = write(space.new(), {"a.zip": zipped(photos, zipfile.ZIP_DEFLATED)}) / "a.zip"
    show("Folder", space.skinray("score", space.small(2000))[1], 2000)
    show("Folder, --save-masks", space.skinray("score", space.small(2000), "--save-masks")[1], 2000)
    show("Zip", space.skinray("score", archive)[1], 2000)
    with s3_server() as endpoint, patch.dict(os.environ, KEYS, AWS_ENDPOINT_URL=endpoint):
        show("S3", space.skinray("score", Bucket(endpoint).write("photos", photos))[1], 2000)


def cores(space):
    """One core against two, once warm."""
    rates = []
    for count in (1, 2):
        prefix = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))]
        run, _ = space.skinray("score", space.small(2000), prefix=prefix)
        bare = figure_of("bare_loop", space.small(600 * count), "joint", prefix=prefix)
        rates.append((warm_rate(run), bare, figure_of("float32_limit", prefix=prefix)))
    for name, one, two in zip(("skinray", "Bare loop", "GFLOP/s"), *rates, strict=True):
        print(f"  {name}: {one:.1f} and {two:.1f}, {two / one:.2f}x")


def other_models(space):
    """The other shipped models, on 1,000 photos."""
    for model in ("fuzzy-yolo", "deeplab-densenet"):
        run, took = space.skinray("score", space.small(1000), "--model", model)
        show(f"{model}, {warm_rate(run):.1f} images/s warm", took, 1000)


def latency(space):
    """The help text, and a loaded model."""
    show("--help", measure([SKINRAY, "--help"]))
    scorer, files = skinray.load(), sorted(space.small(200).iterdir())
    inputs = {
        "files of 600x450": files,
        "arrays of 600x450": [cv2.imread(str(file), cv2.IMREAD_COLOR_RGB) for file in files],
        "large files": sorted(space.large(72).iterdir()),
    }
    for name, photos in inputs.items():
        times = []
        for photo in photos:
            started = time.perf_counter()
            scorer.score(photo)
            times.append(1000 * (time.perf_counter() - started))
        print(
            "  {}: median {:.1f} ms, 95% under {:.1f}".format(name, *np.percentile(times, [50, 95]))
        )
