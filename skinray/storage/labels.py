"""Each photo's class, from a table in one of the field's layouts, or from its folder."""

import re
import unicodedata
from collections.abc import Sequence

from skinray.errors import UsageError, some_of
from skinray.storage.annotations import GROUP_COLUMNS, IMAGE_COLUMNS, JoinedTable
from skinray.storage.names import part_of_folder
from skinray.storage.tables import Table, plain_name

_LABEL_COLUMNS = ("label", "dx", "diagnosis", "class", "category", "target", "benign_malignant")
_NEVER_LABELS = frozenset({*IMAGE_COLUMNS, *GROUP_COLUMNS, "split", "fold", "age", "sex"})
_PH2_CLASSES = {"0": "common nevus", "1": "atypical nevus", "2": "melanoma"}
# ISIC 2016 writes these in one file and numbers in the other. Its malignant lesions are melanomas.
_ISIC_2016_CLASSES = {"0": "benign", "1": "melanoma", "malignant": "melanoma"}
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0*")
_TICKS = {"1": True, "true": True, "x": True, "0": False, "false": False, "": False}


def labels_from_table(joined: JoinedTable, column: str | None) -> list[str]:
    """In lower case; blank for a photo without one."""
    cells = (
        joined.table.column(column) if column else _find_labels(joined.table, joined.image_column)
    )
    return joined.per_photo([class_name(cell) for cell in cells], "the label")


def labels_from_folders(paths: Sequence[str]) -> list[str]:
    """The one level of folders that differs between photos, leaving aside train, val and test."""
    folders = [
        [class_name(folder) for folder in path.split("/")[:-1] if not part_of_folder(folder)]
        for path in paths
    ]
    everywhere = set(next(filter(None, folders), ())).intersection(*filter(None, folders))
    telling = [[folder for folder in own if folder not in everywhere] for own in folders]
    if unclear := [path for path, own in zip(paths, telling, strict=True) if len(own) > 1]:
        raise UsageError(
            f"more than one folder could be the class of {some_of(unclear, 2)}. "
            "Give the labels as a table"
        )
    return [(own or whole[-1:] or [""])[0] for own, whole in zip(telling, folders, strict=True)]


def class_name(cell: str) -> str:
    """Spellings that differ only in case, spacing, a full stop or a trailing .0 are one class."""
    name = " ".join(
        unicodedata.normalize("NFKC", cell).casefold().replace("_", " ").split()
    ).rstrip(".")
    number = _WHOLE_NUMBER.fullmatch(name)
    return number[1] if number else name


def _find_labels(table: Table, image_column: str) -> list[str]:
    columns = {
        name: [class_name(cell) for cell in cells]
        for name, cells in table.columns.items()
        if name != image_column and name not in _NEVER_LABELS and any(cells)
    }
    if "clinical_diagnosis" in columns and "histological_diagnosis" in table.columns:
        return [_PH2_CLASSES.get(cell, cell) for cell in columns["clinical_diagnosis"]]
    if {*map(plain_name, _PH2_CLASSES.values())} <= set(table.columns):  # PH2's workbook
        crosses = {name: columns.get(plain_name(name)) for name in _PH2_CLASSES.values()}
        return _from_ticks(table, {name: cells for name, cells in crosses.items() if cells})
    if levels := [columns[f"diagnosis_{n}"] for n in (3, 2, 1) if f"diagnosis_{n}" in columns]:
        return [next(filter(None, row), "") for row in zip(*levels, strict=True)]  # ISIC Archive
    if {"diagnosis", "benign_malignant"} <= set(columns):  # ISIC 2020
        rows = zip(columns["diagnosis"], columns["benign_malignant"], strict=True)
        return [kind if name in ("unknown", "") else name for name, kind in rows]
    if list(columns) == ["2"] and all(c.upper().startswith("ISIC_") for c in table.columns["1"]):
        return [_ISIC_2016_CLASSES.get(cell, cell) for cell in columns["2"]]

    named = [name for name in columns if name in _LABEL_COLUMNS]
    if len(named) == 1 or len(columns) == 1:
        return columns[(named or list(columns))[0]]
    if not named and columns and all(set(cells) <= set(_TICKS) for cells in columns.values()):
        return _from_ticks(table, columns)
    raise UsageError(
        f"cannot tell which column of {table.source} holds the labels. Choose with --label-column: "
        + ", ".join(named or columns or table.columns)
    )


def _from_ticks(table: Table, columns: dict[str, list[str]]) -> list[str]:
    """A column for each class. ISIC 2017 has none for its nevi."""
    unticked = "nevus" if set(columns) == {"melanoma", "seborrheic_keratosis"} else ""
    labels = []
    for row, cells in enumerate(zip(*columns.values(), strict=True)):
        ticked = [name for name, cell in zip(columns, cells, strict=True) if _TICKS[cell]]
        if len(ticked) > 1:
            shown = " | ".join(column[row] for column in table.columns.values())
            raise UsageError(
                f"{table.source} marks {' and '.join(ticked)} in one row ({shown}). "
                "Mark one class, or choose a column with --label-column"
            )
        labels.append(ticked[0] if ticked else unticked * all(cells))
    return labels
