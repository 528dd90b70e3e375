"""The model folder: model.json, safetensors weights and plain arrays. Loading runs no code."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from skinray.errors import UsageError
from skinray.models.seen import NOTHING_SEEN
from skinray.models.spec import FuzzySpec, ModelSpec
from skinray.networks.specs import TrainedSpec
from skinray.storage.location import LocalPath, Location
from skinray.storage.store import Store

FORMAT_VERSION = 1
SEGMENTER_FILE = "segmenter.safetensors"
NETWORK_FILE = "network.safetensors"
CLASSIFIER_FILE = "classifier.safetensors"
FAMILIARITY_FILE = "familiarity.safetensors"
SEEN_FILE = "seen.safetensors"
WEIGHT_FILES = {"segmenter": SEGMENTER_FILE, "network": NETWORK_FILE}
REPORT = "training"  # the folder of a training's tables and plots
CHECKPOINTS = "skinray-checkpoints"  # deleted at the end, so a name that no user has
_SHIPPED = Path(__file__).parent / "shipped"
_WEIGHTLESS = {"fuzzy": FuzzySpec(phase=2), "fuzzy-phase-1": FuzzySpec(phase=1)}


@dataclass(frozen=True)
class Model:
    """Held in memory, so that it reaches workers wherever its folder is."""

    spec: ModelSpec
    files: dict[str, bytes]
    training: dict[str, Any] = field(default_factory=dict)  # data, credit and results, by part

    @property
    def hash(self) -> str:
        """Settings at their defaults are left out, so that adding one changes no model's hash."""
        weights = {name: _sha256(data) for name, data in self.files.items() if name != SEEN_FILE}
        spec = self.spec.model_dump(exclude_defaults=True)
        return _sha256(json.dumps([spec, weights], sort_keys=True).encode())

    def weights(self, role: str) -> bytes | None:
        return self.files.get(WEIGHT_FILES.get(role, ""))

    def save(self, folder: Location, report: dict[str, bytes] | None = None) -> None:
        for name, content in (report or {}).items():
            (folder / REPORT / name).write(content)
        for name, content in self.files.items():
            (folder / name).write(content)
        description = {
            "format_version": FORMAT_VERSION,
            **self.spec.model_dump(),
            "files": {name: _sha256(content) for name, content in self.files.items()},
            "training": self.training,
        }
        # Last, since this file makes the folder a model.
        (folder / "model.json").write(json.dumps(description, indent=1).encode() + b"\n")


def find_model(store: Store, name: str) -> Model:
    """A shipped model by its name, or a model folder."""
    if name in _WEIGHTLESS:
        return Model(ModelSpec(segmenter=_WEIGHTLESS[name]), {SEEN_FILE: NOTHING_SEEN})
    shipped = sorted(path.parent.name for path in _SHIPPED.glob("*/model.json"))
    folder = LocalPath(str(_SHIPPED / name)) if name in shipped else store.at(name)
    if (folder / "model.json").info() is None:
        raise UsageError(
            f"{name} is no model. Give a folder that holds a model.json, or one of: "
            + ", ".join([*shipped, *_WEIGHTLESS])
        )
    return load_model(folder)


def load_model(folder: Location) -> Model:
    try:
        description = json.loads((folder / "model.json").read())
        if description.pop("format_version") > FORMAT_VERSION:
            raise UsageError(f"the model {folder} is from a later skinray. Upgrade skinray")
        checksums, training = description.pop("files"), description.pop("training")
        spec = ModelSpec.model_validate(description)
        needed = [
            WEIGHT_FILES[r] for r, part in spec.parts.items() if isinstance(part, TrainedSpec)
        ]
        needed += [SEEN_FILE] + [CLASSIFIER_FILE, FAMILIARITY_FILE] * bool(spec.classifier)
        files = {name: (folder / name).read() for name in needed}
        for name, content in files.items():
            if _sha256(content) != checksums[name]:
                raise ValueError(f"{name} has changed")
    except (FileNotFoundError, KeyError, TypeError, AttributeError, ValueError) as error:
        reason = "model.json is not valid" if isinstance(error, ValidationError) else error
        raise UsageError(f"the model {folder} is damaged ({reason}). Copy it again") from None
    return Model(spec, files, training)


def check_free(folder: Location) -> None:
    """A training writes only in a new folder, or in one that an unfinished training left."""
    if (folder / "model.json").info():
        raise UsageError(f"{folder} already holds a model. Choose another folder, or delete it")
    ours: tuple[str, ...] = (".", f"{CHECKPOINTS}/")
    if (folder / CHECKPOINTS).has_content():  # a kill may have come while the model was saved
        ours += (*WEIGHT_FILES.values(), CLASSIFIER_FILE, FAMILIARITY_FILE, SEEN_FILE, f"{REPORT}/")
    if any(not file.name.startswith(ours) for file in folder.walk()):
        raise UsageError(f"{folder} holds other files. Give a new or empty folder for the model")


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
