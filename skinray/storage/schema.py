"""The columns of a run's results."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

_COMMON = [
    ("path", pa.string()),
    ("image_id", pa.string()),
    ("sha256", pa.string()),
    ("scored_at", pa.timestamp("us", tz="UTC")),
    ("error", pa.string()),
    ("width", pa.int32()),
    ("height", pa.int32()),
    ("mask", pa.binary()),
    ("features", pa.list_(pa.field("element", pa.float32()))),
    ("source_stamp", pa.string()),
]


def probability_column(class_name: str) -> str:
    return "prob_" + class_name.lower().replace(" ", "_")


def result_schema(classes: Sequence[str]) -> pa.Schema:
    diagnosis = [(probability_column(name), pa.float32()) for name in classes]
    return pa.schema(_COMMON + [("label", pa.string())] * bool(classes) + diagnosis)


def feature_matrix(results: pa.Table) -> np.ndarray:
    """(rows, features), of rows that all have features."""
    chunks = [chunk.flatten().to_numpy() for chunk in results["features"].chunks]
    return np.concatenate(chunks).reshape(len(results), -1)
