"""The files that the manual's commands name, and that a reader would bring."""

from pathlib import Path

from PIL import Image

from tests.evaluation import samples
from tests.toolchains import require_modules


def annotations(request):
    predictions, targets = samples.scene()
    truth, results = samples.coco_documents(predictions, targets)
    samples.with_polygons(truth["annotations"])
    for result, record in zip(results, truth["annotations"], strict=False):
        result["segmentation"] = record["segmentation"]
    written = samples.write_json(Path(), truth, results[: len(truth["annotations"])])
    written[0].rename("instances_val2017.json")

    names = [path.stem for path in samples.write_xml(Path("Annotations"), targets).iterdir()]
    samples.write_voc_results(Path("results"), predictions)
    for folder in ("ImageSets/Main", "labels", "images/val"):
        Path(folder).mkdir(parents=True)
    Path("ImageSets/Main/test.txt").write_text("\n".join(names))

    samples.write_text(Path("labels/val"), targets)
    samples.write_text(Path("predictions"), predictions)
    for name in names:
        Image.new("L", (samples.WIDTH, samples.HEIGHT)).save(f"images/val/{name}.jpg")

    samples.write_pngs(Path("true_pngs"), {"a": [[0, 1, 1]]})
    samples.write_pngs(Path("predicted_pngs"), {"a": [[0, 0, 1]]})
    for name in ("panoptic_val2017.json", "panoptic_results.json"):
        samples.write_panoptic(Path(name), [[5, 5, 6]], {5: 1, 6: 2})


def onnx_models(request):
    require_modules("onnx", "onnxruntime")
    import onnx

    graphs = {
        "nms": """(float[1, N, 4] b, float[1, 1, N] s, int64[1] cap, float[1] overlap)
            => (int64[K, 3] kept) { kept = NonMaxSuppression(b, s, cap, overlap) }""",
        "roi_align": """(float[B, C, H, W] X, float[K, 4] rois, int64[K] batch_indices)
            => (float[K, C, h, w] Y) { Y = RoiAlign(X, rois, batch_indices) }""",
    }
    for name, graph in graphs.items():
        header = '<ir_version: 8, opset_import: ["": 16]>'
        onnx.save(onnx.parser.parse_model(f"{header} {name} {graph}"), f"{name}.onnx")


def cpp_program(request):
    Path("nms").symlink_to(request.getfixturevalue("cpp_driver"))


def node_packages(request):
    request.getfixturevalue("node_driver")


def nothing(request):
    """The tier has it installed."""
