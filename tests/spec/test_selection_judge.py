"""The judge of selections against brute force over every order of tied scores."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import reference

# Every IoU among these is far from 1/2, or exactly 1/2 with a power-of-two union.
BOXES = [(0, 0, 8, 4), (0, 0, 8, 2), (2, 0, 10, 4), (4, 0, 12, 4), (20, 0, 24, 4)]
anchors = st.tuples(st.sampled_from(BOXES), st.sampled_from([1, 0.75, 0.75]), st.integers(0, 1))


def is_legal(*call, **conventions):
    try:
        detspec.assert_correct(*call, like="torchvision", conventions=conventions)
    except AssertionError:
        return False
    return True


@given(
    st.lists(anchors, min_size=1, max_size=4, unique_by=lambda anchor: (anchor[0], anchor[2])),
    st.sampled_from(["after", "before", "per_class"]),
    st.integers(1, 3),
)
def test_exactly_the_outputs_of_some_tie_order_are_legal(scene, top_k, cap):
    boxes = np.array([box for box, _, _ in scene], np.float32)
    scores = np.array([np.eye(2)[label] * score for _, score, label in scene], np.float32)
    rows = [(*box, score, label) for box, score, label in scene]
    possible = set()
    for order in map(list, itertools.permutations(range(len(scene)))):
        selection = reference.Selection(top_k=top_k)
        (found,) = reference.postprocess(
            [boxes[order]], [scores[order]], 0.5, 0.5, cap, selection=selection
        )
        possible.add(
            frozenset((*box, score, label) for box, score, label in zip(*found, strict=True))
        )
    call = boxes[None], scores[None], 0.5, 0.5, cap
    for count in range(len(rows) + 1):
        for output in itertools.combinations(rows, count):
            table = np.array(output, np.float32).reshape(1, -1, 6)
            legal = is_legal("postprocess", call, table, top_k=top_k, output_order="unspecified")
            assert legal == (frozenset(output) in possible), output
