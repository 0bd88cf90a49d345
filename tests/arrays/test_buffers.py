import numpy as np
import pytest

from forebay.arrays.buffers import cut

DATA = np.frombuffer(b"abcdef", np.uint8)


def test_stretches_may_touch_or_be_empty():
    assert cut(DATA, np.array([0, 2, 6]), np.array([2, 4, 6])).to_pylist() == ["ab", "cd", ""]


@pytest.mark.parametrize(("starts", "ends"), [([3], [1]), ([0, 1], [2, 3]), ([-1], [1]), ([5], [7])])
def test_stretches_out_of_order_or_outside_the_data_are_refused(starts, ends):
    with pytest.raises(ValueError, match="out of order"):
        cut(DATA, np.array(starts), np.array(ends))
