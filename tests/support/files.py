"""Photos and archives for tests, and a run's rows as plain readers see them."""

import io
import tarfile
import zipfile
from functools import cache

import pyarrow.parquet as pq
from PIL import Image

from skinray.imaging.synthetic import KINDS, draw_lesion


def encode(pixels, format="JPEG", **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


@cache
def lesion(seed=0):
    return draw_lesion(seed, KINDS[seed % len(KINDS)], 128, 96)


def photo(seed=0, format="JPEG"):
    return encode(lesion(seed)[0], format)


def mask(seed=0):
    return encode(lesion(seed)[1], "PNG")


def photos(count, mark=b""):
    return {f"{seed:03d}.jpg": photo(seed) + mark for seed in range(count)}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files, packing=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{packing}") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def rows_of(run, filesystem=None):
    """By path. Fails if a path has two rows."""
    rows = pq.read_table(f"{run}/results", filesystem=filesystem).to_pylist()
    by_path = {row["path"]: row for row in rows}
    assert len(by_path) == len(rows), "a path has two rows"
    return by_path
