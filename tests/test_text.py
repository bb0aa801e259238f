import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import rulelens
from tests import worlds, zoo
from tests.worlds import WORDS

X, TEST = worlds.reviews(), worlds.reviews(200, seed=1)


class Flexible(nn.Module):
    """Three filters' maxima. `maps` gives what is pooled, and each map's padding and width."""

    def __init__(self, style):
        super().__init__()
        self.style, self.embedding, self.out = style, nn.Embedding(30, 6), nn.Linear(8, 2)
        self.pads = (1, 2) if style == "padded" else (0, 0)
        flat = [
            nn.Conv1d(6, 4, width, padding=pad)
            for width, pad in zip((2, 4), self.pads, strict=True)
        ]
        self.convs = nn.ModuleList(
            [nn.Conv2d(1, 4, (width, 6)) for width in (2, 4)] if style == "2d" else flat
        )

    def maps(self, ids):
        words = self.embedding(ids)
        if self.style == "2d":
            return [conv(words[:, None]).squeeze(3).sigmoid() for conv in self.convs]
        found = [conv(words.transpose(1, 2)) for conv in self.convs]
        if self.style == "masked":
            return [m.masked_fill(ids[:, None, : m.shape[2]] == 0, -99) for m in found]
        return [
            -m.tanh() if self.style == "flipped" else nn.functional.leaky_relu(m) for m in found
        ]

    def forward(self, ids):
        return self.out(torch.cat([found.amax(2) for found in self.maps(ids)], 1))


@pytest.fixture(scope="module")
def found():
    return rulelens.extract(
        worlds.review_cnn(), X, vocabulary=WORDS, max_rules=6, class_names=["neg", "pos"]
    )


@pytest.mark.parametrize("onnx", [False, True])
@pytest.mark.parametrize("style", ["plain", "2d", "padded", "masked", "flipped"])
def test_winners_and_contributions_match_the_networks_own_arithmetic(style, onnx, tmp_path):
    model = zoo.balanced(lambda: Flexible(style), X)
    given = zoo.save_onnx(model, X, tmp_path / "m.onnx") if onnx else model
    found = rulelens.extract(given, X, vocabulary=WORDS, max_rules=4)
    assert all(found.rules.feature(at).filter.exact for at in found.rules.tested)
    for ids in TEST[:6]:
        reason = found.explain(ids)
        for item in reason.evidence:
            group, channel = divmod(item.feature, 4)
            value, window = model.maps(torch.tensor(ids[None]))[group][0, channel].detach().max(0)
            start = int(window) - model.pads[group]
            span = max(start, 0), min(start + (2, 4)[group], 9)
            assert item.span == span
            shown = " ".join(WORDS[t] for t in ids[slice(*span)] if t)
            assert item.text == (shown or f"nothing from feature {item.feature}")
            weight = model.out.weight[reason.label, item.feature].item()
            assert item.contribution == pytest.approx(float(value) * weight, abs=1e-3)
            assert item.repeated == (sum(other.span == span for other in reason.evidence) > 1)


class Deep(nn.Module):
    def __init__(self, pool):
        super().__init__()
        self.embedding, self.out, self.pool = nn.Embedding(30, 6), nn.Linear(5, 2), pool
        self.body = nn.Sequential(nn.Conv1d(6, 5, 2), nn.Tanh(), nn.Conv1d(5, 5, 3))

    def forward(self, ids):
        return self.out(self.pool(self.body(self.embedding(ids).mT), 2))


@pytest.mark.parametrize(("pool", "width"), [(torch.amax, 4), (torch.mean, 3)])
def test_other_features_get_a_span_and_no_claim_of_exactness(pool, width):
    found = rulelens.extract(zoo.balanced(lambda: Deep(pool), X), X, vocabulary=WORDS, max_rules=2)
    kinds = [found.rules.feature(at).filter for at in found.rules.tested]
    assert {(kind.width, kind.exact) for kind in kinds} == {(width, False)}
    assert "roughly like" in str(found.rules)
    assert {
        end - start for start, end in (item.span for item in found.explain(TEST[0]).evidence)
    } == {width}


def test_a_rules_phrases_are_counted_over_the_right_texts(found):
    model, rule, features = worlds.review_cnn(), found.rules[0], found.features(X)
    for condition, phrases in zip(rule.conditions, found.phrases(0), strict=True):
        width, channel = divmod(condition.feature, 4)
        starts = model.convs[width](model.embedding(torch.tensor(X)).mT)[:, channel].argmax(1)
        winners = np.array([
            " ".join(WORDS[t] if t else "<padding>" for t in ids[start : start + width + 1])
            for ids, start in zip(X, starts, strict=True)
        ])  # fmt: skip
        high = features[:, condition.feature] >= condition.threshold
        wanted = Counter(winners[rule.fires(features) if condition.op == ">=" else high])
        assert {phrase.text: phrase.count for phrase in phrases} == wanted
        # A phrase that too few covered texts share is counted in all that reach the threshold.
        for text, count in condition.phrases:
            having = sum(f" {text} " in f" {winner} " for winner in winners[high])
            assert count == (wanted[text] if wanted[text] >= 5 else having) >= 5
        assert f'like "{condition.phrases[0][0]}"' in found.rules.describe(rule)
    assert found.rules.describe(rule).startswith("IF the text has ")


def test_raw_texts_give_the_same_rules_as_their_ids(found):
    again = rulelens.extract(
        worlds.review_cnn(),
        worlds.as_strings(X),
        vocabulary=WORDS,
        max_rules=6,
        class_names=["neg", "pos"],
    )
    assert again.rules == found.rules
    for text in ("", "good", "qué película tan mala"):
        assert (
            again.explain(text).label
            == zoo.classes_of(worlds.review_cnn(), np.array([[text == "good"] + [0] * 8]))[0]
        )


def test_a_loaded_explanation_finds_the_same_phrases_without_data(found, tmp_path):
    found.save(tmp_path / "rules.json")
    loaded = rulelens.load(tmp_path, worlds.review_cnn())
    explained = found.decide(TEST).fired[np.arange(200), zoo.classes_of(worlds.review_cnn(), TEST)]
    for ids in (*TEST[explained][:5], np.r_[TEST[explained][0], 0, 0]):
        assert loaded.explain(ids, data=X).evidence == found.explain(ids).evidence


def test_traced_rules_run_on_phrase_lists_without_the_network(found, tmp_path):
    traced = found.trace(X).scored_on(TEST)
    traced.save(tmp_path / "rules.json")
    loaded, texts = rulelens.load(tmp_path), worlds.as_strings(TEST)
    for column, own in zip(loaded.features(texts).T, loaded.extractor.space.lists, strict=True):
        phrases = [f" {' '.join(WORDS[t] for t in phrase)} " for phrase in own.phrases]
        assert column.tolist() == [
            any(phrase in f" {text} " for phrase in phrases) for text in texts
        ]
    agreed = loaded.predict(texts) == zoo.classes_of(worlds.review_cnn(), TEST)
    assert traced.scores.fidelity == agreed.mean() > 0.65
    assert " of " in str(loaded.rules) and traced.explain(texts[0]).evidence


def test_texts_on_the_command_line(command):
    zoo.save_onnx(worlds.review_cnn(), X, "model.onnx")
    Path("words.txt").write_text("\n".join(WORDS))
    labels = np.array(["neg", "pos"])[zoo.classes_of(worlds.review_cnn(), X)]
    rows = (
        f"{at},{text},{label}"
        for at, (text, label) in enumerate(zip(worlds.as_strings(X), labels, strict=True))
    )
    Path("reviews.csv").write_text("id,review,mood\n" + "\n".join(rows))
    done = command(
        "extract",
        "model.onnx",
        "reviews.csv",
        "--label",
        "mood",
        "--vocabulary",
        "words.txt",
        "-o",
        "out",
        "--json",
    )
    assert json.loads(done.out)["scores"]["network_accuracy"] == 1
    shown = command("explain", "out", "reviews.csv", "--model", "model.onnx", "-i", 3).out
    assert worlds.as_strings(X)[3] in shown
    assert "vocabulary" in command("extract", "model.onnx", "reviews.csv", "--label", "mood").err


class Wide(nn.Module):
    """Many filters over whole word vectors; or same-padded ones, masked by their middle word."""

    def __init__(self, masked):
        super().__init__()
        self.embedding, self.out, self.masked = nn.Embedding(30, 6), nn.Linear(100, 2), masked
        self.conv = nn.Conv2d(1, 100, (3, 6), padding=(int(masked), 0))

    def forward(self, ids):
        found = self.conv(self.embedding(ids)[:, None]).squeeze(3).relu()
        return self.out((found * (ids != 0)[:, None] if self.masked else found).amax(2))


@pytest.mark.parametrize("masked", [False, True])
def test_every_one_of_many_filters_is_found(masked):
    found = rulelens.extract(
        zoo.balanced(lambda: Wide(masked), X), X, vocabulary=WORDS, max_rules=4
    )
    filters = found.extractor.space.filters(found.kept)
    assert {filters.filter(at).exact for at in found.rules.tested} == {True}


def test_raw_texts_are_padded_on_the_side_that_the_ids_were():
    left = np.array([np.roll(ids, (ids == 0).sum()) for ids in X])
    found = rulelens.extract(worlds.review_cnn(), left, vocabulary=WORDS, max_rules=3)
    np.testing.assert_array_equal(found.features(worlds.as_strings(X)), found.features(left))


def test_rules_quote_no_phrase_that_only_one_text_has():
    model = zoo.balanced(lambda: Deep(torch.amax), X)
    texts = [f" {text} " for text in worlds.as_strings(X)]
    for rule in rulelens.extract(model, X, vocabulary=WORDS, max_rules=4).rules:
        for phrase, count in (
            quote for condition in rule.conditions for quote in condition.phrases
        ):
            assert sum(f" {phrase} " in text for text in texts) >= count >= 2


def test_ids_that_do_not_read_back_as_words_are_described_by_units():
    """A token with a space in it is read back as two."""
    x, tokens = worlds.reviews(300, 0), list(worlds.WORDS)
    tokens[1:10] = [f"{word} {tokens[-1]}" for word in tokens[1:10]]
    model, options = zoo.balanced(zoo.TextCnn, x), {"vocabulary": tokens, "size": 2}
    with pytest.raises(rulelens.RulelensError, match="pass the texts as strings"):
        rulelens.describe(model, x, features="words", **options)
    found = rulelens.describe(model, x, **options)
    assert found.rules.tested and all(found.rules.feature(at).filter for at in found.rules.tested)
