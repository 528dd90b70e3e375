"""What the plumbing costs at 100,000 and 1,000,000 files, with a tiny network.

python -m benchmarks.scale
"""

import os
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.measure import SKINRAY, measure
from tests.support.files import encode, lesion
from tests.support.models import save_tiny_model

FOLDER_SIZE = 1000


def grow(archive, count):
    """Hard links: each is a file of its own to list, open and read."""
    for number in range(len(os.listdir(archive)), count // FOLDER_SIZE):
        folder = archive / f"batch_{number:04d}"
        folder.mkdir()
        first = folder / f"ISIC_{number * FOLDER_SIZE:07d}.jpg"
        first.write_bytes(encode(lesion(number % 50)[0][::4, ::4]))
        for index in range(1, FOLDER_SIZE):
            os.link(first, f"{folder}/ISIC_{number * FOLDER_SIZE + index:07d}.jpg")


def main(folder):
    model, archive = save_tiny_model(folder / "model", width=32, height=32), folder / "archive"
    archive.mkdir()
    grow(archive, FOLDER_SIZE)
    measure([SKINRAY, "score", archive, folder / "warm", "--model", model])
    for count in (100_000, 1_000_000):
        grow(archive, count)
        run = folder / str(count)
        command = [SKINRAY, "score", archive, run, "--model", model]
        first = measure(command, (run / "results/part-000000.parquet").exists)
        paths = pq.read_table(run / "results", columns=["path"])["path"]
        assert len(paths) == len(paths.unique()) == count
        print(
            f"{count:,}: {1000 * first.seconds / count:.3f} ms an image, "
            f"driver {first.driver_peak_gb:.2f} GB, "
            f"first results at {first.first_result_seconds:.1f} s"
        )
        again = measure(command)
        print(
            f"{count:,} again: {again.seconds:.1f} s, driver {again.driver_peak_gb:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
