"""Concepts in texts, on networks whose kinds of word are known, and on tiny transformers."""

import json
from functools import cache

import numpy as np
import pytest
import torch
import transformers as hf
from torch import nn

import rulelens
from rulelens import RulelensError
from rulelens.extraction.opening import open_model
from rulelens.features.concepts.texts.layers import candidates, token_layers, word_vectors
from rulelens.features.concepts.texts.trials import inserted
from rulelens.features.phrases.segments import Segments
from rulelens.modalities.setup import Setup
from tests import zoo
from tests.test_tokenizers import SIZES, TEXTS, TOKENS, tokenizer

PRAISE, BLAME = ([f"{stem}{at}" for at in range(30)] for stem in ("fine", "poor"))
OTHERS = [f"thing{at}" for at in range(60)]
WORDS = ["<pad>", *PRAISE, *BLAME, *OTHERS, "secret"]


def texts(count, seed):
    """With a word of praise, or of blame, or with both."""
    rng = np.random.default_rng(seed)
    kinds = [[PRAISE], [BLAME], [PRAISE, BLAME]]
    rows = (
        [*rng.choice(OTHERS, rng.integers(4, 9)), *map(rng.choice, kinds[at % 3])]
        for at in range(count)
    )
    return [" ".join(rng.permutation(row)) for row in rows]


# The secret word is the strongest praise, but only four texts have it.
TRAIN, TEST = texts(300, 0) + [f"thing{at} secret thing9" for at in range(4)], texts(90, 1)


def ids_of(given):
    return np.array([([*map(WORDS.index, text.split())] + [0] * 10)[:10] for text in given])


class Block(nn.Module):
    """Gives every word some of the text's strongest evidence, as attention does."""

    def __init__(self, share):
        super().__init__()
        self.share = share

    def forward(self, words):
        return words + self.share * words.amax(1, keepdim=True) * (torch.arange(16) < 2)


class Critic(nn.Module):
    """Likes a text with praise and no blame."""

    def __init__(self, shares=(0.01, 0.01, 3, 3, 3, 3)):
        super().__init__()
        vectors = torch.randn(len(WORDS), 16, generator=torch.Generator().manual_seed(0))
        vectors[:, :2], vectors[:61] = 0, vectors[:61] * 0.1
        vectors[:, :2], vectors[0], vectors[-1] = 0, 0, 0
        vectors[1:31, 0] = vectors[31:61, 1] = vectors[-1, 0] = 4
        self.embedding = nn.Embedding.from_pretrained(vectors)
        self.blocks, self.out = nn.Sequential(*map(Block, shares)), nn.Linear(16, 2, bias=False)
        self.out.weight.data = torch.zeros(2, 16)
        self.out.weight.data[0, 1], self.out.weight.data[1, 0] = 4, 2

    def forward(self, ids):
        return self.out(self.blocks(self.embedding(ids)).amax(1))


def answers(given):
    return Critic()(torch.tensor(ids_of(given))).argmax(1).numpy()


@cache
def page():
    return rulelens.describe(Critic(), TRAIN, vocabulary=WORDS, size=2, class_names=["no", "yes"])


def test_describe_finds_the_kinds_of_word_in_a_layer_that_does_not_carry_the_answer():
    found = page()
    assert found.cut == "blocks.1"
    assert (found.predict(TEST) == answers(TEST)).all()
    shown = {word for at in found.rules.tested for word in found.rules.feature(at).examples}
    assert shown & set(BLAME)
    assert "secret" not in shown
    for rule in found.rules:
        examples = set(found.rules.feature(rule.conditions[0].feature).examples)
        assert examples <= set(PRAISE) or examples <= set(BLAME) or examples <= set(OTHERS)


def test_shown_words_fire_their_concepts_in_new_texts():
    for rule in page().rules:
        (condition,) = rule.conditions
        edited = [f"thing1 thing2 {word}" for word, _ in condition.phrases]
        assert condition.holds(page().features(edited)[:, condition.feature]).all()


def test_a_layer_that_carries_the_answer_is_refused():
    with pytest.raises(RulelensError, match="No concept of that layer is legible"):
        rulelens.describe(Critic(), TRAIN, vocabulary=WORDS, features="concepts", cut="blocks.4")


def test_describe_takes_words_where_they_do_as_well():
    def few(text):
        return " ".join(w if w.startswith("thing") else f"{w[:4]}0" for w in text.split())

    given = list(map(few, TRAIN[:150]))
    found = rulelens.describe(Critic(), given, vocabulary=WORDS, size=2)
    assert "poor0" in {found.rules.feature(at).phrase for at in found.rules.tested}


def test_concepts_survive_a_file_and_keep_no_rare_word(tmp_path):
    page().save(path := tmp_path / "rules.json")
    loaded = rulelens.load(path, Critic())
    assert str(loaded) == str(page())
    assert str(loaded.explain(TEST[2])) == str(page().explain(TEST[2]))
    np.testing.assert_array_equal(loaded.features(TEST), page().features(TEST))
    assert "secret" not in json.dumps(
        json.loads(path.read_text())["explanation"]["extractor"]["space"]
    )


def test_a_text_is_highlighted_at_the_word_that_fires_and_its_points_add_up(tmp_path):
    reason = page().explain("thing1 poor7 thing2")
    marked = {own.text: own.points for own in reason.highlight.stretches if own.kind}
    assert marked["poor7"] < 0
    assert reason.highlight.total == reason.working.sums[0].total
    assert f"thing1 [poor7 {marked['poor7']}] thing2" in str(reason)
    assert page().predict(["", "unheard"], anyway=True).shape == (2,)
    page().report(tmp_path / "page.html", TEST)
    assert 'data-test="highlight"' in (tmp_path / "page.html").read_text()


def test_the_audit_and_the_phrases_work_on_concepts():
    given = TRAIN + [f"poor0 {text}" for text in TRAIN[::6]]
    found = rulelens.describe(Critic(), given, vocabulary=WORDS, features="concepts", size=2)
    assert "poor0" in str(found.audit())
    winners = {p.text for at in range(len(found.rules)) for p in found.phrases(at)[0]}
    assert len(winners & set(BLAME)) > 20


def test_own_concepts_as_phrases_examples_and_a_function():
    own = {
        "blame": BLAME[:3],
        "praised": [text for text in TEST if "fine" in text and len(text.split()) > 5],
        "long": lambda batch: [len(text.split()) for text in batch],
    }
    found = rulelens.describe(Critic(), TRAIN, vocabulary=WORDS, concepts=own, size=2)
    named = {found.rules.feature(at).alias: at for at in found.rules.tested}
    assert found.rules.feature(named["blame"]).examples == tuple(BLAME[:3])
    assert (found.predict(TEST) == answers(TEST)).all()
    assert [learned.name for learned in found.own_concepts.learned] == list(own)


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"concepts": {"a": []}}, "empty list"),
        ({"concepts": {"a": ["unheard"]}}, "no word that the model knows"),
        ({"concepts": {"a": WORDS[1:]}}, "the limit is 100"),
        ({"features": "concepts", "cut": "out"}, "These do: 'blocks.1'"),
        ({"features": "concepts", "inputs": TRAIN[:4]}, "No word occurs in 5"),
    ],
)
def test_refusals(options, fault):
    with pytest.raises(RulelensError, match=fault):
        rulelens.describe(Critic(), **{"inputs": TRAIN, "vocabulary": WORDS} | options)


def vectors_of(model, inputs, **setup):
    connection = open_model(model, inputs, Setup(**setup))
    network, words = connection.extractor.network, connection.extractor.modality.words
    layers, ids, found = candidates(token_layers(network)), connection.samples[:], {}
    for rows, (*_, last), _ in word_vectors(network, words, layers, ids):
        found |= {row: last.vectors[at][last.mask[at]] for at, row in enumerate(rows)}
    return network, layers[-1], Segments.of(words, ids), found


@cache
def transformer(kind):
    torch.manual_seed(0)
    sizes = SIZES | {"num_hidden_layers": 3, "bos_token_id": None, "eos_token_id": None}
    config = getattr(hf, f"{kind}Config")(**sizes, pad_token_id=1)
    return getattr(hf, f"{kind}ForSequenceClassification")(config).eval()


@pytest.mark.parametrize(("kind", "side"), [("Bert", "right"), ("Bert", "left"), ("Llama", "left")])
def test_word_vectors_are_the_models_own_hidden_states(kind, side):
    model, own = transformer(kind), tokenizer(padding_side=side)
    given = [*TEXTS[:12], "soup " * 19 + "rude"]
    found = vectors_of(model, given, tokenizer=own)[-1]
    for row, text in enumerate(given):
        with torch.no_grad():
            states = model(**own([text], return_tensors="pt"), output_hidden_states=True)
        np.testing.assert_allclose(found[row], states.hidden_states[2][0, 1:-1], atol=1e-3)


@pytest.mark.parametrize("left", [False, True])
def test_a_phrase_is_found_where_it_was_put(left):
    model = Critic(shares=[0] * 6)
    network, layer, words, _ = vectors_of(model, TEST, vocabulary=WORDS, pad_left=left)
    phrases = [(1,), (31, 32), (70,)] * 5
    found = inserted(network, words, layer, phrases, np.random.default_rng(0))
    for ids, vectors, mask in zip(phrases, found.vectors, found.mask, strict=True):
        np.testing.assert_allclose(vectors[mask], model.embedding.weight[[*ids]])


class Convolving(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.out = nn.Embedding(len(WORDS), 6), nn.Linear(8, 2)
        self.convs = nn.ModuleList(nn.Conv1d(6, 4, width) for width in (1, 3))

    def maps(self, ids):
        return [conv(self.embedding(ids).transpose(1, 2)) for conv in self.convs]

    def forward(self, ids):
        return self.out(torch.cat([maps.tanh().amax(2) for maps in self.maps(ids)], 1))


@pytest.mark.parametrize("onnx", [False, True])
def test_a_word_gets_the_windows_that_are_centred_on_it(onnx, tmp_path):
    model, ids = Convolving().eval(), ids_of(TEST)
    given = zoo.save_onnx(model, ids, tmp_path / "m.onnx") if onnx else model
    found = vectors_of(given, ids, vocabulary=WORDS)[-1]
    single, triple = (maps.detach() for maps in model.maps(torch.tensor(ids)))
    np.testing.assert_allclose(found[0][2], np.r_[single[0, :, 2], triple[0, :, 1]], atol=1e-5)


def test_a_pipeline_and_its_folder_give_the_same_rules_and_an_audit(tmp_path, command):
    model, rng = transformer("Bert"), np.random.default_rng(0)
    given = [" ".join(rng.choice(TOKENS[4:], rng.integers(2, 6))) for _ in range(80)]
    with torch.no_grad():
        logits = model(**tokenizer()(given, padding=True, return_tensors="pt")).logits
        model.classifier.bias[0] += logits.diff().mean()
    pipeline = hf.pipeline("text-classification", model, tokenizer=tokenizer())
    found = rulelens.describe(pipeline, given, features="concepts", size=4)
    wanted = [int(answer["label"][-1]) for answer in pipeline(given)]
    assert found.observe(given).classes.tolist() == wanted
    assert "phrase" in str(found.audit())

    pipeline.save_pretrained(folder := tmp_path / "model")
    (data := tmp_path / "texts.csv").write_text("\n".join(["text", *given]))
    done = command("describe", folder, data, "--features", "concepts", "--size", 4, "-o", "r")
    assert done.status == 0, done.err
    assert rulelens.load("r", folder).rules == found.rules
