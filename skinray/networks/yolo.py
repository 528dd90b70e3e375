"""The modified YOLOv3.

A candidate is x0, y0, x1, y1 as shares of the frame, then the logits of objectness and each class.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skinray.networks.encoders import Pyramid, convolution
from skinray.networks.specs import DetectorSpec

STRIDES = (8, 16, 32)
ANCHORS_A_CELL = 3
_RARE_OBJECT = -5.0  # nearly every candidate is background, so training starts there


class _Residual(nn.Module):
    """Darknet's block."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.body = nn.Sequential(convolution(channels, half), convolution(half, channels, 3))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


def _stage(inputs: int, channels: int, blocks: int) -> nn.Module:
    residuals = (_Residual(channels) for _ in range(blocks))
    return nn.Sequential(convolution(inputs, channels), *residuals)


def places(spec: DetectorSpec) -> Tensor:
    """For each candidate: its cell's centre, the cell's size and its anchor's, as (x, y) shares."""
    frame, rows = torch.tensor([spec.width, spec.height]), []
    anchors = torch.tensor(spec.anchors).view(len(STRIDES), ANCHORS_A_CELL, 2)
    for stride, own in zip(STRIDES, anchors, strict=True):
        cells = torch.cartesian_prod(*(torch.arange(side // stride) for side in frame.flip(0)))
        centres = (cells.flip(1)[:, None] + 0.5) * stride / frame
        rows.append(torch.stack(torch.broadcast_tensors(centres, stride / frame, own), 2))
    return torch.cat(rows).flatten(0, 1)


class Detector(nn.Module):
    places: Tensor

    def __init__(self, spec: DetectorSpec, pretrained: bool = False) -> None:
        super().__init__()
        self.encoder = Pyramid(spec.encoder, STRIDES, pretrained)
        widths = [spec.neck_channels // share for share in (4, 2, 1)]
        fine, middle, coarse = widths
        self.deeper = nn.ModuleList(
            _stage(inputs, width, spec.extra_blocks)
            for inputs, width in zip(self.encoder.channels, widths, strict=True)
        )
        self.into_middle = _stage(middle + coarse, middle, 1)
        self.into_fine = _stage(fine + middle, fine, 1)
        # The paper's addition: YOLOv3 joins scales only from coarse to fine.
        self.back_into_middle = _stage(fine + middle, middle, 1)
        self.back_into_coarse = _stage(middle + coarse, coarse, 1)
        self._values = 5 + len(spec.classes)
        self.heads = nn.ModuleList(nn.Conv2d(w, ANCHORS_A_CELL * self._values, 1) for w in widths)
        self.register_buffer("places", places(spec), persistent=False)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The candidates, the pooled backbone, and the class logits averaged by objectness."""
        maps = self.encoder(pixels)
        fine, middle, coarse = (stage(x) for stage, x in zip(self.deeper, maps, strict=True))
        middle = self.into_middle(torch.cat([middle, F.interpolate(coarse, scale_factor=2)], 1))
        fine = self.into_fine(torch.cat([fine, F.interpolate(middle, scale_factor=2)], 1))
        middle = self.back_into_middle(torch.cat([middle, F.max_pool2d(fine, 2)], 1))
        coarse = self.back_into_coarse(torch.cat([coarse, F.max_pool2d(middle, 2)], 1))
        by_scale = (
            head(x).permute(0, 2, 3, 1).reshape(len(x), -1, self._values)
            for head, x in zip(self.heads, (fine, middle, coarse), strict=True)
        )
        raw = torch.cat(list(by_scale), 1).float()
        cell_centre, cell, anchor = self.places.unbind(1)
        centre = cell_centre + cell * (2 * raw[..., :2].sigmoid() - 1)
        half = anchor * raw[..., 2:4].clamp(-4, 4).exp() / 2
        objectness, classes = raw[..., 4:5] + _RARE_OBJECT, raw[..., 5:]
        candidates = torch.cat([centre - half, centre + half, objectness, classes], 2)
        say = objectness.detach().sigmoid() ** 2 + 1e-12
        return candidates, maps[-1].mean((2, 3)), (say * classes).sum(1) / say.sum(1)
