"""Tables of labels and metadata, joined to the photos."""

from collections import defaultdict
from dataclasses import dataclass

from skinray.errors import UsageError, some_of
from skinray.storage.location import Location
from skinray.storage.matching import PhotoIndex, report
from skinray.storage.tables import Table, plain_name, read_table

IMAGE_COLUMNS = (
    *("path", "image_id", "isic_id", "image_name", "image", "file_name", "filename", "file"),
    *("filepath", "file_path", "image_path", "img_id", "img", "photo", "name", "id"),
)
GROUP_COLUMNS = ("patient_id", "patient", "subject_id", "lesion_id")
_BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "-", "?"})


@dataclass(frozen=True)
class JoinedTable:
    table: Table
    image_column: str
    rows: dict[int, list[int]]  # for each photo that the table names, the rows that do
    photos: PhotoIndex

    def per_photo(self, cells: list[str], what: str) -> list[str]:
        """One cell for each photo. Blank if it has no row, or rows that disagree."""
        values, conflicts = [""] * len(self.photos.paths), []
        for photo, rows in self.rows.items():
            given = {cells[row].casefold() for row in rows} - _BLANKS
            if len(given) > 1:
                conflicts.append(self.photos.paths[photo])
            elif given:
                values[photo] = given.pop()
        report(f"photos have rows that disagree on {what}, and get none", conflicts)
        return values


def join_table(location: Location, photos: PhotoIndex, image_column: str | None) -> JoinedTable:
    table = read_table(location, {plain_name(image_column)} if image_column else IMAGE_COLUMNS)
    column = plain_name(image_column) if image_column else _find_image_column(table, photos)
    rows: dict[int, list[int]] = defaultdict(list)
    unknown: list[str] = []
    unclear: list[str] = []
    for row, cell in enumerate(table.column(column)):
        found = photos.named(cell)
        if len(found) == 1:
            rows[found[0]].append(row)
        else:
            (unclear if found else unknown).append(cell or "(blank)")
    report(f"rows of {location.name} fit several photos (give whole paths)", unclear)
    if not rows:
        raise UsageError(
            f"no row of {location} names exactly one photo (its column {column}: "
            f"{some_of(table.column(column), 2)}; photos: {some_of(photos.paths, 2)}). "
            "Name the column of file names or paths with --image-column"
        )
    report(f"rows of {location.name} have no photo", unknown)
    return JoinedTable(table, column, rows, photos)


def _find_image_column(table: Table, photos: PhotoIndex) -> str:
    usual = [name for name in IMAGE_COLUMNS if name in table.columns]
    for candidates in (usual, list(table.columns)):
        found = {name: [photos.named(c) for c in table.columns[name]] for name in candidates}
        counts = {name: len({f[0] for f in found[name] if len(f) == 1}) for name in candidates}
        best = [name for name in candidates if counts[name] == max(counts.values()) > 0]
        if any(found[name] != found[best[0]] for name in best):
            raise UsageError(
                f"in {table.source}, each of {', '.join(best)} could name the photos. "
                "Choose with --image-column"
            )
        if best:
            return best[0]
    return (usual or list(table.columns))[0]
