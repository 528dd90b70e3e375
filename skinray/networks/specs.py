"""What a network is, as plain data that needs no torch."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class SegmenterSpec(Spec):
    """DeepLabv3+. It sees the whole photo, stretched to its size."""

    architecture: Literal["deeplabv3plus"] = "deeplabv3plus"
    encoder: str
    width: int
    height: int
    decoder_channels: int
    atrous_rates: tuple[int, int, int]


class BackboneSpec(Spec):
    """A pretrained timm model, with the normalisation that its weights came with."""

    name: str
    size: int
    output: Literal["logits", "pooled"]

    @property
    def width(self) -> int:
        return self.size

    @property
    def height(self) -> int:
        return self.size


NetworkSpec = SegmenterSpec | BackboneSpec
