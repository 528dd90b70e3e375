"""The networks, as torch modules. Each takes (batch, rows, columns, 3) uint8 RGB."""

import logging
from collections.abc import Sequence

import safetensors.torch
import timm
import torch
from timm.models.densenet import DenseTransition
from torch import Tensor, nn

from skinray.errors import UsageError
from skinray.networks.pretrained import check_name, pretrained_options
from skinray.networks.specs import BackboneSpec, NetworkSpec, SegmenterSpec


class Normalise(nn.Module):
    """Inside the network, so that pixels travel as uint8 and come out channels-last."""

    mean: Tensor
    scale: Tensor

    def __init__(self, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("scale", 1 / (255 * torch.tensor(deviation).view(1, 3, 1, 1)))

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) * self.scale


class Segmenter(nn.Module):
    """Gives (batch, rows, columns) logits of the lesion."""

    def __init__(self, spec: SegmenterSpec, pretrained: bool = False) -> None:
        import segmentation_models_pytorch as smp

        super().__init__()
        check_name(spec.encoder)
        self.deeplab = smp.DeepLabV3Plus(
            f"tu-{spec.encoder}",
            encoder_weights=None,
            decoder_channels=spec.decoder_channels,
            decoder_atrous_rates=spec.atrous_rates,
            decoder_aspp_dropout=0.1,
        )
        encoder = self.deeplab.encoder.model
        if pretrained:
            options = pretrained_options(spec.encoder)
            logging.getLogger("timm").setLevel(logging.ERROR)  # it warns that the head is unused
            source = timm.create_model(spec.encoder, features_only=True, **options)
            encoder.load_state_dict(source.state_dict())
        self.normalise = Normalise(encoder.pretrained_cfg["mean"], encoder.pretrained_cfg["std"])

    def forward(self, pixels: Tensor) -> Tensor:
        return self.deeplab(self.normalise(pixels))[:, 0]


class Backbone(nn.Module):
    """Gives (batch, features)."""

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__()
        options = pretrained_options(spec.name)
        try:  # transformers must be told their input's size, and the others cannot be
            self.trunk = timm.create_model(spec.name, img_size=spec.size, **options)
        except TypeError:
            self.trunk = timm.create_model(spec.name, **options)
        if spec.output == "pooled":
            self.trunk.reset_classifier(0)
        _pool_before_convolving(self.trunk)
        config = self.trunk.pretrained_cfg
        self.normalise = Normalise(config["mean"], config["std"])

    def forward(self, pixels: Tensor) -> Tensor:
        return self.trunk(self.normalise(pixels))


def _pool_before_convolving(network: nn.Module) -> None:
    """Averaging commutes with a 1x1 convolution, and first it saves 9% of DenseNet-201's work."""
    for layer in network.modules():
        if isinstance(layer, DenseTransition) and isinstance(layer.pool, nn.AvgPool2d):
            layer.conv, layer.pool = layer.pool, layer.conv


def load_network(spec: NetworkSpec, weights: bytes | None) -> nn.Module:
    """Ready to infer. A backbone's weights are timm's, and not given."""
    if isinstance(spec, BackboneSpec):
        return Backbone(spec).eval()
    network = Segmenter(spec)
    try:
        network.load_state_dict(safetensors.torch.load(weights or b""))
    except (RuntimeError, safetensors.SafetensorError):
        raise UsageError(
            "the segmenter's weights do not fit its model.json. Copy the model folder again"
        ) from None
    return network.eval()


def weights_of(network: nn.Module) -> bytes:
    state = network.state_dict()
    return safetensors.torch.save({name: state[name].cpu().contiguous() for name in state})
