"""Settings of the commands that make a run."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from skinray.settings.base import CommandSettings, HardwareSettings, Prevalence, Where

DEFAULT_MODEL = "joint"
Precision = Literal["float32", "float16", "int8"]
USUAL_PRECISION = {"cpu": "float32", "gpu": "float16"}


class StepSettings(CommandSettings):
    """What is done to each photo."""

    segmenter: Where | None = None
    """Take the masks from this model folder or shipped model, or `fuzzy` or `fuzzy-phase-1`"""
    remove_hair: bool | None = None
    """Remove hair first (default: as the model has it)"""
    equalise: bool | None = None
    """Equalise the histogram of lightness first (default: as the model has it)"""
    mask_background: bool | None = None
    """Take features and diagnosis with all outside the mask made black"""
    crop: bool | None = None
    """Take features and diagnosis from a crop round the mask"""
    views: bool | None = None
    """Run on flips and turns too: `score` averages over them, `extract-features` stores them"""
    mm_per_pixel: PositiveFloat | None = None
    """The photos' scale, to give diameter and area in millimetres too (default: the run's own)"""


class ScorerSettings(StepSettings):
    model: Where | None = None
    """A model folder or a shipped model (default: the run's own, else joint)"""
    prevalence: Prevalence | None = None
    """How common each class is among your photos: mel=5,nv=80,... (default: as the model has it)"""
    withhold: bool | None = None
    """Give no label to a photo that is unlike the training photos (the default)"""


class PassSettings(StepSettings, HardwareSettings):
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
    """Default: the run's own; else float16 if it starts on GPUs, and float32 on CPUs, where a few
    photos stay. int8 quantises the backbone, on CPUs"""
    placement: Literal["auto", "fused", "split"] = "auto"
    """fused: an actor a core does everything; split: CPU tasks round network actors, as on GPUs"""
    batch_size: PositiveInt = 64
    """Photos that go through the networks together, in the split placement"""


class ScoreSettings(ScorerSettings, PassSettings):
    pass


class ExtractFeaturesSettings(PassSettings):
    backbone: str | None = None
    """Any timm model (default: densenet201.tv_in1k)"""
    backbone_size: Annotated[int, Field(ge=32, le=2048)] | None = None
    """Side of the backbone's input, in pixels (default: 224)"""
    features: Literal["logits", "pooled", "tokens"] | None = None
    """The last layer's outputs (the default), the pooled features, or a transformer's tokens"""


class DemoSettings(HardwareSettings):
    run: Where = "skinray-demo"
    """Folder for the results"""
