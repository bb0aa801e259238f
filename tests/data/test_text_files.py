import pytest

from rulelens.data.text_files import read_lines
from rulelens.errors import DataError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_lines_end_only_at_line_ends(tmp_path, encoding):
    (tmp_path / "lines").write_bytes("café… good\r\n\rform\ffeed\n".encode(encoding))
    assert read_lines(tmp_path / "lines") == ["café… good", "", "form\ffeed"]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DataError, match=r"Cannot read .*absent"):
        read_lines(tmp_path / "absent")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_is_refused(tmp_path, encoding):
    (tmp_path / "lines").write_bytes("фильм был\nмил\n".encode(encoding))
    with pytest.raises(DataError, match="UTF-16 without a byte-order mark"):
        read_lines(tmp_path / "lines")


def test_padding_is_removed(tmp_path):
    (tmp_path / "lines").write_bytes(b"a\0\0\nb\0,c\0\0\n")
    assert read_lines(tmp_path / "lines") == ["a", "b,c"]
