"""Photos for benchmarks, from the folder that SKINRAY_DATA names."""

import csv
import os
import zipfile
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from skinray.classifiers.splits import link_groups, standard_split
from skinray.selection.samples import Samples
from skinray.storage.location import LocalPath
from skinray.storage.run_folder import RunFolder
from skinray.storage.schema import feature_matrix


def data(name: str) -> Path:
    return Path(os.environ["SKINRAY_DATA"], name).resolve()


def members(pattern: str) -> dict[str, bytes]:
    """The images in these zips, by id and in order."""
    found = {}
    for archive in map(zipfile.ZipFile, data("").glob(pattern)):
        names = (Path(name) for name in archive.namelist())
        found |= {n.stem: archive.read(str(n)) for n in names if n.suffix in (".jpg", ".png")}
    return dict(sorted(found.items()))


def ham10000_rows() -> dict[str, dict[str, str]]:
    with open(data("ham10000/HAM10000_metadata.csv")) as file:
        return {row["image_id"]: row for row in csv.DictReader(file)}


def ham10000_parts() -> dict[str, str]:
    rows = ham10000_rows()
    lesions = link_groups([row["lesion_id"] for row in rows.values()])
    return dict(zip(rows, standard_split(lesions), strict=True))


def resaved(content: bytes, size: tuple[int, int] | None = None, quality: int = 95) -> bytes:
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    if size:
        method = cv2.INTER_CUBIC if size[0] > pixels.shape[1] else cv2.INTER_AREA
        pixels = cv2.resize(pixels, size, interpolation=method)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def enlarged_ham10000(count: int) -> dict[str, bytes]:
    """At the published size of 600x450."""
    photos = islice(members("ham10000/HAM10000_images*.zip").items(), count)
    return {f"{name}.jpg": resaved(content, (600, 450)) for name, content in photos}


def ham10000_samples(run: str) -> Samples:
    """The features of a run of HAM10000, with their labels and lesions."""
    results = RunFolder(LocalPath(os.path.abspath(run))).read(["path", "image_id", "features"])
    known = ham10000_rows()
    labels, lesions = (
        np.unique(
            [known[id_][name] for id_ in results["image_id"].to_pylist()], return_inverse=True
        )
        for name in ("dx", "lesion_id")
    )
    return Samples(feature_matrix(results), labels[1], lesions[1], np.ones(len(results), bool))


COPY_KINDS = ("resized", "saved", "flipped", "cropped")


def copy_of(content: bytes, kind: str, rng: np.random.Generator) -> bytes:
    """Each is also saved as JPEG. A crop takes up to a tenth from each side."""
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    height, width = pixels.shape[:2]
    if kind == "resized":
        return resaved(content, tuple(np.int32(rng.uniform(0.5, 1.5) * np.array([width, height]))))
    if kind == "flipped":
        pixels = cv2.flip(pixels, int(rng.integers(-1, 2)))
    if kind == "cropped":
        top, bottom, left, right = np.int32(rng.uniform(0, 0.1, 4) * (height, height, width, width))
        pixels = pixels[top : height - bottom, left : width - right]
    quality = int(rng.integers(40, 80)) if kind == "saved" else 90
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
