"""Builds an ONNX graph of DINOv2-S's first blocks from the published weights."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

PATCH_PX = 14
CHANNELS = 384
HEADS = 6

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
_IMAGENET_STD = np.array([0.229, 0.224, 0.225])
# Seven-bit weights: with eight, AVX2's 16-bit sums of products saturate, and results would differ between CPUs.
_WEIGHT_LIMIT = 63

Weights = Mapping[str, NDArray[np.float32]]


def build_graph(weights: Weights, height: int, width: int, blocks: int, quantise: bool = True) -> onnx.ModelProto:
    """A graph from `rgb`, uint8 (height, width, 3), to normalised patch `features`, (rows, columns, 384)."""
    rows, columns = height // PATCH_PX, width // PATCH_PX
    graph = _Builder(weights, quantise)
    tokens = graph.embed(rows, columns)
    for block in range(blocks):
        tokens = graph.block(tokens, f"encoder.layer.{block}")
    patches = graph.node("Slice", graph.normalise(tokens), graph.shape(1), graph.shape(1 + rows * columns))
    graph.nodes.append(helper.make_node("Reshape", [patches, graph.shape(rows, columns, CHANNELS)], ["features"]))
    body = helper.make_graph(
        graph.nodes,
        "dinov2",
        [helper.make_tensor_value_info("rgb", onnx.TensorProto.UINT8, [height, width, 3])],
        [helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, [rows, columns, CHANNELS])],
        graph.constants,
    )
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


class _Builder:
    def __init__(self, weights: Weights, quantise: bool) -> None:
        self._weights = weights
        self._quantise = quantise
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, value: ArrayLike, dtype: type = np.float32) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def shape(self, *sizes: int) -> str:
        return self.constant(sizes, np.int64)

    def embed(self, rows: int, columns: int) -> str:
        pixels = self.node("Cast", "rgb", to=onnx.TensorProto.FLOAT)
        pixels = self.node("Reshape", pixels, self.shape(rows, PATCH_PX, columns, PATCH_PX * 3))
        pixels = self.node("Reshape", self.node("Transpose", pixels, perm=[0, 2, 1, 3]), self.shape(rows * columns, -1))
        kernel, bias = self._layer("embeddings.patch_embeddings.projection")
        kernel = kernel.transpose(0, 2, 3, 1) / _IMAGENET_STD
        bias = bias - (kernel * _IMAGENET_MEAN).sum(axis=(1, 2, 3))

        positions = self._weights["embeddings.position_embeddings"][0]
        side = round((len(positions) - 1) ** 0.5)
        grids = positions[1:].T.reshape(CHANNELS, side, side)
        resized = np.stack([cv2.resize(grid, (columns, rows), interpolation=cv2.INTER_CUBIC) for grid in grids], -1)
        patches = self.node("MatMul", pixels, self.constant(kernel.reshape(CHANNELS, -1).T / 255))
        patches = self.node("Add", patches, self.constant(resized.reshape(-1, CHANNELS) + bias))
        first = self.constant(self._weights["embeddings.cls_token"][0] + positions[:1])
        return self.node("Concat", first, patches, axis=0)

    def block(self, tokens: str, name: str) -> str:
        head_size = CHANNELS // HEADS
        normalised = self.normalise(tokens)
        heads = []
        for role, order in (("query", [1, 0, 2]), ("key", [1, 2, 0]), ("value", [1, 0, 2])):
            gain = head_size**-0.5 if role == "query" else 1.0
            projected = self._linear(normalised, f"{name}.attention.attention.{role}", f"{name}.norm1", gain)
            split = self.node("Reshape", projected, self.shape(-1, HEADS, head_size))
            heads.append(self.node("Transpose", split, perm=order))
        attention = self.node("Softmax", self.node("MatMul", heads[0], heads[1]), axis=-1)
        mixed = self.node("Transpose", self.node("MatMul", attention, heads[2]), perm=[1, 0, 2])
        mixed = self.node("Reshape", mixed, self.shape(-1, CHANNELS))
        mixed = self._linear(
            mixed, f"{name}.attention.output.dense", gain=self._weights[f"{name}.layer_scale1.lambda1"]
        )
        tokens = self.node("Add", tokens, mixed)

        hidden = self._gelu(self._linear(self.normalise(tokens), f"{name}.mlp.fc1", f"{name}.norm2"))
        update = self._linear(hidden, f"{name}.mlp.fc2", gain=self._weights[f"{name}.layer_scale2.lambda1"])
        return self.node("Add", tokens, update)

    def normalise(self, tokens: str) -> str:
        return self.node("LayerNormalization", tokens, self.constant(np.ones(CHANNELS)), epsilon=1e-6)

    def _gelu(self, values: str) -> str:
        erf = self.node("Erf", self.node("Div", values, self.constant(2**0.5)))
        return self.node("Mul", self.node("Mul", values, self.node("Add", erf, self.constant(1))), self.constant(0.5))

    def _layer(self, name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _linear(self, values: str, name: str, norm: str | None = None, gain: ArrayLike = 1.0) -> str:
        """A linear layer, with the preceding norm's scale and shift and the following gain folded in."""
        weight, bias = self._layer(name)
        if norm is not None:
            norm_scale, norm_shift = self._layer(norm)
            weight, bias = weight * norm_scale, bias + weight @ norm_shift
        matrix, bias = weight.T * np.asarray(gain), bias * np.asarray(gain)
        if not self._quantise:
            return self.node("Add", self.node("MatMul", values, self.constant(matrix)), self.constant(bias))

        steps = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / _WEIGHT_LIMIT
        integers, step, zero = (f"quantised_{len(self.nodes)}_{part}" for part in ("values", "step", "zero"))
        self.nodes.append(helper.make_node("DynamicQuantizeLinear", [values], [integers, step, zero]))
        product = self.node("MatMulInteger", integers, self.constant(np.rint(matrix / steps), np.int8), zero)
        product = self.node("Cast", product, to=onnx.TensorProto.FLOAT)
        product = self.node("Mul", product, self.node("Mul", step, self.constant(steps)))
        return self.node("Add", product, self.constant(bias))
