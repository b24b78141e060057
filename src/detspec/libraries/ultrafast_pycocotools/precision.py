"""ultrafast-pycocotools' evaluator, which has the interface of pycocotools."""

from typing import Any

from detspec.libraries.pycocotools.precision import COCO_CONVENTIONS, coco_adapters


def interface() -> Any:
    from ultrafast_pycocotools import COCO, COCOeval, mask

    return COCO, COCOeval, mask.encode


ADAPTERS = coco_adapters("ultrafast_pycocotools.COCOeval", interface)
CONVENTIONS = COCO_CONVENTIONS
