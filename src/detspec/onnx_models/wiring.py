"""Which argument goes to which input of a model, and what the model leaves no choice about."""

import math
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from detspec.onnx_models.graph import CAP, Graph, Port
from detspec.spec.core.errors import UsageError
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import INDICES

# Inputs of ONNX's NMS that an operation may lack, with the values that switch them off.
_SWITCHED_OFF = {CAP: 2**31 - 1, "score_threshold": -math.inf}
# Each open size is tried as both. What comes out the same is fixed.
_TRIAL_SIZES = (24, 48)


class Wiring:
    """`fixed` is what the user says is built in. Raises UsageError."""

    def __init__(self, graph: Graph, record: Operation, fixed: Mapping[str, Any]) -> None:
        self._graph, self._record, self._built_in = graph, record, graph.built_in()
        space = record.space()
        case = record.settle(next(iter(record.probes(space))), space.dtype)
        self._example = record.arguments(case, space.dtype)
        self._per_image = "images" in record.returns.options(case)
        if self._built_in.get("centres"):
            self._refuse("its NMS takes centres and sizes (center_point_box=1), not corners")
        self.fixed = {k: v for k, v in self._built_in.items() if k in self._example} | dict(fixed)
        self._sources = self._match()
        self._axes = {port: self._extra_axes(port) for port in graph.inputs}
        self.fixed = self._fixed_sizes() | self.fixed

    def plan(self) -> dict[str, Any]:
        """For `run_model`, in plain values."""
        sources, returns = self._sources, "detections" if self._per_image else "arrays"
        if self._record.returns is INDICES:
            returns = "selected" if self._graph.gives_selected_indices() else "indices"
        arrays = [port for port in sources if self._array(port) is not None]
        return {
            "arguments": self._record.argument_names,
            "constants": {
                name: value
                for name, value in _SWITCHED_OFF.items()
                if name in sources.values() and name not in self._example
            },
            "feeds": {p.name: (sources[p], p.dtype, *self._axes[p]) for p in sources},
            "returns": returns,
            "batched": all(self._axes[port][0] == 1 for port in arrays),
        }

    def dtypes(self) -> list[str]:
        """That of the first argument, if the operation has it."""
        first = self._record.argument_names[0]
        found = (port.dtype for port, source in self._sources.items() if source == first)
        return [name for name in found if name in self._record.dtypes]

    def domain(self) -> dict[str, Any]:
        """Where a cap or a score filter that the operation lacks makes no difference."""
        domain: dict[str, Any] = {}
        if self._record.returns is not INDICES:
            return domain
        space, cap = self._record.space(), self._built_in.get(CAP) or math.inf
        if cap < (boxes := self.fixed.get("boxes", 0)):
            self._refuse(f"it keeps at most {cap} of its {boxes} boxes, but there is no cap")
        if cap < space["max_boxes"] and not boxes:
            domain["max_boxes"] = cap
        if (threshold := self._built_in.get("score_threshold", -math.inf)) >= space["min_score"]:
            domain["min_score"] = float(np.nextafter(np.float32(threshold), np.float32(np.inf)))
        return domain

    def _match(self) -> dict[Port, str]:
        """By name; then by what the input is to NMS or RoIAlign; then in order."""
        ports, roles, names = self._graph.inputs, self._graph.roles(), self._record.argument_names
        sources = {port: port.name.lower() for port in ports if port.name.lower() in names}

        def open_ports() -> list[Port]:
            return [port for port in ports if port not in sources]

        def open_names() -> list[str]:
            return [name for name in names if name not in {*sources.values(), *self.fixed}]

        for port in open_ports():
            role = roles.get(port.name)
            if role in open_names() or (role == "batch_indices" and "rois" in names):
                sources[port] = str(role)
        for port in open_ports():
            role = roles.get(port.name)
            if role in _SWITCHED_OFF and len(open_ports()) > len(open_names()):
                sources[port] = str(role)
        if len(open_ports()) != len(missing := open_names()):
            plain = {field.name for field in self._record.fields if field.plain}
            hint = " ".join(f"--fixed {name}=VALUE" for name in missing if name in plain)
            self._refuse(
                f"its inputs are {', '.join(port.name for port in ports)}"
                + (f". Name the values that are built into it: {hint}" if hint else "")
            )
        sources |= dict(zip(open_ports(), missing, strict=True))
        for port, source in sources.items():
            if isinstance(self._example.get(source), list | dict):
                self._refuse(f"{source} is not one array")
            if source == "rois" and (port.shape[-1:] == (4,) if port.shape else port.name in roles):
                sources[port] = "roi_corners"
        if "roi_corners" in sources.values() and "batch_indices" not in sources.values():
            self.fixed.setdefault("images", 1)
        return sources

    def _array(self, port: Port) -> Any:
        """An example of what the input gets, if that is an array."""
        source = self._sources[port]
        parts = {"roi_corners": np.zeros((1, 4)), "batch_indices": np.zeros(1)}
        value = (parts | self._example).get(source)
        return value if isinstance(value, np.ndarray) else None

    def _extra_axes(self, port: Port) -> tuple[int, int]:
        """Axes of length 1 to add before and after the argument's. Negative: to take away."""
        array = self._array(port)
        rank = np.ndim(self._example.get(self._sources[port], 0) if array is None else array)
        if port.shape is None:
            return 0, 0
        extra = len(port.shape) - rank
        if extra == 1 and rank and port.shape[0] != port.shape[-1] == 1:
            return 0, 1
        if set(port.shape[: max(extra, 0)]) - {1, None}:
            self._refuse(f"{port.name} has the shape {port.shape}, but gets {rank} dimensions")
        return extra, 0

    def _fixed_sizes(self) -> dict[str, int]:
        fixed: dict[str, int] = {}
        first, second = map(self._shapes, _TRIAL_SIZES)
        for field in (field for field in self._record.fields if not field.plain):
            sizes = zip(field.shape, first[field.name], second[field.name], strict=False)
            for name, size in ((name, size) for name, size, other in sizes if size == other):
                if size != (fixed.setdefault(name, size) if isinstance(name, str) else name):
                    self._refuse(f"its shapes do not give {field.name} the shape {field.shape}")
        if self._per_image and all(len(port.shape or ()) < 3 for port in self._graph.outputs):
            fixed.setdefault("images", 1)
        return fixed

    def _shapes(self, open_size: int) -> dict[str, tuple[int, ...]]:
        """The shape of each field, if each size that the model leaves open is `open_size`."""
        arguments = dict(self._example)
        for port, (before, after) in self._axes.items():
            source, array = self._sources[port], self._array(port)
            if array is None or source == "batch_indices":
                continue
            declared = (None,) * array.ndim if port.shape is None else port.shape
            kept = (1,) * -before + declared[max(before, 0) : len(declared) - after]
            shape = [size or open_size for size in kept]
            if source in ("rois", "roi_corners"):
                source, shape = "rois", [shape[0], 5]
            arguments[source] = np.broadcast_to(np.float32(0), shape)
        layout = self._record.layout
        try:
            fields = layout.unpack(**arguments) if layout else arguments
        except (ValueError, LookupError) as error:
            self._refuse(f"its shapes do not fit each other: {error}")
        return {name: np.shape(value) for name, value in fields.items()}

    def _refuse(self, why: str) -> NoReturn:
        raise UsageError(f"The model cannot be called as {self._record.signature}: {why}.")
