"""What a network is, as plain data that needs no torch."""

from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class _Trained(Spec):
    """A network on a timm encoder. It sees the whole photo, stretched to its size."""

    encoder: str
    width: int
    height: int


class SegmenterSpec(_Trained):
    outputs: ClassVar[tuple[str, ...]] = ("mask",)
    architecture: Literal["deeplabv3plus"] = "deeplabv3plus"
    decoder_channels: int
    atrous_rates: tuple[int, int, int]


class JointSpec(_Trained):
    """One encoder that feeds a DeepLabv3+ decoder and a diagnosis head."""

    outputs: ClassVar[tuple[str, ...]] = ("mask", "features", "scores")
    architecture: Literal["joint"] = "joint"
    decoder_channels: int
    atrous_rates: tuple[int, int, int]
    classes: tuple[str, ...]


class DetectorSpec(_Trained):
    outputs: ClassVar[tuple[str, ...]] = ("candidates", "features", "scores")
    architecture: Literal["yolov3"] = "yolov3"
    neck_channels: int
    extra_blocks: int
    anchors: tuple[tuple[float, float], ...]  # nine, smallest first, as shares of the frame
    classes: tuple[str, ...]


class BackboneSpec(Spec):
    """A pretrained timm model, with the normalisation that its weights came with."""

    outputs: ClassVar[tuple[str, ...]] = ("features",)
    name: str
    size: int
    output: Literal["logits", "pooled", "tokens"]
    int8: bool = False  # here, since it gives other features, which a classifier must keep to

    @property
    def width(self) -> int:
        return self.size

    @property
    def height(self) -> int:
        return self.size


TrainedSpec = SegmenterSpec | JointSpec | DetectorSpec
NetworkSpec = TrainedSpec | BackboneSpec
