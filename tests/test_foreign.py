import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from rulelens.errors import DataError, LimitError
from rulelens.runtime.foreign import reported_as, to_numpy

VALUES = np.array([[0, 1.5], [2, 0]], np.float32)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.tensor(VALUES, requires_grad=True),
        lambda: torch.tensor(VALUES).bfloat16(),
        lambda: list(torch.tensor(VALUES, requires_grad=True)),
        lambda: csr_array(VALUES),
    ],
)
def test_other_libraries_arrays_keep_their_values(make):
    np.testing.assert_array_equal(to_numpy(make()), VALUES, strict=True)


def test_only_a_copy_outlasts_a_change_in_place():
    tensor = torch.tensor(VALUES).T
    shared, copied = to_numpy(tensor), to_numpy(tensor, copy=True)
    tensor.zero_()
    assert not shared.any()
    assert copied.flags.c_contiguous
    np.testing.assert_array_equal(copied, VALUES.T)


def test_a_foreign_error_is_quoted_and_ours_passes():
    with pytest.raises(DataError, match=r"^Bad: why\. Do\.$"), reported_as(DataError, "Bad", "Do."):
        raise OSError("why\nmore")
    with pytest.raises(LimitError, match=r"^large$"), reported_as(DataError, "Bad"):
        raise LimitError("large")
