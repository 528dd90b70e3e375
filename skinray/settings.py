"""Every command's arguments, stated once for flags, config files and Python calls."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)
from pydantic.fields import FieldInfo

from skinray.errors import UsageError, nearest

DEFAULT_MODEL = "deeplab-densenet"

PathArgument = str | os.PathLike[str]
Where = Annotated[
    str,
    Field(min_length=1),
    BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path),
]
Side = Annotated[int, Field(ge=32, le=2048, multiple_of=16)]
Device = Literal["auto", "cpu", "gpu"]
Precision = Literal["float32", "float16"]
Preset = Literal["cubic-svm", "weighted-knn", "fine-knn", "logistic"]


def _items(value: object) -> object:
    return [item.strip().lower() for item in value.split(",")] if isinstance(value, str) else value


def _pairs(value: object) -> object:
    if isinstance(value, str):
        pairs = [item.split("=") for item in value.split(",")]
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError("write old=new,old=new")
        return dict(pairs)
    return {str(old): str(new) for old, new in value.items()} if isinstance(value, dict) else value


class _Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )


class CommandSettings(_Strict):
    s3_endpoint: str | None = None
    """Address of an S3 service other than Amazon's (else AWS_ENDPOINT_URL)"""
    s3_patience: NonNegativeFloat = 120
    """Seconds to keep trying while S3 is away"""

    @classmethod
    def load(cls, config: PathArgument | None, **given: Any) -> Self:
        """Arguments win over the config file, and the file over the defaults."""
        stated = [*(_read_config(config) if config else {}).items(), *given.items()]
        values = {name: value for name, value in stated if value is not None}
        for name, value in values.items():
            if name not in cls.model_fields:
                raise UsageError(
                    f"unknown setting {name}. Did you mean {nearest(name, cls.model_fields)}?"
                )
            if isinstance(value, str) and choices(cls.model_fields[name]):
                values[name] = value.lower()
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise UsageError(_first_problem(error)) from None


class _Hardware(CommandSettings):
    device: Device = "auto"
    """Where the networks run; auto takes GPUs if the cluster has any"""
    workers: PositiveInt | None = None
    """How many workers run the networks (default: one for each core or GPU)"""


class PassSettings(_Hardware):
    """Of one pass over an archive."""

    input: Where
    """A photo, folder, zip, tar, glob, or CSV or Parquet list of paths; local or s3://"""
    run: Where
    """Folder for the results; the same command again does only what is left"""
    save_masks: bool = False
    """Also write each mask as a full-size PNG"""
    prune: bool = False
    """Delete the rows and masks of files that have vanished"""
    moved: bool = False
    """INPUT is this run's archive, in a new place"""
    precision: Precision | None = None
    """Default: the run's own; for a new run, float16 on GPUs and float32 on CPUs"""
    placement: Literal["auto", "fused", "split"] = "auto"
    """fused: an actor a core does everything; split: CPU tasks round network actors, as on GPUs"""
    batch_size: PositiveInt = 64
    """Photos that go through the networks together, in the split placement"""


class ScoreSettings(PassSettings):
    model: Where | None = None
    """A model folder or a shipped model (default: the run's own, else deeplab-densenet)"""


class ExtractFeaturesSettings(PassSettings):
    segmenter: Where | None = None
    """A model folder or shipped model whose masks are used (default: deeplab-densenet)"""
    backbone: str | None = None
    """Any timm model (default: densenet201.tv_in1k)"""
    backbone_size: Annotated[int, Field(ge=32, le=2048)] | None = None
    """Side of the backbone's input, in pixels (default: 224)"""
    features: Literal["logits", "pooled"] | None = None
    """The last layer's outputs (the default), or the pooled features before it"""


class DemoSettings(_Hardware):
    run: Where = "skinray-demo"
    """Folder for the results"""


class ExtraData(_Strict):
    """One more set of photos for a network, beside INPUT."""

    input: Where
    masks: Where
    part: Literal["train", "val"] = "train"
    share: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Its share of the training samples (default: by its size)"""


class AnnotatedSettings(CommandSettings):
    metadata: Where | None = None
    """Table with patient_id, lesion_id or other columns, joined by image"""
    split: str | None = None
    """A column that says train, val or test; "folders"; or "standard" for a seeded 70/10/20"""
    image_column: str | None = None
    """The tables' column that names the photo"""
    group_column: str | None = None
    """One more column whose equal values keep photos together"""


class TrainSegmenterSettings(AnnotatedSettings, _Hardware):
    input: Where
    """The photos"""
    model: Where
    """Folder to write the model in"""
    masks: Where
    """Their masks"""
    encoder: str = "mobilenetv2_100.ra_in1k"
    """Any convolutional timm model"""
    pretrained: bool = True
    """Start from the encoder's ImageNet weights"""
    width: Side = 192
    """Working width, in pixels"""
    height: Side = 144
    """Working height, in pixels"""
    decoder_channels: PositiveInt = 96
    """Width of the DeepLabv3+ decoder"""
    epochs: PositiveInt = 20
    """Each ends with validation and a checkpoint"""
    samples_per_epoch: PositiveInt | None = None
    """Default: the number of training photos, and at least 512"""
    batch_size: Annotated[int, Field(ge=2)] = 16
    """Photos a step, over all workers"""
    optimizer: Literal["adamw", "sgd"] = "adamw"
    """AdamW with warm-up and cosine decay, or SGD with momentum at a constant rate"""
    learning_rate: PositiveFloat = 1e-3
    """The highest rate"""
    weight_decay: NonNegativeFloat = 0.02
    """Of the convolutions' weights"""
    seed: NonNegativeInt = 0
    """Of the starting weights, the sampling and the augmentation"""
    extra_data: tuple[ExtraData, ...] = ()
    """More sets of photos and masks; in a config file only"""
    credit: str | None = None
    """Source and licence of the training data, kept in the model"""


class LabelledSettings(AnnotatedSettings):
    label_column: str | None = None
    """The label table's column that holds the class"""
    class_map: Annotated[dict[str, str], BeforeValidator(_pairs)] = {}
    """Rename or merge the labels' classes: old=new,old=new"""


class TrainClassifierSettings(LabelledSettings):
    run: Where
    """A run that holds features"""
    model: Where
    """Folder to write the model in"""
    labels: Where
    """A table of diagnoses, or "folders" if each class has its own"""
    selection: Literal["guided", "paper", "none"] = "guided"
    """The variant of the slime mould search, or none to keep every feature"""
    max_features: PositiveInt = 250
    """The most that the guided search may keep"""
    agents: Annotated[int, Field(ge=2)] = 10
    """Size of each fold's population"""
    iterations: PositiveInt = 100
    """Steps of the search"""
    classifiers: Annotated[tuple[Preset, ...], BeforeValidator(_items), Field(min_length=1)] = (
        "cubic-svm",
        "weighted-knn",
        "fine-knn",
    )
    """To compare, parted by commas: cubic-svm, weighted-knn, fine-knn, logistic"""
    folds: Annotated[int, Field(ge=2)] = 5
    """Of the cross-validation"""
    workers: PositiveInt | None = None
    """How many folds run side by side (default: one for each core)"""
    seed: NonNegativeInt = 0
    """Of the folds and the search"""
    credit: str | None = None
    """Source and licence of the training data, kept in the model"""


class EvaluateSettings(LabelledSettings):
    run: Where
    """The run to judge"""
    labels: Where | None = None
    """A table of true diagnoses, or "folders" if each class has its own"""
    masks: Where | None = None
    """The true masks"""
    part: Literal["train", "val", "test"] = "test"
    """The part of --split to judge"""


def choices(field: FieldInfo) -> list[str]:
    """The words that a setting allows, if it is one of a few."""
    kinds = [field.annotation, *get_args(field.annotation)]
    return [word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)]


def _read_config(config: PathArgument) -> dict[str, Any]:
    try:
        content = Path(config).expanduser().read_bytes()
        values = yaml.safe_load(content)
    except OSError as error:
        raise UsageError(f"cannot read the config {config}: {error.strerror}") from None
    except yaml.YAMLError as error:
        raise UsageError(f"{config} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict | None):
        raise UsageError(f"{config} must hold lines of the form `setting: value`")
    document = yaml.compose(content, yaml.SafeLoader)
    if not values or not document:
        return {}
    # YAML itself lets the later of two equal keys win, in silence.
    keys = [_setting_name(key.value) for key, _ in document.value]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise UsageError(f"{config} sets {repeated[0]} twice. Keep one")
    return {_setting_name(key): value for key, value in values.items()}


def _setting_name(key: object) -> str:
    return str(key).lower().replace("-", "_")


def _first_problem(error: ValidationError) -> str:
    unknown = [problem for problem in error.errors() if problem["type"] == "extra_forbidden"]
    problem = (unknown or error.errors())[0]
    name = ".".join(map(str, problem["loc"]))
    if unknown:
        meant = nearest(str(problem["loc"][-1]), ExtraData.model_fields)
        return f"unknown setting {name}. Did you mean {meant}?"
    if problem["type"] == "missing":
        return f"{name} is missing. Give it as an argument, or in the config file"
    return f"{name} cannot be {problem['input']!r}: {problem['msg']}"
