"""What a file's name says about it."""

import os
import re
from functools import lru_cache

JPEG_ENDINGS = frozenset({"jpg", "jpeg", "jpe", "jfif"})
PHOTO_ENDINGS = JPEG_ENDINGS | {"png", "bmp", "tif", "tiff", "webp"}
RAW_ENDINGS = frozenset("arw cr2 cr3 crw dng nef nrw orf pef raf raw rw2 srw".split())
OTHER_PHOTO_ENDINGS = frozenset("avif dcm dicom gif heic heif jp2 jxl ppm psd".split())
IMAGE_ENDINGS = PHOTO_ENDINGS | RAW_ENDINGS | OTHER_PHOTO_ENDINGS
DOCUMENT_ENDINGS = frozenset(
    "csv doc docx htm html json log md npy parquet pdf py tsv txt xls xlsx xml xmp yaml yml".split()
)
PART_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}

_LITTER = re.compile(
    r"(^|/)(\._[^/]*|\.DS_Store|Thumbs\.db|desktop\.ini)$|(^|/)(__MACOSX|@eaDir|\.Trash[^/]*|"
    r"\$RECYCLE\.BIN|\.thumbnails|\.ipynb_checkpoints|\.git|\.AppleDouble)/",
    re.IGNORECASE,
)
_LESION_MASK = re.compile(r"[_\-. ](segmentation|seg|mask|gt|lesion|label)$", re.IGNORECASE)
_OTHER_MAP = re.compile(r"_(superpixels|attribute_\w+|R\d+_Label\d+)$", re.IGNORECASE)
_MASK_WORD = re.compile(
    r"(?<![a-z])(masks?|seg|segmentations?|ground[_\- ]?truth|gt|contours?|annotations?|labels)"
    r"(?![a-z])",
    re.IGNORECASE,
)


def split_name(path: str) -> tuple[str, str]:
    """The file's name without its ending, and the ending in lower case."""
    name = path.rpartition("/")[2]
    stem, _, ending = name.rpartition(".")
    return (stem, ending.lower()) if stem else (name, "")


def has_known_ending(path: str) -> bool:
    ending = split_name(path)[1]
    return ending in IMAGE_ENDINGS or ending in DOCUMENT_ENDINGS


def printable(path: str) -> str:
    """Bytes of a name that are not UTF-8 become escapes, since Parquet holds only UTF-8."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def is_litter(path: str) -> bool:
    return _LITTER.search(path) is not None


def mask_suffix(stem: str) -> str:
    """The part of `stem` that marks a lesion mask, or nothing."""
    found = _LESION_MASK.search(stem)
    return found[0] if found else ""


def map_suffix(stem: str) -> str:
    """The part of `stem` that marks a map of something else than the lesion, or nothing."""
    found = _OTHER_MAP.search(stem)
    return found[0] if found else ""


def has_mask_word(name: str) -> bool:
    return _MASK_WORD.search(name) is not None


@lru_cache(maxsize=64)
def is_mask_folder(folder: str) -> bool:
    """By its own name, or by its parent's if it is only called train, val or test."""
    own = next((name for name in folder.split("/")[::-1] if name.lower() not in PART_WORDS), "")
    return has_mask_word(own)


def part_of_folder(folder: str) -> str:
    """The part of a split that a name such as `Train` or `ISIC-2017_Test_v2_Data` stands for."""
    found = {
        PART_WORDS[word] for word in re.split(r"[^a-z]+", folder.lower()) if word in PART_WORDS
    }
    return found.pop() if len(found) == 1 else ""


def part_of_path(path: str) -> str:
    return next(filter(None, map(part_of_folder, reversed(path.split("/")[:-1]))), "")
