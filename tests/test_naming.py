"""Names for concepts. A stand-in that knows only colours makes the right names certain."""

import numpy as np
import pytest
import torch

import rulelens
from rulelens.errors import ModelError, OptionError
from rulelens.naming.choosing import Likeness
from rulelens.naming.embedding import Embedder
from rulelens.naming.suggesting import general_names
from tests.features.test_image_concepts import cnn, described, scenes, strongest

MARK = "(name suggested by a model)"


class Colours:
    """Axis 0 is red and axis 1 is green. Whatever else is seen or said is noise."""

    def pictures(self, pictures):
        shares = [[(own[..., at] > 200).mean() for at in (0, 1)] for own in pictures]
        return np.column_stack([np.ceil(shares) + shares, self.noise(len(pictures))])

    def phrases(self, phrases):
        said = [[colour in own.split() for colour in ("red", "green")] for own in phrases]
        return np.column_stack([said, self.noise(len(phrases))])

    def noise(self, count):
        return np.random.default_rng(count).normal(0, 0.05, (count, 30))


@pytest.fixture(scope="module")
def found():
    return described(cnn(), scenes()[0], size=1)


@pytest.fixture
def colours(monkeypatch):
    monkeypatch.setattr(Embedder, "opened", lambda source: Colours())


def suggested(explanation):
    return explanation.rules.feature(strongest(explanation)).concept.suggested


def test_a_name_is_marked_wherever_it_is_shown_and_changes_no_answer(found, colours, tmp_path):
    named = found.named()
    assert suggested(named) == "a red area" and suggested(found) == ""
    named.save(tmp_path / "rules.json")
    named.report(tmp_path / "report.html")
    loaded, x = rulelens.load(tmp_path / "rules.json", cnn()), scenes(seed=1)[0]
    for text in (str(named.rules), str(loaded.rules), (tmp_path / "report.html").read_text()):
        assert f"a red area {MARK}" in " ".join(text.split())
    assert (loaded.predict(x) == found.predict(x)).all()


def test_a_candidate_that_does_not_fit_is_left_off_even_if_it_is_the_only_one(found, colours):
    assert suggested(found.named(["a green sticker", "a red sticker"])) == "a red sticker"
    assert suggested(found.named().named("a green sticker")) == ""


def test_the_users_own_name_stays(found, colours):
    named = found.renamed({strongest(found): "the stamp"}).named()
    assert "the stamp" in str(named.rules) and MARK not in str(named.rules)


def test_names_hold_for_their_own_concepts_and_for_no_other():
    rng, owners = np.random.default_rng(0), np.repeat(np.arange(-1, 10), 8)
    names = rng.normal(size=(200, 64))
    crops = names[owners] * (owners >= 0)[:, None] + rng.normal(size=(len(owners), 64))
    # All crops look like name 199, as all crops of lesions look like skin.
    likeness = Likeness.of(crops + 1.5 * names[199], owners, names)
    assert [likeness.suggestion(at, range(200)) for at in range(10)] == list(range(10))
    assert not any(likeness.holds(at, (at + by) % 10) for at in range(10) for by in range(1, 10))


def test_crops_with_nothing_in_common_get_no_name():
    rng, owners = np.random.default_rng(0), np.repeat(np.arange(-1, 40), 8)
    likeness = Likeness.of(rng.normal(size=(len(owners), 64)), owners, rng.normal(size=(200, 64)))
    assert [likeness.suggestion(at, range(200)) for at in range(40)] == [None] * 40


@pytest.mark.parametrize("candidates", [[], ["a ruler", " "], [3]])
def test_wrong_candidates_are_refused_before_anything_is_downloaded(found, candidates):
    with pytest.raises(OptionError, match="candidate"):
        found.named(candidates, model="no/such-model")


def test_only_image_concepts_have_names(explained):
    with pytest.raises(OptionError, match="features='concepts'"):
        explained.named(model="no/such-model")


def test_the_general_list_has_artefacts_and_no_repeats():
    names = general_names()
    assert len(set(names)) == len(names) and {"a watermark", "a scale bar"} <= set(names)


def test_a_siglip_folder_embeds_as_transformers_does(tmp_path):
    import transformers as library
    from tokenizers import Tokenizer, models, pre_tokenizers

    small = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    small["num_hidden_layers"] = 1
    config = library.SiglipConfig(
        text_config={**small, "max_position_embeddings": 12},
        vision_config={**small, "image_size": 16, "patch_size": 8},
    )
    words = Tokenizer(models.WordLevel({"?": 0, "_": 1, "red": 2, "green": 3}, unk_token="?"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    processor = library.SiglipProcessor(
        library.SiglipImageProcessorPil(size={"height": 16, "width": 16}),
        library.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="_"),
    )
    model = library.SiglipModel(config).eval()
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)

    pictures = list(np.random.default_rng(0).integers(256, size=(20, 5, 9, 3), dtype=np.uint8))
    given = processor(
        images=pictures, text=["a close-up photo of red.", "a close-up photo of green."],
        padding="max_length", max_length=12, return_tensors="pt",
    )  # fmt: skip
    with torch.no_grad():
        wanted = model(**given)
    embedder = Embedder.opened(tmp_path)
    assert np.allclose(embedder.pictures(pictures), wanted.image_embeds, atol=1e-5)
    assert np.allclose(embedder.phrases(["red", "green"]), wanted.text_embeds, atol=1e-5)
    with pytest.raises(ModelError, match="cannot be opened"):
        Embedder.opened(tmp_path / "config.json" / "none")


def test_the_command_line_names_and_keeps_the_rules_if_it_cannot(command, colours, tmp_path):
    torch.save(cnn(), "net.pt")
    np.save("x.npy", scenes()[0])
    start = "describe", "net.pt", "x.npy", "--size", 1, "--name"
    done = command(*start, "--features", "concepts", "--candidates", "a red tag,a dog", "-o", "a")
    assert done.status == 0 and f"a red tag {MARK}" in " ".join(done.out.split())
    refused = command(*start, "--features", "units", "-o", "b")
    assert refused.status == 1 and "Only concepts in images can be named" in refused.err
    assert rulelens.load(tmp_path / "b/rules.json").size == 1
