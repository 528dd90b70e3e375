"""What the user's tables say about each photo: its group, its part of the split, its columns."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from skinray.classifiers.splits import PARTS, link_groups, standard_split
from skinray.environment import log
from skinray.errors import UsageError, nearest, some_of
from skinray.settings.base import AnnotatedSettings
from skinray.storage.annotations import GROUP_COLUMNS, JoinedTable, join_table
from skinray.storage.labels import class_name, labels_from_folders, labels_from_table
from skinray.storage.matching import PhotoIndex, report
from skinray.storage.names import PART_WORDS, part_of_path
from skinray.storage.store import Store
from skinray.storage.tables import plain_name

_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_FEW_NUMBERS = 8  # so few are codes, such as a skin type
_MOST_STRATA = 50


class Cohort:
    def __init__(
        self,
        settings: AnnotatedSettings,
        paths: Sequence[str],
        labels: str | None = None,
    ) -> None:
        self._settings = settings
        self.photos = PhotoIndex(paths)
        store = Store.of(settings)
        self._by_folder = labels == "folders"
        label_table = None if self._by_folder else labels
        self.tables: list[JoinedTable] = [
            join_table(store.at(table), self.photos, settings.image_column)
            for table in dict.fromkeys(filter(None, (label_table, settings.metadata)))
        ]

    def labels(self, column: str | None, class_map: dict[str, str]) -> np.ndarray:
        """Each photo's class, or a blank. The mapping in force is printed, with counts."""
        paths = self.photos.paths
        given = (
            labels_from_folders(paths)
            if self._by_folder
            else labels_from_table(self.tables[0], column)
        )
        renamed = {class_name(old): class_name(new) for old, new in class_map.items()}
        counts = Counter(filter(None, given))
        if not counts:
            raise UsageError("no photo has a label. Give a table of labels, or a folder a class")
        if unknown := sorted(set(renamed) - set(counts)):
            raise UsageError(
                f"--class-map names {unknown[0]}, which no photo has. "
                f"Did you mean {nearest(unknown[0], counts)}?"
            )
        report(
            "photos have no label", [p for p, label in zip(paths, given, strict=True) if not label]
        )
        arrows = {old: f" -> {new or 'left out'}" for old, new in renamed.items()}
        log.info(
            "Labels: %s", ", ".join(f"{c}{arrows.get(c, '')} ({counts[c]})" for c in sorted(counts))
        )
        return np.array([renamed.get(label, label) for label in given])

    def column(self, name: str) -> list[str]:
        columns = self._column_names()
        if plain_name(name) not in columns:
            hint = f"Did you mean {nearest(name, columns)}?" if columns else "Give it in --metadata"
            raise UsageError(f"no table has a column called {name}. {hint}")
        found = [
            joined.per_photo(joined.table.column(name), name)
            for joined in self.tables
            if plain_name(name) in joined.table.columns
        ]
        return [next(filter(None, cells), "") for cells in zip(*found, strict=True)]

    def strata(self, name: str) -> dict[str, np.ndarray]:
        """Which photos have each value of a column. Many numbers are cut into four bands."""
        cells = np.array(self.column(name))
        given, values = cells != "", np.unique(cells[cells != ""]).tolist()
        if len(values) > _FEW_NUMBERS and all(map(_NUMBER.fullmatch, values)):
            numbers = np.array([float(cell.replace(",", ".") or "nan") for cell in cells])
            edges = np.quantile(numbers[given], [0.25, 0.5, 0.75], method="lower")
            band = np.searchsorted(edges, numbers)
            members = (given & (band == own) for own in np.unique(band[given]))
            strata = {f"{numbers[m].min():g} to {numbers[m].max():g}": m for m in members}
        elif len(values) > _MOST_STRATA:
            raise UsageError(
                f"the column {name} has {len(values)} values. --by takes up to {_MOST_STRATA}"
            )
        else:
            strata = {value: cells == value for value in values}
        return strata | {"(blank)": ~given}

    @property
    def group_columns(self) -> list[str]:
        asked = [self._settings.group_column] if self._settings.group_column else []
        return asked + [name for name in GROUP_COLUMNS if name in self._column_names()]

    def groups(self, sha256s: Sequence[str], quiet: bool = False) -> np.ndarray:
        """Photos that share a patient, a lesion or their bytes have the same."""
        if not (self.group_columns or quiet):
            log.warning(
                "No patient_id or lesion_id is given (--metadata), so photos of one lesion "
                "count as unrelated, and figures may look better or surer than they are"
            )
        return np.array(link_groups(*map(self.column, self.group_columns), sha256s))

    def parts(self, groups: np.ndarray) -> np.ndarray | None:
        """train, val or test for each photo, and blank for one in none; None without a split."""
        split = self._settings.split
        if split is None:
            return None
        if split == "standard":
            parts = standard_split(groups.tolist())
        elif split == "folders":
            parts = [part_of_path(path) for path in self.photos.paths]
        else:
            cells = self.column(split)
            if unknown := sorted(set(cells) - {"", *PART_WORDS}):
                raise UsageError(
                    f"the column {split} holds {some_of(unknown)}. Use train, val and test"
                )
            parts = [PART_WORDS.get(cell, "") for cell in cells]
        if not any(parts):
            raise UsageError(f"--split {split} puts no photo in train, val or test. Check it")
        counts = Counter(parts)
        log.info("Split: %s", ", ".join(f"{part} {counts[part]}" for part in PARTS))
        report(
            "photos are in no part of the split",
            [path for path, part in zip(self.photos.paths, parts, strict=True) if not part],
        )
        spans = Counter(group for group, part in set(zip(groups, parts, strict=True)) if part)
        report(
            "patients or lesions lie in several parts of the given split, which flatters results",
            sorted(group.partition(":")[2] for group, count in spans.items() if count > 1),
        )
        return np.array(parts)

    def _column_names(self) -> list[str]:
        return [name for joined in self.tables for name in joined.table.columns]
