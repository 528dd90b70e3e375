"""The columns of a run's results."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

_FLOATS = pa.list_(pa.field("element", pa.float32()))
_COMMON = [
    ("path", pa.string()),
    ("image_id", pa.string()),
    ("sha256", pa.string()),
    ("scored_at", pa.timestamp("us", tz="UTC")),
    ("error", pa.string()),
    ("width", pa.int32()),
    ("height", pa.int32()),
    ("mask", pa.binary()),
    ("features", _FLOATS),
    ("source_stamp", pa.string()),
]

BOX_EDGES = ("box_x0", "box_y0", "box_x1", "box_y1")
_BOX = [
    *((name, pa.float32()) for name in (*BOX_EDGES, "box_score")),
    ("box_class", pa.string()),
    ("box_count", pa.int32()),
    ("flags", pa.list_(pa.field("element", pa.string()))),
]
LARGE_COLUMNS = ("mask", "features", "view_features")
PASSES_THRESHOLD = "passes_melanoma_threshold"


def probability_column(class_name: str) -> str:
    return "prob_" + class_name.lower().replace(" ", "_")


def result_schema(
    classes: Sequence[str], threshold: bool = False, box: bool = False, views: bool = False
) -> pa.Schema:
    return pa.schema(
        _COMMON
        + [("view_features", _FLOATS)] * views
        + [("label", pa.string())] * bool(classes)
        + [(probability_column(name), pa.float32()) for name in classes]
        + [(PASSES_THRESHOLD, pa.bool_())] * threshold
        + _BOX * box
    )


def feature_matrix(results: pa.Table, column: str = "features") -> np.ndarray:
    """(rows, features), of rows that all have features."""
    chunks = [chunk.flatten().to_numpy() for chunk in results[column].chunks]
    return np.concatenate(chunks).reshape(len(results), -1)


def number_matrix(results: pa.Table, columns: Sequence[str]) -> np.ndarray:
    """(rows, columns), with NaN for null."""
    return np.column_stack([results[name].to_numpy() for name in columns]).astype(float)
