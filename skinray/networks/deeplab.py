"""The networks that outline a lesion. A mask is (batch, rows, columns) logits."""

import torch
from segmentation_models_pytorch import DeepLabV3Plus
from segmentation_models_pytorch.decoders.deeplabv3.decoder import DeepLabV3PlusDecoder
from torch import Tensor, nn
from torch.nn import functional as F

from skinray.networks.encoders import Normalise, Pyramid, convolution, feature_maps
from skinray.networks.specs import JointSpec, SegmenterSpec

_HEAD_CHANNELS = 640
_DROPOUT = 0.1


class Segmenter(nn.Module):
    def __init__(self, spec: SegmenterSpec, pretrained: bool = False) -> None:
        super().__init__()
        source = feature_maps(spec.encoder, pretrained)
        self.deeplab = DeepLabV3Plus(
            f"tu-{spec.encoder}",
            encoder_weights=None,
            decoder_channels=spec.decoder_channels,
            decoder_atrous_rates=spec.atrous_rates,
            decoder_aspp_dropout=_DROPOUT,
        )
        self.deeplab.encoder.model.load_state_dict(source.state_dict())
        self.normalise = Normalise(source)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        return (self.deeplab(self.normalise(pixels))[:, 0],)


class Joint(nn.Module):
    """The encoder keeps its stride of 32, which is quicker than dilating it, and as it was
    pretrained. The decoder gets that last map enlarged, beside the one before it.
    """

    def __init__(self, spec: JointSpec, pretrained: bool = False) -> None:
        super().__init__()
        self.encoder = Pyramid(spec.encoder, (4, 16, 32), pretrained)
        fine, middle, coarse = self.encoder.channels
        width = spec.decoder_channels
        self.narrow = convolution(coarse, width)
        self.decoder = DeepLabV3PlusDecoder(
            encoder_channels=[0, 0, fine, middle + width],
            encoder_depth=5,
            out_channels=width,
            atrous_rates=spec.atrous_rates,
            output_stride=16,
            aspp_separable=True,
            aspp_dropout=_DROPOUT,
        )
        self.to_mask = nn.Conv2d(width, 1, 1)
        self.widen = convolution(coarse, _HEAD_CHANNELS)
        self.to_scores = nn.Linear(_HEAD_CHANNELS, max(1, len(spec.classes)))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine, middle, coarse = self.encoder(pixels)
        enlarged = F.interpolate(self.narrow(coarse), size=middle.shape[2:])
        decoded = self.decoder([None, None, fine, torch.cat([middle, enlarged], 1)])
        mask = F.interpolate(self.to_mask(decoded).float(), size=pixels.shape[1:3], mode="bilinear")
        return mask[:, 0], coarse.mean((2, 3)), self._head(coarse)

    def scores(self, pixels: Tensor) -> Tensor:
        """The last output alone, without the decoder's work."""
        return self._head(self.encoder(pixels)[-1])

    def _head(self, coarse: Tensor) -> Tensor:
        pooled = F.dropout(self.widen(coarse).mean((2, 3)), 2 * _DROPOUT, self.training)
        return self.to_scores(pooled)
