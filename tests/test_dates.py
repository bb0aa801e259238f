"""Columns of dates and durations, in each of the types that tables hold them in."""

import numpy as np
import pandas as pd
import pytest

import rulelens
from rulelens import RulelensError
from rulelens.data.tables.codebook import Codebook
from rulelens.data.tables.columns import Columns

DAYS = pd.Series(pd.date_range("2023-01-01", "2024-12-31", freq="3D"))
TIMES = DAYS + pd.to_timedelta(np.arange(len(DAYS)) * 3607 % 86_400, unit="s")
TYPES = {
    "seconds": TIMES.astype("datetime64[s]"),
    "nanoseconds": (TIMES + pd.Timedelta(microseconds=17)).astype("datetime64[ns]"),
    "zone": TIMES.dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
    "offset": TIMES.dt.tz_localize("+05:30"),
    "dates": DAYS.dt.date,
    "datetimes": pd.Series(list(TIMES.dt.to_pydatetime()), dtype=object),
    "timestamps": TIMES.dt.tz_localize("UTC").astype(object),
    "arrow": TIMES.astype("timestamp[ms][pyarrow]"),
    "arrow dates": DAYS.astype("date32[pyarrow]"),
    "months": DAYS.dt.to_period("M"),
    "quarters": DAYS.dt.to_period("Q"),
    "weeks": DAYS.dt.to_period("W"),
    "text": DAYS.dt.strftime("%Y-%m-%d"),
    "text of months": DAYS.dt.strftime("%Y-%m").astype(object),
    "text with slashes": TIMES.dt.strftime("%Y/%m/%d %H:%M"),
    "text in UTC": TIMES.dt.strftime("%Y-%m-%dT%H:%M:%S.250Z"),
    "text with an offset": TIMES.dt.strftime("%Y-%m-%d %H:%M:%S+02:00"),
    "durations": TIMES - TIMES[0],
    "far dates": pd.Series(np.array(["0001-01-01", "1969-12-31", "9999-12-31"] * 3, "M8[s]")),
}


@pytest.mark.parametrize("name", TYPES)
def test_the_model_gets_dates_as_they_were_also_from_their_text(name):
    frame = pd.DataFrame({"when": TYPES[name].mask(TYPES[name].index == 5)})
    codebook = Codebook(Columns.of(frame))
    assert codebook.columns.clocks
    matrix = codebook.encode(frame)
    pd.testing.assert_frame_equal(codebook.decode(matrix), frame)
    assert type(codebook.decode(matrix).when[0]) is type(frame.when[0])
    texts = pd.DataFrame({"when": [str(cell) for cell in frame.when]})
    np.testing.assert_array_equal(codebook.encode(texts), matrix)


def test_a_blank_among_dates_as_text_is_a_gap_and_stays_blank():
    frame = pd.DataFrame({"when": ["1970-01-02", "", "1970-01-03"]})
    codebook = Codebook(Columns.of(frame))
    np.testing.assert_array_equal(codebook.encode(frame)[:, 0], [86_400, np.nan, 172_800])
    pd.testing.assert_frame_equal(codebook.decode(codebook.encode(frame)), frame)


@pytest.mark.parametrize(
    ("name", "limit", "words"),
    [
        ("seconds", "2024-01-01", "2024-01-01"),
        ("zone", pd.Timestamp("2024-04-01", tz="America/New_York"), "2024-04-01 00:00-04:00"),
        ("text", "2024-03-01", "2024-03-01"),
        ("durations", pd.Timedelta(days=100), "100 days"),
    ],
)
def test_rules_on_dates_have_round_thresholds(name, limit, words, tmp_path):
    def model(table):
        return np.where(table.when >= limit, "new", "old")

    frame = pd.DataFrame({"when": TYPES[name].mask(DAYS.index == 5)})
    rulelens.extract(model, frame).save(tmp_path / "rules.json")
    loaded = rulelens.load(tmp_path, model)
    assert f"IF when >= {words} THEN new" in str(loaded.rules)
    assert loaded.evaluate(frame).fidelity == 1


def test_later_dates_are_predicted_and_ambiguous_ones_refused():
    found = rulelens.extract(lambda table: table.when >= "2024-01-01", DAYS.to_frame("when"))
    later = pd.date_range("2031-01-01", periods=50)
    assert found.predict(pd.DataFrame({"when": later})).all()
    assert found.predict(pd.DataFrame({"when": later[[0] * 50]})).all()
    with pytest.raises(RulelensError, match="'when' must hold dates"):
        found.predict(pd.DataFrame({"when": ["01/02/2024"]}))
    with pytest.raises(RulelensError, match="'when' is in other units"):
        found.predict(pd.DataFrame({"when": pd.to_datetime(np.arange(50) + 45_000)}))
