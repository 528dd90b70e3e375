"""Photos for benchmarks."""

import os
import zipfile
from pathlib import Path

import cv2
import numpy as np


def enlarged_ham10000(count: int) -> dict[str, bytes]:
    """At the published size of 600x450, from the folder that SKINRAY_DATA names."""
    archive = zipfile.ZipFile(
        Path(os.environ["SKINRAY_DATA"], "ham10000/HAM10000_images_part_2.zip")
    )
    photos = {}
    for name in sorted(archive.namelist())[:count]:
        pixels = cv2.imdecode(np.frombuffer(archive.read(name), np.uint8), cv2.IMREAD_COLOR)
        pixels = cv2.resize(pixels, (600, 450), interpolation=cv2.INTER_CUBIC)
        photos[name] = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes()
    return photos
