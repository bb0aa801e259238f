import re

import numpy as np
import pandas as pd
import pytest

import rulelens
from tests.rules.exports.engines import in_duckdb, in_python, in_sqlite
from tests.words.reviews import reviews


def tickets(count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"note": reviews(count, seed), "amount": rng.integers(0, 100, count)})
    return table.assign(note=table.note.mask(rng.random(count) < 0.05))


def model(table):
    assert list(table.columns) == ["note", "amount"]
    awful = table.note.fillna("").str.split().map(lambda words: "awful" in words)
    return np.where(awful & (table.amount >= 40), "urgent", "routine")


TRAIN, NEW = tickets(500, 0), tickets(200, 1)


@pytest.fixture(scope="module")
def found():
    return rulelens.describe(model, TRAIN, method="compact", size=4)


def test_words_stand_beside_the_other_columns(found):
    assert re.search('note (has|lacks) "awful"', str(found)) and re.search(
        "amount .=? 40", str(found)
    )
    assert found.rules.n_features == 3
    assert (np.take(found.class_names, found.predict(NEW)) == model(NEW)).all()


def test_they_are_saved_and_exported(found, tmp_path):
    found.save(tmp_path / "rules.json")
    alone, wanted = rulelens.load(tmp_path / "rules.json"), model(NEW).tolist()
    assert np.take(alone.class_names, alone.predict(NEW)).tolist() == wanted
    assert rulelens.load(tmp_path / "rules.json", model).evaluate(NEW).fidelity == 1
    columns = {"note": [own if own == own else None for own in NEW.note], "amount": [*NEW.amount]}
    assert [row[0] for row in in_python(alone.rules.to_python(), columns)] == wanted
    for engine in (in_sqlite, in_duckdb):
        query = alone.rules.to_sql(keep="id")
        rows = engine(query, columns | {"id": list(range(len(NEW)))})
        assert [row[1] for row in sorted(rows)] == wanted


def test_a_reason_and_a_change_speak_of_the_tables_own_columns(found):
    row = NEW[model(NEW) == "urgent"].iloc[[0]]
    assert set(found.explain(row).columns) == {"note", "amount"}
    other = found.counterfactual(row, fixed="amount")
    assert other.changes == {"note": " ".join(row.note.item().replace("awful", "").split())}
    assert set(found.counterfactual(row, fixed="note").changes) == {"amount"}


def test_an_audit_measures_the_text_and_each_word(found, tmp_path):
    audit = found.audit(NEW)
    assert audit.effects['note has "awful"'] == pytest.approx((NEW.amount >= 40).mean())
    assert audit.effects["note"] > 0.1
    found.report(tmp_path / "report.html", NEW, audit=audit)
