import pytest

from benchmarks import page
from benchmarks.peers.running import forget_other_networks
from benchmarks.peers.tables import describe
from benchmarks.scale import tables as scale
from benchmarks.store import Store

RUN = {
    "problem": "skin", "samples": 9, "features": 2, "classes": 2, "test_samples": 5, "network": "a",
    "origin": "toy", "package": "p 1", "machine": "m", "status": "done", "threads": 1, "title": "t",
    "seconds": 2.0, "peak_mb": 100, "added_mb": 10, "unmapped_mb": 90, "rules": 10, "conditions": 3,
    "fidelity": 0.9, "explained": 0.8, "coverage": 0.9, "paper_fidelity": 0.9, "accuracy": 0.7,
    "size": 30,
}  # fmt: skip


def test_the_page_lists_losses_and_caps(tmp_path):
    rows = [
        RUN | {"name": "rulelens"},
        RUN | {"name": "rulelens, 30 rules at most", "rules": 30, "fidelity": 0.95},
        RUN | {"name": "tree, 30 leaves", "rules": 30, "fidelity": 0.93, "seconds": 1.0},
        RUN | {"name": "tree, unlimited", "rules": 50},
        RUN | {"name": "c50py", "rules": 8},
        RUN | {"name": "FidexGlo", "status": "capped", "seconds": 1},
    ]
    tables, losses = describe({row["name"]: row for row in rows}, tmp_path).split("loses")
    assert [line for line in losses.splitlines() if line.startswith("| Skin")] == [
        "| Skin | tree, 30 leaves | seconds | |",
        "| Skin | c50py | rules | **yes** |",
    ]
    assert "| FidexGlo | | | | | | | | capped at 1 | | | |" in tables
    assert "| 93.0 | 80.0 | 90.0 | 90.0 | 70.0 | **1.0** | 100 | 10 | 0.50 |" in tables
    assert (tmp_path / "peers.png").stat().st_size < 100_000


def test_growth_is_against_the_base_case(tmp_path):
    rows = {"base": RUN, "features": RUN | {"seconds": 9.0, "peak_mb": 250, "added_mb": 120}}
    assert scale.describe(rows, tmp_path).endswith("| features | 4.5 | 2.5 | **12** |")


def test_runs_on_different_networks_are_never_mixed(tmp_path):
    store = Store(tmp_path / "peers.json")
    for key, problem in [("one", "skin"), ("two", "skin"), ("three", "thyroid")]:
        store.put(key, RUN | {"name": key, "problem": problem})
    forget_other_networks(store, RUN, {"one"})
    with pytest.raises(SystemExit, match="another skin network"):
        forget_other_networks(store, RUN | {"network": "b"}, {"one"})
    assert len(store.rows()) == 3
    forget_other_networks(store, RUN | {"network": "b"}, {"one", "two"})
    assert list(store.rows()) == ["three"]


@pytest.mark.parametrize("name", [own.stem for own in sorted(page.PAGES.glob("*.md"))])
def test_writing_a_part_of_the_page_keeps_the_rest(name, tmp_path):
    copy, original = tmp_path / f"{name}.md", (page.PAGES / f"{name}.md").read_text("utf-8")
    for text in ("FIRST", "SECOND"):
        page.write_part(copy, name, text)
    head, tail = copy.read_text("utf-8").split("\n\nSECOND\n\n")
    assert original.startswith(head) and head.endswith(f"<!-- {name} -->")
    assert original.endswith(tail) and tail.startswith(f"<!-- /{name} -->")
