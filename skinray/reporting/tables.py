"""A titled table, as CSV and as Markdown."""

import re
from dataclasses import dataclass
from typing import Any

from skinray.storage.tables import csv_bytes


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    rows: list[dict[str, Any]]

    def csv(self) -> bytes:
        return csv_bytes(list(self.rows[0]), (list(row.values()) for row in self.rows))

    def markdown(self) -> str:
        header = [name.replace("_", " ") for name in self.rows[0]]
        lines = [header, ["---"] * len(header), *(map(_text, row.values()) for row in self.rows)]
        cells = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        return f"## {self.name}: {self.title}\n\n{cells}"


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.3f}"
    return "-" if cell is None else re.sub(r"[\\|<>\[\]`*]", r"\\\g<0>", str(cell))
