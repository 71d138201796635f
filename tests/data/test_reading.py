import csv
import gzip
import io
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qertify import InputError, TooLargeError, load_dataset, read_table
from qertify.data import csv_text, formats

CLEAN = "size,city,label\n1.5,Köln,None\n-2.25,Bad Tölz,Na\n,Köln,mild\n1234.5,Düsseldorf,None\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = pd.DataFrame(
    {
        "size": [1.5, -2.25, np.nan, 1234.5],
        "city": ["Köln", "Bad Tölz", "Köln", "Düsseldorf"],
        "label": ["None", "Na", "mild", "None"],
    }
)
ARFF = """% A survey
@RELATION survey
@attribute size integer
@ATTRIBUTE\tcity string
@attribute 'label' {None, Na, mild}
@data
1.5,Köln,None
-2.25, 'Bad Tölz', Na
% sparse from here
?,Köln,mild
{0 1234.5, 1 Düsseldorf}
"""
VARIANTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "gzipped": gzip.compress(CLEAN.encode()),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": GERMAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Survey, second wave\n\n" + GERMAN,
    "padded title": "Survey;;\n;;\n" + GERMAN,
    "title that is the target": "Label\n" + CLEAN,
    "title that mentions the target": "Label data, 2024\n" + GERMAN,
    "separator line": "sep=;\n" + GERMAN,
    "separator at each line end": GERMAN.replace("\n", ";\n"),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("1234.5", '"1.234,5"'),
    "thousands": GERMAN.replace("1234", "1\xa0234"),
    "currency and accounting": CLEAN.replace("1.5", "$1.50").replace("-2.25", "($2.25)"),
    "percent": CLEAN.replace("1.5", "150%").replace("2.25", "225%").replace("4.5", "450%"),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "units": CLEAN.replace("5,", "5 cm,"),
    "units with no space": CLEAN.replace("5,", "5°C,"),
    "euros in Windows-1252": GERMAN.replace("5;", "5 €;").encode("cp1252"),
    "currency code": re.sub(r"(?m)^(?=[-\d])", "CHF ", CLEAN),
    "currency with letters": re.sub(r"(?m)^(?=[-\d])", "R$", GERMAN),
    "missing marker": CLEAN.replace("\n,", "\nN/A,"),
    "header case": CLEAN.replace("label", " LABEL "),
    "separate accents": CLEAN.replace("ö", "o\u0308"),
    "comments": "# made by hand, twice\n" + CLEAN.replace("\n,", "\n% a remark\n#another\n,"),
    "ARFF": ARFF,
    "JSON lines": EXPECTED.to_json(orient="records", lines=True),
    "JSON lines with NaN": "\n".join(map(json.dumps, EXPECTED.to_dict("records"))),
    "R": EXPECTED.set_axis([*"pqrs"]).to_csv(sep=" ", index_label=False, na_rep="NA", quoting=2),
    "totals": CLEAN + "Total,,4\n",
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_read_as_the_clean_file(saved, variant):
    table = read_table(saved(VARIANTS[variant]), "label")
    pd.testing.assert_frame_equal(table.drop(columns="row name", errors="ignore"), EXPECTED)


def test_the_sheet_that_names_the_target_is_read(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Read me": ["first", "second"]}).to_excel(
            book, sheet_name="Notes", index=False
        )
        EXPECTED.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)
        book.sheets["Data"]["A1"] = "Survey"
    pd.testing.assert_frame_equal(read_table(path, "label"), EXPECTED)
    assert list(read_table(path, sheet="Notes")) == ["Read me"]
    with pytest.raises(InputError, match="'Notes', 'Data'"):
        read_table(path, sheet="data 2")


def test_parquet(tmp_path):
    EXPECTED.astype({"city": "category"}).set_axis([7, 1, 4, 2]).to_parquet(
        path := tmp_path / "table.parquet"
    )
    pd.testing.assert_frame_equal(read_table(path, "label"), EXPECTED)


@pytest.mark.parametrize(
    ("content", "decimal", "values"),
    [
        ("a;y\n1,234;p\n2,5;q", None, [1.234, 2.5]),
        ("a;b;y\n1.234;0,5;p\n12;1;q", None, [1234, 12]),
        ('a,b,y\n"1,234",0.5,p\n12,1,q', None, [1234, 12]),
        ("a,y\n1.234,p\n12,q", None, [1.234, 12]),
        ("a;y\n1,234;p\n12;q", ",", [1.234, 12]),
        ("a;y\n1,234;p\n12;q", ".", [1234, 12]),
        ("a\n1,5\n2,5", None, [1.5, 2.5]),
    ],
)
def test_the_decimal_mark_comes_from_the_column_the_file_or_the_user(
    saved, content, decimal, values
):
    assert read_table(saved(content), numeric=["a"], decimal=decimal)["a"].tolist() == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,y\n1,2,p\n\n3,q\n4,5,p", "line 4: the row has 2 cells"),
        ("a,b,y\n1,2,p\n3,5,4,q\n4,5,p", "line 3: the row has 4 cells"),
        ("a,y,b\n1,p,2\n3,5,q,\n4,p,5", "line 3: the row has 4 cells"),
        ('a,y\n1,"two\nlines"\n2\n3,p', "line 4: the row has 1 cells"),
        ('a,y\n1,p\n2,"q\n3,p\n', "line 3: a quote is never closed"),
        ("a,y\n1,p\n2,q\nabout 3,p", "line 4, column 'a': 'about 3' is not a number"),
        ("a,y\n1,p\n1e999,q", "line 3, column 'a': the number is infinite"),
        ("a;y\n1,234;p\n12;q", "line 2, column 'a'.*--decimal"),
        ("a,a,y\n1,2,p", "2 columns named 'a'"),
        ("a,yy\n1,p", "no column 'y'.*Did you mean 'yy'"),
        ("a,b\n1,y\n2,y\n3,y", "no column 'y'. Its columns are 'a', 'b'"),
        ("a,y\n", "no rows"),
        (" \n", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "not text"),
        (b"ARROW1\0\0", "a Feather file, which qertify does not read"),
        (b"\x80\x04\x95", "a pickle"),
        ('[{"y": 1},\n {"y": 2}]', "JSON that does not have one object on each line"),
        ("1 1:0.5 3:1\n-1 2:1 3:0\n", "a LIBSVM file"),
        ('{"y": 1}\n{"y": "a"}', "Cannot read the JSON lines"),
        ("@relation r\n@attribute y {a,b}\n@data\n5%d\n", "ARFF.*line 4"),
        ("@relation r\n@attribute y {}\n@data\n1\n", "Cannot read the ARFF"),
        ("a,y\n1,5,p\n2,7,q", "line 2: the row has 3 cells"),
        ("a,y\n$1,p\n€2,q", "mixes \\$ and €"),
        ("a,y\n10%,p\n20,q\n0,q", "mixes % and bare numbers"),
        ("a,y\n-,-\n1,p\n2,q", "line 2: the dashes"),
        ("a,y\n1,EU\n2,NA\n3,AS", "--text 'y'"),
        (b"PK\x03\x04 cut short", "Cannot read the workbook"),
        (b"PAR1\0\0 cut short", "Cannot read the Parquet"),
    ],
)
def test_bad_files_are_refused_with_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content), "y")


@pytest.mark.parametrize("cells", [["2nd", "3rd"], ["P1", "P2"], ["1b", "2b"], ["1m", "2km"]])
def test_letters_beside_digits_are_no_unit_unless_all_cells_agree(saved, cells):
    assert read_table(saved("a,y\n{},1\n{},2".format(*cells)), "y")["a"].tolist() == cells


def test_size_limits(saved, tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "y", 1
    book.save(tmp_path / "stray.xlsx")
    with pytest.raises(TooLargeError, match="far from the table"):
        read_table(tmp_path / "stray.xlsx")
    monkeypatch.setattr(formats, "MAX_BYTES", 10)
    with pytest.raises(TooLargeError):
        read_table(saved(CLEAN))


@pytest.mark.parametrize(
    "content",
    [
        "," * 100_000 + "y\n" + "1,2\n" * 99,
        "".join(f'{{"word {at}": 1}}\n' for at in range(15_000)),
        "@relation r\n"
        + "".join(f"@attribute a{at} numeric\n" for at in range(15_000))
        + "@data\n"
        + "{}\n" * 15_000,
    ],
    ids=["CSV", "JSON lines", "ARFF"],
)
def test_a_small_file_that_unfolds_past_the_limits_is_refused_unread(saved, content):
    with pytest.raises(TooLargeError):
        read_table(saved(content))


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1252") for name in ("âge", "año", "preço", "città", "blåbær", "area m²", "£")),
        ("возраст", "cp1251"),
        ("yaş değeri", "cp1254"),
        ("年龄收入", "gbk"),
    ],
)
def test_an_old_code_page_is_read_from_a_short_header_and_named(saved, name, encoding):
    rows = "".join(f"{0.37 * at:.2f},{('yes', 'no')[at % 2]}\r\n" for at in range(30))
    table = read_table(saved(f"{name},label\r\n{rows}".encode(encoding)), "label")
    assert list(table) == [name, "label"]
    assert "taken to be" in table.attrs["read"]


def test_text_in_json_lines_keeps_its_spelling_at_any_depth(saved):
    row = {"day": "2024-01-31", "note": 'x": NaN, y', "a": {"b": {"c": 1.5}}}
    table = read_table(saved(json.dumps(row)))
    assert table.to_dict("records") == [{"day": row["day"], "note": row["note"], "a.b.c": 1.5}]


def test_a_nominal_attribute_is_a_category_though_it_is_numbered(saved):
    arff = "@relation r\n@attribute ward {1,2}\n@attribute day date 'yyyy'\n@data\n2,2024\n1,?\n"
    assert read_table(saved(arff))["ward"].tolist() == ["2", "1"]


def test_what_was_read_survives_as_parquet(saved, tmp_path):
    read_table(saved(VARIANTS["units"])).to_parquet(tmp_path / "copy.parquet")
    assert "Read 4 rows of 3 columns" in pd.read_parquet(tmp_path / "copy.parquet").attrs["read"]


def test_a_file_without_a_header_gets_numbered_columns(saved):
    table = read_table(saved("1 2.5 a\n3   4 b\n"))
    assert table.to_dict("list") == {
        "column 1": [1, 3],
        "column 2": [2.5, 4],
        "column 3": ["a", "b"],
    }


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1", "2", "None"], ["1", "2", "None"]),
        (["1.0", "2", ""], [1, 2]),
        (["01", "02"], ["01", "02"]),
        ([f"{code:03}" for code in range(25)], [f"{code:03}" for code in range(25)]),
        (["1", "NA", "2", "?", "."], [1, 2]),
        (["f", "NA", "None", "?", "-", "N/A"], ["f", "None", "-"]),
        (["1,5", "2,5", "NA"], [1.5, 2.5]),
        (["TRUE", "false"], ["True", "False"]),
        (["mild", "Mild.", "mild", "Aa", "AA"], ["mild", "mild", "mild", "Aa", "AA"]),
    ],
)
def test_targets_keep_their_meaning(saved, cells, labels):
    X, y = load_dataset(saved("x;y\n" + "".join(f"0;{cell}\n" for cell in cells)), "y")
    assert list(map(repr, y.tolist())) == list(map(repr, labels))
    assert len(X) + y.attrs["unlabelled_rows"] == len(cells)


WORDS = st.text("xyé ,;'\"|\n", max_size=6).map(lambda text: f"k{text}k")


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.floats(-1e9, 1e9), WORDS), min_size=2, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
)
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, rows, separator, decimal):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        cells = [(repr(number).replace(".", decimal), word) for number, word in rows]
        csv.writer(file, delimiter=separator).writerows([("number", "label"), *cells])
    assert (
        list(read_table(path, "label", decimal=decimal).itertuples(index=False, name=None)) == rows
    )


@settings(max_examples=150)
@given(
    st.sampled_from(["csv", "ARFF", "JSON lines", "xlsx", "parquet"]),
    st.integers(0, 10**4),
    st.integers(0, 9),
    st.binary(max_size=4),
)
def test_damaged_files_give_a_table_or_a_message(
    samples, tmp_path_factory, kind, place, cut, inserted
):
    data, path = samples[kind], tmp_path_factory.getbasetemp() / "damaged"
    place %= len(data)
    cut = len(inserted) if kind in ("xlsx", "parquet") else cut
    path.write_bytes(data[:place] + inserted + data[place + cut :])
    try:
        assert "label" in read_table(path, "label")
    except InputError as error:
        assert "damaged" in str(error)


@pytest.fixture(scope="module")
def samples():
    EXPECTED.to_excel(workbook := io.BytesIO(), index=False)
    texts = {"csv": GERMAN, "ARFF": ARFF, "JSON lines": VARIANTS["JSON lines"]}
    packed = {"xlsx": workbook.getvalue(), "parquet": EXPECTED.to_parquet()}
    return packed | {kind: text.encode() for kind, text in texts.items()}


def test_written_csv_has_no_live_formula():
    labels = ["=1+1", "@SUM(A1)", "-2+3", "a\r=1", "-1", "+", 'two\r\n"lines"']
    rows = list(
        csv.reader(
            io.StringIO(csv_text(pd.DataFrame({"=name": labels, "number": -1.5})), newline="")
        )
    )
    assert [row[0] for row in rows] == ["'=name", "'=1+1", "'@SUM(A1)", "'-2+3", *labels[3:]]
    assert rows[1][1] == "-1.5"
