import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from detspec import reference
from detspec.strategies import arguments
from tests.support import smallest

EXAMPLE, ONES = [[[[1, 2], [3, 4]]]], [[[[1, 1], [1, 1]]]]

small = st.integers(1, 5)
paddings = st.integers(0, 3)


def integers(*shape):
    return arrays(np.int64, shape, elements=st.integers(-9, 9))


def originals(size, kernel, stride, padding):
    return [n for n in range(1, 40) if reference.conv_size(n, kernel, stride, padding) == size]


@pytest.mark.claim("TC-1")
def test_ones_at_stride_2_repeat_each_cell():
    blocks = [[[[1, 1, 2, 2], [1, 1, 2, 2], [3, 3, 4, 4], [3, 3, 4, 4]]]]
    assert reference.conv_transpose2d(EXAMPLE, ONES, stride=2) == blocks
    assert reference.upsample_nearest(EXAMPLE, 4) == blocks


@pytest.mark.claim("TC-2")
def test_stamps_add_at_stride_1():
    assert reference.conv_transpose2d(EXAMPLE, ONES) == [[[[1, 3, 2], [4, 10, 6], [3, 7, 4]]]]


@pytest.mark.claim("TC-2")
@given(kernel=small, inner=small)
def test_inner_cells_get_a_stamp_from_every_tap(kernel, inner):
    border = [*range(1, kernel)]
    counts = reference.overlap_counts(kernel - 1 + inner, kernel)
    assert counts == border + [kernel] * inner + border[::-1]


@pytest.mark.claim("TC-3")
@given(i=small, k=small, s=small, p=paddings)
def test_the_plain_size_formula_is_what_torch_gives(i, k, s, p):
    assert reference.conv_transpose_size(2, 2, 2) == 4
    assume(s * (i - 1) + k - 2 * p >= 1)
    output = torch.conv_transpose1d(torch.ones(1, i), torch.ones(1, 1, k), None, s, p)
    assert reference.conv_transpose_size(i, k, s, p) == s * (i - 1) + k - 2 * p == output.shape[1]


@pytest.mark.claim("TC-4")
def test_two_sides_become_one():
    assert originals(2, kernel=2, stride=2, padding=0) == [4, 5]
    assert originals(4, kernel=3, stride=2, padding=1) == [7, 8]


@pytest.mark.claim("TC-5")
@given(geometry=st.tuples(small, small, small, paddings))
def test_output_padding_picks_among_the_possible_originals(geometry):
    _, kernel, stride, padding = geometry
    least = reference.conv_transpose_size(*geometry)
    assume(least >= 1)
    assert originals(*geometry) == [*range(least, least + stride)]
    for n in originals(*geometry):
        assert least + reference.restoring_output_padding(n, kernel, stride, padding) == n


@pytest.mark.claim("TC-5")
def test_the_formula_can_fall_below_every_possible_original():
    def too_small(geometry):
        return reference.conv_transpose_size(*geometry) < min(originals(*geometry), default=-99)

    found = smallest(st.tuples(small, small, small, paddings), too_small)
    assert reference.conv_transpose_size(*found) < 1
    assert (reference.conv_transpose_size(1, 2, 2, 1), originals(1, 2, 2, 1)) == (0, [1])


@pytest.mark.claim("TC-6")
@given(call=arguments("conv_size", domain={"max_size": 7}), data=st.data())
def test_the_transposed_layer_is_the_transposed_matrix_and_the_backward_pass(call, data):
    size, side, stride, padding, dilation = call.values()
    reduced, extra = reference.conv_size(**call), reference.restoring_output_padding(**call)
    x, kernel, y = (data.draw(integers(1, 1, n, n)) for n in (size, side, reduced))
    forward = np.ravel(reference.conv2d(x, kernel, stride, padding, dilation))
    back = np.ravel(reference.conv_transpose2d(y, kernel, stride, padding, extra, dilation))
    matrix = np.array(reference.convolution_matrix(kernel[0, 0], size, stride, padding, dilation))
    matrix = matrix.astype(np.int64)
    assert forward.tolist() == (matrix @ x.ravel()).tolist()
    assert back.tolist() == (matrix.T @ y.ravel()).tolist()
    assert forward @ y.ravel() == x.ravel() @ back

    x, kernel, y = (torch.from_numpy(array).double() for array in (x, kernel, y))
    torch.conv2d(x.requires_grad_(), kernel, None, stride, padding, dilation).backward(y)
    assert x.grad.flatten().tolist() == back.tolist()


@pytest.mark.claim("TC-6")
def test_the_size_needs_output_padding_whose_cells_are_not_always_zero():
    def last_cell_is_stamped(geometry):
        layer = geometry[1:]
        reduced, extra = (
            reference.conv_size(*geometry),
            reference.restoring_output_padding(*geometry),
        )
        return (
            reduced > 0 and extra > 0 and reference.overlap_counts(reduced, *layer, extra)[-1] > 0
        )

    size, *layer = smallest(st.tuples(small, small, small, paddings), last_cell_is_stamped)
    assert reference.conv_transpose_size(reference.conv_size(size, *layer), *layer) < size
    assert size <= 2


@pytest.mark.claim("TC-7")
def test_four_ones_come_back_as_four_fours():
    assert reference.conv_transpose2d(reference.conv2d(ONES, ONES), ONES) == [[[[4, 4], [4, 4]]]]


@pytest.mark.claim("TC-8")
@given(kernel=st.integers(1, 8), stride=small)
def test_inner_counts_are_even_exactly_if_the_stride_divides_the_kernel(kernel, stride):
    inner = reference.overlap_counts(20, kernel, stride)[kernel:-kernel]
    assert set(inner) == {kernel // stride, -(-kernel // stride)}


@pytest.mark.claim("TC-8")
def test_kernel_3_at_stride_2_is_a_checkerboard():
    counts = reference.overlap_counts(4, 3, 2)
    assert counts == [1, 1, 2, 1, 2, 1, 2, 1, 1]
    stamped = reference.conv_transpose2d(np.ones((1, 1, 4, 4)), np.ones((1, 1, 3, 3)), stride=2)
    assert stamped == [[np.outer(counts, counts).tolist()]]


@pytest.mark.claim("TC-9")
def test_even_overlap_with_uneven_weights_is_a_checkerboard():
    def stamped(kernel):
        return reference.conv_transpose2d([[[[1, 1, 1]]]], [[[kernel]]], stride=2)[0][0][0]

    assert set(reference.overlap_counts(3, 2, 2)) == {1}
    kernel = smallest(st.tuples(paddings, paddings), lambda kernel: len(set(stamped(kernel))) > 1)
    assert stamped(kernel) == [0, 1, 0, 1, 0, 1]
    assert stamped([1, 0]) == [1, 0, 1, 0, 1, 0]


@pytest.mark.claim("TC-10")
@pytest.mark.parametrize("upsample", [reference.upsample_nearest, reference.upsample_bilinear])
@given(value=st.integers(-9, 9), size=st.integers(3, 6), kernel=integers(1, 1, 3, 3))
def test_a_constant_stays_constant_away_from_the_border(upsample, value, size, kernel):
    output = reference.conv2d(upsample(np.full((1, 1, 2, 2), value), size), kernel, padding=1)
    assert (np.array(output)[..., 1:-1, 1:-1] == value * kernel.sum()).all()


@pytest.mark.claim("TC-10")
def test_a_constant_does_not_stay_constant_at_the_border():
    def uneven(kernel):
        output = reference.conv2d(reference.upsample_nearest(ONES, 4), [[[kernel]]], padding=(0, 1))
        return len(set(np.ravel(output))) > 1

    assert smallest(st.tuples(paddings, paddings, paddings), uneven) == (0, 0, 1)


@pytest.mark.claim("TC-11")
def test_five_halvings_take_512_to_16():
    size = 512
    for _ in range(5):
        size = reference.conv_size(size, kernel=3, stride=2, padding=1)
    assert size == 16
