"""The full-size masks of a run, which follow from its rows."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from skinray.imaging.masks import mask_png
from skinray.imaging.resize import resize_mask
from skinray.storage.decode import decode_mask
from skinray.storage.location import PARTIAL_ENDING, LocalPath, Location
from skinray.storage.results import Results

_ENDING = "_segmentation.png"
_LONGEST_NAME, _LONGEST_PATH = 255, 768  # bytes; file systems' limit, and under S3's


def mask_name(path: str) -> str:
    """The photo's path plus an ending; or a flat name if that could leave the folder or not fit."""
    name = path + _ENDING
    *folders, _ = steps = name.split("/")
    if (
        all(step not in ("", ".", "..") and not step.endswith(_ENDING) for step in folders)
        and all(len(step.encode()) <= _LONGEST_NAME for step in steps)
        and len(name.encode()) <= _LONGEST_PATH
        and "\0" not in name
    ):
        return name
    readable = path.rpartition("/")[2].replace("\0", "")[-48:]
    return f"_renamed/{hashlib.sha256(path.encode()).hexdigest()[:16]}-{readable}{_ENDING}"


def write_masks(folder: Location, rows: pa.Table, name: Callable[[str], str] = mask_name) -> None:
    def write(row: dict) -> None:
        mask = resize_mask(decode_mask(row["mask"]), row["width"], row["height"])
        (folder / name(row["path"])).write(mask_png(mask), durable=False)

    masked = rows.select(["path", "mask", "width", "height"]).drop_null().to_pylist()
    with ThreadPoolExecutor(1 if isinstance(folder, LocalPath) else 16) as pool:
        list(pool.map(write, masked))


def reconcile_masks(folder: Location, results: Results, drop_strays: bool) -> int:
    """Write the masks that rows lack, and return how many. A kill can leave a mask with no row."""
    missing = {mask_name(path): path for path, row in results.rows.items() if not row.failed}
    outdated = {mask_name(path) for path, row in results.rows.items() if row.failed}
    for file in folder.walk():
        if file.size and missing.pop(file.name, None) is not None:
            continue
        stray = drop_strays and file.name.endswith(_ENDING)
        if stray or file.name in outdated or file.name.endswith(PARTIAL_ENDING):
            (folder / file.name).delete()
    for rows in results.fetch(missing.values(), ["path", "mask", "width", "height"]):
        write_masks(folder, rows)
    return len(missing)
