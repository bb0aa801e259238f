"""Text models get what their tokenizers give. The truth is always the model, called directly."""

import json
import pickle
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import rulelens
from rulelens import RulelensError, TruncationWarning
from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.extraction.opening import open_model
from rulelens.features.activations import Activations
from rulelens.modalities.setup import Setup
from rulelens.modalities.text.modality import Text
from tests import worlds

WORDS = ["soup", "room", "staff", "rude", "cold", "lovely", "tasty", "late", "warm", "loud"]
TOKENS = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", *WORDS]
RNG = np.random.default_rng(0)
TEXTS = [" ".join(RNG.choice(WORDS, RNG.integers(1, 9))) for _ in range(40)]
LONGER = ["soup " * 19 + "rude", "cold", "qué tal"]
SIZES = {
    "vocab_size": len(TOKENS), "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1,
    "num_attention_heads": 2, "max_position_embeddings": 32, "initializer_range": 0.3,
}  # fmt: skip
ALL = ["input_ids", "attention_mask", "token_type_ids"]


def core(single="[CLS] $A [SEP]", tokens=TOKENS):
    found = Tokenizer(models.WordLevel({token: at for at, token in enumerate(tokens)}, "[UNK]"))
    found.pre_tokenizer = pre_tokenizers.Whitespace()
    marks = [("[CLS]", 2), ("[SEP]", 3)]
    found.post_processor = processors.TemplateProcessing(single, f"{single} $B:1 [SEP]:1", marks)
    return found


def tokenizer(single="[CLS] $A [SEP]", tokens=TOKENS, **settings):
    settings = {"pad_token": "[PAD]", "unk_token": "[UNK]"} | settings
    return hf.PreTrainedTokenizerFast(tokenizer_object=core(single, tokens), **settings)


@cache
def classifier(kind, pad=1):
    torch.manual_seed(0)
    config = getattr(hf, f"{kind}Config")(
        **SIZES, pad_token_id=pad, bos_token_id=None, eos_token_id=None
    )
    return getattr(hf, f"{kind}ForSequenceClassification")(config).eval()


@torch.no_grad()
def called(model, **given):
    result = model(**{name: torch.as_tensor(values) for name, values in given.items()})
    return getattr(result, "logits", result).numpy()


def plain(model, own, texts, **settings):
    return np.vstack([called(model, **own([text], **settings)) for text in texts])


def extractor_of(model, inputs, **setup):
    return open_model(model, inputs, Setup(**setup)).cut_at(None)


def assert_scores(extractor, inputs, wanted):
    np.testing.assert_allclose(Activations.of(*extractor.read(inputs)).scores, wanted, atol=1e-4)


NO_PADDING = [token.replace("[PAD]", "other") for token in TOKENS]
CASES = {
    "encoder": lambda: (classifier("Bert"), tokenizer()),
    "encoder padded in front": lambda: (classifier("Bert"), tokenizer(padding_side="left")),
    "types": lambda: (classifier("Bert"), tokenizer("[CLS] $A:1 [SEP]:1", model_input_names=ALL)),
    "positions after the padding": lambda: (classifier("Roberta"), tokenizer()),
    "no mask": lambda: (classifier("FNet"), tokenizer(model_input_names=ALL[:1])),
    "decoder": lambda: (classifier("GPT2"), tokenizer("$A", padding_side="left")),
    "no padding": lambda: (classifier("GPT2", None), tokenizer("$A", NO_PADDING, pad_token=None)),
    "padded with the end": lambda: (classifier("Llama", 3), tokenizer(pad_token="[SEP]")),
    "ends with the padding": lambda: (classifier("Bert"), tokenizer(pad_token="[SEP]")),
}


@pytest.mark.parametrize("case", CASES)
def test_a_transformer_answers_as_on_each_text_alone(case):
    model, own = CASES[case]()
    extractor = extractor_of(model, TEXTS, tokenizer=own)
    texts = TEXTS[:8] + LONGER
    assert extractor.n_features == 16
    assert_scores(extractor, texts, wanted := plain(model, own, texts))
    assert_scores(
        pickle.loads(pickle.dumps(extractor)) if case == "decoder" else extractor,
        texts[:1],
        wanted[:1],
    )


@pytest.mark.parametrize(("kind", "most"), [("Bert", 32), ("Roberta", 30)])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_text_is_cut_where_the_model_ends_and_keeps_its_marks(kind, most, side):
    model, own = classifier(kind), tokenizer(truncation_side=side)
    texts = [" ".join(TEXTS[:12]), "cold"]
    wanted = plain(model, own, texts, truncation=True, max_length=most)
    with pytest.warns(TruncationWarning, match=f"1 of 2 texts .* {most} tokens"):
        assert_scores(extractor_of(model, TEXTS, tokenizer=own), texts, wanted)


def test_an_edited_text_gets_its_own_mask():
    model, own = classifier("Bert"), tokenizer()
    extractor = extractor_of(model, TEXTS, tokenizer=own)
    ids = extractor.read(["soup room staff rude"])[1][:].copy()
    ids[0, 2:4] = own.pad_token_id
    wanted = plain(model, own, ["soup rude"])
    np.testing.assert_allclose(extractor.network.forward(ids)[1], wanted, atol=1e-4)


@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize("form", ["ids", "encoding", "dicts", "tensors", "stream"])
def test_ids_get_the_mask_and_types_that_went_with_them(form, pairs):
    model, own = classifier("Bert"), tokenizer(model_input_names=ALL)
    texts = (TEXTS, TEXTS[::-1]) if pairs else (TEXTS,)
    batch = own(*texts, padding=True, return_tensors="pt")
    rows = [own(*text) for text in zip(*texts, strict=True)]
    collate = hf.DataCollatorWithPadding(own)
    inputs = {
        "ids": batch["input_ids"],
        "encoding": batch,
        "dicts": DataLoader(rows, 7, collate_fn=collate),
        "tensors": TensorDataset(*(batch[ALL[at]] for at in (0, 2, 1)), torch.arange(40) % 2),
        "stream": DataLoader(
            [collate(rows[at : at + 2]) for at in range(0, 40, 2)], None, collate_fn=dict
        ),
    }[form]
    extractor = extractor_of(model, inputs, tokenizer=own if form in ("ids", "dicts") else None)
    assert_scores(extractor, inputs, called(model, **batch))


def test_ids_alone_are_masked_by_the_models_own_padding_id():
    batch = tokenizer()(TEXTS, padding=True, return_tensors="np")
    model, ids = classifier("Bert"), batch["input_ids"]
    assert_scores(extractor_of(model, ids), ids, called(model, **batch))


class Averaging(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.types = nn.Embedding(len(TOKENS), 4), nn.Embedding(2, 4)
        self.places, self.out = nn.Embedding(25, 4), nn.Linear(4, 2)

    def forward(self, input_ids, attention_mask, token_type_ids):
        places = self.places(torch.arange(input_ids.shape[1]))
        vectors = (self.words(input_ids) + self.types(token_type_ids) + places).tanh()
        mask = attention_mask[..., None]
        return self.out((vectors * mask).sum(1) / mask.sum(1))


@pytest.mark.parametrize("onnx", [False, True])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_plain_network_gets_them_too_and_as_many_tokens_as_it_takes(onnx, tmp_path):
    model = given = Averaging().eval()
    own = tokenizer(model_input_names=ALL)
    if onnx:
        batch, given = own(TEXTS, padding=True, return_tensors="pt"), tmp_path / "model.onnx"
        axes = {name: {0: "texts", 1: "tokens"} for name in ALL}
        example = tuple(batch[name] for name in ALL)
        torch.onnx.export(model, example, given, input_names=ALL, dynamic_axes=axes, dynamo=False)
    extractor, texts = (
        extractor_of(given, TEXTS, tokenizer=core()),
        [*TEXTS[:5], *LONGER, "warm " * 30],
    )
    with pytest.warns(TruncationWarning, match="1 of 9 texts .* 25 tokens"):
        assert_scores(extractor, texts, plain(model, own, texts, truncation=True, max_length=25))


class Bag(nn.Module):
    """Takes no mask, so its padding counts."""

    def __init__(self):
        super().__init__()
        self.words, self.out = nn.Embedding(len(TOKENS), 4), nn.Linear(4, 2)

    def forward(self, ids):
        return self.out((self.words(ids) * torch.arange(ids.shape[1])[:, None].cos()).mean(1))


@pytest.mark.parametrize("length", [None, 12])
def test_a_tokenizer_files_own_padding_and_truncation_count(length, tmp_path):
    own, model, texts = core(), Bag(), [*TEXTS, LONGER[0]]
    own.enable_padding(direction="left", pad_id=13, pad_token="loud", length=length)
    own.enable_truncation(12, direction="left")
    own.save(str(tmp_path / "tokenizer.json"))
    wanted = called(model, ids=[text.ids for text in own.encode_batch(texts)])
    assert_scores(extractor_of(model, texts, tokenizer=tmp_path / "tokenizer.json"), texts, wanted)


def test_a_long_text_is_read_whole_and_changes_no_other(tmp_path):
    model, ids = worlds.review_cnn(), worlds.reviews()
    found = rulelens.extract(model, worlds.as_strings(ids), vocabulary=worlds.WORDS, max_rules=3)
    found.save(tmp_path / "rules.json")
    long = np.r_[[worlds.WORDS.index("good")] * 600, ids[0][ids[0] > 0]]
    texts = worlds.as_strings([long, *ids])
    wanted = np.vstack([model(torch.tensor(rows)).detach() for rows in (long[None], ids)])
    assert_scores(rulelens.load(tmp_path, model).extractor, texts, wanted)
    assert (found.observe(texts).checksums[1:] == found.kept.checksums).all()
    for item in found.explain(texts[0]).evidence:
        width, channel = divmod(item.feature, 4)
        values = model.convs[width](model.embedding(torch.tensor(long[None])).mT)[0, channel]
        assert values[item.span[0]].item() == pytest.approx(values.max().item(), abs=1e-5)


def test_what_cannot_be_passed_on_is_refused():
    model = classifier("Bert")
    batch = dict(tokenizer(model_input_names=ALL)(TEXTS, padding=True, return_tensors="pt"))

    def rows(**changes):
        given = batch | changes
        return DataLoader([{key: given[key][at] for key in given} for at in range(len(TEXTS))])

    holes = batch["attention_mask"] * (torch.arange(batch["input_ids"].shape[1]) != 1)
    for inputs, message in [
        (rows(position_ids=holes), "'position_ids', which cannot be passed on"),
        (rows(attention_mask=holes), "hides more than a text's padding"),
        (rows(token_type_ids=holes * torch.arange(40)[:, None] % 2), "token types cannot be"),
    ]:
        with pytest.raises(RulelensError, match=message):
            extractor_of(model, inputs)
    with pytest.raises(RulelensError, match="padding id is not known"):
        extractor_of(Averaging(), batch["input_ids"])


class Attending(nn.Module):
    def __init__(self, hides):
        super().__init__()
        self.words, self.out, self.hides = nn.Embedding(len(TOKENS), 4), nn.Linear(4, 2), hides
        self.attention = nn.MultiheadAttention(4, 1, batch_first=True)

    def forward(self, ids, mask=None):
        vectors, hidden = self.words(ids), None if mask is None else mask == self.hides
        return self.out(self.attention(vectors, vectors, vectors, hidden)[0][:, 0])


def test_a_mask_is_given_under_another_name_unless_it_marks_the_padding():
    model, own = Attending(hides=0).eval(), tokenizer()
    wanted = np.vstack([called(model, ids=own([text])["input_ids"]) for text in LONGER])
    assert_scores(extractor_of(model, TEXTS, tokenizer=own, text_length=24), LONGER, wanted)
    with pytest.raises(RulelensError, match="seems to mark the padding"):
        extractor_of(Attending(hides=1).eval(), TEXTS, tokenizer=own, text_length=24)


def test_rules_that_were_made_without_the_mask_say_so(tmp_path):
    model, ids = Attending(hides=0).eval(), worlds.reviews() % len(TOKENS)
    model.out.bias.data[0] += float(np.diff(called(model, ids=ids)).mean())
    found = rulelens.extract(model, ids.astype(float), cut="out", max_rules=2)
    extractor = replace(found.record.extractor, modality=Text(Vocabulary.of(TOKENS, None)))
    replace(found, record=replace(found.record, extractor=extractor)).save(tmp_path / "rules.json")
    with pytest.warns(rulelens.PreprocessingWarning, match="without the model's attention mask"):
        assert (rulelens.load(tmp_path, model).predict(ids) == found.predict(ids)).all()


def test_a_model_that_answers_otherwise_than_in_the_plain_call_is_refused():
    class FirstForSequenceClassification(hf.GPT2ForSequenceClassification):
        def forward(self, input_ids, attention_mask=None):
            return {"logits": self.score(self.transformer(input_ids)[0][:, 0])}

    model = FirstForSequenceClassification(classifier("GPT2").config).eval()
    with pytest.raises(RulelensError, match="answers otherwise here"):
        extractor_of(model, TEXTS, tokenizer=tokenizer())


def test_a_saved_folder_brings_its_tokenizer_to_every_command(command):
    model, own = CASES["no padding"]()
    model.save_pretrained("model")
    own.save_pretrained("model")
    scores = plain(model, own, TEXTS)
    odds = np.diff(scores)[:, 0]
    threshold = float(1 / (1 + np.exp(-np.median(odds))))
    rows = (f"{text},{int(odd > np.median(odds))}" for text, odd in zip(TEXTS, odds, strict=True))
    Path("texts.csv").write_text("text,mood\n" + "\n".join(rows))
    data = "texts.csv", "--label", "mood"
    command("extract", "model", *data, "--threshold", threshold, "--max-rules", 2, "-o", "out")
    later = "out", *data, "--model", "model"
    assert json.loads(command("evaluate", *later, "--json").out)["network_accuracy"] == 1
    unmarked = re.sub(r"\[| [+-][\d.]+\]", "", command("explain", *later, "-i", 3).out)
    assert TEXTS[3] in unmarked
    with pytest.raises(RulelensError, match="another tokenizer"):
        rulelens.load("out", "model", tokenizer=tokenizer(tokens=TOKENS[:4] + WORDS[::-1]))
