"""Run the real DETR on a photograph, and have the library's post-processing of it judged.

    python examples/real_detr.py [PHOTOGRAPH]

It downloads facebook/detr-resnet-50 (about 170 MB) from Hugging Face, and needs the `examples`
extra. The default photograph is scikit-image's "Chelsea the cat" (CC0, Stefan van der Walt).
"""

import sys
from types import SimpleNamespace

import torch
from PIL import Image
from skimage import data
from transformers import AutoImageProcessor, AutoModelForObjectDetection

import detspec

MODEL = "facebook/detr-resnet-50"


def main() -> int:
    image = Image.open(sys.argv[1]).convert("RGB") if sys.argv[1:] else Image.fromarray(data.cat())
    processor = AutoImageProcessor.from_pretrained(MODEL)
    model = AutoModelForObjectDetection.from_pretrained(MODEL).eval()
    with torch.no_grad():
        raw = model(**processor(images=image, return_tensors="pt"))
    sizes = torch.tensor([[image.height, image.width]])

    def postprocess(logits, boxes, score_threshold, image_sizes):
        outputs = SimpleNamespace(logits=logits, pred_boxes=boxes)
        return processor.post_process_object_detection(outputs, score_threshold, image_sizes)

    (found,) = postprocess(raw.logits, raw.pred_boxes, 0.9, sizes)
    for score, label, box in zip(found["scores"], found["labels"], found["boxes"], strict=True):
        print(f"{model.config.id2label[int(label)]} {score:.3f} at {box.round().int().tolist()}")

    # The low thresholds bring the queries that found nothing before the judge.
    cases = [(raw.logits, raw.pred_boxes, threshold, sizes) for threshold in (0.9, 0.5, 1e-2, 1e-5)]
    result = detspec.verify(
        "detr_postprocess", postprocess, arrays="torch", like="transformers", cases=cases
    )
    print(result)
    return int(result.status != "pass")


if __name__ == "__main__":
    sys.exit(main())
