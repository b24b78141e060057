"""Splitting a search, and merging what its shards found."""

from dataclasses import replace

from detspec.results import Convention, Result, Run
from detspec.search import Budget
from detspec.shards import merged, shard_of
from tests.reports.samples import finding_of, result_with, two_boxes


def following(axis, *values):
    return result_with(runs=[Run("float32", conventions=[Convention(axis, values, "")])])


def test_shards_share_the_budget_and_have_seeds_of_their_own():
    budget = Budget(7, 1000, 60)
    assert shard_of(budget, 0, 1) == budget
    assert [shard_of(budget, n, 3) for n in range(3)] == [Budget(s, 334, 20) for s in (7, 8, 9)]


def test_each_cause_is_told_once_by_its_smallest_input():
    case = {"boxes": [[0, 0, 1, 1]] * 3, "scores": [1, 1, 1], "iou_threshold": 0.5}
    small = two_boxes(avoided_by={"min_coordinate": 0})
    large = replace(finding_of("nms", case, []), avoided_by={"min_coordinate": 0, "max_boxes": 2})
    other_cause = replace(large, avoided_by={"zero_area": False})
    other_rule = replace(large, rule="nms.terminates")
    shards = [result_with(large, other_cause), result_with(small), result_with(other_rule)]
    assert [*map(id, merged(shards).findings)] == [*map(id, (other_cause, small, other_rule))]


def test_a_known_finding_hides_no_new_one():
    assert merged([result_with(two_boxes(known="why")), result_with(two_boxes())]).status == "fail"


def test_what_the_shards_reached_adds_up():
    second = Run("float32", cases=2, largest={"boxes": 30}, reached=["a chain"])
    run = merged([result_with(), result_with(runs=[second])]).runs[0]
    assert (run.cases, run.largest, run.not_reached) == (42, {"boxes": 30}, [])
    assert run.reached == ["tied scores", "a chain"]


def test_a_lost_shard_is_an_error_beside_the_findings_of_the_others():
    result = merged([Result("nms", "mine.py:nms", error="Lost."), result_with(two_boxes())])
    assert (result.error, len(result.findings), len(result.runs)) == ("Lost.", 1, 1)


def test_conventions_must_fit_every_shard():
    narrowed = merged([following("iou_cmp", ">", ">="), following("iou_cmp", ">=")])
    assert (narrowed.status, narrowed.conventions) == ("pass", {"iou_cmp": ">="})
    widened = merged([following("tie", "lowest_index"), following("tie", "highest_index")])
    assert (widened.status, widened.conventions) == ("pass", {"tie": "unspecified"})
    assert "iou_cmp" in merged([following("iou_cmp", ">"), following("iou_cmp", ">=")]).error
