"""ONNX models as users have them: single operators, and graphs exported from torch."""

import numpy as np
import pytest

from detspec.targets import settings_of, subject_from
from tests.outside.support import QUICK, result_of, script_fails
from tests.toolchains import require_modules

pytestmark = pytest.mark.toolchain


@pytest.fixture(autouse=True)
def _runtime(tmp_path, monkeypatch):
    require_modules("onnx", "onnxruntime")
    monkeypatch.chdir(tmp_path)


def save(text, opset=16):
    import onnx

    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]>{text}'), "m.onnx"
    )


def verify(operation, *more):
    return result_of("verify", operation, "m.onnx", *more)


def nms(inputs, stored="", attributes=""):
    save(f"""nms ({inputs}) => (int64[K, 3] kept) {stored} {{
        kept = NonMaxSuppression {attributes} (b, s, cap, overlap, least)
    }}""")


def roi_align(attributes, opset):
    inputs = "float[B, C, H, W] X, float[K, 4] rois, int64[K] batch_indices"
    node = f"Y = RoiAlign <{attributes}> (X, rois, batch_indices)"
    save(f"pool ({inputs}) => (float[K, C, h, w] Y) {{ {node} }}", opset)


SMALL_MAPS = (*QUICK, *(f"--domain=max_{name}=6" for name in ("channels", "rows", "columns")))


def test_the_nms_operator_gets_its_inputs_by_their_roles():
    nms("float[1] least, float[B, C, N] s, float[B, N, 4] b, int64[1] cap, float[1] overlap")
    status, result = verify("nms", *QUICK, "--like", "torchvision")
    assert (status, result["runs"][0]["largest"]) == (0, {"boxes": 40})
    assert settings_of(subject_from(result["settings"])) == result["settings"]


def test_fixed_shapes_and_built_in_thresholds_are_respected():
    stored = "<int64[1] cap = {100}, float[1] overlap = {0.45}, float[1] least = {0.25}>"
    nms("float[1, 4, 4] b, float[1, 1, 4] s", stored)
    status, result = verify("nms", "--examples", "60")
    assert (status, result["settings"]["fixed"]) == (0, {"boxes": 4, "iou_threshold": 0.45})
    assert result["runs"][0]["cases"] >= 60


@pytest.mark.parametrize(("opset", "aligned"), [(10, False), (16, True)])
def test_roi_align_changes_its_convention_with_the_opset(opset, aligned):
    roi_align("output_height=2, output_width=3, spatial_scale=0.25, sampling_ratio=2", opset)
    status, result = verify("roi_align", *SMALL_MAPS)
    assert (status, result["conventions"]) == (0, {"aligned": aligned})


def test_roi_aligns_max_mode_weights_the_corners_before_it_takes_the_maximum():
    roi_align('mode="max", sampling_ratio=1', opset=10)
    status, result = verify("roi_align", *SMALL_MAPS)
    finding = result["findings"][0]
    assert (status, finding["rule"]) == (1, "roi_align.bin-is-the-largest-of-its-samples")
    assert script_fails(finding["script"])

    ones = {"features": np.ones((1, 1, 4, 4)), "rois": [[0, 0.5, 0.5, 2.5, 2.5]]}
    pooled = subject_from(result["settings"])(
        *map(np.float32, ones.values()), (1, 1), 1, 1, mode="max"
    )
    assert pooled.item() == 0.25


def test_two_fixed_sizes_that_share_a_domain_key_and_a_half_precision_input():
    save("""wrong (float16[2, 4] first, float16[3, 4] second) => (float16[2, 3] products) {
        turned = Transpose(second)
        products = MatMul(first, turned)
    }""")
    status, result = verify("box_iou", "--examples", "20")
    assert (status, result["runs"][0]["dtype"]) == (1, "float16")
    shapes = [array["shape"] for array in result["findings"][0]["input"].values()]
    assert shapes == [[2, 4], [3, 4]]


@pytest.mark.parametrize(("classes_apart", "status"), [(True, 0), (False, 1)])
@pytest.mark.filterwarnings("ignore")
def test_a_post_processor_exported_from_torch(classes_apart, status):
    import torch
    import torchvision

    class PostProcessor(torch.nn.Module):
        def forward(self, boxes, scores):
            best, labels = scores[0].max(dim=1)
            passing = best > 0.25
            boxes, best, labels = boxes[0][passing], best[passing], labels[passing]
            kept = torchvision.ops.nms(boxes, best, 0.5)
            if classes_apart:
                each = [(labels == label).nonzero()[:, 0] for label in range(3)]
                kept = torch.cat([i[torchvision.ops.nms(boxes[i], best[i], 0.5)] for i in each])
                kept = kept[best[kept].argsort(descending=True)]
            return boxes[kept[:5]], labels[kept[:5]], best[kept[:5]]

    example = torch.arange(32.0).reshape(1, 8, 4), torch.full((1, 8, 3), 0.5)
    torch.onnx.export(PostProcessor(), example, "m.onnx", dynamo=False)
    _, result = verify("postprocess")
    assert "--fixed score_threshold=VALUE --fixed max_detections=VALUE" in result["error"]
    fixed = "--fixed=score_threshold=0.25", "--fixed=max_detections=5"
    found, result = verify(
        "postprocess", *fixed, "--examples=60", "--convention=class_mode=per_class"
    )
    assert found == status, result
    assert result["runs"][0]["largest"] == {"images": 1, "boxes": 8, "classes": 3}


def test_padded_batches_are_cut_to_their_detections():
    from detspec.onnx_models.running import per_image

    rows = np.zeros((2, 3, 6), np.float32)
    rows[0, :2] = rows[1, :1] = 0, 0, 1, 1, 0.5, 0
    assert [len(image) for image in per_image({"output0": rows})] == [2, 1]
    parts = {"num_dets": np.array([[1], [0]]), "classes": rows[..., 5], "scores": rows[..., 4]}
    first, second = per_image(parts | {"boxes": rows[..., :4]})
    assert [part.tolist() for part in first] == [[[0, 0, 1, 1]], [0.5], [0]]
    assert len(second[0]) == 0


@pytest.mark.parametrize(
    ("inputs", "attributes", "message"),
    [
        ("float[1, N, 4] b, float[1, 80, N] s", "", "has the shape (1, 80, None)"),
        ("float[1, 4, 9] b, float[1, 1, 9] s", "", "do not give boxes the shape"),
        ("float[1, 9, 4] b, float[1, 1, 9] s", "", "at most 5 of its 9 boxes"),
        ("float[1, N, 4] b, float[1, 1, N] s", "<center_point_box=1>", "takes centres"),
        ("float[1, N, 4] b, float[1, 1, N] s, float x, float y", "", "its inputs are b, s, x, y"),
        ("double[1, N, 4] b, float[1, 1, N] s", "", "onnxruntime cannot load"),
    ],
)
def test_a_model_that_does_not_fit_gives_one_message(inputs, attributes, message):
    nms(inputs, "<int64[1] cap = {5}, float[1] overlap = {0.5}, float[1] least = {0}>", attributes)
    status, result = verify("nms")
    assert status == 2
    assert message in result["error"]


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs.github.com/spec/v1"])
def test_a_file_that_is_no_model_gives_one_message(content, tmp_path):
    (tmp_path / "m.onnx").write_bytes(content)
    assert "ONNX model" in verify("nms")[1]["error"]
