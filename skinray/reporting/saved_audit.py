"""The part of a run's audit.json that fits in its report."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skinray.errors import UsageError
from skinray.storage.run_folder import RunFolder, state_of

MOST_FINDINGS = 24
_MOST_IN_GROUP = 6


def saved_audit(folder: RunFolder, run: pa.Table) -> dict[str, Any]:
    """The first findings of each kind, as groups of rows, each with a caption."""
    if folder.audit.info() is None:
        return {"counts": {}, "groups": {}}
    try:
        saved = json.loads(folder.audit.read())
        doubts = [
            {doubt["path"]: "{label}, but looks like {suggested}".format(**doubt)}
            for doubt in saved.get("doubtful_labels", ())
        ]
        kinds = {
            "duplicates": [dict.fromkeys(group, "") for group in saved["duplicates"]],
            **{kind: saved[kind] for kind in ("conflicts", "straddling") if kind in saved},
            **({"doubtful_labels": doubts} if "doubtful_labels" in saved else {}),
        }
        outdated = saved["run_state"] != state_of(run)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UsageError(f"{folder.audit} is damaged. Run `audit` again, or delete it") from None
    first = {
        kind: [list(group.items())[:_MOST_IN_GROUP] for group in groups[:MOST_FINDINGS]]
        for kind, groups in kinds.items()
    }
    named = pa.array({p for own in first.values() for group in own for p, _ in group}, pa.string())
    rows = np.flatnonzero(pc.is_in(run["path"], named))
    row_of = dict(zip(run["path"].take(rows).to_pylist(), rows.tolist(), strict=True))
    return {
        "outdated": outdated,
        "counts": {kind: len(groups) for kind, groups in kinds.items()},
        "groups": {
            kind: [[(row_of[p], text) for p, text in group if p in row_of] for group in own]
            for kind, own in first.items()
        },
    }
