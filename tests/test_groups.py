"""Protected columns and weak spots, against what pandas and the model itself give."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import rulelens
from rulelens import RulelensError
from rulelens.rules.rate import Rate
from rulelens.rules.rule import Rule
from tests import worlds
from tests.features import test_image_concepts as pictures

TAKEN = ["income", "age", "sex", "nation", "home"]


def people(count=3000, seed=1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": rng.normal(50, 15, count).round(1),
            "age": rng.integers(18, 80, count),
            "sex": rng.choice(["F", "M"], count),
            "nation": rng.choice(["A", "B", "X"], count, p=[0.7, 0.295, 0.005]),
            "home": rng.choice(["rent", "own", "boat"], count, p=[0.5, 0.45, 0.05]),
        }
    )
    return frame.assign(
        faith=np.where(rng.random(count) < 0.05 + 0.6 * (frame.income < 40), "p", "q")
    )


def bank(table):
    return (table.income + 2 * (table.sex == "M") > 50).to_numpy(int)


class Banning:
    """An audit asks the model, so one explanation serves for any ban."""

    @staticmethod
    def banned(table):
        return table.income < -99

    def __call__(self, table):
        return bank(table) * ~self.banned(table).to_numpy()


@cache
def explained():
    x = people(600, 0)[TAKEN]
    return rulelens.extract(Banning(), x, class_names=["no", "yes"], max_rules=2)


@pytest.fixture
def ban(monkeypatch):
    explained()
    return lambda banned: monkeypatch.setattr(Banning, "banned", staticmethod(banned))


def noisy(answers, chances):
    return answers ^ (np.random.default_rng(7).random(len(answers)) < chances)


def test_rates_errors_and_turns_by_group():
    x = people()
    answers, y = bank(x), noisy(bank(x), 0.1)
    audit = explained().audit(x, y, protected=["sex", "age"])
    flipped = bank(x.assign(sex=x.sex.map({"F": "M", "M": "F"})))
    assert audit.effects["sex"] == (flipped != answers).mean()
    for group, value in zip(audit.protected["sex"].groups, "FM", strict=True):
        own = (x.sex == value).to_numpy()
        assert (group.text, group.samples) == (f"sex is {value}", own.sum())
        assert group.answers["yes"] == Rate.of(answers[own] == 1)
        assert group.errors == Rate.of(answers[own] != y[own])
        assert group.missed["yes"] == Rate.of(answers[own & (y == 1)] == 0)
        assert group.turned["yes"] == Rate.of((flipped > answers)[own])
    shares = pd.Series(answers).groupby(x.sex).mean()
    assert audit.protected["sex"].ratio("yes") == pytest.approx(shares.F / shares.M)
    bands = audit.protected["age"].groups
    assert [group.samples for group in bands] == [len(x.query(group.text)) for group in bands]
    assert sum(group.samples for group in bands) == len(x)
    assert (audit.treated, audit.weak_spots, audit.protected["sex"].proxies) == ((), (), ())


@pytest.mark.parametrize(
    ("banned", "words"),
    [
        (lambda t: t.nation == "X", {"nation is X"}),
        (lambda t: (t.sex == "F") & (t.age >= 79), {"sex is F", "age >= 79"}),
        (lambda t: (t.nation == "B") & (t.home == "boat"), {"nation is B", "home is boat"}),
    ],
)
def test_a_ban_on_a_small_group_is_found(ban, banned, words):
    ban(banned)
    x = people()
    audit = explained().audit(x, protected=["sex", "age", "nation"])
    (found,) = audit.treated
    assert set(found.text.split(" AND ")) == words
    assert (found.outcome, found.gets, found.lost.share) == ("yes", Rate(0, banned(x).sum()), 1)
    assert found.tried and found.others.count


def test_a_groups_loss_is_counted_on_all_rows_and_not_on_what_earlier_groups_leave(ban):
    ban(lambda t: ((t.nation == "B") & (t.age % 5 < 3)) | ((t.sex == "F") & (t.age % 3 == 1)))
    x = people()
    found = {own.text: own for own in explained().audit(x, protected=["sex", "nation"]).treated}
    had, has = (Banning()(x.assign(sex=value)) == 1 for value in "MF")
    assert list(found)[:2] == ["nation is B", "sex is F"]
    women = found["sex is F"]
    assert women.lost.share == pytest.approx(1 - has[had].mean(), abs=0.05)
    assert women.lost.total == pytest.approx(had.sum() / 2, rel=0.07)


@pytest.mark.parametrize("features", ["concepts", "descriptors"])
def test_images_have_weak_spots_on_the_features_of_their_rules(features, tmp_path):
    model, (x, red, _) = pictures.cnn(), pictures.scenes(200, seed=1)
    found = rulelens.extract(model, x[:100], features=features, size=1)
    found.save(tmp_path / "rules.json")
    y = noisy(red.astype(int), np.where(red, 0.5, 0.02))
    (spot,) = rulelens.load(tmp_path / "rules.json", model).audit(x, y).weak_spots
    assert "red" in spot.text
    assert spot.samples == pytest.approx(red.sum(), rel=0.15) and spot.of_all_errors > 0.8


def test_a_column_that_the_model_does_not_take():
    x = people()
    audit, own = explained().audit(x, protected="faith"), (x.faith == "p").to_numpy()
    faith = audit.protected["faith"]
    assert (audit.effects["faith"], faith.effect, faith.groups[0].turned) == (0, None, {})
    (proxy,), (found,) = faith.proxies, audit.treated
    assert (proxy.column, proxy.text, proxy.group) == ("income", "income < 40", "faith is p")
    assert proxy.inside == Rate.of(own[x.income < 40])
    assert proxy.strength == pytest.approx(np.corrcoef(own, x.income < 40)[0, 1], abs=0.05)
    assert (found.text, found.outcome, found.tried) == ("faith is p", "yes", False)
    assert (found.gets, found.others) == (Rate.of(bank(x)[own]), Rate.of(bank(x)[~own]))
    for given in ({"faith": x.faith.tolist()}, x[["faith"]], [x.faith]):
        assert explained().audit(x[TAKEN], protected=given).protected == audit.protected


def test_rare_values_are_not_named():
    x = people(400)
    x["faith"] = ["secret"] * 4 + ["hidden"] * 2 + [None] * 6 + ["p"] * 388
    audit = explained().audit(x, noisy(bank(x), 0.1), protected=["faith", "nation"])
    groups = {group.text: group.samples for group in audit.protected["faith"].groups}
    assert groups == {"faith is p": 388, "faith is something else": 6, "faith is missing": 6}
    written = f"{audit} {json.dumps(audit.as_dict())}"
    assert "secret" not in written and "hidden" not in written
    assert all(group.samples >= 5 for group in audit.protected["nation"].groups)


@pytest.mark.parametrize(
    ("protected", "words"),
    [
        (["creed"], "no column 'creed'"),
        ({"creed": [1, 2]}, "one value for each"),
        ({"sex": [0] * 50}, "another name"),
        ([[0] * 50], "needs a name"),
    ],
)
def test_bad_protected_columns(protected, words):
    with pytest.raises(RulelensError, match=words):
        explained().audit(people(50), protected=protected)


def test_a_weak_spot_in_few_samples_is_found_in_all_of_them_and_says_so():
    x = people()[:300]
    inside = x.income.between(49, 51).to_numpy()
    y = bank(x) ^ (np.where(inside, inside.cumsum() % 2, np.arange(300) % 16) == 0)
    (spot,) = explained().audit(x, y).weak_spots
    covered = Rule(0, spot.conditions).fires(explained().features(x))
    assert (covered & inside).sum() > 0.7 * (covered | inside).sum()
    assert spot.errors == Rate.of((y != bank(x))[covered]) and not spot.confirmed.total
    assert "took all the samples" in " ".join(str(spot).split())


def test_weak_spots_are_where_errors_were_planted():
    x = people()
    x.loc[::20, "age"] = np.nan
    planted = [(x.home == "rent") & (x.age >= 70), x.age.isna()]
    y = noisy(bank(x), np.where(np.any(planted, axis=0), 0.7, 0.03))
    found, wrong = explained(), y != bank(x)
    spots = found.audit(x, y).weak_spots
    covered = [Rule(0, spot.conditions).fires(found.features(x)) for spot in spots]
    assert (np.any(covered, axis=0) != np.any(planted, axis=0)).mean() < 0.01
    for spot, rows in zip(spots, covered, strict=True):
        assert (spot.errors, spot.other_errors) == (Rate.of(wrong[rows]), Rate.of(wrong[~rows]))
        assert spot.of_all_errors == wrong[rows].sum() / wrong.sum()
        assert 0.3 < spot.confirmed.total / spot.samples < 0.7


def test_copies_of_one_error_are_no_weak_spot():
    x = people(300)
    x = pd.concat([x, *[x[:1]] * 40], ignore_index=True)
    assert explained().audit(x, bank(x) ^ (x.index >= 300)).weak_spots == ()


def test_texts_have_weak_spots_and_protected_values():
    texts, model = worlds.as_strings(worlds.reviews(800)), worlds.praise_cnn()
    found = rulelens.extract(model, texts[:300], vocabulary=worlds.WORDS)
    harsh = np.array(["bad" in text or "dull" in text for text in texts])
    y = noisy(found.observe(texts).classes, np.where(harsh, 0.4, 0.02))
    audit = found.audit(texts, y, protected={"critic": harsh})
    assert "bad" in audit.weak_spots[0].text and audit.weak_spots[0].samples == harsh.sum()
    assert audit.protected["critic"].proxies[0].strength > 0.9
    assert audit.treated[0].text == "critic is yes"


def test_the_command_and_the_report(command, tmp_path):
    x = people(800).replace({"faith": {"p": "<b>[red]p"}})
    x.assign(label=noisy(bank(x), np.where(x.age < 30, 0.5, 0.02))).to_csv("x.csv", index=False)
    (tmp_path / "bank.py").write_text(
        "def make():\n    return lambda t: (t.income + 2 * (t.sex == 'M') > 50).to_numpy(int)"
    )
    explained().save("rules.json")
    options = "--model", "bank.py:make", "--label", "label", "--protected", "faith", "--trust"
    done = command("audit", "rules.json", "x.csv", *options, "--protected", "sex", "-o", "a.html")
    assert done.status == 0, done.err
    assert "faith is <b>[red]p" in done.out and "IF age < 30" in done.out
    page = BeautifulSoup((tmp_path / "a.html").read_text("utf-8"), "html.parser")
    assert "faith is <b>[red]p" in page.select_one("[data-test=groups]").text
    assert "age < 30" in page.select_one("[data-test=weak-spot]").text
    result = json.loads(command("audit", "rules.json", "x.csv", *options, "--json").out)
    assert result["protected"]["faith"]["groups"][1]["samples"] == (x.faith == "q").sum()


def test_a_weak_spot_on_words_is_quoted(capsys):
    def critic(texts):
        return np.array([int("good" in text and "bad" not in text) for text in texts])

    texts = worlds.as_strings(worlds.reviews(800))
    found = rulelens.extract(critic, texts[:200], features="words", max_rules=2)
    harsh = np.array(["bad" in text for text in texts])
    (spot,) = found.audit(texts, noisy(critic(texts), np.where(harsh, 0.4, 0.02))).weak_spots
    assert '"bad"' in spot.text and spot.samples == harsh.sum()
    capsys.readouterr()
    assert found.check(texts[:2], model=critic).agreement.share == 1 and not capsys.readouterr().err
    assert not found.check(texts[:100] + ["good"] * 100, model=critic, max_shift=0.25).passed
