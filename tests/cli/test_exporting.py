import numpy as np
import pytest
import torch
import typer
from typer.testing import CliRunner

import rulelens
from rulelens.cli.exporting import export
from rulelens.cli.groups import expanded
from rulelens.errors import OptionError
from tests.rules.exports.engines import in_python, in_sqlite

FAR_FROM_THE_BORDER = {"id": [7, 8], "a": [-0.9, 0.9], "b": [0.0, 0.0]}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Rules for a network that says "high" where a > 0."""
    network = torch.nn.Sequential(torch.nn.Identity(), torch.nn.Linear(2, 1, bias=False))
    network[1].weight.data = torch.tensor([[5.0, 0.0]])
    x = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    folder = tmp_path_factory.mktemp("rules")
    for cut in ("input", "1"):
        names = {"class_names": ["low", "high"], "feature_names": ["a", "b"]}
        rulelens.extract(network, x, cut=cut, **names).save(folder / f"{cut}.json")
    return folder / "input.json"


def run(*arguments):
    app = typer.Typer()
    app.command()(expanded(export))
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_prints_sql_for_a_table(saved):
    result = run(saved, "--format", "sql", "--table", "new rows", "--keep", "id")
    found = in_sqlite(result.stdout, FAR_FROM_THE_BORDER, "new rows")
    assert found == [(7, "low", "agree"), (8, "high", "agree")]
    assert result.stderr == ""


def test_takes_the_format_from_the_file_name(saved, tmp_path):
    result = run(saved, "-o", tmp_path / "rules.py")
    found = in_python((tmp_path / "rules.py").read_text(), FAR_FROM_THE_BORDER)
    assert found == [("low", "agree"), ("high", "agree")]
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("format", "start"),
    [("csv", '"rule","class"'), ("markdown", "| rule | class"), ("dimlpfidex", '{\n "positive')],
)
def test_prints_the_other_formats(saved, format, start):
    assert run(saved, "-f", format).stdout.startswith(start)


def test_replaces_a_file_only_when_asked(saved, tmp_path):
    target = tmp_path / "rules.sql"
    target.write_text("mine")
    with pytest.raises(OptionError, match="--overwrite"):
        run(saved, "-o", target)
    assert target.read_text() == "mine"
    run(saved, "-o", target, "--overwrite")
    assert target.read_text().startswith("SELECT")


def test_says_when_the_rules_need_hidden_features(saved):
    assert "features before layer '1'" in run(saved.with_name("1.json"), "-f", "sql").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((), "Choose a --format: sql, python"), (("-f", "csv", "--table", "t"), "--table is for")],
)
def test_refuses_options_that_do_not_fit(saved, arguments, message):
    with pytest.raises(OptionError, match=message):
        run(saved, *arguments)
