import pandas as pd
import pytest

from rulelens.data.tables.columns import find_column
from rulelens.errors import DataError

FRAME = pd.DataFrame(columns=[" Annual  Income", "age", "Age", 3])


@pytest.mark.parametrize(
    ("name", "found"), [("annual income ", " Annual  Income"), ("Age", "Age"), ("3", 3)]
)
def test_finds_a_column_however_it_is_spelled(name, found):
    assert find_column(FRAME, name) == found


@pytest.mark.parametrize(
    ("name", "message"),
    [("AGE", "Several columns could be 'AGE': 'age', 'Age'"), ("id", "no column 'id'. It has ' A")],
)
def test_says_when_there_is_none_or_several(name, message):
    with pytest.raises(DataError, match=message):
        find_column(FRAME, name)
