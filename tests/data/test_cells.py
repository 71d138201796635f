import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qertify import InputError
from qertify.data.cells import read_cells

ROLES = ("source", "target", "x", "y", "u", "v")


def read(text, *names, **options):
    return read_cells("rows.csv", names, data=text.encode(), known=ROLES, **options)


def first_row(cells):
    return [column[0].as_py() for column in cells.columns.values()]


@pytest.mark.parametrize(
    ("text", "names", "row"),
    [
        ("from,to\n1,2\n2,3", ["from", "to"], ["1", "2"]),
        ("source,target\n#python,#ml\nnews,#ml", ["source", "target"], ["#python", "#ml"]),
        ("#,a\n1,5\n2,6", ["#", "a"], ["1", "5"]),
        (",0,1\n0,2,3\n1,4,5", ["column 1", "0", "1"], ["0", "2", "3"]),
        ('"a" "b c"\n"1" 0.5 "x y"\n"2" NA "z"', ["row name", "a", "b c"], ["1", "0.5", "x y"]),
        ("X,1,2\nY,3,4\nZ,5,6", None, ["X", "1", "2"]),
        ("Ann Bob\nBob Cy", None, ["Ann", "Bob"]),
        ("1.5,,\n2,1,1\n1,1,1", None, ["1.5", "", ""]),
        ("My first graph\n# a, b\n1 2 # one\n2 3\n3 4", None, ["1", "2"]),
        ("# u v\n1 2 5\n2 3 6", None, ["1", "2", "5"]),
        ("# id u v\n7 1 2\n9 2 3", ["id", "u", "v"], ["7", "1", "2"]),
        ("# x y\nfrom to\n1 2\n2 3", ["from", "to"], ["1", "2"]),
        ("1 2 0,5\n2 3 1,5", None, ["1", "2", "0,5"]),
    ],
)
def test_the_header_is_told_from_the_first_row(text, names, row):
    cells = read(text)
    assert (list(cells.columns) if cells.has_names else None) == names
    assert first_row(cells) == row


@pytest.mark.parametrize(
    "text",
    ["one,two\nAnn,Bob\nBob,Cy", "0,1\n0,10\n10,0", "a,2023\n1,2\n3,4", "u,v\nv,w\nw,z"],
)
def test_a_first_row_that_could_be_either_needs_an_option(text):
    with pytest.raises(InputError, match=r"line 1: .* --header or --no-header"):
        read(text)
    assert len(read(text, header=True).lines) == 2
    assert len(read(text, header=False).lines) == 3


def test_a_name_among_the_data_does_not_make_its_row_the_header():
    assert len(read("5,6\n7,8\n1,9\n3,4", "1").lines) == 4


def test_numpys_header_is_found_by_its_names():
    for text in ("# a,b\n1,2\n3,4", "# a b\n1 2\n3 4"):
        cells = read(text, "b")
        assert len(cells.find(["a", "b"])) == len(cells.lines) == 2


def test_columns_are_named_with_or_without_a_header():
    for text in ("p,q\n1,2\n3,4", "1,2\n3,4"):
        assert read(text, columns="a, b").text("b").to_pylist() == ["2", "4"]
    with pytest.raises(InputError, match="2 columns, and --columns names 3"):
        read("1,2\n3,4", columns="a,b,c")


@pytest.mark.parametrize(("last", "rows"), [("Sum,5,15", 4), ("Sum,4,7", 3), ("Total,,7", 3)])
def test_a_last_row_is_a_total_only_if_it_adds_up(last, rows):
    assert len(read(f"name,x,y\nA,1,2\nB,3,4\nC,0,1\n{last}").lines) == rows


def test_the_summary_says_what_was_skipped():
    assert read("Survey\n\na;b\n1;2\n# checked\n3;4\nTotal;6\n").summary == (
        "Read 2 rows of 2 columns from rows.csv (semicolon-separated, header on line 3). Skipped"
        " 1 line above the table, 1 comment, 1 blank row, the totals on line 7."
    )


@settings(max_examples=60)
@given(st.lists(st.sampled_from(["1,2", ",", "3,", ",4", "NA,NA"]), max_size=6), st.booleans())
def test_every_row_is_kept_when_empty_ones_count(rows, header):
    rows = ["5,6", *rows] if len(rows) % 2 else [*rows, "5,6"]
    cells = read("\n".join(["a,b"] * header + rows), header=header, keep_empty=True)
    found = zip(*(column.to_pylist() for column in cells.columns.values()), strict=True)
    assert list(map(",".join, found)) == rows


def test_a_blank_line_is_a_row_of_a_single_column():
    assert read("a\n1\n\n2\n\n", "a", keep_empty=True).text("a").to_pylist() == ["1", "", "2"]
    assert read('a\n1\n""\n', "a", keep_empty=True).text("a").to_pylist() == ["1", ""]


def test_rows_that_end_unevenly_stay_in_step_from_block_to_block(monkeypatch):
    monkeypatch.setattr("qertify.data.cells._CELLS_PER_BLOCK", 10)
    rows = "".join(f"{at},{-at}{',' * (at % 2)}\n" for at in range(150))
    cells = read(f"x,y,\n{rows}")
    assert cells.columns["x"].to_pylist() == [str(at) for at in range(150)]
    assert cells.columns["y"].to_pylist() == [str(-at) for at in range(150)]
