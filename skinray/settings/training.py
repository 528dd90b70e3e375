"""Settings of the commands that make a model."""

from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from skinray.settings.base import (
    AnnotatedSettings,
    ExtraData,
    HardwareSettings,
    LabelledSettings,
    Names,
    Places,
    Prevalence,
    Where,
    items,
)

Side = Annotated[int, Field(ge=32, le=2048, multiple_of=16)]
Preset = Literal[
    "cubic-svm",
    "quadratic-svm",
    "linear-svm",
    "gaussian-svm",
    "fine-knn",
    "medium-knn",
    "weighted-knn",
    "cosine-knn",
    "cubic-knn",
    "complex-tree",
    "simple-tree",
    "logistic",
]


class DiagnosingSettings(LabelledSettings):
    """Of a training that ends in a diagnosis."""

    prevalence: Prevalence | None = None
    """How common each class is where the model will work: mel=5,nv=80,... (default: all equal)"""
    sensitivity: Annotated[float, Field(gt=0, lt=1)] = 0.9
    """The share of melanomas that should pass the stored threshold"""


class NetworkSettings(AnnotatedSettings, HardwareSettings):
    input: Where
    """The photos"""
    model: Where
    """Folder to write the model in"""
    masks: Where | None = None
    """Their masks"""
    remove_hair: bool | None = None
    """Remove hair first, in training and in scoring"""
    equalise: bool | None = None
    """Equalise the histogram of lightness first, in training and in scoring"""
    from_: Where | None = None
    """A model folder or shipped model to start from; its encoder and sizes become the defaults"""
    encoder: str = "mobilenetv2_100.ra_in1k"
    """Any convolutional timm model"""
    pretrained: bool = True
    """Start from the encoder's ImageNet weights"""
    width: Side = 256
    """Working width, in pixels"""
    height: Side = 192
    """Working height, in pixels"""
    epochs: PositiveInt = 20
    """Each ends with validation and a checkpoint"""
    samples_per_epoch: PositiveInt | None = None
    """Default: the number of training photos, and at least 512"""
    batch_size: Annotated[int, Field(ge=2)] = 16
    """Photos a step, over all workers"""
    subdivisions: PositiveInt = 1
    """Work through a batch in this many parts, to save memory"""
    optimizer: Literal["adamw", "sgd"] = "adamw"
    """AdamW with warm-up and cosine decay, or SGD with momentum at a constant rate"""
    learning_rate: PositiveFloat = 1e-3
    """The highest rate"""
    weight_decay: NonNegativeFloat = 0.02
    """Of the convolutions' weights"""
    seed: NonNegativeInt = 0
    """Of the starting weights, the sampling and the augmentation"""
    extra_data: tuple[ExtraData, ...] = ()
    """More sets of photos, with masks or labels; in a config file only"""
    credit: str | None = None
    """Source and licence of the training data, kept in the model"""


class TrainSegmenterSettings(NetworkSettings):
    masks: Where
    """Their masks"""
    width: Side = 192
    """Working width, in pixels"""
    height: Side = 144
    """Working height, in pixels"""
    decoder_channels: PositiveInt = 96
    """Width of the DeepLabv3+ decoder"""


class TrainDetectorSettings(NetworkSettings, DiagnosingSettings):
    masks: Where
    """Their masks, from which the boxes are taken"""
    labels: Where
    """A table of diagnoses, or "folders" if each class has its own"""
    width: Annotated[Side, Field(multiple_of=32)] = 256
    """Working width, in pixels"""
    height: Annotated[Side, Field(multiple_of=32)] = 192
    """Working height, in pixels"""
    neck_channels: Annotated[int, Field(ge=8, multiple_of=8)] = 160
    """Width of the coarsest scale after the backbone; each finer one has half"""
    extra_blocks: NonNegativeInt = 2
    """Residual blocks added to the backbone at each of the three scales"""


class TrainJointSettings(NetworkSettings, DiagnosingSettings):
    labels: Where | None = None
    """A table of diagnoses, or "folders" if each class has its own"""
    decoder_channels: PositiveInt = 64
    """Width of the DeepLabv3+ decoder"""
    freeze_stride: NonNegativeInt = 0
    """Leave the encoder as it is up to its map at this stride; 4 saves a third of a step"""
    consistency: NonNegativeFloat = 0
    """Show each photo in two views, and give this weight to their diagnoses' agreement"""
    mixup: Annotated[float, Field(ge=0, le=1)] = 0
    """Lay another photo over this share of the samples, and mix their labels and masks alike"""
    blend: Annotated[float, Field(ge=0, lt=1)] = 0
    """At the end, move the weights this share of the way back to those of --from"""
    teachers: Places = ()
    """Larger joint models, parted by commas, whose diagnosis of each view it learns to match"""


class TrainClassifierSettings(DiagnosingSettings):
    run: Where
    """A run that holds features"""
    model: Where
    """Folder to write the model in"""
    labels: Where
    """A table of diagnoses, or "folders" if each class has its own"""
    protocol: Literal["honest", "paper"] = "honest"
    """paper splits after augmenting, which leaks; it needs a run made with --views"""
    by: Names = ()
    """Also give the results for each value of these columns, parted by commas"""
    group_duplicates: bool = True
    """Keep the near duplicates that `audit` would find in one fold"""
    selection: Literal["guided", "paper", "none"] = "guided"
    """The variant of the slime mould search, or none to keep every feature"""
    max_features: PositiveInt = 250
    """The most that the guided search may keep"""
    agents: Annotated[int, Field(ge=2)] = 10
    """Size of each fold's population"""
    iterations: PositiveInt = 100
    """Steps of the search"""
    classifiers: Annotated[tuple[Preset, ...], BeforeValidator(items), Field(min_length=1)] = (
        "cubic-svm",
        "weighted-knn",
        "fine-knn",
    )
    """To compare, parted by commas: cubic-, quadratic-, linear- or gaussian-svm; fine-, medium-,
    weighted-, cosine- or cubic-knn; complex- or simple-tree; logistic"""
    folds: Annotated[int, Field(ge=2)] = 5
    """Of the cross-validation"""
    workers: PositiveInt | None = None
    """How many folds run side by side (default: one for each core)"""
    seed: NonNegativeInt = 0
    """Of the folds and the search"""
    credit: str | None = None
    """Source and licence of the training data, kept in the model"""
