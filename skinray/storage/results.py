"""A run's rows: exactly one for each path, whenever the writer is killed.

New rows go into the next numbered file, which is written only if it does not exist. So of two jobs
that believe the same row to be missing, one stops. A row is replaced by writing its file anew.
"""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from skinray.errors import SkinrayError
from skinray.storage.location import PARTIAL_ENDING, Location, busy_error

_PART = re.compile(r"part-(\d+)\.parquet")
_MOST_WAITING_ROWS = 4096
_SHORTEST_WAIT, _LONGEST_WAIT = 2, 60  # seconds; long jobs commit less often, for fewer files


class Row(NamedTuple):
    part: int
    stamp: str | None
    failed: bool
    withheld: bool  # its label


def read_results(
    folder: Location, columns: Sequence[str], paths: Collection[str] | None = None
) -> pa.Table | None:
    """Sorted by path, so that nothing that follows depends on the order of scoring."""
    tables = [table for _, table in _read_parts(folder, columns, paths=paths)]
    if not tables:
        return None
    table = pa.concat_tables(tables)
    return table.sort_by("path") if len(table) else None


class Results:
    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self.rows: dict[str, Row] = {}
        self._next_part = 0
        for part, table in _read_parts(
            folder, ["path", "source_stamp", "error", "label"], sweep=True
        ):
            self._note(part, table)
            self._next_part = part + 1

    @contextmanager
    def collecting(self) -> Iterator[Callable[[pa.Table], None]]:
        """Take rows as they come, and commit them now and then, and on the way out."""
        waiting: list[pa.Table] = []
        started = committed = time.monotonic()

        def flush() -> None:
            tables, waiting[:] = waiting[:], []  # an interrupted commit must not be repeated
            if tables:
                self.commit(pa.concat_tables(tables))

        def add(table: pa.Table) -> None:
            nonlocal committed
            waiting.append(table)
            wait = min(_LONGEST_WAIT, max(_SHORTEST_WAIT, (committed - started) / 4))
            if time.monotonic() > committed + wait or sum(map(len, waiting)) >= _MOST_WAITING_ROWS:
                flush()
                committed = time.monotonic()

        try:
            yield add
        except KeyboardInterrupt:
            flush()
            raise
        flush()

    def commit(self, table: pa.Table) -> None:
        positions: dict[int | None, list[int]] = defaultdict(list)
        latest = {path: position for position, path in enumerate(table["path"].to_pylist())}
        for path, position in latest.items():
            positions[self.rows[path].part if path in self.rows else None].append(position)
        for part, taken in positions.items():
            rows = table.take(taken)
            if part is None:
                self._append(rows)
            else:
                kept = self._without(part, rows["path"].to_pylist())
                _part_file(self._folder, part).write(_parquet(pa.concat_tables([kept, rows])))
                self._note(part, rows)

    def remove(self, paths: Collection[str]) -> None:
        """An emptied file stays, since its number must never be taken again."""
        for part, gone in self._by_part(paths).items():
            _part_file(self._folder, part).write(_parquet(self._without(part, gone)))
            for path in gone:
                del self.rows[path]

    def fetch(self, paths: Collection[str], columns: Sequence[str]) -> Iterator[pa.Table]:
        for part, wanted in self._by_part(paths).items():
            yield _read_part(self._folder, part, columns).filter(pc.field("path").isin(wanted))

    def _append(self, rows: pa.Table) -> None:
        try:
            _part_file(self._folder, self._next_part).write(_parquet(rows), exclusive=True)
        except FileExistsError:
            raise busy_error(self._folder.parent) from None
        self._note(self._next_part, rows)
        self._next_part += 1

    def _without(self, part: int, paths: list[str]) -> pa.Table:
        return _read_part(self._folder, part, None).filter(~pc.field("path").isin(paths))

    def _by_part(self, paths: Collection[str]) -> dict[int, list[str]]:
        grouped = defaultdict(list)
        for path in paths:
            grouped[self.rows[path].part].append(path)
        return grouped

    def _note(self, part: int, table: pa.Table) -> None:
        failed = table["error"].is_valid()
        unlabelled = table["label"].is_null() if "label" in table.column_names else failed
        columns = (table["path"], table["source_stamp"], failed, pc.and_not(unlabelled, failed))
        for path, *facts in zip(*(column.to_pylist() for column in columns), strict=True):
            self.rows[path] = Row(part, *facts)


def _part_file(folder: Location, part: int) -> Location:
    return folder / f"part-{part:06d}.parquet"


def _read_parts(
    folder: Location,
    columns: Sequence[str],
    sweep: bool = False,
    paths: Collection[str] | None = None,
) -> Iterator[tuple[int, pa.Table]]:
    def read(part: int) -> pa.Table:
        table = _read_part(folder, part, columns)
        return table if paths is None else table.filter(pc.field("path").isin(list(paths)))

    parts = []
    for file in list(folder.walk()):
        if found := _PART.fullmatch(file.name):
            parts.append(int(found[1]))
        elif sweep and file.name.endswith(PARTIAL_ENDING):
            (folder / file.name).delete()
    parts.sort()
    with ThreadPoolExecutor(8) as pool:
        yield from zip(parts, pool.map(read, parts), strict=True)


def _read_part(folder: Location, part: int, columns: Sequence[str] | None) -> pa.Table:
    location = _part_file(folder, part)
    try:
        with location.open() as file:
            return pq.ParquetFile(file).read(columns, use_threads=False)
    except pa.ArrowInvalid:
        raise SkinrayError(
            f"{location} is damaged. Delete it, and the scoring command will redo its photos"
        ) from None


def _parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, use_dictionary=False)
    return sink.getvalue().to_pybytes()
