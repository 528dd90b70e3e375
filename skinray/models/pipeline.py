"""prepare -> infer -> finish. Each step takes and gives a table, so it can run anywhere."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from typing import Any

import cv2
import numpy as np
import pyarrow as pa

from skinray.classifiers.fitted import FittedClassifier
from skinray.errors import ImageError, ReadError
from skinray.imaging.masks import main_region, mask_png
from skinray.imaging.resize import resize_photo
from skinray.models.folder import CLASSIFIER_FILE, SEGMENTER_FILE, Model, ModelSpec
from skinray.networks.specs import NetworkSpec
from skinray.storage.decode import decode_photo
from skinray.storage.entries import Entry, Reader
from skinray.storage.names import split_name
from skinray.storage.schema import probability_column, result_schema

Runtime = Callable[[np.ndarray], np.ndarray]
Guard = Callable[[Entry], AbstractContextManager[Any]]

_KNOWN_FROM_FILE = ("path", "image_id", "sha256", "error", "width", "height", "source_stamp")
_FILE_SCHEMA = pa.schema([result_schema(()).field(name) for name in _KNOWN_FROM_FILE])


def prepare(
    spec: ModelSpec, reader: Reader, entries: Sequence[Entry], guard: Guard = nullcontext
) -> pa.Table:
    """Read and decode each photo once. A column for each network holds its uint8 input."""
    cv2.setNumThreads(1)
    networks = _networks(spec)
    needed_side = max(max(network.width, network.height) for network in networks.values())
    rows = []
    for entry, content in zip(entries, reader.read_ahead(entries), strict=True):
        row: dict[str, Any] = {"path": entry.path, "image_id": split_name(entry.path)[0]}
        row["source_stamp"] = None if isinstance(content, ReadError) else entry.stamp
        try:
            if isinstance(content, ImageError):
                raise content
            row["sha256"] = hashlib.sha256(content).hexdigest()
            with guard(entry):
                photo = decode_photo(content, needed_side, entry.path)
            row["width"], row["height"] = photo.width, photo.height
            for name, network in networks.items():
                row[name] = resize_photo(photo.pixels, network.width, network.height).tobytes()
        except ImageError as error:
            row["error"] = str(error)
        rows.append(row)
    inputs = [(name, pa.large_binary()) for name in networks]
    return pa.Table.from_pylist(rows, pa.schema([*_FILE_SCHEMA, *inputs]))


class Inference:
    def __init__(
        self, model: Model, runtime: Callable[[NetworkSpec, bytes | None], Runtime]
    ) -> None:
        self._networks = _networks(model.spec)
        weights = {"segmenter": model.files[SEGMENTER_FILE]}
        self._runtimes = {n: runtime(spec, weights.get(n)) for n, spec in self._networks.items()}

    def __call__(self, prepared: pa.Table) -> pa.Table:
        """Each network's column now holds its output: a byte a pixel, or float32 features."""
        table = prepared.select(_KNOWN_FROM_FILE)
        for name, network in self._networks.items():
            inputs = prepared[name].to_pylist()
            outputs: Any = []
            if any(inputs):
                pixels = np.frombuffer(bytearray().join(filter(None, inputs)), np.uint8)
                outputs = self._runtimes[name](pixels.reshape(-1, network.height, network.width, 3))
                outputs = outputs > 0 if name == "segmenter" else outputs
            in_turn = iter(outputs)
            cells = [next(in_turn).tobytes() if given else None for given in inputs]
            table = table.append_column(name, pa.array(cells, pa.large_binary()))
        return table


def finish(model: Model, inferred: pa.Table) -> pa.Table:
    """The rows of the results."""
    size = (model.spec.segmenter.height, model.spec.segmenter.width)
    rows, scored_at = inferred.to_pylist(), datetime.now(UTC)
    for row in rows:
        row["scored_at"] = scored_at
        if row.get("backbone"):
            features = np.frombuffer(row["backbone"], np.float32)
            if np.isfinite(features).all():
                row["features"] = features
            else:
                row["error"] = "the network overflowed: score it in a run with --precision float32"
        if row["error"] is None:
            row["mask"] = mask_png(main_region(np.frombuffer(row["segmenter"], bool).reshape(size)))
    scored = [row for row in rows if "features" in row]
    if model.spec.classifier and scored:
        classifier = FittedClassifier.load(
            model.spec.classifier.preset, model.files[CLASSIFIER_FILE]
        )
        probabilities = classifier.probabilities(np.stack([row["features"] for row in scored]))
        for row, chances in zip(scored, probabilities.astype(np.float32), strict=True):
            row["label"] = model.classes[chances.argmax()]
            row.update(zip(map(probability_column, model.classes), chances, strict=True))
    return pa.Table.from_pylist(rows, result_schema(model.classes))


def _networks(spec: ModelSpec) -> dict[str, NetworkSpec]:
    networks = {"segmenter": spec.segmenter, "backbone": spec.backbone}
    return {name: network for name, network in networks.items() if network}
