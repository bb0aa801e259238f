import numpy as np
import pytest

import rulelens
from rulelens import Scaling
from tests import zoo

BYTES = np.random.default_rng(0).integers(256, size=(2, 4, 5, 3), dtype=np.uint8)


def through(scaling, batch):
    return scaling.for_model(scaling.own_units(batch))


def test_byte_images_go_to_the_unit_range_and_byte_tables_stay():
    np.testing.assert_allclose(through(Scaling(), BYTES), BYTES / 255, 1e-6)
    np.testing.assert_array_equal(through(Scaling(scale=1), BYTES), BYTES)
    np.testing.assert_array_equal(through(Scaling(), BYTES[:, 0, 0]), BYTES[:, 0, 0])


def test_channels_are_found_first_or_last():
    scaling = Scaling(mean=(0.1, 0.2, 0.3), std=(0.5,))
    wanted = (BYTES / 255 - [0.1, 0.2, 0.3]) / 0.5
    np.testing.assert_allclose(through(scaling, BYTES), wanted, atol=1e-6)
    first = through(scaling, BYTES.transpose(0, 3, 1, 2))
    np.testing.assert_allclose(first, wanted.transpose(0, 3, 1, 2), atol=1e-6)


def test_rules_keep_the_units_from_before_standardising():
    ages = np.arange(100.0)[:, None]
    found = rulelens.extract(zoo.linear([[-1], [1]]), ages, scaling=Scaling(mean=39.5, std=10))
    assert {c.threshold for rule in found.rules for c in rule.conditions} == {40}


@pytest.mark.parametrize("given", [{"std": 0}, {"scale": -1}, {"mean": np.nan}])
def test_impossible_values_are_refused(given):
    with pytest.raises(rulelens.RulelensError, match="above zero"):
        Scaling(**given)
