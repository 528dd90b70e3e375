"""A whole run in counts, and the order in which its photos deserve a place in the report."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skinray.metrics.class_names import are_melanoma
from skinray.storage.schema import number_matrix, probability_column

NO_LABEL = "(no label)"


class Overview:
    """Nothing here makes a Python object for each row, since there may be millions."""

    def __init__(self, rows: pa.Table, classes: tuple[str, ...]) -> None:
        self.rows, self.classes = rows, classes
        self.scored = rows["error"].is_null().to_numpy()
        self.failed = np.flatnonzero(~self.scored)
        self.has_melanoma = bool(classes and are_melanoma(classes).any())

    @staticmethod
    def columns(classes: tuple[str, ...]) -> list[str]:
        labelled = ["label", *map(probability_column, classes)] if classes else []
        return ["path", "error", "flags", "scored_at", *labelled]

    @cached_property
    def risks(self) -> np.ndarray:
        if not self.has_melanoma:
            return np.zeros(len(self.rows))
        chances = number_matrix(self.rows, list(map(probability_column, self.classes)))
        return chances @ are_melanoma(self.classes)

    @cached_property
    def ranked(self) -> np.ndarray:
        """The scored rows by melanoma probability. It means nothing where a label is withheld."""
        withheld = self._labels == len(self.classes)
        order = np.lexsort((-self.risks, withheld))
        return order[self.scored[order]]

    @cached_property
    def by_class(self) -> dict[str, np.ndarray]:
        names, labels = (*self.classes, NO_LABEL) if self.classes else (), self._labels[self.ranked]
        rows = {name: self.ranked[labels == number] for number, name in enumerate(names)}
        return {name: own for name, own in rows.items() if len(own) or name != NO_LABEL}

    @cached_property
    def by_flag(self) -> dict[str, np.ndarray]:
        flags = self.rows["flags"].take(self.ranked).combine_chunks()
        words, owners = flags.flatten(), self.ranked[pc.list_parent_indices(flags).to_numpy()]
        return {
            flag: owners[pc.equal(words, flag).to_numpy(zero_copy_only=False)]
            for flag in sorted(words.unique().to_pylist())
        }

    def by_priority(self, findings: Sequence[Sequence[int]]) -> np.ndarray:
        """Half are the highest in rank; the rest come in turn from each class, flag and finding."""
        strands = [*self.by_class.values(), *self.by_flag.values(), *findings]
        turns = np.full(len(self.rows), np.inf)
        turns[self.ranked] = np.arange(len(self.ranked)) / max(1, len(strands))
        for strand in strands:
            np.minimum.at(turns, np.asarray(strand, int), np.arange(len(strand)))
        return self.ranked[np.argsort(turns[self.ranked], kind="stable")]

    @cached_property
    def _labels(self) -> np.ndarray:
        if not self.classes:
            return np.zeros(len(self.rows), int)
        numbers = pc.index_in(self.rows["label"], pa.array(self.classes))
        return numbers.fill_null(len(self.classes)).to_numpy()
