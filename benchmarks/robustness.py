"""How many labels of the default model change when a photo is halved or saved again.

SKINRAY_DATA=... python -m benchmarks.robustness
"""

import tempfile
from pathlib import Path

import numpy as np

import skinray
from benchmarks.inputs import members, resaved
from tests.support.files import rows_of, write

CHANGES = {"halved": {"size": (300, 225)}, "quality 60": {"quality": 60}}


def main(folder):
    photos = members("isic2018/ISIC2018_Task3_Validation_Input.zip")
    files = {f"plain/{name}.jpg": content for name, content in photos.items()}
    for change, options in CHANGES.items():
        files |= {f"{change}/{name}.jpg": resaved(c, **options) for name, c in photos.items()}
    skinray.score(write(folder / "in", files), folder / "run")
    labels = {path: row["label"] for path, row in rows_of(folder / "run").items()}
    for change in CHANGES:
        changed = [labels[f"{change}/{n}.jpg"] != labels[f"plain/{n}.jpg"] for n in photos]
        print(f"{change}: {sum(changed)} of {len(changed)} labels change ({np.mean(changed):.1%})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
