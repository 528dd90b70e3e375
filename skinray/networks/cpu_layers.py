"""Layers that train quickly on CPUs.

oneDNN has fast gradients only for undilated depthwise convolutions of stride 1. The others take
half of a MobileNetV2 training step, so they are computed here through that one fast case.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight

_SIX_IN_BFLOAT16 = 0x40C0


class _DilatedDepthwise(nn.Conv2d):
    """Dilation d is a plain convolution of each of the d x d interleaved sub-images."""

    def forward(self, x: Tensor) -> Tensor:
        step = self.dilation[0]
        batch, channels, height, width = x.shape
        rows, columns = -(-height // step), -(-width // step)
        pixels = F.pad(x, (0, columns * step - width, 0, rows * step - height)).permute(0, 2, 3, 1)
        parts = pixels.reshape(batch, rows, step, columns, step, channels).permute(0, 2, 4, 1, 3, 5)
        parts = parts.reshape(-1, rows, columns, channels).permute(0, 3, 1, 2)
        parts = F.conv2d(parts, self.weight, self.bias, padding=1, groups=channels)
        parts = parts.permute(0, 2, 3, 1).reshape(batch, step, step, rows, columns, channels)
        pixels = parts.permute(0, 3, 1, 4, 2, 5).reshape(batch, rows * step, -1, channels)
        return pixels[:, :height, :width].permute(0, 3, 1, 2)


class _StrideTwo(torch.autograd.Function):
    """The input's gradient is a plain convolution of the output's, spread out with zeros."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return F.conv2d(x, weight, stride=2, padding=1, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        (gradient,), (x, weight) = gradients, ctx.saved_tensors
        spread = torch.zeros_like(x)
        spread[:, :, ::2, ::2] = gradient
        return (
            F.conv2d(spread, weight.flip(2, 3), padding=1, groups=len(weight)),
            conv2d_weight(x, weight.shape, gradient, stride=2, padding=1, groups=len(weight)),
        )


class _StridedDepthwise(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        return _StrideTwo.apply(x, self.weight.to(x.dtype))


class _ClampBits(torch.autograd.Function):
    """Positive bfloat16 numbers sort as their bits do, and integers clamp eight times as fast."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        x.view(torch.int16).clamp_(0, _SIX_IN_BFLOAT16)
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return torch.ops.aten.hardtanh_backward(*gradients, *ctx.saved_tensors, 0, 6)


class _ReLU6(nn.ReLU6):
    def forward(self, x: Tensor) -> Tensor:
        quick = self.inplace and x.dtype == torch.bfloat16
        return _ClampBits.apply(x) if quick else super().forward(x)


def speed_up_layers(network: nn.Module) -> nn.Module:
    """Switch the slow layers in place. Weights, their names and the results stay the same."""
    for layer in network.modules():
        if type(layer) is nn.ReLU6:
            layer.__class__ = _ReLU6
        if type(layer) is not nn.Conv2d or layer.kernel_size != (3, 3) or layer.bias is not None:
            continue
        depthwise = layer.groups == layer.in_channels == layer.out_channels
        if not depthwise or layer.padding != layer.dilation:
            continue
        if layer.stride == (1, 1) and layer.dilation[0] == layer.dilation[1] > 1:
            layer.__class__ = _DilatedDepthwise
        elif layer.stride == (2, 2) and layer.dilation == (1, 1):
            layer.__class__ = _StridedDepthwise
    return network
