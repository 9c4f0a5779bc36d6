"""The trained part of the hazard model: a U-Net over the image, DINOv2's features, and how odd each patch is."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from hazardctl.perception import hazard_model
from hazardctl.perception.dinov2 import IMAGE_SHAPE
from hazardctl.perception.dinov2_graph import CHANNELS, PATCH_PX
from hazardctl.training.onnx_export import traced_onnx
from hazardctl.whole_files import write_whole

FEATURE_SHAPE = (IMAGE_SHAPE[0] // PATCH_PX, IMAGE_SHAPE[1] // PATCH_PX, CHANNELS)

# Channels at 1/2, 1/4, 1/8 and 1/16 of the image's size.
_WIDTHS = (16, 32, 64, 96)
# A patch is compared with this many of the patches most like it: a phone has no like, and a rug has a few dozen.
_LIKES = (3, 12, 48)
_NEIGHBOURHOOD = 1.5  # In patches. A thing's own neighbours are like it, so they do not count.
# Keeps the logarithm from amplifying noise in the dark.
_BLACK_LEVEL = 12.0
# A missed stain ends a walk and a false one costs a detour, so the exported model doubles the odds.
_CAUTION_LOGIT = 0.7


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - stride + 1) // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _double(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2.0, mode="nearest")


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = _conv(width, width)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.add(maps, self.conv(maps))


class _Unlikeness(nn.Module):
    """How unlike the rest of the image each patch is. Nothing in it is learned, so it holds for things never seen."""

    def __init__(self) -> None:
        super().__init__()
        places = torch.cartesian_prod(*map(torch.arange, FEATURE_SHAPE[:2])).float()
        self.own = nn.Buffer(2.0 * (torch.cdist(places, places) < _NEIGHBOURHOOD), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        directions = functional.normalize(features.flatten(1, 2), dim=-1)
        nearest = (directions @ directions.transpose(1, 2) - self.own).topk(max(_LIKES)).values
        unlike = 1 - torch.stack([nearest[..., :count].mean(dim=-1) for count in _LIKES], dim=-1)
        # On a busy floor every patch is odd, so each also counts against the image's mean.
        both = torch.cat([4 * unlike - 2, 10 * (unlike - unlike.mean(dim=1, keepdim=True))], dim=-1)
        return both.view(-1, *FEATURE_SHAPE[:2], 2 * len(_LIKES)).permute(0, 3, 1, 2)


class HazardHead(nn.Module):
    """Maps uint8 images (n, 126, 224, 3) and their features (n, 9, 16, 384) to hazard logits (n, 126, 224)."""

    def __init__(self) -> None:
        super().__init__()
        w2, w4, w8, w16 = _WIDTHS
        self.standardise = nn.BatchNorm2d(CHANNELS, affine=False)
        self.unlikeness = _Unlikeness()
        self.projection = _conv(CHANNELS + 2 * len(_LIKES), w16, 1)
        self.down2 = _conv(4, w2, 4, 2)
        self.down4 = nn.Sequential(_conv(w2, w4, 3, 2), _Residual(w4))
        self.down8 = nn.Sequential(_conv(w4, w8, 3, 2), _Residual(w8))
        self.down16 = _conv(w8, w16, 3, 2)
        self.context = nn.Sequential(_Residual(w16), _Residual(w16))
        self.whole_view = nn.Conv2d(w16, w16, 1)
        self.narrow16 = nn.Conv2d(w16, w8, 1)
        self.up8 = nn.Sequential(_Residual(w8), nn.Conv2d(w8, w4, 1))
        self.up4 = nn.Sequential(_Residual(w4), nn.Conv2d(w4, w2, 1))
        self.up2 = _conv(w2, w2)
        self.logit = nn.Conv2d(w2, 1, 1)
        nn.init.constant_(self.logit.get_parameter("bias"), -2.5)

    def forward(self, rgb: Tensor, features: Tensor) -> Tensor:
        at2 = self.down2(_contrast(rgb))
        at4 = self.down4(at2)
        at8 = self.down8(at4)
        at16 = self.down16(at8)
        with torch.autocast(rgb.device.type, enabled=False):
            unlike = 3 * self.unlikeness(features)  # A few channels must hold their own beside hundreds.
        projected = self.projection(torch.cat([self.standardise(features.permute(0, 3, 1, 2)), unlike], dim=1))
        at16 = at16 + functional.interpolate(projected, size=(8, 14), mode="bilinear")
        # What is odd in one place depends on what the rest of the floor looks like.
        at16 = self.context(at16 + self.whole_view(at16.mean(dim=(2, 3), keepdim=True)))
        at8 = self.up8(at8 + _double(self.narrow16(at16)))
        at4 = self.up4(at4 + _double(at8))
        logits = self.logit(self.up2(at2 + _double(at4)))
        return functional.interpolate(logits, scale_factor=2.0, mode="bilinear")[:, 0, 1:-1]


def _contrast(rgb: Tensor) -> Tensor:
    """Log colour against its surroundings, in which a stain looks alike on any floor in any light, and brightness."""
    log_rgb = torch.log(rgb.float() + _BLACK_LEVEL)
    # Two more rows make the height divide by 16.
    log_rgb = torch.cat([log_rgb[:, :1], log_rgb, log_rgb[:, -1:]], dim=1).permute(0, 3, 1, 2)
    surroundings = functional.avg_pool2d(functional.avg_pool2d(log_rgb, 16), 3, 1, 1, count_include_pad=False)
    brightness = surroundings.mean(dim=1, keepdim=True) - 4.7
    local = torch.cat([surroundings, brightness], dim=1).contiguous(memory_format=torch.channels_last)
    local = functional.interpolate(local, scale_factor=16.0, mode="bilinear")
    red, green, blue = (log_rgb - local[:, :3]).unbind(dim=1)
    channels = [(red + green + blue) * 1.5, (red - green) * 4, (blue - green) * 4, local[:, 3] * 0.5]
    return torch.stack(channels, dim=-1).permute(0, 3, 1, 2)


class _Probability(nn.Module):
    def __init__(self, head: HazardHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, rgb: Tensor, features: Tensor) -> Tensor:
        return torch.sigmoid(self.head(rgb[None], features[None]) + _CAUTION_LOGIT)[0]


def export_head(head: HazardHead, path: Path) -> None:
    """Write the head as the ONNX file that `HazardModel` loads."""
    example = {"rgb": torch.zeros(IMAGE_SHAPE, dtype=torch.uint8), "features": torch.zeros(FEATURE_SHAPE)}
    write_whole(path, traced_onnx(_Probability(head), example, "probability", hazard_model.METADATA))
