import re
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from rulelens.data.table_files import read_table
from rulelens.data.tables import cells
from rulelens.errors import DataError, LimitError, OptionError, RulelensError
from rulelens.runtime import limits

PEOPLE = pd.DataFrame(
    {
        "age": [34, 51, 29],
        "income": [1234.5, np.nan, 0.125],
        "town": ["Zürich", "Paris, Texas", np.nan],
        "smoker": [True, False, False],
    }
)
HEADER = "age,income,town,smoker\n"
ROWS = '34,1234.5,Zürich,true\n51,,"Paris, Texas",false\n29,0.125,,false\n'
CLEAN = HEADER + ROWS
GERMAN = "age;income;town;smoker\n34;1234,5;Zürich;TRUE\n51;;Paris, Texas;FALSE\n29;0,125;;FALSE\n"
SAME_AS_CLEAN = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "accent apart": CLEAN.replace("ü", "u\u0308"),
    "CR LF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "tabs": GERMAN.replace(";", "\t"),
    "title": "Customers, March\n\n" + GERMAN,
    "padded title": "Customers,,,\nExported,2024-01-31,,\n,,,\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + GERMAN,
    "blank rows": CLEAN.replace("\n", "\n  \n,,,\n"),
    "stray spaces": GERMAN.replace(";", " ; "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "words for gaps": CLEAN.replace("51,,", "51,?,").replace("5,,", "5,NA,"),
    "repeated header": CLEAN.replace("\n29", f"\n{HEADER}29"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
@pytest.mark.parametrize("columns", [None, {"AGE": "number", "income": "number"}])
def test_every_way_to_save_a_csv_file_gives_one_table(read, form, columns):
    assert_frame_equal(read(SAME_AS_CLEAN[form], columns=columns), PEOPLE)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".jsonl"])
def test_typed_files_give_the_same_table(tmp_path, suffix):
    path = tmp_path / f"people{suffix}"
    untidy = PEOPLE.replace("Zürich", " Zürich ").rename(columns={"age": "age "})
    if suffix == ".jsonl":
        untidy.to_json(path, orient="records", lines=True)
    else:
        (untidy.to_excel if suffix == ".xlsx" else untidy.to_parquet)(path, index=False)
    assert_frame_equal(read_table(path), PEOPLE)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("0.5   1  \n  .25 0\n", {"column 1": [0.5, 0.25], "column 2": [1, 0]}),
        ("0,5 1\n0,25 0\n", {"column 1": [0.5, 0.25], "column 2": [1, 0]}),
        ("# made today\n7,a\n8,b\n", {"column 1": [7, 8], "column 2": ["a", "b"]}),
        ("x y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("0,1,2\n5,3,1\n", {"0": [5], "1": [3], "2": [1]}),
        ("0,1\n0.5,0.7\n", {"0": [0.5], "1": [0.7]}),
        ("land,2019,2020\nCH,1,2\n", {"land": ["CH"], "2019": [1], "2020": [2]}),
        (",x\n0,5\n1,6\n", {"column 1": [0, 1], "x": [5, 6]}),
        ("x,,z\n1,2,3\n4,5,6\n", {"x": [1, 4], "column 2": [2, 5], "z": [3, 6]}),
        ("label\npos\nneg\npos\n", {"label": ["pos", "neg", "pos"]}),
        ("so so\ngood\nso so\n", {"column 1": ["so so", "good", "so so"]}),
        ("label\n1\n0\n", {"label": [1, 0]}),
        ("0\n1\n1\n", {"column 1": [0, 1, 1]}),
        ('text\nhot; dry\n"a, b"\nplain\ndull\n', {"text": ["hot; dry", "a, b", "plain", "dull"]}),
        (
            'text,label\n"it\'s ""fine"";\nreally",1\na; b; c,0\n',
            {"text": ['it\'s "fine";\nreally', "a; b; c"], "label": [1, 0]},
        ),
        (
            'text\tlabel\n"no" , he said\tneg\nwell , "yes\tpos\n',
            {"text": ['"no" , he said', 'well , "yes'], "label": ["neg", "pos"]},
        ),
        ("n;x\n1.234;0,5\n2.500;1,5\n", {"n": [1234, 2500], "x": [0.5, 1.5]}),
        ("n,x\n1.234,a\n2.500,b\n", {"n": [1.234, 2.5], "x": ["a", "b"]}),
        ("kids\n0\n3+\n1\n3+\n", {"kids": ["0", "3+", "1", "3+"]}),
        ("id\n9007199254740993\n2\n", {"id": [9007199254740993, 2]}),
    ],
)  # fmt: skip
def test_finds_the_separator_the_header_and_the_types(read, content, expected):
    assert read(content, "table.txt").to_dict("list") == expected


@pytest.mark.parametrize("title", ["Loans, March\n\n", "Loans;\n"])
def test_gaps_in_a_column_do_not_make_a_title_the_header(read, title):
    assert read(f"{title}id;x\n1;5\n2;\n3;\n").columns.tolist() == ["id", "x"]


def test_a_line_with_a_cell_too_many_is_not_taken_for_the_header(read):
    with pytest.raises(DataError, match="line 4: the number of cells is 3, but 2"):
        read("text,label\ngood,pos\ndull,neg\nwell, so so,fair\nfine,top\n")


def test_a_gap_in_the_first_row_does_not_make_it_a_title(read):
    assert read("1,,3\n4,5,6\n7,8,9\n")["column 1"].tolist() == [1, 4, 7]


@pytest.mark.parametrize("content", ["1 x\n2 y\n", "a b\n1 x\n2 y\n", "p q\n1 x\n2 y\n"])
def test_names_stand_in_for_a_header(read, content):
    found = read(content, "table.data", names=["a", "b"])
    assert found.to_dict("list") == {"a": [1, 2], "b": ["x", "y"]}


def test_names_must_fit(read):
    with pytest.raises(OptionError, match="has 2 columns, but 3 names"):
        read("1 2\n3 4\n", "table.data", names=["a", "b", "c"])


def test_expected_columns_keep_codes_as_text_and_make_answers_numbers(read):
    columns = {"zip": "text", "land": "text", "smoker": "number"}
    found = read("Zip,land,smoker,note\n007,NA,yes,1\n010,DE,No,x\n011,DE,no,2\n", columns=columns)
    assert found.to_dict("list") == {
        "Zip": ["007", "010", "011"],
        "land": ["NA", "DE", "DE"],
        "smoker": [1, 0, 0],
        "note": ["1", "x", "2"],
    }


def test_expected_columns_find_a_header_below_rows_as_wide(read):
    found = read("Source,survey\ntext,label\ngood,pos\n", columns={"text": "text", "label": "text"})
    assert found.to_dict("list") == {"text": ["good"], "label": ["pos"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n \n", "is empty"),
        (HEADER, "a header but no rows"),
        ("a,b,a\n1,2,3\n", "2 columns named 'a'"),
        (CLEAN + "40,12", "line 5: the number of cells is 2, but 4 on line 1"),
        (CLEAN.replace('"', ""), "line 3: the number of cells is 5, but 4"),
        (CLEAN.replace('Texas"', "Texas"), "line 3: a quotation mark is not closed"),
        (CLEAN.replace("51", "fifty"), "line 3: 'fifty' in column 'age' is not a number"),
        ("x\n1\n#DIV/0!\n#DIV/0!\n", "line 3: '#DIV/0!' in column 'x' is not a number"),
        (CLEAN + "Total,1234.625,,\n", "line 5: 'Total' begins a row of totals"),
        (GERMAN.replace("0,125", "0.125"), "'1234,5' in column 'income' has another decimal mark"),
        ("a;b\n1;1,234\n2;5\n", "line 2: '1,234' in column 'b' could be 1234 or 1.234"),
        ("a;b\n1;1.234\n2;5\n", "line 2: '1.234' in column 'b' could be 1.234 or 1234"),
        ("x\n1,5\n2,5\n3,5\n", "line 2: the table seems to begin here"),
    ],
)
def test_names_the_cause_and_the_line(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_a_column_that_must_be_numbers_takes_no_words(read):
    with pytest.raises(DataError, match="line 2: 'Zürich' in column 'town' is not a number"):
        read(CLEAN, columns={"town": "number"})


def test_reads_the_table_below_its_title_and_behind_a_sheet_of_notes(tmp_path):
    rows = [["Report"], [], [None, "code", "x"], [None, 7.0, 1.234], [None, "007", "2.5"]]
    path = workbook(tmp_path / "book.xlsx", [["Notes"]], rows)
    found = read_table(path, columns={"code": "text"})
    assert found.to_dict("list") == {"code": ["7", "007"], "x": [1.234, 2.5]}


def test_zeros_in_front_make_a_code(read):
    found = read("zip,n,x\n00710,0,0.5\n,10,00.5\n12345,7,1\n")
    expected = {"zip": ["00710", np.nan, "12345"], "n": [0, 10, 7], "x": [0.5, 0.5, 1]}
    assert_frame_equal(found, pd.DataFrame(expected))
    assert read("zip\n00710\n12\n", columns={"zip": "number"})["zip"].tolist() == [710, 12]


def test_a_workbook_gives_codes_as_its_format_shows_them(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["zip", "long", "price"])
    book.active.append([710, 7101234, 7])
    for cell, form in zip(book.active[2], ["00000", r"00000\-0000", "0.00"], strict=True):
        cell.number_format = form
    book.save(tmp_path / "book.xlsx")
    found = read_table(tmp_path / "book.xlsx").to_dict("list")
    assert found == {"zip": ["00710"], "long": ["00710-1234"], "price": [7]}


def with_result(path, result):
    """A workbook with a formula in B2 and in B3, each saved with this result."""
    workbook(path, [["a", "b"], [1, "=A2"], [1, "=A3"]])
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, re.sub(rb"><f>(A\d)</f><v ?/?>(</v>)?", result, content))
    return path


@pytest.mark.parametrize(
    ("result", "expected"),
    [(rb"><f>\1</f><v>1</v>", 1), (rb' t="str"><f>\1</f><v></v>', np.nan)],
)
def test_formulas_give_their_saved_results(tmp_path, result, expected):
    found = read_table(with_result(tmp_path / "book.xlsx", result))
    assert_frame_equal(found, pd.DataFrame({"a": [1, 1], "b": expected}))


@pytest.mark.parametrize("result", [rb"><f>\1</f><v/>", rb"><f>\1</f><v>0</v>"])
def test_formulas_that_were_never_worked_out_are_refused(tmp_path, result):
    with pytest.raises(DataError, match="cell B2: a formula has no saved result"):
        read_table(with_result(tmp_path / "book.xlsx", result))


@pytest.mark.parametrize("letter", ["a", "1"])
def test_a_very_long_cell(read, letter):
    found = read(f"text;n\nb;1\n{letter * 128_000};2\nc;3\nd;4\ne;5\n", columns={"text": "text"})
    assert found["text"].str.len().tolist() == [1, 128_000, 1, 1, 1]


DAYS = pd.Series(pd.to_datetime(["2024-01-31", None, "1999-02-01"]), name="day")


def days(frame):
    return frame["day"].astype(DAYS.dtype)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d", "%Y/%m/%d", "%Y-%m-%dT%H:%M:%S", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y",
        "%d-%m-%Y", "%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y",
        "%m/%d/%Y %I:%M %p",
    ],
)  # fmt: skip
@pytest.mark.parametrize("columns", [None, {"day": "date"}])
def test_dates_in_every_usual_form(read, form, columns):
    content = pd.DataFrame({"n": [1, 2, 3], "day": DAYS.dt.strftime(form)}).to_csv(index=False)
    found = read(content, columns=columns)
    assert found["day"].dtype.kind == "M" and days(found).equals(DAYS)


def test_dates_in_typed_files(tmp_path, read):
    rows = [["n", "day"], [1, datetime(2024, 1, 31)], [2], [3, date(1999, 2, 1)]]
    pd.DataFrame({"day": DAYS.dt.date}).to_parquet(tmp_path / "dates.parquet")
    DAYS.to_frame().to_parquet(tmp_path / "stamps.parquet")
    tables = [
        read_table(workbook(tmp_path / "book.xlsx", rows)),
        read_table(tmp_path / "dates.parquet"),
        read_table(tmp_path / "stamps.parquet", columns={"day": "date"}),
        read('{"day": "2024-01-31"}\n{"day": null}\n{"day": "1999-02-01"}', "days.jsonl"),
    ]
    assert [t["day"].dtype.kind == "M" and days(t).equals(DAYS) for t in tables] == [True] * 4


def test_other_dates_tell_the_order_and_offsets_are_kept(read):
    found = read(
        "a,b,one,two,version\n"
        "01/02/2024,13/02/2024,2024-01-01 10:00+01:00,2024-01-01T10:00+01:00,1.2.10\n"
        "03/04/2024,14/02/2024,2024-01-01 11:00+01:00,2024-07-01T10:00+02:00,1.3.11\n"
    )
    assert found.iloc[0].tolist() == [
        pd.Timestamp(2024, 2, 1),
        pd.Timestamp(2024, 2, 13),
        pd.Timestamp("2024-01-01 09:00Z"),
        "2024-01-01T10:00+01:00",
        "1.2.10",
    ]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "line 3: '01/02/2024' .* could be 2024-02-01 or 2024-01-02"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "line 4: '01/15/2024' .* in another order"),
        (["2024-02-28", "2024-02-30"], "line 3: '2024-02-30' .* is no day of the calendar"),
        (["1/31/24", "1/31/55"], "line 3: '1/31/55' .* either of two centuries"),
        ([*(f"2024-01-{day:02}" for day in range(1, 21)), "soon"], "'soon' .* is not a date"),
    ],
)
def test_a_doubtful_date_is_refused_unless_nothing_needs_it(read, cells, message):
    content = "n,day\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))
    for columns in (None, {"day": "date"}):
        with pytest.raises(DataError, match=message):
            read(content, columns=columns)
    assert read(content, columns={"n": "number"})["day"].tolist() == cells


def test_serial_numbers_are_no_dates(read):
    with pytest.raises(DataError, match="line 2: '45322' in column 'day' is not a date"):
        read("day\n45322\n45323\n", columns={"day": "date"})


def test_refuses_to_choose_between_two_tables(tmp_path):
    path = workbook(tmp_path / "book.xlsx", [["x"], [1], [2]], [["x"], [3]])
    with pytest.raises(DataError, match="tables on the sheets 'Sheet1', 'Sheet2'"):
        read_table(path)


def test_parquet_keeps_a_named_index_and_gives_decimals_as_floats(tmp_path):
    frame = pd.DataFrame({"price": [Decimal("1.50"), None], "code": [7.0, None], "id": [4, 9]})
    frame.set_index("id").to_parquet(tmp_path / "table.parquet")
    expected = pd.DataFrame({"id": [4, 9], "price": [1.5, np.nan], "code": ["7", np.nan]})
    assert_frame_equal(read_table(tmp_path / "table.parquet", columns={"code": "text"}), expected)


def test_json_numbers_may_be_in_quotes_but_codes_stay_text(read):
    lines = '{"code": "007", "n": "1.5", "m": 0.5}\n\n{"n": "2", "code": "12", "m": "n/a"}\n'
    expected = pd.DataFrame({"code": ["007", "12"], "n": [1.5, 2.0], "m": [0.5, np.nan]})
    assert_frame_equal(read(lines, "table.jsonl"), expected)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"a": 1}\n{"a": \n', "line 2 is not JSON"),
        ("a.jsonl", "[1, 2]\n", "line 1 is not a JSON object"),
        pytest.param("a.jsonl", "[" * 100_000, "line 1 is not JSON", id="deep"),
        ("a.jsonl", "", "is empty"),
        ("a.xlsx", CLEAN, "damaged, locked with a password, or no workbook"),
        ("a.parquet", CLEAN, "damaged, or no Parquet file"),
        ("a.xls", CLEAN, "as .xlsx or CSV"),
    ],
)
def test_refuses_files_that_are_not_what_they_claim(read, name, content, message):
    with pytest.raises(DataError, match=message):
        read(content, name)


def test_refuses_a_workbook_that_expands_too_far(tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 20 * 2**20)
    with pytest.raises(LimitError, match="would unpack to 20 MB"):
        read_table(tmp_path / "book.xlsx")


def test_refuses_a_worksheet_with_a_far_stray_cell(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD2000"] = "x"
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(LimitError, match="spans more than 20,000,000 cells"):
        read_table(tmp_path / "book.xlsx")


def test_a_long_file_is_read_in_stretches_and_exactly(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "CELLS_AT_ONCE", 50)
    monkeypatch.setattr(cells, "CHARACTERS_AT_ONCE", 100)
    values = np.random.default_rng(0).normal(size=300)
    columns = {"tiny": values * 1e-7, "gaps": np.where(values > 1, np.nan, values)}
    path = tmp_path / "long.csv"
    wanted = pd.DataFrame(columns | {"note": ["two\nlines", "one"] * 150})
    wanted.to_csv(path, index=False)
    assert_frame_equal(read_table(path), wanted, check_exact=True)
    path.write_text(path.read_text() + "0.5,oops,one\n")
    with pytest.raises(DataError, match="line 452: 'oops' in column 'gaps' is not a number"):
        read_table(path)


def test_says_when_a_table_will_not_fit(tmp_path, monkeypatch):
    pd.DataFrame({"zeros": np.zeros(100_000)}).to_parquet(tmp_path / "small.parquet")
    monkeypatch.setattr(limits, "free_memory", lambda: 10**6)
    with pytest.raises(LimitError, match="of memory"):
        read_table(tmp_path / "small.parquet")


@pytest.mark.parametrize("suffix", [".csv", ".data", ".jsonl"])
def test_mutated_files_give_a_table_or_a_clear_error(read, suffix):
    jsonl = PEOPLE.to_json(orient="records", lines=True)
    original = {".csv": CLEAN, ".data": "1 2 x\n3 4 y\n5 6 x\n", ".jsonl": jsonl}[suffix].encode()
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(150):
        content = bytearray(original)
        for _ in range(rng.integers(1, 5)):
            at = rng.integers(len(content) + 1)
            content[at : at + rng.integers(8)] = [rng.choice(list(b',;"\n\t \0\xff.7e'))]
        try:
            outcomes.add("empty" if read(bytes(content), f"table{suffix}").empty else "table")
        except RulelensError as error:
            outcomes.add("named" if f"table{suffix}" in str(error) else "nameless")
    assert outcomes == {"table", "named"}
