"""A training that starts `--from` a model."""

from typing import TypeVar

import numpy as np
import safetensors.numpy

from skinray.errors import UsageError
from skinray.metrics.class_names import usual_name
from skinray.models.folder import WEIGHT_FILES, Model, find_model
from skinray.networks.specs import JointSpec, TrainedSpec
from skinray.settings.training import NetworkSettings
from skinray.storage.store import Store

Settings = TypeVar("Settings", bound=NetworkSettings)
_FINE_TUNING_RATE = 2e-4
_SHAPE = ("encoder", "decoder_channels", "neck_channels", "extra_blocks")


def with_parent(settings: Settings, kind: type) -> tuple[Settings, Model | None]:
    """What the user has not set is as the parent has it. Another `kind` gives just its encoder."""
    if not settings.from_:
        return settings, None
    parent = find_model(Store.of(settings), settings.from_)
    network = parent.spec.parts[_trained_role(parent)]
    if not isinstance(network, TrainedSpec):
        raise UsageError(f"{settings.from_} has no trained network. Start --from another model")
    fixed = network.model_dump(include=set(_SHAPE) if isinstance(network, kind) else {"encoder"})
    given = settings.model_dump(exclude_unset=True)
    for name, value in fixed.items():
        if given.get(name, value) != value:
            raise UsageError(f"{settings.from_} has {name} {value}. Leave that setting out")
    defaults = fixed | parent.spec.preprocessing.model_dump(include={"remove_hair", "equalise"})
    if isinstance(network, kind):
        defaults |= network.model_dump(include={"width", "height"})
        defaults["learning_rate"] = _FINE_TUNING_RATE
    return type(settings).model_validate(defaults | given), parent


def inheritance(parent: Model, spec: TrainedSpec) -> tuple[bytes, tuple[str, ...]]:
    """The parent's weights, and the beginnings of the names of those that must be left behind."""
    role = _trained_role(parent)
    network, weights = parent.spec.parts[role], parent.files[WEIGHT_FILES[role]]
    old, new = getattr(network, "classes", ()), getattr(spec, "classes", ())
    if old == new:
        return weights, ()
    if isinstance(network, JointSpec) and old and new:
        return _with_head_for(weights, old, new), ()
    return weights, ("to_scores", "heads")


def blended(weights: bytes, start: bytes, left_behind: tuple[str, ...], share: float) -> bytes:
    """`share` of the way back to the `inheritance` (Wortsman et al. 2022)."""
    own = safetensors.numpy.load(weights)
    for name, old in safetensors.numpy.load(start).items():
        if old.dtype.kind == "f" and not name.startswith(left_behind):
            own[name] = own[name] + share * (old - own[name])
    return safetensors.numpy.save(own)


def _with_head_for(weights: bytes, old: tuple[str, ...], new: tuple[str, ...]) -> bytes:
    """A class that the parent knows, by any usual name, keeps its row. Others get the mean row."""
    known = [usual_name(name) for name in old]
    arrays = safetensors.numpy.load(weights)
    for key in ("to_scores.weight", "to_scores.bias"):
        rows = dict(zip(known, arrays[key], strict=True))
        arrays[key] = np.stack([rows.get(usual_name(name), arrays[key].mean(0)) for name in new])
    return safetensors.numpy.save(arrays)


def _trained_role(model: Model) -> str:
    return "network" if model.spec.network else "segmenter"
