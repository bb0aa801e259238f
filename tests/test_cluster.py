"""On a real local cluster, whose workers are processes."""

import json
import os
import signal
import socket
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker

import rulelens
from rulelens.features import shards
from rulelens.runtime.workers import Workers
from rulelens.search import streamed
from rulelens.search.compact import rounds
from rulelens.search.compact.class_rules import work_on_class
from tests import worlds, zoo
from tests.words import reviews


@contextmanager
def started(n_workers):
    options = {"threads_per_worker": 2, "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=n_workers, host="127.0.0.1", **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with started(2) as client:
        yield client


@pytest.fixture(autouse=True)
def several_shards(monkeypatch):
    monkeypatch.setattr(shards, "MOST_ROWS", 128)


def held_by(client):
    return client.run(lambda dask_worker: [n for n in dask_worker.plugins if "rulelens" in n])


def jobs_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("method", ["compact", "dimlp"])
def test_extracting_and_tracing_give_the_same_rules_as_here(client, method):
    model, x = worlds.corner_cnn(), worlds.corners()
    here, before = rulelens.extract(model, x, method=method), jobs_done(client)
    there = rulelens.extract(model, x, method=method, client=client)
    assert there.record == here.record
    assert (between := jobs_done(client)) >= before + len(x) // 128
    assert there.trace(x, max_rules=6, client=client).record == here.trace(x, max_rules=6).record
    assert jobs_done(client) > between
    assert not any(held_by(client).values())


def test_a_table_and_its_pipeline(client):
    model, x = worlds.loan_pipeline(), worlds.loans()
    assert rulelens.extract(model, x, client=client).rules == rulelens.extract(model, x).rules


def test_streamed_samples(client, monkeypatch):
    monkeypatch.setattr(streamed, "MOST_FLOATS", 0)
    monkeypatch.setattr(streamed, "KEPT_FLOATS", 0)
    model, x = zoo.mlp(), zoo.rows(3000)
    assert rulelens.extract(model, x, client=client).record == rulelens.extract(model, x).record


def test_each_worker_gets_the_data_once(client, tmp_path):
    def arrive(folder):
        with Path(folder, str(os.getpid())).open("a") as log:
            log.write("x")
        return 100

    class Data:
        def __reduce__(self):
            return arrive, (str(tmp_path),)

    with Workers(client=client).sharing(Data()) as crew:
        for _ in range(3):
            assert crew.map(lambda data, item: data + item, range(40)) == list(range(100, 140))
    assert {path.read_text() for path in tmp_path.iterdir()} == {"x"}
    assert str(os.getpid()) not in [path.name for path in tmp_path.iterdir()]


@pytest.mark.parametrize("n_workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_worker_that_is_killed_part_way_changes_nothing(n_workers, tmp_path, monkeypatch):
    def model(x):  # No network, so that no new worker has to import PyTorch.
        return x[:, :3].argmax(1)

    x = zoo.rows()
    wanted, grave = rulelens.extract(model, x).rules, tmp_path / "grave"

    def deadly(rows, job):
        if job.rules and not grave.exists():
            grave.write_text(get_worker().address)
            os.kill(os.getpid(), signal.SIGKILL)
        return work_on_class(rows, job)

    with started(n_workers) as client:
        run = rounds.Rounds.run
        monkeypatch.setattr(rounds.Rounds, "run", lambda self, _, *rest: run(self, deadly, *rest))
        assert rulelens.extract(model, x, client=client).rules == wanted
        assert grave.read_text() not in client.nthreads()


def test_an_error_on_a_worker_reaches_the_caller_as_it_is(client):
    x = zoo.rows()
    x[301, 0] = np.inf
    with pytest.raises(rulelens.RulelensError, match=r"^Sample 301 holds NaN or infinity"):
        rulelens.extract(zoo.mlp(), x, client=client)
    assert not any(held_by(client).values())


def test_a_client_must_be_one():
    with pytest.raises(rulelens.RulelensError, match=r"must be a dask\.distributed\.Client"):
        rulelens.extract(zoo.mlp(), zoo.rows(), client="tcp://127.0.0.1:8786")


def test_the_command_takes_a_scheduler(client, command):
    zoo.save_onnx(zoo.cnn(), zoo.images(), "model.onnx")
    np.save("x.npy", zoo.images())
    arguments, before = ("extract", "model.onnx", "x.npy", "--json"), jobs_done(client)
    there = command(*arguments, "--scheduler", client.scheduler.address)
    assert json.loads(there.out) == json.loads(command(*arguments).out)
    assert jobs_done(client) > before


def test_a_scheduler_that_does_not_answer_is_named(command, monkeypatch):
    monkeypatch.setattr("rulelens.runtime.workers.SECONDS_TO_CONNECT", 0.2)
    zoo.save_onnx(zoo.mlp(), zoo.rows(), "model.onnx")
    np.save("x.npy", zoo.rows())
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        outcome = command("extract", "model.onnx", "x.npy", "--scheduler", address)
    assert outcome.status == 1 and f"No Dask scheduler answers at '{address}'" in outcome.err


@pytest.mark.parametrize("kind", ["table", "texts"])
def test_a_page_of_two_classes_and_its_scores_are_the_same_as_here(client, kind, monkeypatch):
    monkeypatch.setattr(streamed, "MOST_FLOATS", 0)
    monkeypatch.setattr(streamed, "KEPT_FLOATS", 0)
    model, x = {
        "table": (
            lambda rows: (rows.age > 40) & rows.smoker,
            worlds.loans(2100)[["age", "smoker"]],
        ),
        "texts": (reviews.chances, reviews.reviews(200)),
    }[kind]
    here, there = (rulelens.describe(model, x, size=3, client=own) for own in (None, client))
    assert there.record == here.record
    before = jobs_done(client)
    assert here.evaluate(x, client=client) == here.evaluate(x)
    assert jobs_done(client) >= before + len(x) // 128
