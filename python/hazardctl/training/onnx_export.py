"""Turns a torch network into a sealed ONNX model."""

import io
import warnings
from collections.abc import Mapping

import onnx
import torch

from hazardctl.model_files import BLANK_CHECKSUM, CHECKSUM_KEY, seal

# Old enough for the last ONNX Runtime on Python 3.10.
OPSET, IR_VERSION = 17, 8


def traced_onnx(
    network: torch.nn.Module, inputs: Mapping[str, torch.Tensor], output: str, metadata: Mapping[str, str]
) -> bytes:
    """`inputs` has an example of each, by its name."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but it writes opset 17 and needs no further package.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=[output],
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    model.ir_version = IR_VERSION
    onnx.helper.set_model_props(model, {**metadata, CHECKSUM_KEY: BLANK_CHECKSUM})
    return seal(model.SerializeToString())
