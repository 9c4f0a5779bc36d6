"""Writes a trained actor as a policy file."""

from pathlib import Path

import torch
from onnx import TensorProto, helper, numpy_helper

from hazardctl.model_files import BLANK_CHECKSUM, CHECKSUM_KEY, seal
from hazardctl.runtime.policy_file import METADATA_KEY, Description
from hazardctl.training.onnx_export import IR_VERSION, OPSET
from hazardctl.whole_files import write_whole


def export_policy(layers: list[torch.nn.Linear], description: Description, path: Path) -> None:
    """Write linear layers with ELU between them."""
    weights: list[TensorProto] = []
    nodes, value = [], "observation"
    for index, layer in enumerate(layers):
        names = [f"weight_{index}", f"bias_{index}"]
        weights += map(
            numpy_helper.from_array, (part.detach().cpu().numpy() for part in (layer.weight, layer.bias)), names
        )
        output = "action" if layer is layers[-1] else f"linear_{index}"
        nodes.append(helper.make_node("Gemm", [value, *names], [output], transB=1))
        if output != "action":
            value = f"hidden_{index}"
            nodes.append(helper.make_node("Elu", [output], [value]))
    observation = helper.make_tensor_value_info("observation", TensorProto.FLOAT, [1, layers[0].in_features])
    action = helper.make_tensor_value_info("action", TensorProto.FLOAT, [1, layers[-1].out_features])
    graph = helper.make_graph(nodes, "footstep", [observation], [action], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    helper.set_model_props(model, {METADATA_KEY: description.model_dump_json(), CHECKSUM_KEY: BLANK_CHECKSUM})
    write_whole(path, seal(model.SerializeToString()))
