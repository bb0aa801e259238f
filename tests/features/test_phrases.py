import numpy as np
import pytest

import rulelens
from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.features.phrases.winners import Winners
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature, Filter
from rulelens.rules.rule import Rule
from rulelens.rules.wording import rule_text
from rulelens.training.vocabulary import words_of
from tests import worlds
from tests.worlds import WORDS

RULE = Rule(0, (Condition(0, ">=", 0.5),))


@pytest.mark.parametrize(("texts", "shown"), [(4, False), (5, True)])
def test_rules_and_lists_quote_a_word_only_if_five_distinct_texts_have_it(texts, shown):
    x, great = worlds.reviews(), WORDS.index("great")
    x[x == great] = WORDS.index("w0")
    rare = np.array([[7, great, 7, 6 + at, 0, 0, 0, 0, 0] for at in range(texts)])
    x = np.vstack([x, *[rare] * 10])
    found = rulelens.extract(worlds.praise_cnn(), x, vocabulary=WORDS, method="dimlp")
    traced = found.trace(x)
    assert "good" in str(found.rules) and "good" in str(traced.rules)
    assert ("great" in str(found.rules), "great" in str(traced.rules)) == (shown, shown)


def test_a_common_sub_word_is_not_completed_to_a_rare_name():
    words = Vocabulary.of(["[PAD]", "##son", "sea", "johans", *"abcdef"], None)
    texts = np.array([[3, 1, 4]] + [[2, 1, 4 + at] for at in range(6)])
    spans = {0: np.tile([1, 2], (7, 1))}
    winners = Winners(words, texts, np.ones((7, 1)), spans, np.ones(7, bool))
    assert [(p.text, p.count) for p in winners.typical(RULE, *RULE.conditions)] == [("season", 6)]


def test_a_condition_without_a_phrase_to_quote_is_still_worded():
    text = rule_text(RULE, lambda _: Feature("feature 0", filter=Filter(2, True)), ["spam"])
    assert text.startswith("IF the text has some of the wording that excites feature 0 (too rare")


def test_a_learned_vocabulary_has_no_word_of_few_texts(tmp_path, monkeypatch):
    texts = [f"the parcel {at}" for at in range(5)] + ["the card 4111 4111 4111 4111 4111"] * 9
    assert words_of(texts, None)[0].vocabulary == ("<pad>", "<unk>", "the", "parcel")

    monkeypatch.setattr("rulelens.training.vocabulary.COMMON_WORDS", 2)
    (tmp_path / "vectors.txt").write_text("card 1\nof 2\n4111 3\nparcel 4\nzebra 5\n")
    assert list(words_of(texts, tmp_path / "vectors.txt")[1]) == ["card", "of", "parcel"]
