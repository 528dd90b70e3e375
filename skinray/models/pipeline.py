"""prepare -> infer -> finish. Each step takes and gives a table, so it can run anywhere."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from typing import Any

import cv2
import numpy as np
import pyarrow as pa

from skinray.errors import ImageError, ReadError
from skinray.imaging import appearance
from skinray.imaging.focus import crop_round, mask_background
from skinray.imaging.fuzzy import fuzzy_mask
from skinray.imaging.masks import main_region, mask_png
from skinray.imaging.preprocess import preprocess
from skinray.imaging.resize import resize_photo
from skinray.imaging.views import from_view, to_view, view_count
from skinray.models.findings import finding_columns
from skinray.models.folder import Model
from skinray.models.spec import FuzzySpec, ModelSpec
from skinray.models.verdicts import box_columns, diagnosis_columns
from skinray.networks.specs import DetectorSpec, NetworkSpec
from skinray.storage.decode import Photo, decode_photo
from skinray.storage.entries import Entry, Reader
from skinray.storage.location import Location
from skinray.storage.mask_files import write_masks
from skinray.storage.names import split_name
from skinray.storage.schema import result_schema

Runtime = Callable[[np.ndarray], list[np.ndarray]]
Guard = Callable[[Entry], AbstractContextManager[Any]]

_KNOWN_FROM_FILE = "path image_id sha256 error width height source_stamp appearance".split()
_FILE_SCHEMA = pa.schema([*map(result_schema(()).field, _KNOWN_FROM_FILE), ("swatch", pa.binary())])
_NUMBERS = ("features", "scores", "candidates")  # the outputs that travel as float32
_ROOM_TO_CROP = 2


def prepare(
    spec: ModelSpec, reader: Reader, entries: Sequence[Entry], guard: Guard = nullcontext
) -> pa.Table:
    """Read and decode each photo once."""
    cv2.setNumThreads(1)
    rows = []
    for entry, content in zip(entries, reader.read_ahead(entries), strict=True):
        row: dict[str, Any] = {"path": entry.path, "image_id": split_name(entry.path)[0]}
        row["source_stamp"] = None if isinstance(content, ReadError) else entry.stamp
        try:
            if isinstance(content, ImageError):
                raise content
            row["sha256"] = hashlib.sha256(content).hexdigest()
            with guard(entry):
                photo = decode_for(spec, content, entry.path)
            row |= photo_columns(spec, photo)
        except ImageError as error:
            row["error"] = str(error)
        rows.append(row)
    return prepared_table(spec, rows)


def decode_for(spec: ModelSpec, content: bytes, name: str) -> Photo:
    return decode_photo(content, max(_needed_side(spec), *appearance.SIZE), name)


def photo_columns(spec: ModelSpec, photo: Photo) -> dict[str, Any]:
    """A column for each network holds its uint8 input.

    The fuzzy segmenter is work for a CPU, so its column holds the mask already.
    """
    sizes, steps = {role: _input_size(spec, role) for role in spec.parts}, spec.preprocessing
    pixels = preprocess(photo.pixels, _needed_side(spec), steps.remove_hair, steps.equalise)
    resized = {size: resize_photo(pixels, *size) for size in set(sizes.values())}
    untouched = resized if pixels is photo.pixels else {}
    looks, swatch = appearance.look_at(untouched.get(appearance.SIZE, photo.pixels))
    columns: dict[str, Any] = {"width": photo.width, "height": photo.height}
    for role, part in spec.parts.items():
        small, fuzzy = resized[sizes[role]], isinstance(part, FuzzySpec) and part.phase
        columns[role] = (fuzzy_mask(small, fuzzy) if fuzzy else small).tobytes()
    return columns | {"appearance": looks, "swatch": swatch.tobytes()}


def prepared_table(spec: ModelSpec, rows: list[dict[str, Any]]) -> pa.Table:
    inputs = [(role, pa.large_binary()) for role in spec.parts]
    return pa.Table.from_pylist(rows, pa.schema([*_FILE_SCHEMA, *inputs]))


class Inference:
    def __init__(
        self, model: Model, runtime: Callable[[NetworkSpec, bytes | None], Runtime]
    ) -> None:
        self._spec = model.spec
        self._runtimes = {
            role: runtime(part, model.weights(role))
            for role, part in model.spec.parts.items()
            if not isinstance(part, FuzzySpec)
        }

    def __call__(self, prepared: pa.Table) -> pa.Table:
        """A column for each output: `mask` has a byte a pixel, and the others float32."""
        readable = prepared["error"].is_null().to_pylist()
        outputs = self._outputs(prepared) if any(readable) else {}
        table = prepared.select(_FILE_SCHEMA.names)
        for name in ("mask", *_NUMBERS):
            in_turn = (output.tobytes() for output in outputs.get(name, ()))
            cells = [next(in_turn, None) if given else None for given in readable]
            table = table.append_column(name, pa.array(cells, pa.large_binary()))
        return table

    def _outputs(self, prepared: pa.Table) -> dict[str, np.ndarray]:
        outputs: dict[str, np.ndarray] = {}
        for role, part in self._spec.parts.items():
            given = bytearray().join(filter(None, prepared[role].to_pylist()))
            width, height = _input_size(self._spec, role)
            if isinstance(part, FuzzySpec):
                outputs["mask"] = np.frombuffer(given, bool).reshape(-1, height, width)
                continue
            pixels = np.frombuffer(given, np.uint8).reshape(-1, height, width, 3)
            if "mask" in outputs:
                pixels = self._focused(part, pixels, outputs["mask"])
            found = self._run(role, part, pixels)
            if role == self._spec.masking_role:
                outputs["mask"] = np.stack([main_region(logits > 0) for logits in found["mask"]])
            if role != "segmenter":
                outputs |= {name: found[name] for name in _NUMBERS if name in found}
        return outputs

    def _focused(self, network: NetworkSpec, pixels: np.ndarray, masks: np.ndarray) -> np.ndarray:
        steps = self._spec.preprocessing
        if steps.mask_background:
            pixels = np.stack(list(map(mask_background, pixels, masks)))
        if steps.crop:
            crops = map(crop_round, pixels, masks)
            pixels = np.stack([resize_photo(c, network.width, network.height) for c in crops])
        return pixels

    def _run(self, role: str, network: NetworkSpec, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """Features and scores get an axis of views. A mask is the mean of its views."""
        count = _views(self._spec) if role != "segmenter" else 1
        by_view = [self._runtimes[role](to_view(pixels, view)) for view in range(count)]
        found = {}
        for name, views in zip(network.outputs, zip(*by_view, strict=True), strict=True):
            if name == "mask":
                found[name] = sum(map(from_view, views[1:], range(1, count)), views[0])
            else:
                found[name] = views[0] if name == "candidates" else np.stack(views, axis=1)
        return found


def finish(model: Model, inferred: pa.Table, masks: Location | None = None) -> pa.Table:
    """The rows of the results. Their full-size masks are written in `masks`."""
    spec, rows, scored_at = model.spec, inferred.to_pylist(), datetime.now(UTC)
    masking, scored, outputs = spec.parts[spec.masking_role], [], []
    for row in rows:
        mask, cells = row.pop("mask"), {name: row.pop(name) for name in _NUMBERS}
        numbers = {name: np.frombuffer(cell, np.float32) for name, cell in cells.items() if cell}
        if not all(np.isfinite(values).all() for values in numbers.values()):
            row["error"] = "the network overflowed: score it in a run with --precision float32"
        row["scored_at"] = scored_at
        if row["error"] is None:
            lesion = np.frombuffer(mask, bool).reshape(masking.height, -1)
            swatch = np.frombuffer(row["swatch"], np.uint8).reshape(appearance.SWATCH_SHAPE)
            looks = appearance.Appearance(*row["appearance"])
            row |= finding_columns(lesion, swatch, looks, row["width"], row["height"])
            row["mask"] = mask_png(lesion)
            scored.append(row)
            outputs.append(numbers)
    for row, numbers in zip(scored, outputs, strict=True):
        if "features" in numbers:
            views = numbers["features"].reshape(_views(spec), -1)
            row["features"], row["view_features"] = views[0], views[1:].ravel()
        if isinstance(spec.network, DetectorSpec):
            _add(row, box_columns(spec.network, numbers["candidates"], row["width"], row["height"]))
    if spec.classifier and scored:
        all_looks = np.array([row["appearance"] for row in scored])
        verdicts = diagnosis_columns(spec.classifier, model.files, outputs, all_looks, _views(spec))
        for row, columns in zip(scored, verdicts, strict=True):
            _add(row, columns)
    table = pa.Table.from_pylist(rows, spec.schema)
    if masks:
        write_masks(masks, table)
    return table


def _add(row: dict[str, Any], columns: dict[str, Any]) -> None:
    row |= columns | {"flags": row["flags"] + columns["flags"]}


def _input_size(spec: ModelSpec, role: str) -> tuple[int, int]:
    scale = _ROOM_TO_CROP if spec.preprocessing.crop and role != spec.masking_role else 1
    return scale * spec.parts[role].width, scale * spec.parts[role].height


def _needed_side(spec: ModelSpec) -> int:
    return max(max(_input_size(spec, role)) for role in spec.parts)


def _views(spec: ModelSpec) -> int:
    *_, last = spec.parts.values()
    return view_count(last.width, last.height) if spec.views else 1
