"""Pictures that show no skin. No setting was chosen by them."""

from pathlib import Path

import cv2
import numpy as np
import skimage
from PIL import Image

from tests.support.files import encode

_WORDS = "the quick brown fox jumps over a lazy dog while seven wizards box".split()


def not_skin():
    """JPEGs by name: scikit-image's samples, and eight each of text, noise and flat colour."""
    samples = sorted((Path(skimage.__file__).parent / "data").iterdir())
    pictures = {
        f"sample/{file.stem}": Image.open(file).convert("RGB")
        for file in samples
        if file.suffix in (".png", ".jpg")
    }
    rng = np.random.default_rng(11)
    for n in range(8):
        page = np.full((450, 600, 3), rng.integers(215, 256, 3), np.uint8)
        for y in range(30, 440, 16 + 4 * n):
            line = " ".join(rng.choice(_WORDS, 14))
            cv2.putText(page, line, (20, y), n % 5, 0.4 + n / 10, (30, 30, 30), 1, cv2.LINE_AA)
        noise = rng.integers(0, 256, (450 // (n + 1), 600 // (n + 1), 3 if n % 2 else 1), np.uint8)
        pictures[f"text/{n}"] = page
        pictures[f"noise/{n}"] = cv2.resize(noise, (600, 450))
        pictures[f"flat/{n}"] = np.full((450, 600, 3), rng.integers(0, 256, 3), np.uint8)
    return {f"{name}.jpg": encode(picture, quality=90) for name, picture in pictures.items()}
