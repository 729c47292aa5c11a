"""Assembling an ONNX graph for a BERT-family encoder from its safetensors weights.

The graph takes embedded tokens, not ids. The word table is most of a multilingual model, so it stays outside as a
memory-mapped file, of which only the rows in use are ever read.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

Precision = Literal["int8", "float32"]
Weights = Callable[[str], NDArray[np.float32]]

_FUSED = "com.microsoft"


class _Builder:
    def __init__(self, weight: Weights, epsilon: float, precision: Precision) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._weight = weight
        self._epsilon = epsilon
        self._precision = precision

    def constant(self, value: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, operator: str, inputs: list[str], domain: str = _FUSED, **attributes: Any) -> str:
        output = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], domain=domain, **attributes))
        return output

    def linear(self, x: str, name: str) -> str:
        matrix, bias = self._weight(f"{name}.weight").T, self.constant(self._weight(f"{name}.bias"))
        if self._precision == "float32":
            return self.node("Add", [self.node("MatMul", [x, self.constant(matrix)], ""), bias], "")
        # Seven bits: with eight, sums of products overflow on x86 processors that lack VNNI.
        scale = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / 63
        quantised = self.constant(np.round(matrix / scale).astype(np.int8))
        zero = self.constant(np.zeros(len(scale), np.int8))
        return self.node("DynamicQuantizeMatMul", [x, quantised, self.constant(scale), zero, bias])

    def normalise(self, x: str, name: str, skip: str | None = None) -> str:
        affine = [self.constant(self._weight(f"{name}.LayerNorm.{part}")) for part in ("weight", "bias")]
        if skip is None:
            return self.node("LayerNormalization", [x, *affine], "", epsilon=self._epsilon)
        return self.node("SkipLayerNormalization", [x, skip, *affine], epsilon=self._epsilon)


def assemble(config: dict[str, Any], weight: Weights, precision: Precision) -> ModelProto:
    """`tokens` (batch, length, width) and `lengths` (batch) in, the last hidden state out."""
    graph = _Builder(weight, config["layer_norm_eps"], precision)
    x = graph.normalise("tokens", "embeddings")
    for index in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{index}"
        qkv = [graph.linear(x, f"{layer}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = graph.node("MultiHeadAttention", [*qkv, "", "lengths"], num_heads=config["num_attention_heads"])
        x = graph.normalise(graph.linear(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output", x)
        widened = graph.node("Gelu", [graph.linear(x, f"{layer}.intermediate.dense")])
        x = graph.normalise(graph.linear(widened, f"{layer}.output.dense"), f"{layer}.output", x)
    shape = ["batch", "length", config["hidden_size"]]
    inputs = [
        helper.make_tensor_value_info("tokens", TensorProto.FLOAT, shape),
        helper.make_tensor_value_info("lengths", TensorProto.INT32, ["batch"]),
    ]
    outputs = [helper.make_tensor_value_info(x, TensorProto.FLOAT, shape)]
    return helper.make_model(
        helper.make_graph(graph.nodes, "encoder", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
        ir_version=8,
    )
