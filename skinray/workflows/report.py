"""`report`: a run as one HTML page that opens offline."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from skinray.auditing.neighbours import nearest_others, unit_rows
from skinray.environment import log
from skinray.errors import SkinrayError, UsageError
from skinray.reporting.cards import Card, card_of
from skinray.reporting.overview import NO_LABEL, Overview
from skinray.reporting.page import render
from skinray.reporting.saved_audit import MOST_FINDINGS, saved_audit
from skinray.settings.review import ReportSettings
from skinray.storage.listing import find_again
from skinray.storage.store import Store
from skinray.threads import map_in_threads
from skinray.workflows.finished_run import open_run

_MOST_BYTES = 19_000_000
_CARD_BYTES, _CLASS_BYTES = 1100, 130  # of a card's markup, and of each of its probabilities
_MOST_ERRORS = 200
_SIMILAR = 4


def run(settings: ReportSettings) -> dict[str, Any]:
    if (settings.split or settings.by) and not (settings.labels or settings.masks):
        raise UsageError("--split and --by need a truth. Give --labels or --masks")
    store = Store.of(settings)
    folder, model = open_run(store.at(settings.run))
    record, classes = folder.record(), model.spec.classes
    assert record
    overview = Overview(folder.read(Overview.columns(classes)), classes)
    paths = overview.rows["path"]
    truth = _truth(settings) if settings.labels or settings.masks else None
    audit = saved_audit(folder, overview.rows)
    findings = [list(rows) for rows in truth["mistakes"].values()] if truth else []
    findings += [[row for group in own for row, _ in group] for own in audit["groups"].values()]
    values = {
        "name": folder.root.name,
        "record": record,
        "spec": model.spec,
        "overview": overview,
        "errors": overview.rows.take(overview.failed[:_MOST_ERRORS]).to_pylist(),
        "truth": truth,
        "audit": audit,
        "no_label": NO_LABEL,
    }

    room = _MOST_BYTES - len(render(cards={}, **values))
    wanted = overview.by_priority(findings)[: settings.photos].tolist()
    columns = [name for name in model.spec.schema.names if name != "view_features"]
    rows = folder.read(columns, paths.take(wanted).to_pylist()) if wanted else None
    made = dict(_cards(store, record.input_root, rows, sorted(wanted))) if rows else {}
    sizes = [made[row].size + _CARD_BYTES + _CLASS_BYTES * len(classes) for row in wanted]
    kept = np.array(wanted, int)[np.cumsum(sizes) < room]
    cards = {row: made[row] for row in overview.ranked[np.isin(overview.ranked, kept)].tolist()}
    _note_similar(cards)
    if stand_ins := sum(card.is_stand_in for card in cards.values()):
        log.warning("%d photos have changed or are out of reach, and are shown in grey", stand_ins)
    folder.report.write(render(cards=cards, **values))
    return {"report": str(folder.report), "photos": len(paths), "shown": len(cards)}


def _cards(
    store: Store, root: str, rows: pa.Table, numbers: list[int]
) -> Iterator[tuple[int, Card]]:
    by_path = {row["path"]: row for row in rows.drop_columns("features").to_pylist()}
    number_of = dict(zip(by_path, numbers, strict=True))
    for row, features in zip(by_path.values(), rows["features"], strict=True):
        row["features"] = features.values.to_numpy() if features.is_valid else None
    files = ((by_path[path], content) for path, content in _contents(store, root, set(by_path)))
    for card in map_in_threads(card_of, files):
        yield number_of[card.row["path"]], card


def _contents(store: Store, root: str, paths: set[str]) -> Iterator[tuple[str, bytes | None]]:
    """Every path once. A report is worth having even when the photos are elsewhere."""
    try:
        listing = find_again(store, root, paths)
        entries = {entry.path: entry for entry in listing.entries}
        for path, content in zip(entries, listing.reader.read_ahead(entries.values()), strict=True):
            paths.remove(path)
            yield path, content if isinstance(content, bytes) else None
    except (SkinrayError, OSError) as error:
        log.warning("Cannot read the photos: %s", error)
    yield from dict.fromkeys(paths).items()


def _note_similar(cards: dict[int, Card]) -> None:
    rows = [row for row, card in cards.items() if card.row["features"] is not None]
    if len(rows) > 1:
        features = np.stack([cards[row].row["features"] for row in rows])
        for own, other in nearest_others(unit_rows(features - features.mean(axis=0)), _SIMILAR):
            cards[rows[own]].similar.append(rows[other])


def _truth(settings: ReportSettings) -> dict[str, Any]:
    # Only now, since plots are slow to import.
    from skinray.reporting.training import TrainingReport
    from skinray.workflows.evaluate import evaluated
    from skinray.workflows.judges import BoxJudge, DiagnosisJudge

    figures, judges, leading, groups = evaluated(settings)
    plots, labels = TrainingReport(), None
    if isinstance(judge := judges.get("classifier"), DiagnosisJudge):
        labels = judge.labels
        if figures["calibration_error"] is not None:
            diagnoses = judge.diagnoses(groups)
            answered = ~np.isnan(diagnoses.probabilities).any(axis=1)
            plots.add_figures(diagnoses[leading["classifier"] & answered])
    return {
        "figures": figures,
        "labels": labels,
        "plots": {n.removesuffix(".png"): png for n, png in plots.files.items() if ".png" in n},
        "mistakes": {
            part: dict(islice(own.mistakes(leading[part]).items(), MOST_FINDINGS))
            for part, own in judges.items()
            if not isinstance(own, BoxJudge)
        },
    }
