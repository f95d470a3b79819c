"""The gesture network: dilated convolutions under a two-way LSTM. And its file, as ONNX."""

import io
import json
import warnings

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from surgiskill.skill.recognition.recogniser import ABOUT, STRIDE

_DILATIONS = (1, 2, 4, 8)
_DROPOUT = 0.2
_LEAST_PACKED = 2048  # weights


class Network(nn.Module):
    """From trial by input by step, to a logit for each gesture and one for there being any."""

    def __init__(self, inputs: int, gestures: int, width: int) -> None:
        super().__init__()

        def layer(before: int, size: int, **options: int) -> nn.Module:
            convolution = nn.Conv1d(before, width, size, bias=False, **options)  # type: ignore[arg-type]
            return nn.Sequential(convolution, nn.BatchNorm1d(width), nn.ReLU())

        self.stem = layer(inputs, STRIDE, stride=STRIDE)
        self.blocks = nn.ModuleList(layer(width, 3, padding=d, dilation=d) for d in _DILATIONS)
        self.memory = nn.LSTM(width, 2 * width // 3, batch_first=True, bidirectional=True)
        self.near = nn.Linear(width, gestures + 1)
        self.far = nn.Linear(2 * self.memory.hidden_size, gestures + 1)

    def forward(self, inputs: Tensor, dice: torch.Generator | None = None) -> Tensor:
        """The convolutions' own answer, and then the LSTM's. With `dice`, channels drop out."""

        def drop(values: Tensor) -> Tensor:
            if dice is None:
                return values
            draws = torch.rand(*values.shape[:2], 1, generator=dice, device=values.device)
            return values * ((draws > _DROPOUT) / (1 - _DROPOUT))

        seen = drop(self.stem(inputs))
        for block in self.blocks:
            seen = seen + drop(block(seen))
        remembered = drop(self.memory(seen.transpose(1, 2))[0].transpose(1, 2))
        return torch.stack([self.near(seen.transpose(1, 2)), self.far(remembered.transpose(1, 2))])


class _Committee(nn.Module):
    def __init__(self, members: list[Network]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, inputs: Tensor) -> Tensor:
        near, far = torch.stack([member(inputs) for member in self.members]).mean(0)
        return (near + 2 * far) / 3


def export_networks(members: list[Network], inputs: int) -> onnx.ModelProto:
    """One graph that averages the members, with weights of a byte each."""
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Committee(members).cpu().eval(),
            (torch.zeros(1, inputs, 64),),
            graph,  # type: ignore[arg-type]
            input_names=["inputs"],
            dynamic_axes={"inputs": {2: "steps"}},
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(graph.getvalue())
    for stored in list(model.graph.initializer):
        weights, name = numpy_helper.to_array(stored), stored.name
        if weights.size >= _LEAST_PACKED and weights.ndim > 1:
            step = np.abs(weights).max(axis=-1 if weights.shape[-1] > 3 else (1, 2), keepdims=True)
            step = step.clip(1e-12) / 127
            packed = (weights / step).round().astype(np.int8)
            stored.CopyFrom(numpy_helper.from_array(packed, f"{name}.bytes"))
            model.graph.initializer.append(numpy_helper.from_array(step, f"{name}.step"))
            for node in [
                helper.make_node("Mul", [f"{name}.whole", f"{name}.step"], [name]),
                helper.make_node("Cast", [stored.name], [f"{name}.whole"], to=stored.FLOAT),
            ]:
                model.graph.node.insert(0, node)
    return model


def write_model(model: onnx.ModelProto, about: dict) -> bytes:
    helper.set_model_props(model, {ABOUT: json.dumps(about)})
    return model.SerializeToString()
