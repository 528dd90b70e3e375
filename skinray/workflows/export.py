"""`export`: a run as a spreadsheet, or as an ISIC challenge submission."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skinray.errors import UsageError, some_of
from skinray.metrics.class_names import are_melanoma, usual_name
from skinray.models.spec import ModelSpec
from skinray.settings.review import ExportSettings
from skinray.storage.location import Location
from skinray.storage.mask_files import mask_name, write_masks
from skinray.storage.matching import report
from skinray.storage.names import split_name
from skinray.storage.run_folder import RunFolder
from skinray.storage.schema import LARGE_COLUMNS, number_matrix, probability_column
from skinray.storage.store import Store
from skinray.storage.tables import csv_bytes
from skinray.workflows.finished_run import open_run

_ISIC_2018 = ("mel", "nv", "bcc", "akiec", "bkl", "df", "vasc")
_ISIC_2019 = ("mel", "nv", "bcc", "ak", "bkl", "df", "vasc", "scc")
_MASKS_AT_ONCE = 256


def run(settings: ExportSettings) -> dict[str, Any]:
    store = Store.of(settings)
    folder, model = open_run(store.at(settings.run))
    if store.at(settings.dest).info() or store.output(settings.dest).has_content():
        raise UsageError(f"{settings.dest} exists already. Give a new name, or delete it")
    dest = store.output(settings.dest)
    if dest.url.startswith((f"{folder.results}/", f"{folder.masks}/", f"{folder.model}/")):
        raise UsageError(f"{dest} lies among the run's own files. Give a place outside them")
    write = _spreadsheet if settings.format == "csv" else _submission
    return {"dest": str(dest), "format": settings.format, **write(folder, model.spec, dest)}


def _spreadsheet(folder: RunFolder, spec: ModelSpec, dest: Location) -> dict[str, int]:
    rows = folder.read([n for n in spec.schema.names if n not in (*LARGE_COLUMNS, "source_stamp")])
    cells = (zip(*map(_cells, batch.columns), strict=True) for batch in rows.to_batches(65536))
    content = csv_bytes(rows.column_names, (row for batch in cells for row in batch))
    dest.write(content)
    return {"rows": len(rows)}


def _cells(column: pa.Array) -> list[Any]:
    if pa.types.is_list(column.type):
        return pc.binary_join(column, " ").to_pylist()
    if pa.types.is_floating(column.type):  # by way of text, or 0.1 would gain nine digits
        return column.cast(pa.string()).cast(pa.float64()).to_pylist()
    return column.to_pylist()


def _submission(folder: RunFolder, spec: ModelSpec, dest: Location) -> dict[str, int]:
    probabilities = list(map(probability_column, spec.classes))
    rows = folder.read(["path", "image_id", "error", "mask", "width", "height", *probabilities])
    failed = rows.filter(pc.field("error").is_valid())["path"].to_pylist()
    report("photos have no result, and are left out; a challenge wants them all", failed)
    rows = rows.filter(pc.field("error").is_null())
    ids = rows["image_id"].to_pylist()
    if twice := [name for name, count in Counter(map(str.casefold, ids)).items() if count > 1]:
        raise UsageError(
            f"a submission names photos without their folders, and several are called "
            f"{some_of(twice)}. Score one folder at a time"
        )
    counts = {"masks": len(rows)}
    for batch in rows.to_batches(_MASKS_AT_ONCE):
        write_masks(dest / "masks", pa.table(batch), lambda path: mask_name(split_name(path)[0]))
    if spec.classes and len(rows):
        header, values = _isic_columns(spec.classes, number_matrix(rows, probabilities))
        table = ([name, *row] for name, row in zip(ids, values.tolist(), strict=True))
        (dest / "diagnoses.csv").write(csv_bytes(header, table))
        counts["rows"] = len(rows)
    return counts


def _isic_columns(classes: tuple[str, ...], chances: np.ndarray) -> tuple[list[str], np.ndarray]:
    """In the layout of the year that has these classes."""
    # A tied maximum counts as wrong, so all but the run's label give way by a hair.
    chances = chances * np.where(np.eye(len(classes), dtype=bool)[chances.argmax(1)], 1, 1 - 1e-6)
    usual = [usual_name(name) for name in classes]
    for year in (_ISIC_2018, _ISIC_2019):
        if sorted(usual) == sorted(year):
            ordered, unknown = chances[:, list(map(usual.index, year))], year is _ISIC_2019
            header = ["image", *map(str.upper, year)] + ["UNK"] * unknown
            return header, np.pad(ordered, ((0, 0), (0, int(unknown))))
    if are_melanoma(classes).any():  # 2020
        return ["image_name", "target"], (chances @ are_melanoma(classes)).clip(0, 1)[:, None]
    return ["image", *map(str.upper, classes)], chances
