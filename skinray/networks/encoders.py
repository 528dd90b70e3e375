"""timm models as the front of a network. Each takes (batch, rows, columns, 3) uint8 RGB."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import timm
import torch
from timm.models.densenet import DenseTransition
from torch import Tensor, nn

from skinray.errors import UsageError
from skinray.networks.pretrained import check_name, pretrained_options
from skinray.networks.specs import BackboneSpec


class Normalise(nn.Module):
    """Inside the network, so that pixels travel as uint8 and come out channels-last."""

    mean: Tensor
    scale: Tensor

    def __init__(self, timm_model: nn.Module) -> None:
        super().__init__()
        config = timm_model.pretrained_cfg
        mean, deviation = (torch.tensor(config[key]).view(1, 3, 1, 1) for key in ("mean", "std"))  # type: ignore[index]
        self.register_buffer("mean", 255 * mean)
        self.register_buffer("scale", 1 / (255 * deviation))

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) * self.scale


def feature_maps(name: str, pretrained: bool) -> nn.Module:
    """The timm model `name`, without its head."""
    check_name(name)
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns that the head is unused
    options = pretrained_options(name) if pretrained else {}
    with suppress(RuntimeError):
        model = timm.create_model(name, features_only=True, **options)
        if getattr(model, "output_fmt", "") != "NHWC":
            return model
    raise UsageError(f"{name} gives no convolutional maps. Choose a convolutional model")


class Pyramid(nn.Module):
    """Gives an encoder's maps at these strides."""

    def __init__(self, name: str, strides: Sequence[int], pretrained: bool) -> None:
        super().__init__()
        self.model = feature_maps(name, pretrained)
        self.normalise = Normalise(self.model)
        levels = self.model.feature_info.get_dicts()  # type: ignore[union-attr, operator]
        by_stride = {level["reduction"]: index for index, level in enumerate(levels)}
        if not set(strides) <= set(by_stride):
            raise UsageError(
                f"{name} has no convolutional maps at strides {', '.join(map(str, strides))}. "
                "Choose a convolutional model"
            )
        self._by_stride = by_stride
        self._levels = [by_stride[stride] for stride in strides]
        self.channels = [levels[index]["num_chs"] for index in self._levels]

    def forward(self, pixels: Tensor) -> list[Tensor]:
        maps = self.model(self.normalise(pixels))
        return [maps[index] for index in self._levels]

    def freeze(self, stride: int, width: int, height: int) -> None:
        """Fix every weight that the map at this stride depends on."""
        if stride not in self._by_stride:
            strides = ", ".join(map(str, self._by_stride))
            raise UsageError(
                f"the encoder has no map at stride {stride}. Freeze at one of {strides}"
            )
        maps = self.model.eval()(torch.zeros(1, 3, height, width))
        maps[self._by_stride[stride]].sum().backward()
        for weight in self.model.parameters():
            weight.requires_grad_(weight.grad is None)
        self.model.train().zero_grad()


def convolution(inputs: int, outputs: int, size: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(0.1, inplace=True),
    )


class Backbone(nn.Module):
    """Gives (batch, features) of a frozen model."""

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__()
        options = pretrained_options(spec.name)
        try:  # transformers must be told their input's size, and the others cannot be
            self.trunk = timm.create_model(spec.name, img_size=spec.size, **options)
        except TypeError:
            self.trunk = timm.create_model(spec.name, **options)
        if spec.output == "pooled":
            self.trunk.reset_classifier(0)
        self._tokens = spec.output == "tokens"
        if self._tokens and not isinstance(self.trunk, timm.models.VisionTransformer):
            raise UsageError(f"{spec.name} is no vision transformer. Use --features pooled")
        _pool_before_convolving(self.trunk)
        self.normalise = Normalise(self.trunk)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        x = self.normalise(pixels)
        return (self._token_features(x) if self._tokens else self.trunk(x),)

    def _token_features(self, x: Tensor) -> Tensor:
        """The class token and the mean patch, at half, three quarters and all of the depth."""
        trunk, found = self.trunk, []
        taken = {round(share * len(trunk.blocks)) for share in (0.5, 0.75, 1)}
        x = trunk.norm_pre(trunk._pos_embed(trunk.patch_embed(x)))
        for depth, block in enumerate(trunk.blocks, 1):
            x = block(x)
            if depth in taken:
                tokens = trunk.norm(x)
                found += [tokens[:, 0], tokens[:, trunk.num_prefix_tokens :].mean(1)]
        return torch.cat(found, 1)


def _pool_before_convolving(network: nn.Module) -> None:
    """Averaging commutes with a 1x1 convolution, and first it saves 9% of DenseNet-201's work."""
    for layer in network.modules():
        if isinstance(layer, DenseTransition) and isinstance(layer.pool, nn.AvgPool2d):
            layer.conv, layer.pool = layer.pool, layer.conv
