"""The columns of a run's results."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_FLOATS = pa.list_(pa.field("element", pa.float32()))
_WORDS = pa.list_(pa.field("element", pa.string()))
LESION_EDGES = ("lesion_x0", "lesion_y0", "lesion_x1", "lesion_y1")
SIZES = ("asymmetry", "border_irregularity", "diameter", "area", "diameter_mm", "area_mm2")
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
    ("flags", _WORDS),
    *((name, pa.float32()) for name in (*SIZES, *LESION_EDGES)),
    ("colours", _WORDS),
    ("appearance", _FLOATS),
    ("thumbnail", pa.binary()),
]

BOX_EDGES = ("box_x0", "box_y0", "box_x1", "box_y1")
_BOX = [
    *((name, pa.float32()) for name in (*BOX_EDGES, "box_score")),
    ("box_class", pa.string()),
    ("box_count", pa.int32()),
]
LARGE_COLUMNS = ("mask", "features", "view_features", "appearance", "thumbnail")
PASSES_THRESHOLD = "passes_melanoma_threshold"


def probability_column(class_name: str) -> str:
    return "prob_" + class_name.lower().replace(" ", "_")


def result_schema(
    classes: Sequence[str], threshold: bool = False, box: bool = False, views: bool = False
) -> pa.Schema:
    return pa.schema(
        _COMMON
        + [("view_features", _FLOATS)] * views
        + [("label", pa.string()), ("strangeness", pa.float32())] * bool(classes)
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


def with_millimetres(results: pa.Table, mm_per_pixel: float | None) -> pa.Table:
    for name, source, power in (("diameter_mm", "diameter", 1), ("area_mm2", "area", 2)):
        factor = pa.scalar(mm_per_pixel and mm_per_pixel**power, pa.float32())
        place = results.column_names.index(name)
        results = results.set_column(place, name, pc.multiply(results[source], factor))
    return results
