"""What a model file says about its inputs and outputs, and about the values built into it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detspec.spec.core.errors import UsageError

NMS, ROI_ALIGN = "NonMaxSuppression", "RoiAlign"
CAP = "max_output_boxes_per_class"

_SLOTS = {
    NMS: ("boxes", "scores", CAP, "iou_threshold", "score_threshold"),
    ROI_ALIGN: ("features", "rois", "batch_indices"),
}
_KEEPING_VALUES = {"Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Transpose"}


@dataclass(frozen=True)
class Port:
    name: str
    dtype: str
    shape: tuple[int | None, ...] | None
    """None for a size, or a whole shape, that is left open."""


class Graph:
    def __init__(self, path: str) -> None:
        try:
            import onnx
        except ImportError:
            raise UsageError("A model needs: pip install 'detspec[onnx]'") from None
        self._onnx = onnx
        try:
            graph = onnx.load(path, load_external_data=False).graph
            self._stored = {tensor.name: tensor for tensor in graph.initializer}
            self.inputs = [self._port(one) for one in graph.input if one.name not in self._stored]
            self.outputs = [self._port(one) for one in graph.output]
        except Exception as error:  # protobuf has its own
            raise UsageError(f"Cannot read {path} as an ONNX model of tensors: {error}") from None
        if not self.inputs or not self.outputs:
            raise UsageError(f"{path} is not an ONNX model with inputs and outputs.")
        self._makers = {name: node for node in graph.node for name in node.output}
        self._nodes = [node for node in graph.node if node.op_type in _SLOTS]

    def _port(self, value: Any) -> Port:
        tensor = value.type.tensor_type
        dtype = self._onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
        shape = tuple(size.dim_value if size.dim_value > 0 else None for size in tensor.shape.dim)
        return Port(value.name, dtype, shape if tensor.HasField("shape") else None)

    def roles(self) -> dict[str, str]:
        """Inputs that go unchanged into NMS or RoIAlign, each with its name there."""
        names = {port.name for port in self.inputs}
        slots = (slot for node in self._nodes for slot in self._slots(node).items())
        return {source: role for role, source in slots if source in names}

    def gives_selected_indices(self) -> bool:
        """Whether the output is rows of image, class and box."""
        first = self.outputs[0]
        maker = self._makers.get(first.name)
        return first.shape == (None, 3) or (maker is not None and maker.op_type == NMS)

    def built_in(self) -> dict[str, Any]:
        """The settings on which all NMS and RoIAlign nodes agree, by our names for them."""
        found: dict[str, set[Any]] = {}
        for node in self._nodes:
            for name, value in self._settings(node).items():
                found.setdefault(name, set()).add(value)
        agreed = {name: values.pop() for name, values in found.items() if len(values) == 1}
        return {name: value for name, value in agreed.items() if value is not None}

    def _settings(self, node: Any) -> dict[str, Any]:
        given = {one.name: self._onnx.helper.get_attribute_value(one) for one in node.attribute}
        if node.op_type == ROI_ALIGN:
            return {
                "output_size": (given.get("output_height", 1), given.get("output_width", 1)),
                "spatial_scale": _as_written(np.float32(given.get("spatial_scale", 1))),
                "sampling_ratio": given.get("sampling_ratio", 0),
                "mode": "max" if given.get("mode") == b"max" else None,
            }
        slots, roles = self._slots(node), self.roles()
        settings = {name: self._constant(slots.get(name)) for name in _SLOTS[NMS][2:]}
        if slots.get("scores") not in roles:
            settings["score_threshold"] = None  # another filter may come first
        return settings | {"centres": slots.get("boxes") in roles and given.get("center_point_box")}

    def _slots(self, node: Any) -> dict[str, str]:
        sources = map(self._source, node.input)
        return dict(zip(_SLOTS[node.op_type], sources, strict=False))

    def _source(self, name: str) -> str:
        for _ in self._makers:  # bounded, since a broken graph may have a cycle
            node = self._makers.get(name)
            if node is None or node.op_type not in _KEEPING_VALUES or not node.input:
                break
            name = node.input[0]
        return name

    def _constant(self, name: str | None) -> Any:
        value, node = self._stored.get(name), self._makers.get(name)
        if node is not None and node.op_type == "Constant" and node.attribute:
            value = self._onnx.helper.get_attribute_value(node.attribute[0])
        if isinstance(value, self._onnx.TensorProto):
            external = self._onnx.external_data_helper.uses_external_data(value)
            value = None if external else self._onnx.numpy_helper.to_array(value)
        return None if value is None or np.size(value) != 1 else _as_written(np.ravel(value)[0])


def _as_written(number: Any) -> Any:
    """0.45, and not the float32 nearest to it."""
    return float(str(number)) if number.dtype.kind == "f" else int(number)
