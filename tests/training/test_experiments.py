from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

from experiments import baselines, running, text_paper
from experiments.__main__ import main
from experiments.page import PAGE, page
from experiments.published import PUBLISHED
from experiments.results import RECORDED, Results
from experiments.rows import Row, Table
from experiments.running import TABLES, Choice


def test_the_page_is_the_one_that_the_recorded_results_give():
    assert PAGE.read_text("utf-8") == page(Results(RECORDED)), "python -m experiments --page"


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_every_published_row_has_been_run(table):
    assert {row.name for row in table.rows} >= set(PUBLISHED.get(table.key, ()))
    assert all(Results(RECORDED).of(table.key, row.key) for row in table.rows)


def test_a_run_goes_on_where_it_was_interrupted(tmp_path, monkeypatch):
    calls = []

    def measure(lab, trial):
        calls.append(trial)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return {"test": trial / 10}

    monkeypatch.setattr(running, "TABLES", {"t": Table("t", "", [Row("row", measure, 4)])})
    lab = SimpleNamespace(results=Results(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        running.run(["t"], lab, Choice())
    running.run(["t"], lab, Choice())
    assert calls == [0, 1, 2, 2, 3]
    assert lab.results.values("t", "row", "test") == [0, 0.1, 0.2, 0.3]
    running.run(["t"], lab, Choice(trials=1, again=True))
    running.run(["t"], lab, Choice(again=True))
    assert calls[5:] == [0, 0]
    assert lab.results.values("t", "row", "test") == [0]


def test_quick_mode_fills_a_table_without_data(capsys, monkeypatch):
    monkeypatch.delenv("RULELENS_DATA", raising=False)
    main(["--quick", "image-1"])
    assert capsys.readouterr().out.count("| ours, dimlp | 1 of 10 |") == 3


def test_trees_that_share_their_tops_are_scikit_learns():
    # With one feature no two splits of different features can tie.
    rng = np.random.default_rng(0)
    x = rng.random((600, 1), np.float32)
    y = (rng.random(600) < np.sin(9 * x[:, 0]) ** 2).astype(int)
    training = np.arange(600) < 500
    for size, tree in baselines.trees(x, y, training, [1, 10, 25, 60]).items():
        plain = DecisionTreeClassifier(min_samples_leaf=size).fit(x[training], y[training])
        assert (tree.answers == plain.predict(x)).all()
        assert (len(tree.depths), max(tree.depths)) == (plain.get_n_leaves(), plain.get_depth())


def test_the_gram_matrix_is_that_of_the_raw_inputs():
    ids = np.array([[1, 0, 0], [2, 3, 1], [3, 2, 0], [1, 0, 2]])
    vectors = np.array([[0, 0], [1, 2], [-3, 4], [5, 6]], np.float32)
    raw = vectors[ids].reshape(4, 6)
    assert (baselines.gram_matrix(ids, vectors) == raw @ raw.T).all()


def test_the_pairwise_test_is_tukeys_against_the_svm_of_the_given_rank(monkeypatch):
    rng = np.random.default_rng(0)
    means = dict(zip(text_paper.SVMS, [1, 3, 2, 0, 0, 0], strict=True)) | {"rules": 2.3}
    groups = {name: rng.normal(mean, 0.2, 10) for name, mean in means.items()}
    monkeypatch.setattr(text_paper, "_accuracies", lambda lab: groups)
    found = text_paper.against_svm("rules", 1, None, 0)
    assert found["c"] == 0.05
    assert found["p"] == pytest.approx(stats.tukey_hsd(*groups.values()).pvalue[2, 6])
