import ast

import numpy as np
import pandas as pd
import pytest

from tests.rules.exports.engines import imported, in_python
from tests.rules.exports.loans import APPLICANTS, DECIDED, LOANS, one_rule


@pytest.fixture(scope="module")
def predict():
    return imported(LOANS.to_python())["predict"]


def test_gives_the_class_and_the_case():
    assert in_python(LOANS.to_python(), APPLICANTS) == DECIDED


def test_imports_nothing_and_says_each_rule_in_words():
    source = LOANS.to_python()
    nodes = ast.walk(ast.parse(source))
    assert not [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert "# Rule 0: IF age >= 30 AND status is married THEN grant\n" in source


def test_takes_the_rows_of_a_data_frame_with_its_own_missing_value(predict):
    frame = pd.DataFrame(APPLICANTS).convert_dtypes()
    assert frame.apply(predict, axis=1).tolist() == [name for name, _ in DECIDED]


def test_takes_a_row_by_position_and_numbers_as_text(predict):
    assert predict([np.float32(31), "married", 5]) == "grant"
    assert predict(["27", "married", ""]) == "refuse"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"age": 30, "status": "single"}, "no column 'income'"),
        ({"age": "old", "status": "single", "income": 1}, "'age' must hold a number, not 'old'"),
        ([30, "single"], "needs 3 values, but this one has 2"),
    ],
)
def test_names_what_is_wrong_with_a_row(predict, row, message):
    with pytest.raises(ValueError, match=message):
        predict(row)


@pytest.mark.parametrize("name", ["x\n]; ran = [", "x\r]; ran = [", "'''\"\"\"", "x\0", "x\\"])
def test_a_name_cannot_become_code(name):
    program = imported(one_rule(name, class_name=name).to_python())
    assert "ran" not in program
    assert program["decide"]({name: 1}) == (name, "agree")
