import numpy as np
import pytest
import torch

import rulelens
from rulelens.features.words.reach import reach
from tests.words.reviews import Service

WORDS = [f"w{at:03}" for at in range(100)]
WEIGHTS = dict(zip(WORDS, np.r_[4, -4, np.random.default_rng(0).normal(0, 0.1, 98)], strict=True))
READ = 40


def documents(count, seed):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(WORDS, 150)) for _ in range(count)]


def chances(texts, read=READ):
    totals = [sum(WEIGHTS.get(word, 0) for word in set(t.split()[:read])) for t in texts]
    return 1 / (1 + np.exp(2 - np.array(totals)))


TEXTS, NEW = documents(150, 0), documents(100, 1)


def test_words_that_the_model_never_reads_do_not_count(tmp_path):
    found = rulelens.describe(service := Service(chances), TEXTS, method="points", size=2)
    assert len(set(service.asked)) == len(service.asked) <= 8 * len(TEXTS)
    assert "has in its first 200 characters" in str(found.rules)
    found.save(tmp_path / "rules.json")
    loaded = rulelens.load(tmp_path / "rules.json")
    assert (loaded.predict(NEW) == (chances(NEW) > 0.5)).mean() > 0.95
    late = "w050 " * READ + "w000"
    assert not loaded.features([late]).any() and "[w000" not in str(found.explain(late))


def test_a_network_that_cuts_its_texts():
    vocabulary, weights = ["<pad>", *WORDS], torch.tensor([0, *WEIGHTS.values()]).float()

    class Bag(torch.nn.Module):
        def forward(self, ids):
            lead = weights[ids].sum(1) - 2
            return torch.stack([-lead, lead], 1)

    options = {"vocabulary": vocabulary, "text_length": READ, "method": "points", "size": 2}
    with pytest.warns(rulelens.errors.TruncationWarning):
        found = rulelens.describe(Bag(), TEXTS, features="words", **options)
    assert found.rules.feature(0).reach == 5 * READ


@pytest.mark.parametrize(
    "model",
    [
        lambda texts: chances(texts, None),
        lambda texts: chances(texts) > 0.5,
        lambda texts: ["w000" in text for text in texts],
    ],
)
def test_no_cut_is_claimed_that_the_answers_do_not_show(model):
    assert reach(lambda texts: np.c_[model(texts)].astype(float), TEXTS[:5]) == 0
