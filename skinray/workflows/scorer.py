"""A model that stays loaded in the caller's process, and scores one photo at a time."""

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np

from skinray.errors import ImageError, UsageError
from skinray.imaging.resize import resize_mask
from skinray.models.pipeline import Inference, decode_for, finish, photo_columns, prepared_table
from skinray.networks.cpu_runtime import CpuRuntime
from skinray.settings.base import PathArgument
from skinray.settings.scoring import ScorerSettings
from skinray.storage.decode import Photo, decode_mask
from skinray.storage.schema import with_millimetres
from skinray.workflows.chosen_model import scoring_model

_OF_A_RUN = "path image_id sha256 scored_at error source_stamp appearance thumbnail".split()


class Scorer:
    """Made by `skinray.load`. Threads may share one, and take turns at its networks."""

    def __init__(self, settings: ScorerSettings) -> None:
        self._model, self._mm_per_pixel = scoring_model(settings), settings.mm_per_pixel
        self._infer, self._lock = Inference(self._model, CpuRuntime), threading.Lock()

    def score(self, photo: PathArgument | bytes | np.ndarray) -> dict[str, Any]:
        """A run's columns, for a local file, its bytes, or (rows, columns, 3) uint8 RGB pixels.

        `mask` is a boolean array of the photo's size, and `features` a float32 array.
        """
        spec = self._model.spec
        prepared = prepared_table(spec, [photo_columns(spec, self._photo(photo))])
        with self._lock:
            inferred = self._infer(prepared)
        rows = with_millimetres(finish(self._model, inferred), self._mm_per_pixel)
        (row,) = rows.to_pylist()
        if row["error"]:
            raise UsageError(row["error"])
        row["mask"] = resize_mask(decode_mask(row["mask"]), row["width"], row["height"])
        row["features"] = row["features"] and np.array(row["features"], np.float32)
        return {name: value for name, value in row.items() if name not in _OF_A_RUN}

    def _photo(self, given: object) -> Photo:
        if isinstance(given, np.ndarray):
            if given.dtype != np.uint8 or given.shape[2:] != (3,) or not given.size:
                raise UsageError(
                    f"the array is {given.dtype} of shape {given.shape}. "
                    "Give uint8 RGB of shape (rows, columns, 3)"
                )
            return Photo(np.ascontiguousarray(given), given.shape[1], given.shape[0])
        if not isinstance(given, str | os.PathLike | bytes):
            raise UsageError(
                f"cannot score a {type(given).__name__}. Give a path, `bytes` or an array"
            )
        if isinstance(given, str) and "://" in given:
            raise UsageError(f"{given} is not a local file. Give its bytes, or use `skinray.score`")
        name = "these bytes" if isinstance(given, bytes) else os.path.expanduser(given)
        try:
            content = given if isinstance(given, bytes) else Path(name).read_bytes()
            return decode_for(self._model.spec, content, name)
        except (OSError, ValueError, ImageError) as error:
            raise UsageError(f"cannot score {name}: {getattr(error, 'strerror', error)}") from None
