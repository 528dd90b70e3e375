"""Tables as people save them: CSV with any usual separator, Parquet and Excel."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq

from skinray.errors import UsageError, nearest
from skinray.storage import names
from skinray.storage.location import Location

TABLE_ENDINGS = frozenset({"csv", "tsv", "txt", "parquet", "xlsx"})
_SEPARATORS = "\t;|,"  # the comma last, since it may be a decimal mark
_LOOK_AT = 200  # rows that tell the separator and the header
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Rows = list[list[str]]


@dataclass(frozen=True)
class Table:
    source: str
    columns: dict[str, list[str]]  # by plain name; "1", "2", ... if there is no header

    def column(self, name: str) -> list[str]:
        if plain_name(name) not in self.columns:
            raise UsageError(
                f"{self.source} has no column {name}. Did you mean "
                f"{nearest(plain_name(name), self.columns)}? It has: {', '.join(self.columns)}"
            )
        return self.columns[plain_name(name)]


def plain_name(name: str) -> str:
    """Lower case, with `_` for spaces and hyphens."""
    return re.sub(r"[\s_\-]+", "_", name.strip().casefold())


def read_table(location: Location, header_names: Collection[str]) -> Table:
    """The header is the first row that holds one of `header_names`, else the first full row."""
    if location.info() is None:
        raise UsageError(f"the table {location} does not exist. Check the path")
    rows = [row for row in _read_rows(location, header_names) if any(row)]
    if not rows:
        raise UsageError(f"the table {location} is empty. Give one with a row for each image")
    start, header = _find_header(rows, header_names)
    rows = [row for row in rows[start:] if row != header]  # files joined end to end repeat it
    for row in rows:
        if any(row[len(header) :]):
            raise UsageError(
                f"{location} has a row with more cells than its header: {' | '.join(row)}. "
                "Put quotes round cells that hold the separator"
            )
    columns: dict[str, list[str]] = {}
    for index, title in enumerate(header):
        cells = [row[index] if index < len(row) else "" for row in rows]
        name = plain_name(title)
        if name and columns.setdefault(name, cells) != cells:
            raise UsageError(f"{location} has two columns called {name}. Rename one")
    return Table(str(location), columns)


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows(
        ["'" + c if isinstance(c, str) and c.startswith(_FORMULA_STARTS) else c for c in row]
        for part in ([header], rows)
        for row in part
    )
    return text.getvalue().encode()


def _read_rows(location: Location, header_names: Collection[str]) -> Rows:
    content, ending = location.read(), names.split_name(location.name)[1]
    try:
        if ending == "parquet":
            table = pq.read_table(pa.BufferReader(content))
            return _as_text([table.column_names, *zip(*table.to_pydict().values(), strict=True)])
        if ending == "xlsx":
            return _excel_rows(content, header_names)
        return _text_rows(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(
            f"{location} is not UTF-8 text. Save it as CSV UTF-8, .xlsx or Parquet"
        ) from None
    except (csv.Error, pa.ArrowException, zipfile.BadZipFile, KeyError) as error:
        raise UsageError(f"cannot read the table {location}: {error}. Save it again") from None


def _excel_rows(content: bytes, header_names: Collection[str]) -> Rows:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    sheets = [_as_text(sheet.iter_rows(values_only=True)) for sheet in book.worksheets]
    tables = [rows for rows in sheets if _named_header(rows, header_names) is not None]
    if len(tables) > 1:
        raise csv.Error("several of its sheets list images, and only one should")
    return (tables or sheets)[0]


def _text_rows(text: str) -> Rows:
    text = re.sub(r"\A\"?sep=.\"?\s", "", text)  # Excel's hint
    if text.lstrip().startswith("||"):  # PH2's table, which a legend in prose follows
        lines = [line for line in text.splitlines() if line.lstrip().startswith("||")]
        return _as_text(re.split(r"\|+", line.strip().strip("|")) for line in lines)

    def parse(separator: str) -> Iterable[list[str]]:
        lines = io.StringIO(text, newline="")
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)

    def evenness(separator: str) -> int:
        widths = Counter(len(row) for row in islice(parse(separator), _LOOK_AT) if row)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        return count if width > 1 else 0

    text += "\n\n"  # so the last row is empty, unless an open quote swallows it
    rows = _as_text(
        parse(max(_SEPARATORS, key=evenness) if any(map(evenness, _SEPARATORS)) else ",")
    )
    if rows[-1]:
        raise csv.Error("a quote is never closed")
    return rows


def _as_text(rows: Iterable[Iterable[object]]) -> Rows:
    return [
        ["" if cell is None else str(cell).replace("\0", "").strip() for cell in row]
        for row in rows
    ]


def _named_header(rows: Rows, header_names: Collection[str]) -> int | None:
    """Of the rows near the top that hold such a name, the fullest: a title may be one too."""
    named = [
        index
        for index, row in enumerate(rows[:_LOOK_AT])
        if any(plain_name(cell) in header_names for cell in row)
    ]
    return max(named, key=lambda index: sum(map(bool, rows[index])), default=None)


def _find_header(rows: Rows, header_names: Collection[str]) -> tuple[int, list[str]]:
    """Where the data starts, and the columns' titles."""
    index = _named_header(rows, header_names)
    if index is not None:
        return index + 1, rows[index]
    filled = [sum(map(bool, row)) for row in rows[:_LOOK_AT]]
    usual = Counter(filled).most_common(1)[0][0]
    index = next(index for index, count in enumerate(filled) if count >= usual)
    shapes = [re.sub(r"\d+", "0", next(filter(None, row))) for row in rows[index:][:_LOOK_AT]]
    if shapes[0] in shapes[1:]:  # the first row looks like those below it
        return index, [str(number + 1) for number in range(len(rows[index]))]
    return index + 1, rows[index]
