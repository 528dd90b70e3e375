"""The run folder, and the record of what a run is bound to."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from skinray.errors import UsageError
from skinray.storage.location import Location, busy_error
from skinray.storage.results import read_results
from skinray.storage.tables import csv_bytes

FORMAT_VERSION = 1


class RunRecord(BaseModel):
    model_config = ConfigDict(extra="allow", protected_namespaces=())

    format_version: int = FORMAT_VERSION
    command: str
    input_root: str
    model_hash: str
    precision: str
    mm_per_pixel: float | None
    save_masks: bool
    device: str
    finished: bool = False
    settings: dict[str, Any] = {}
    versions: dict[str, str] = {}
    counts: dict[str, int] = {}
    times: dict[str, Any] = {}


@dataclass(frozen=True)
class RunFolder:
    root: Location

    @property
    def results(self) -> Location:
        return self.root / "results"

    @property
    def masks(self) -> Location:
        return self.root / "masks"

    @property
    def model(self) -> Location:
        """A copy, so that the run outlives its model's folder and our defaults."""
        return self.root / "model"

    @property
    def audit(self) -> Location:
        return self.root / "audit.json"

    @property
    def report(self) -> Location:
        return self.root / "report.html"

    def record(self) -> RunRecord | None:
        """None if a run can be started here."""
        file = self.root / "run.json"
        if file.info() is None:
            if any(not found.name.startswith(".") for found in self.root.walk()):
                raise UsageError(
                    f"{self.root} holds files, and is no run. Give a new folder or a run"
                )
            return None
        try:
            values = json.loads(file.read())
            if values["format_version"] > FORMAT_VERSION:
                raise UsageError(f"the run {self.root} is from a later skinray. Upgrade skinray")
            return RunRecord.model_validate(values)
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{file} is not a skinray run's. Give another folder") from None

    def save_record(self, record: RunRecord, first: bool = False) -> None:
        content = record.model_dump_json(indent=1).encode() + b"\n"
        try:
            (self.root / "run.json").write(content, exclusive=first)
        except FileExistsError:
            raise busy_error(self.root) from None

    def save_skipped(self, skipped: Sequence[tuple[str, str]]) -> None:
        (self.root / "skipped.csv").write(csv_bytes(["path", "reason"], sorted(skipped)))

    def read(self, columns: Sequence[str], paths: Collection[str] | None = None) -> pa.Table:
        table = read_results(self.results, columns, paths)
        if table is None:
            raise UsageError(f"the run {self.root} has no results yet. Finish scoring it first")
        return table


def state_of(rows: pa.Table) -> str:
    """Of a whole run, read with `scored_at`. It changes with the rows, and not by copying."""
    return hashlib.sha256(rows["scored_at"].to_numpy().tobytes()).hexdigest()[:16]
