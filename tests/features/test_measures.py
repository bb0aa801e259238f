"""Descriptors of signals and volumes, against their plain definitions."""

import numpy as np
import pytest

from rulelens.features.measures.axes import Axes
from rulelens.features.measures.catalogue import catalogue
from rulelens.features.measures.measure import Measure
from rulelens.features.measures.measuring import Measurer
from rulelens.features.measures.telling import misplaced
from rulelens.rules.feature import Part

SIGNAL = Axes(("time", "channel"), (75, 2), rate=50)
VOLUME = Axes(("slice", "row", "column", "channel"), (4, 7, 9, 2))

PLAIN = {
    "level": lambda part, _: part.mean(),
    "peak": lambda part, _: part.max(),
    "trough": lambda part, _: part.min(),
    "spread": lambda part, _: part.std(),
    "share": lambda part, details: 100 * (part > details[0]).mean(),
    "trend": lambda part, _: np.polyfit(np.arange(len(part)), part, 1)[0] * (len(part) - 1),
    "peak time": lambda part, _: part.argmax() / 50,
    "trough time": lambda part, _: part.argmin() / 50,
}


@pytest.mark.parametrize("axes", [SIGNAL, VOLUME], ids=["signal", "volume"])
def test_each_descriptor_is_what_its_name_says(axes):
    x = np.random.default_rng(0).normal(1000, 1, (3, *axes.shape))
    measures = catalogue(axes, axes.view(x))
    values = Measurer(axes, measures)(axes.view(x))[1]
    for measure, value in zip(measures, values, strict=True):
        box = tuple(slice(*span) for span in measure.part.spans)
        part, other = (x[1][box][..., measure.part.channels[at]] for at in (0, -1))
        if measure.statistic in PLAIN:
            wanted = PLAIN[measure.statistic](part, measure.details)
        elif measure.statistic == "correlation":
            wanted = np.corrcoef(part, other)[0, 1]
        elif measure.statistic == "excess":
            wanted = part.mean() - other.mean()
        else:
            continue
        assert value == pytest.approx(wanted, rel=1e-5, abs=1e-6), measure
    assert len({measure.name(axes) for measure in measures}) == len(measures)
    # A saved page measures only its own few, and must find the same.
    few = Measurer(axes, measures[::37])(axes.view(x[1:2]))[0]
    np.testing.assert_allclose(few, values[::37], 1e-6)


def test_a_sine_has_its_root_mean_square_in_its_own_band_alone():
    axes, whole = Axes(("time",), (500,), rate=250), Part((0,), ((0, 500),))
    wave = 7 + 2 * np.sin(2 * np.pi * 50.3 * np.arange(500) / 250)
    bands = [Measure("power", whole, band) for band in [(45, 55), (10, 20)]]
    found = Measurer(axes, bands)(axes.view(wave[None]))[0]
    assert found == pytest.approx([2 / np.sqrt(2), 0], abs=0.01)


def test_a_time_is_named_only_on_a_channel_where_it_matters():
    x, classes = np.random.default_rng(0).normal(size=(200, 75, 2)), np.arange(200) % 2
    x[classes == 1, :, 0] *= 2
    x[classes == 1, 30:35, 1] += 2
    measures = catalogue(SIGNAL, SIGNAL.view(x))
    left_out = misplaced(SIGNAL, measures, Measurer(SIGNAL, measures)(SIGNAL.view(x)), classes)
    timed = (own for own, out in zip(measures, left_out, strict=True) if not out)
    assert {own.channel for own in timed if own.part.spans != SIGNAL.whole} == {1}
