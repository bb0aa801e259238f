import re
import tempfile

import numpy as np
import pytest

import rulelens
from rulelens.errors import ModelError, OptionError, SuspectDataError
from tests.words.reviews import WEIGHTS, Service, chances, moods, reviews

TEXTS = reviews(220)


@pytest.fixture(autouse=True)
def _temporary_files(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def described(model, texts=TEXTS, **options):
    return rulelens.describe(model, texts, method="points", size=6, **options)


@pytest.mark.parametrize("answer", [chances, moods])
@pytest.mark.parametrize("limit", [None, 100])
def test_it_is_asked_in_batches_once_and_within_the_limit_that_was_told(answer, limit, capsys):
    told = []
    service = Service(lambda texts: told.append(capsys.readouterr().err) or answer(texts))
    found = described(service, TEXTS * 2, max_calls=limit, labels=moods(TEXTS * 2))
    most = limit or 8 * len(TEXTS)
    assert f"at most {most:,} texts" in told[0]
    assert 0.9 * most < len(service.asked) <= most and len(service.batches) <= most / 100 + 3
    found.evaluate(TEXTS)
    found.explain(TEXTS[0])
    assert len(set(service.asked)) == len(service.asked)


def test_an_audit_keeps_to_the_limit_too():
    found = described(service := Service(), max_calls=700)
    service.batches.clear()
    assert {cue.text for cue in found.audit().cues} <= set(WEIGHTS)
    assert 0 < len(service.asked) <= 700


def test_an_audit_without_a_limit_tells_all_its_calls(capsys):
    found = described(service := Service(), labels=moods(TEXTS), class_names=["bad", "good"])
    service.batches.clear()
    capsys.readouterr()
    found.audit()
    told = re.findall(r"at most ([\d,]+)", capsys.readouterr().err)
    assert len(told) == 2 and len(service.asked) <= sum(int(n.replace(",", "")) for n in told)


def test_an_object_with_two_methods_is_asked_once_and_by_the_one_that_decides(capsys):
    class Model:
        classes_ = ("bad", "good")
        predict = Service(lambda texts: np.where(chances(texts) > 0.9, "good", "bad"))
        predict_proba = Service(lambda texts: np.c_[1 - chances(texts), chances(texts)])

    found = described(Model(), max_calls=800)
    asked = Model.predict.asked + Model.predict_proba.asked
    assert len(set(asked)) == len(asked) <= 800
    assert "pass its predict_proba" in capsys.readouterr().err
    assert (found.predict(TEXTS) == (chances(TEXTS) > 0.9)).mean() > 0.93


@pytest.mark.parametrize("lasts", [200, 1000])
def test_after_a_failure_the_error_says_how_to_go_on(lasts):
    with pytest.raises(ModelError, match="the service is down") as failure:
        described(first := Service(lasts=lasts))
    assert first.failures == 1
    cache = re.search(r"cache='(.*)'", str(failure.value))[1]
    found = described(second := Service(), cache=cache)
    assert not set(first.asked) & set(second.asked)
    assert str(found.rules) == str(described(chances).rules)


def test_costly_answers_outlive_a_mistake_of_the_users(monkeypatch):
    monkeypatch.setattr("rulelens.models.answer_cache.WORTH_SAVING", 0)
    with pytest.raises(SuspectDataError, match=r"answers so far are saved.*anyway"):
        described(Service(), labels=np.arange(len(TEXTS)) % 2, max_calls=1000)


def test_an_interruption_keeps_the_answers():
    def answer(texts):
        if service.batches[1:]:
            raise KeyboardInterrupt
        return chances(texts)

    with pytest.raises(KeyboardInterrupt) as stop:
        described(service := Service(answer))
    assert "128 answers so far are saved" in stop.value.__notes__[0]


def test_a_cache_holds_no_text_and_survives_a_cut_line(tmp_path):
    described(Service(), cache=(cache := tmp_path / "answers.txt"))
    content = cache.read_text()
    assert "superb" not in content
    cache.write_text(content[:-9])
    for count in (1, 0):
        described(service := Service(), cache=cache)
        assert len(service.asked) == count


def test_another_file_is_not_written_to(tmp_path):
    (path := tmp_path / "notes.txt").write_text("my notes")
    with pytest.raises(OptionError, match="no file of answers"):
        described(service := Service(), cache=path)
    assert path.read_text() == "my notes" and not service.asked


def test_a_few_made_up_texts_may_get_no_proper_answer():
    def answer(texts):
        odd = (len(text) % 20 == 0 and text not in TEXTS for text in texts)
        return ["I cannot say" if no else mood for no, mood in zip(odd, moods(texts), strict=True)]

    found = described(service := Service(answer))
    assert found.class_names == ("bad", "good") and found.scores.fidelity > 0.9
    assert len(set(service.asked)) == len(service.asked)
