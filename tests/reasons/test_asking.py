"""The same questions on the command line."""

import json
import pickle
from pathlib import Path

import pytest
from sklearn.tree import DecisionTreeClassifier

import rulelens
from tests.reasons.loans import loans


@pytest.fixture
def asked(command):
    table = loans()[["income", "age"]]
    model = DecisionTreeClassifier().fit(table, (table.income >= 50_000) & (table.age >= 30))
    Path("model.pkl").write_bytes(pickle.dumps(model))
    rulelens.extract(model, table, max_rules=2, class_names=["no", "yes"]).save("rules.json")
    table.sort_values(["income", "age"], ascending=[True, False]).to_csv("rows.csv", index=False)
    known = "rules.json", "rows.csv", "--model", "model.pkl", "--trust"
    return lambda name, *more: command(name, *known, *more).out


def test_explain_says_what_would_have_to_differ(asked):
    found = json.loads(asked("explain", "--json"))
    assert found["anchor"]["columns"] == ["income"]
    assert found["counterfactual"]["changes"] == {"income": 50_000}
    assert "None found" in asked("explain", "--only-down", "income")


def test_a_belief_and_a_file_of_rules_are_held_against_the_model(asked):
    assert "Not always" in asked("test", "IF income >= 50000 THEN yes")
    Path("own.csv").write_text("Text;Class\nincome >= 50000 AND age >= 30;yes\n")
    assert (
        json.loads(asked("test", "own.csv", "--json", "-o", "own.json"))["scores"]["fidelity"] == 1
    )
    assert rulelens.load("own.json").size == 2
