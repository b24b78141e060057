"""An evaluator for a validation loop, in one process or many."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from detspec.evaluation.outcome import Evaluation
from detspec.evaluation.protocols import protocol_named
from detspec.spec.core.errors import UsageError


class Evaluator:
    """Collects images with `update`, and scores them all with `compute`.

    | `protocol`       | An image is                        | Options                         |
    | "coco"           | a dict, as for `coco_eval`         | `iou_type`, `max_dets`          |
    | "voc07", "voc10" | the same, maybe with `difficult`   | `iou_threshold`, `pixel_offset` |
    | "semantic"       | a label map                        | `num_classes`, `ignore_index`   |
    | "panoptic"       | `segmentation` and `segments_info` | `things`, `stuffs`              |
    """

    def __init__(self, protocol: str = "coco", **options: Any) -> None:
        self._protocol = protocol_named(protocol, options)
        self.reset()

    def reset(self) -> None:
        """Forget every image."""
        self._named: dict[int | str, Any] = {}
        self._unnamed: list[Any] = []

    def update(
        self,
        predictions: Sequence[Any],
        targets: Sequence[Any],
        image_ids: Sequence[Any] | None = None,
    ) -> None:
        """Add a batch of images. A batch that is refused adds nothing.

        An image's id is an integer or a string, from `image_ids` or its target's `image_id`. An id
        that comes again counts once, with its first predictions.
        """
        if isinstance(predictions, dict) or isinstance(targets, dict):
            raise TypeError("predictions and targets must be lists of images: try [image]")
        if len(predictions) != len(targets):
            counts = f"{len(predictions)} and {len(targets)}"
            raise ValueError(f"predictions and targets must have as many images, not {counts}")
        if image_ids is not None and len(image_ids) != len(targets):
            raise ValueError(f"image_ids must have {len(targets)} ids, not {len(image_ids)}")
        images = []
        for index, target in enumerate(targets):
            record = self._protocol.read(predictions[index], target, index)
            if image_ids is not None:
                key = image_ids[index]
            else:
                key = target.get("image_id") if hasattr(target, "get") else None
            images.append((key if key is None or type(key) is int else _plain(key), record))
        self._add(images)

    def merge(self, *others: "Evaluator") -> Self:
        """Add the images of evaluators that have the same settings."""
        images: list[tuple[int | str | None, Any]] = []
        for other in others:
            if other._protocol != self._protocol:
                both = f"{self._protocol.settings} and {other._protocol.settings}"
                raise UsageError(f"Cannot merge evaluators with the settings {both}.")
            images += [*other._named.items(), *((None, record) for record in other._unnamed)]
        self._add(images)
        return self

    def compute(self, *, gather: bool = True, group: Any = None) -> Evaluation:
        """The figures of all images so far. The evaluator is left as it is.

        If `torch.distributed` is initialised, every rank of `group` must call this, and each gets
        the figures of all. `gather=False` scores this process's images alone.

        Of equal scores, the lower image id ranks first. Images without one follow as they came.
        """
        distributed = sys.modules.get("torch.distributed") if gather else None
        if distributed and distributed.is_available() and distributed.is_initialized():
            ranks: list[Any] = [None] * distributed.get_world_size(group)
            distributed.all_gather_object(ranks, self, group)
            everything = ranks[0].merge(*ranks[1:])
            evaluation: Evaluation = everything.compute(gather=False)
            if everything._unnamed and len(ranks) > 1:
                evaluation.notes.append("An image with no id counts for each rank that saw it.")
            return evaluation
        keys = sorted(self._named, key=lambda key: (isinstance(key, str), key))
        return self._protocol.score([*map(self._named.get, keys), *self._unnamed])

    def _add(self, images: Iterable[tuple[int | str | None, Any]]) -> None:
        named: dict[int | str, Any] = {}
        unnamed = []
        for key, record in images:
            if key is None:
                unnamed.append(record)
            elif key not in self._named and key not in named:
                named[key] = record
            else:
                first = self._named[key] if key in self._named else named[key]
                if not np.array_equal(self._protocol.truth(first), self._protocol.truth(record)):
                    raise ValueError(f"the image id {key!r} came twice, with different targets")
        self._named |= named
        self._unnamed += unnamed


def _plain(image_id: Any) -> int | str:
    """Tensors hash by identity, so they would never be seen to repeat."""
    try:
        value = image_id.item() if hasattr(image_id, "item") else image_id
    except (RuntimeError, ValueError):
        value = None
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, int | str):
        raise TypeError(f"an image id must be one integer or a string, not {image_id!r}")
    return value
