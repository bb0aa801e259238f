import gzip
import struct

import numpy as np
import pytest

from rulelens import RulelensError
from rulelens.data.reading import Wanted, read_dataset

IDX = b"\0\0\x08\x03" + struct.pack(">3I", 2, 2, 3) + bytes(range(12))


@pytest.mark.parametrize(("name", "pack"), [("a-idx3-ubyte", bytes), ("a.idx.gz", gzip.compress)])
def test_idx(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(IDX))
    found = read_dataset(tmp_path / name, Wanted()).inputs
    np.testing.assert_array_equal(
        found, np.arange(12, dtype=np.uint8).reshape(2, 2, 3), strict=True
    )


def test_idx_floats_are_big_endian(tmp_path):
    (tmp_path / "a").write_bytes(b"\0\0\x0d\x02" + struct.pack(">2I2f", 1, 2, 0.5, -3))
    assert read_dataset(tmp_path / "a", Wanted()).inputs.tolist() == [[0.5, -3]]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_mutated_idx_file_reads_or_gives_a_clear_error(tmp_path, pack):
    rng, path, refused = np.random.default_rng(0), tmp_path / ("a" if pack is bytes else "a.gz"), 0
    for _ in range(300):
        content = bytearray(pack(IDX))
        content[rng.integers(len(content))] = rng.integers(256)
        path.write_bytes(content[: rng.choice([len(content), rng.integers(len(content))])])
        try:
            assert read_dataset(path, Wanted()).inputs.size == 12
        except RulelensError as error:
            assert path.name in str(error) and "\n" not in str(error)
            refused += 1
    assert refused > 150


def test_an_archive_gives_the_wanted_part_with_its_labels(tmp_path):
    path = tmp_path / "data.npz"
    np.savez(path, x_train=[[1]], y_train=[2], x_test=[[3]], y_test=[4], other=[5])
    for source, wanted, expected in [
        (path, Wanted(), (1, 2)),
        (path, Wanted(part="test"), (3, 4)),
        (f"{path}:x_test", Wanted(), (3, 4)),
        (path, Wanted("other"), (1, 5)),
        (path, Wanted(f"{path}:y_test"), (1, 4)),
    ]:
        found = read_dataset(source, wanted)
        assert (found.inputs.item(), found.labels.item()) == expected


def test_an_archive_with_unusual_names_asks_which(tmp_path):
    np.savez(tmp_path / "data.npz", left=[[1]], right=[[2]])
    with pytest.raises(RulelensError, match=r"left, right, as in .*data\.npz:NAME"):
        read_dataset(tmp_path / "data.npz", Wanted())


def test_pickled_arrays_are_never_loaded(tmp_path):
    np.savez(tmp_path / "data.npz", x=np.array([{}, []], object))
    with pytest.raises(RulelensError, match="Python objects"):
        read_dataset(tmp_path / "data.npz", Wanted())
