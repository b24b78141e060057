"""Bad arguments, NaN and infinity, and what the judges cannot see in one answer."""

from math import inf, nan

import pytest
import torch

from detspec import implementations as ours

BOX, PAIR, THREE = torch.tensor([[0.0, 0, 2, 2]]), torch.ones(2), torch.ones(3)


@pytest.mark.parametrize(
    ("argument", "function", "arguments"),
    [
        ("anchors", "encode_boxes", (BOX, BOX.repeat(2, 1))),
        ("anchors", "encode_boxes", (BOX, BOX.to("meta"))),
        ("weights", "encode_boxes", (BOX, BOX, (1, 1, 1))),
        ("offsets", "decode_boxes", (BOX[0], BOX)),
        ("weights", "decode_boxes", (BOX, BOX, (1, 0, 1, 1))),
        ("bbox_xform_clip", "decode_boxes", (BOX, BOX, (1, 1, 1, 1), nan)),
        ("image_size", "anchor_grid", ((0, 8), 8, PAIR, PAIR)),
        ("stride", "anchor_grid", ((8, 8), 0, PAIR, PAIR)),
        ("aspect_ratios", "anchor_grid", ((8, 8), 8, PAIR, BOX)),
        ("centre_offset", "anchor_grid", ((8, 8), 8, PAIR, PAIR, 4)),
        ("grid_size", "default_boxes", ((8, 8), (1, 2, 3), PAIR, PAIR)),
        ("scales", "default_boxes", ((8, 8), (1, 1), THREE, PAIR)),
        ("ious", "match_anchors", (PAIR, 0.7, 0.3)),
        ("high_threshold", "match_anchors", (BOX, 70, 30)),
        ("low_threshold", "match_anchors", (BOX, 0.3, 0.7)),
        ("batch_size_per_image", "sample_anchors", (PAIR, -1, 0.5)),
        ("positive_fraction", "sample_anchors", (PAIR, 4, 3)),
        ("labels", "hard_negatives", (PAIR, THREE)),
        ("neg_to_pos_ratio", "hard_negatives", (PAIR, PAIR, -1)),
        ("sizes", "cluster_anchors", (BOX, PAIR[None])),
        ("anchors", "cluster_anchors", (PAIR[None], torch.ones(0, 2))),
        ("rounds", "cluster_anchors", (PAIR[None], PAIR[None], 0)),
    ],
)
def test_an_error_names_the_argument(argument, function, arguments):
    with pytest.raises(ValueError, match=f"{argument} (must|is on)"):
        getattr(ours, function)(*arguments)


def finite_rows(tensor):
    return tensor.isfinite().all(dim=1).tolist()


def test_the_coder_keeps_a_bad_number_in_its_row(device):
    anchors = BOX.repeat(4, 1).to(device)
    rows = anchors.new_tensor([[0, 0, 1, 1], [nan, 0, 1, 1], [0, 0, inf, -inf], [inf, 0, 0, 0]])
    assert finite_rows(ours.encode_boxes(rows, anchors)) == [True, False, False, False]
    decoded = ours.decode_boxes(rows, anchors)
    assert finite_rows(decoded) == [True, False, True, False]
    assert decoded[2].tolist() == pytest.approx([1 - 62.5, 1, 1 + 62.5, 1])


def test_grids_keep_a_bad_number_in_its_shapes(device):
    good, bad = torch.tensor([[0.25, 0.5], [2, nan]], device=device)
    assert finite_rows(ours.anchor_grid(8, 8, good, bad)) == [True, True, False, False]
    assert finite_rows(ours.default_boxes(8, 1, good, bad)) == [True] * 4 + [False] * 2


def test_matching_reads_nan_as_no_overlap(device):
    ious = torch.tensor([[nan, 0.1, nan, 0], [nan, 0, 0.5, inf]], device=device)
    assert ours.match_anchors(ious, 0.7, 0.3).tolist() == [-1, 0, -2, 1]


def test_sampling_ignores_nan_and_mining_takes_it_first(device):
    values = torch.tensor([nan, 0, inf, 1], device=device)
    positives, negatives = ours.sample_anchors(values, 8, 0.5)
    assert (sorted(positives.tolist()), negatives.tolist()) == ([2, 3], [1])
    assert ours.hard_negatives(values, (values == 1).long(), 2).tolist() == [0, 2]


def test_clustering_keeps_a_bad_size_in_one_mean(device):
    sizes = torch.tensor([[nan, 8], [inf, 8], [8, 6]], device=device)
    nearest, anchors = ours.cluster_anchors(sizes, sizes.new_tensor([[1, 1], [8, 8], [99, 99]]))
    assert nearest.tolist() == [0, 0, 1]
    assert anchors[1:].tolist() == [[8, 6], [99, 99]]


def test_a_sample_follows_its_generator_and_can_hold_any_anchor(device):
    labels = torch.tensor([1] * 4 + [0] * 6, device=device)

    def sample(seed):
        generator = torch.Generator(device).manual_seed(seed)
        return torch.cat(ours.sample_anchors(labels, 4, 0.25, generator)).tolist()

    assert sample(0) == sample(0)
    assert {anchor for seed in range(60) for anchor in sample(seed)} == set(range(10))


@pytest.mark.parametrize("function", ["encode_boxes", "decode_boxes"])
def test_the_coder_has_gradients(function, device):
    rows = torch.tensor([[[0.5, 1, 2, 3]], [[1, 0, 4, 2]]], dtype=torch.float64, device=device)
    assert torch.autograd.gradcheck(getattr(ours, function), tuple(rows.requires_grad_()))
