"""What all settings share: how they are read from a file, checked and refused."""

import os
from keyword import iskeyword
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)
from pydantic.fields import FieldInfo

from skinray.errors import UsageError, nearest

PathArgument = str | os.PathLike[str]
Where = Annotated[
    str,
    Field(min_length=1),
    BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path),
]
Device = Literal["auto", "cpu", "gpu"]


def items(value: object) -> object:
    return [item.strip().lower() for item in value.split(",")] if isinstance(value, str) else value


def _paths(value: object) -> object:
    if isinstance(value, str | os.PathLike):
        return [path.strip() for path in os.fspath(value).split(",")]
    return value


def _pairs(value: object) -> object:
    if isinstance(value, str):
        pairs = [item.split("=") for item in value.split(",")]
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError("write name=value,name=value")
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a name comes twice")
        return dict(pairs)
    return {str(old): str(new) for old, new in value.items()} if isinstance(value, dict) else value


ClassMap = Annotated[dict[str, str], BeforeValidator(_pairs)]
Prevalence = Annotated[dict[str, PositiveFloat], BeforeValidator(_pairs)]
Names = Annotated[tuple[str, ...], BeforeValidator(items)]
Places = Annotated[tuple[Where, ...], BeforeValidator(_paths)]


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )


class CommandSettings(Strict):
    s3_endpoint: str | None = None
    """Address of an S3 service other than Amazon's (else AWS_ENDPOINT_URL)"""
    s3_patience: NonNegativeFloat = 120
    """Seconds to keep trying while S3 is away"""

    @classmethod
    def load(cls, config: PathArgument | None, **given: Any) -> Self:
        """Arguments win over the config file, and the file over the defaults."""
        stated = [*(_read_config(config) if config else {}).items(), *given.items()]
        values = {name + "_" * iskeyword(name): v for name, v in stated if v is not None}
        for name, value in values.items():
            if name not in cls.model_fields:
                raise UsageError(
                    f"unknown setting {name}. Did you mean {nearest(name, cls.model_fields)}?"
                )
            if isinstance(value, str | int) and choices(cls.model_fields[name]):
                values[name] = str(value).lower()
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise UsageError(_first_problem(error)) from None


class HardwareSettings(CommandSettings):
    device: Device = "auto"
    """Where the networks run; auto takes GPUs if the cluster has any"""
    workers: PositiveInt | None = None
    """How many workers run the networks (default: one for each core or GPU)"""


class ExtraData(Strict):
    """One more set of photos for a network, beside INPUT."""

    input: Where
    masks: Where | None = None
    labels: Where | None = None
    class_map: ClassMap = {}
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


class LabelledSettings(AnnotatedSettings):
    label_column: str | None = None
    """The label table's column that holds the class"""
    class_map: ClassMap = {}
    """Rename or merge the labels' classes: old=new,old=new"""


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
