"""`audit`: duplicates, leaks between the parts of a split, and labels in doubt."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from skinray.auditing.duplicates import COLUMNS, duplicate_ids
from skinray.auditing.labels import doubtful_labels
from skinray.classifiers.splits import link_groups
from skinray.environment import log
from skinray.settings.review import AuditSettings
from skinray.storage.run_folder import state_of
from skinray.storage.schema import feature_matrix
from skinray.storage.store import Store
from skinray.workflows.cohort import Cohort
from skinray.workflows.finished_run import open_run


def run(settings: AuditSettings) -> dict[str, Any]:
    folder, _ = open_run(Store.of(settings).at(settings.run))
    rows = folder.read(["path", "scored_at", *COLUMNS])
    paths, sha256s = rows["path"].to_pylist(), rows["sha256"].fill_null("").to_pylist()
    cohort = Cohort(settings, paths, settings.labels)
    labels = cohort.labels(settings.label_column, settings.class_map) if settings.labels else None
    lesions = cohort.groups(sha256s, quiet=True)
    parts = cohort.parts(lesions)

    copies = duplicate_ids(rows)
    duplicates, groups = _members(copies), np.array(link_groups(lesions.tolist(), copies))
    result: dict[str, Any] = {
        "photos": len(rows),
        "duplicates": [[paths[row] for row in group] for group in duplicates],
        "exact": [[paths[row] for row in group] for group in _members(sha256s, copies)],
    }
    if parts is not None:
        result["straddling"] = _disagreeing(_members(groups.tolist()), paths, parts)
    if labels is not None:
        result["conflicts"] = _disagreeing(duplicates, paths, labels)
        result["doubtful_labels"] = _doubts(rows, labels, groups)
    saved = result | {"run_state": state_of(rows)}
    folder.audit.write(json.dumps(saved, indent=1).encode() + b"\n")
    return {"audit": str(folder.audit), **result}


def _members(ids: Sequence[str], among: Sequence[str] | None = None) -> list[list[int]]:
    """The rows of each id that several have."""
    rows = defaultdict(list)
    for row, (id_, counts) in enumerate(zip(ids, among or ids, strict=True)):
        if id_ and counts:
            rows[id_].append(row)
    return [group for group in rows.values() if len(group) > 1]


def _disagreeing(
    groups: list[list[int]], paths: list[str], values: np.ndarray
) -> list[dict[str, str]]:
    """Each photo's value by its path, for the groups that hold more than one."""
    given = ({paths[row]: str(values[row]) for row in group if values[row]} for group in groups)
    return [group for group in given if len(set(group.values())) > 1]


def _doubts(rows: pa.Table, labels: np.ndarray, groups: np.ndarray) -> list[dict[str, Any]]:
    usable = (labels != "") & rows["features"].is_valid().to_numpy()
    if not usable.any():
        log.warning("The run holds no features, so its labels cannot be checked by them")
        return []
    rows, labels = rows.select(["path", "features"]).filter(usable), labels[usable]
    return [
        {"path": rows["path"][doubt.row].as_py(), "label": str(labels[doubt.row])}
        | {name: value for name, value in doubt._asdict().items() if name != "row"}
        for doubt in doubtful_labels(feature_matrix(rows), labels, groups[usable])
    ]
