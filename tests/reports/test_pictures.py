"""What is drawn for a counterexample."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from detspec import spec
from detspec.encoding import map_arrays
from detspec.reports.html import html_page
from detspec.reports.pictures import figures, svg_file
from detspec.spec.core.dtypes import FLOAT32
from tests.reports.samples import finding_of, result_with, two_boxes


def having(panel, *classes):
    return [e for e in panel.root if set(classes) <= set(e.get("class").split())]


def texts(panel, *classes):
    return [element.text for element in having(panel, *classes)]


def outline(rect):
    return np.array([float(rect.get(name)) for name in ("x", "y", "width", "height")])


def test_kept_boxes_are_drawn_against_the_expected_ones_to_scale():
    expected, actual = figures(two_boxes())[0].panels
    assert (expected.caption, actual.caption) == ("Expected: keeps #0, #1", "Actual: keeps #0")
    assert texts(expected, "label", "kept") == ["#0 score 1", "#1 score 0.5"]
    assert texts(actual, "label", "dropped", "wrong") == ["#1 score 0.5"]
    first, second = map(outline, having(actual, "box"))
    unit = first[2] / 2
    assert (second - [*first[:2], 0, 0]) / unit == pytest.approx([3, 1, 2, 3], abs=0.01)


def test_twins_hide_neither_each_other_nor_their_labels():
    case = {"boxes": [[0, 0, 1, 1]] * 3, "scores": [3, 2, 1], "iou_threshold": 0.5}
    panel = figures(finding_of("nms", case, [0, 1], [0]))[0].panels[1]
    assert len({box.get("width") for box in having(panel, "box")}) == 3
    assert np.diff(sorted(float(label.get("y")) for label in having(panel, "label"))).min() >= 10


def test_a_decayed_score_is_shown_beside_the_first():
    case = {"boxes": [[0, 0, 1, 1]] * 2, "scores": [1, 0.5], "sigma": 0.5, "score_threshold": 0}
    answers = ([0, 1], np.array([1, 0.5])), ([0, 1], np.array([1, 0.125]))
    expected, _ = figures(finding_of("soft_nms", case, *answers))[0].panels
    assert texts(expected, "label", "wrong") == ["#1 score 0.5 → 0.125"]


def test_detections_are_drawn_for_the_image_that_differs():
    case = {"boxes": [[[0, 0, 1, 1]], [[2, 2, 4, 4]]], "scores": [[[0.75, 0]], [[0, 0.5]]]}
    case |= {"score_threshold": 0.25, "iou_threshold": 0.5, "max_detections": 5}
    right = [np.array([[0, 0, 1, 1, 0.75, 0]]), np.array([[2, 2, 4, 4, 0.5, 1]])]
    figure = figures(finding_of("postprocess", case, [right[0], np.zeros((0, 6))], right))[0]
    assert figure.title == "Detections in image 1"
    labels = [texts(panel, "label") for panel in figure.panels]
    assert labels == [["#0 score 0.5 class 1"], ["score 0.5 class 1"], ["no boxes"]]
    assert having(figure.panels[1], "box", "wrong")


def test_objects_and_predictions_are_drawn_by_image_with_their_curve():
    box = {"boxes": np.array([[0, 0, 1, 1]]), "labels": np.array([2])}
    predictions = [box | {"scores": np.array([score])} for score in (0.5, 1)]
    targets = [box, {name: array[:0] for name, array in box.items()}]
    case = spec.operation("average_precision").case_from([predictions, targets, 0.5], FLOAT32)
    curves = {"Precision against recall": [(0, 0), (1, 0.5)]}
    finding = finding_of("average_precision", case, np.array(1.0), np.array(0.5), curves=curves)
    scene, curve, answer = figures(finding)
    assert [len(having(panel, "box")) for panel in scene.panels] == [2, 1]
    assert texts(scene.panels[0], "label", "series1") == ["object class 2"]
    assert [dot[0].text for dot in having(curve.panels[0], "dot")] == ["0, 0", "1, 0.5"]
    assert [texts(panel, "value") for panel in answer.panels] == [["0.5"], ["1"]]


def test_a_feature_map_is_shown_around_its_error_with_digits_that_tell():
    right = np.ones((1, 2, 40, 40))
    wrong = right + 1e-9
    wrong[0, 1, 30, 20] = 1.00001
    case = {"input": np.ones((1, 2, 1, 1)), "size": (40, 40)}
    figure = figures(finding_of("upsample_nearest", case, wrong, right))[-1]
    assert figure.title == "Output[0, 1]"
    assert len(having(figure.panels[1], "cell", "wrong")) == 1
    assert "1.00001" in texts(figure.panels[1], "value")
    assert "30" in texts(figure.panels[1], "tick", "end")


def test_a_lone_pixel_shows_in_a_large_mask():
    masks = np.zeros((1, 480, 480))
    masks[0, 475, 3] = 1
    finding = finding_of("mask_iou", {"masks1": masks, "masks2": masks}, np.zeros((1, 1)))
    assert [path.get("d") for path in having(figures(finding)[0].panels[0], "shade1")] == [
        "M0 47H1v1H0z"
    ]


def test_an_assignment_is_marked_in_its_matrix():
    finding = finding_of(
        "assignment", {"cost": [[1, 2], [3, 9]]}, [[0, 1], [0, 1]], [[0, 1], [1, 0]]
    )
    chosen = [
        ["wrong" in cell.get("class") for cell in having(panel, "cell")]
        for panel in figures(finding)[0].panels
    ]
    assert chosen == [[False, True, True, False], [True, False, False, True]]


def test_large_inputs_stay_light():
    random = np.random.default_rng(0)
    corners = random.uniform(0, 1000, (4_000, 2))
    case = {"boxes": np.hstack([corners, corners + 9]), "scores": corners[:, 0], "iou_threshold": 0}
    crowd = finding_of("nms", case, [*range(3_000), 3_999], [*range(3_000)])
    noise = random.integers(0, 2, (6, 512, 512))
    masks = finding_of("mask_iou", {"masks1": noise, "masks2": noise}, np.eye(6), np.ones((6, 6)))
    assert len(html_page([result_with(crowd, masks)], 0)) < 300_000
    assert having(figures(crowd)[0].panels[1], "box", "wrong")


@pytest.mark.parametrize("actual", [[], [-1, 7, 0, 0], [10**30]])
def test_indices_of_no_box_are_told_in_the_caption(actual):
    caption = figures(two_boxes(actual))[0].panels[1].caption
    assert caption == f"Actual: keeps {', '.join(f'#{index}' for index in actual) or 'nothing'}"


@pytest.mark.parametrize("record", spec.operations().values(), ids=lambda record: record.name)
def test_every_operation_is_drawn_whatever_numbers_the_subject_returns(record):
    space = record.space()
    case = record.settle(next(iter(record.probes(space))), space.dtype)
    usual = {axis.name: next(iter(axis.values)) for axis in record.axes}
    right = record.returns.read(record.answer(case, usual), **record.returns.options(case))
    finding = finding_of(record.name, case, None, right)
    drawn = [panel for figure in figures(finding) for panel in figure.panels]  # as after a crash
    for junk in ([np.nan], [np.inf, -np.inf], [1e308, -1e308, 5e-324], [-7]):
        wrong = map_arrays(lambda array, junk=junk: np.resize(junk, array.shape), right)
        drawn += [
            p for figure in figures(replace(finding, actual_value=wrong)) for p in figure.panels
        ]
    assert drawn or not any(np.ndim(part.value) > 1 for part in finding.parts)
    numbers = [v for p in drawn for e in p.root for k, v in e.items() if k != "class"]
    assert not any("nan" in value or "inf" in value for value in numbers)


def test_a_picture_can_be_a_file_of_its_own():
    root = ElementTree.fromstring(svg_file(two_boxes()))
    assert root.tag == "{http://www.w3.org/2000/svg}svg"
    assert "prefers-color-scheme" in root.find("{*}style").text
    assert len([e for e in root.iter() if e.get("class", "").startswith("box")]) == 4
