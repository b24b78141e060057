"""faster-coco-eval's evaluator, which has the interface of pycocotools."""

from typing import Any

from detspec.libraries.pycocotools.precision import COCO_CONVENTIONS, coco_adapters


def interface() -> Any:
    from faster_coco_eval import COCO, COCOeval_faster, mask

    return COCO, COCOeval_faster, mask.encode


ADAPTERS = coco_adapters("faster_coco_eval.COCOeval_faster", interface)
CONVENTIONS = COCO_CONVENTIONS
