import numpy as np
import pandas as pd
import pytest
import torch

import rulelens
from rulelens.errors import DataError, OptionError
from rulelens.training.trainer import train


def test_vectors_are_learned_for_the_words_that_recur(reviews):
    texts, labels = reviews
    model = train([*texts, "A bad hapax."], [*labels, "neg"], epochs=12)
    assert model.predict(["A GOOD story, hapax!", "the plot is dull"]).tolist() == [1, 0]
    long = ["the " * 40 + word for word in ("good", "dull")]
    assert model.predict(long).tolist() == [1, 0]
    vocabulary = model.rulelens_defaults["vocabulary"]
    assert vocabulary[:3] == ["<pad>", "<unk>", "."]
    assert "hapax" not in vocabulary
    assert [bank.weight.shape[::2] for bank in model.phrases.filters] == [(40, 1), (40, 2), (40, 3)]


def test_given_vectors_stay_as_they_are_and_serve_for_unseen_words(reviews, tmp_path):
    file = tmp_path / "vectors.txt"
    file.write_text("good 2 0\nfine 2 1\nbad -2 0\ndull -2 1\nsuperb 3 0\nawful -3 0\nthe 0 1\n")
    model = train(*reviews, vectors=file, epochs=12)
    assert model.embedding.weight[:4].tolist() == [[0, 0], [0, 0], [2, 0], [2, 1]]
    assert model.predict(["the film is superb", "the film is awful"]).tolist() == [1, 0]


def test_extract_needs_nothing_but_the_model_and_the_texts(reviews):
    found = rulelens.extract(train(*reviews, epochs=12), reviews[0])
    assert found.class_names == ("neg", "pos")
    assert found.predict(reviews[0]).tolist() == [0, 1] * 100


def test_token_ids_with_a_vocabulary():
    ids = np.array([[1, 2, 0], [3, 2, 0]] * 20)
    model = train(ids, [0, 1] * 20, vocabulary=["<pad>", "bad", "film", "good"], epochs=10)
    assert model.predict(["good film", "bad film"]).tolist() == [1, 0]
    with pytest.raises(DataError, match="ids from 0 to 2"):
        train(ids, [0, 1] * 20, vocabulary=["<pad>", "bad", "film"])
    with pytest.raises(OptionError, match="padding at id 3"):
        train(ids, [0, 1] * 20, vocabulary=["good", "bad", "film", "<pad>"])


@pytest.mark.parametrize("network", ["mlp", "dimlp"])
@pytest.mark.parametrize("method", ["compact", "dimlp"])
def test_categories_and_gaps_reach_the_rules(loans, network, method):
    frame, labels = loans
    found = rulelens.extract(train(frame, labels, network=network, epochs=15), frame, method=method)
    new = pd.DataFrame(
        {"owner": True, "income": [4e4, 4e4, np.nan], "region": ["west", "south", "north"]}
    )
    assert found.predict(new).tolist() == [0, 1, 1]
    tested = {condition.feature for rule in found.rules for condition in rule.conditions}
    assert tested == {0, 1}


def test_an_unseen_category_is_none_of_the_known_ones(loans):
    model = train(*loans, epochs=1)
    # The codes 0 to 2 are known. After the columns come their three flags and one for the gap.
    rows = torch.tensor([[1, 0.5, 1], [3, np.nan, 0]])
    assert model.expand(rows).tolist() == [[0, 0.5, 1, 0, 1, 0, 0], [0, 0, 0, 0, 0, 0, 1]]


def test_a_column_of_prose_is_never_taken_for_categories(reviews):
    texts, labels = reviews
    assert train(pd.DataFrame({"body": texts}), labels, epochs=1).blueprint.network == "text-cnn"
    with pytest.raises(DataError, match="Column 'body' holds free text"):
        train(pd.DataFrame({"id": range(200), "body": texts}), labels)
