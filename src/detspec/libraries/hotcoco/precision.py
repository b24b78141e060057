"""hotcoco's evaluator, which has the interface of pycocotools."""

from typing import Any

from detspec.libraries.pycocotools.precision import COCO_CONVENTIONS, coco_adapters


def interface() -> Any:
    from hotcoco import COCO, COCOeval, mask

    return COCO, COCOeval, mask.encode


ADAPTERS = coco_adapters("hotcoco.COCOeval", interface)
CONVENTIONS = COCO_CONVENTIONS
