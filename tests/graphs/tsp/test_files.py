import csv
import gzip
import itertools
import json
import os

import networkx as nx
import numpy as np
import pytest

import qertify as qt
from qertify.errors import InputError, TooLargeError
from qertify.graphs.tsp.files import read_cities, write_tour
from qertify.graphs.tsp.instance import Cities

SQUARE = """NAME: square
TYPE: TSP
DIMENSION: 4
EDGE_WEIGHT_TYPE: EUC_2D
NODE_COORD_SECTION
1 0 0
2 3 0
3 3 4
4 0 4
EOF
"""
SQUARE_MATRIX = np.array([[0, 3, 5, 4], [3, 0, 4, 5], [5, 4, 0, 3], [4, 5, 3, 0]])


def explicit(layout, numbers, size=4):
    head = f"TYPE: TSP\nDIMENSION: {size}\nEDGE_WEIGHT_TYPE: EXPLICIT"
    return f"{head}\nEDGE_WEIGHT_FORMAT: {layout}\nEDGE_WEIGHT_SECTION\n{numbers}"


@pytest.fixture
def read(tmp_path):
    def read_content(content, name="cities.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_cities(tmp_path / name)

    return read_content


def read_tour(cities, path):
    """A TSPLIB tour, as indices. The cities of these tests are numbered from 1, in order."""
    numbers = path.read_text().partition("TOUR_SECTION")[2].split()
    return np.array(numbers[: cities.size], dtype=int) - 1


def test_every_published_tour_measures_to_its_optimum(shared_data):
    folder = shared_data / "tsplib"
    optima = {
        row["name"]: int(row["optimum"])
        for row in csv.DictReader((folder / "optima.csv").read_text().split())
    }
    tours = sorted(folder.glob("*.opt.tour"))
    assert len(tours) >= 17
    for path in tours:
        name = path.name.removesuffix(".opt.tour")
        cities = read_cities(folder / f"{name}.tsp")
        assert cities.tour_length(read_tour(cities, path)) == optima[name], name


def test_every_published_instance_reads_or_is_refused_for_its_cause(shared_data):
    refused = {
        "linhp318.tsp": "line 6: Fixed edges",
        "br17.atsp": "line 2.*Asymmetric",
        "ftv33.atsp": "Asymmetric",
    }
    for path in (shared_data / "tsplib").glob("*tsp"):
        if path.name in refused:
            with pytest.raises(InputError, match=refused[path.name]):
                read_cities(path)
        else:
            assert path.stem.endswith(str(read_cities(path).size))


@pytest.mark.parametrize(
    "content",
    [
        SQUARE.replace("SECTION", "SECTION:"),
        SQUARE.replace("EOF\n", ""),
        SQUARE.replace("\n", "\r\n\r\n").lower(),
        SQUARE.replace("\n", "\r").replace(": ", " : "),
        SQUARE.encode("utf-16"),
        SQUARE.encode("utf-8-sig"),
        gzip.compress(SQUARE.encode(), mtime=0),
        "x,y\n0,0\n3,0\n3,4\n0,4\n",
        "My depots\n\nID;X (km);Y (km);demand\n1;0,0;0;7\n2;3,0;0;7\n3;3,0;4;7\n4;0;4,0;7\n",
        "0 0\n3 0\n3 4\n0 4\n",
        "id,x,y\n1,0,0\n2,3,0\n3,3,4\n4,0,4\nTotal,6,8\n",
        "1 0 0\n2 3 0\n3 3 4\n4 0 4\n",
        "0,3,5,4\n3,0,4,5\n5,4,0,3\n4,5,3,0\n",
    ],
    ids=range(13),
)
def test_the_same_cities_however_they_were_saved(read, content):
    cities = read(content)
    assert list(cities.labels) == [1, 2, 3, 4]
    np.testing.assert_array_equal(cities.matrix(), SQUARE_MATRIX)


@pytest.mark.parametrize(
    "half, diagonal, order",
    list(itertools.product(["UPPER", "LOWER"], ["", "_DIAG"], ["ROW", "COL"])),
)
def test_every_matrix_layout_wrapped_anywhere(read, half, diagonal, order):
    rng = np.random.default_rng(0)
    upper = np.triu(rng.integers(1, 99, (6, 6)), 1)
    matrix = upper + upper.T
    pairs = [(i, j) if order == "ROW" else (j, i) for i in range(6) for j in range(6)]
    kept = [(i, j) for i, j in pairs if (diagonal if i == j else (i < j) == (half == "UPPER"))]
    numbers = "".join(f"{matrix[pair]}{rng.choice([' ', chr(10)])}" for pair in kept)
    cities = read(explicit(f"{half}{diagonal}_{order}", numbers, 6))
    np.testing.assert_array_equal(cities.matrix(), matrix)


@pytest.mark.parametrize(
    "kind, expected",
    [
        ("EUC_3D", 13),
        ("MAN_2D", 7),
        ("MAN_3D", 19),
        ("MAX_2D", 4),
        ("MAX_3D", 12),
        ("CEIL_2D", 6),
        ("ATT", 2),
    ],
)
def test_weight_types(read, kind, expected):
    z = [" 0", " 12", " 1"] if "3D" in kind else [""] * 3
    text = (
        f"DIMENSION: 3\nEDGE_WEIGHT_TYPE: {kind}\nNODE_COORD_SECTION\n1 0 0{z[0]}\n2 3.2 4{z[1]}\n3"
        f" 9 9{z[2]}"
    )
    assert read(text).matrix()[0, 1] == expected


@pytest.mark.parametrize(
    "content, message",
    [
        (SQUARE.replace("TYPE: TSP", "TYPE: ATSP"), "line 2: .*Asymmetric"),
        (SQUARE.replace("EOF", "FIXED_EDGES_SECTION\n1 2\n-1"), "line 10: Fixed edges"),
        (SQUARE.replace("3 3 4", "3 nan 4"), "line 8: .*'3 nan 4'.*finite"),
        (SQUARE.replace("3 3 4", "3 3,5 4"), "line 8: .*--decimal"),
        (SQUARE.replace("3 3 4", "3 3"), "line 8: .*2 coordinates"),
        (SQUARE.replace("3 3 4", "2 3 4"), "line 8: .*earlier city"),
        (SQUARE.replace("N: 4", "N: 5"), "line 3: DIMENSION is 5, but"),
        (SQUARE.replace("N: 4", "N: 99999999999999999999"), "line 3: DIMENSION"),
        (SQUARE.replace("N: 4", "N: -4"), "line 3: DIMENSION"),
        (SQUARE.replace("EUC_2D", "XRAY1"), "line 4: EDGE_WEIGHT_TYPE is 'XRAY1'"),
        (explicit("UPPER_ROW", "3 5 4\n4 5\n"), "line 7: the matrix has 5 numbers"),
        (explicit("UPPER_ROW", "3 5 4\n4 -5\n3"), "line 7: .*2 to 4.*negative"),
        (explicit("FULL_MATRIX", "0 1 2\n1 0 3\n2 4 0", 3), "line 7: .*Asymmetric"),
        (gzip.compress(SQUARE.encode(), mtime=0)[:-12], "Cannot read"),
        ("name,x,y\na,0,0\nb,1,\nc,2,2\n", "line 3, column 'y'"),
        ("name,lat,lon\na,0,0\nb,120,40\nc,2,2\n", "'b' has latitude 120"),
        ("x;y\n1.234;5\n2;3\n4;4\n", "line 2, column 'x'.*thousands"),
        ("height,weight\n1,2\n3,4\n5,6\n", "Give columns named x and y"),
        ("x,y\n1,2\n3,4\n", "at least 3 cities"),
        ("p edge 1000000 2\ne 1 2 5\ne 1 3 4\n", "no edge from 1 to 4"),
    ],
    ids=range(20),
)
def test_refusals_name_the_file_the_line_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(content)
    assert "cities.txt" in str(refusal.value)


def test_a_file_that_unpacks_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr("qertify.graphs.reading.MAX_BYTES", 1000)
    with pytest.raises(TooLargeError):
        read(gzip.compress(SQUARE.encode() + b" " * 2000))


def test_latitude_and_longitude_give_great_circle_kilometres(read):
    cities = read(
        "Longitude;City;Latitude\n0,000;Pole;90,000\n0,000;Gulf;0,000\n90,000;Gulf;0,000\n"
    )
    assert cities.labels == ("Pole", "Gulf (line 3)", "Gulf (line 4)")
    assert cities.tour_length([0, 1, 2]) == pytest.approx(3 * np.pi / 2 * 6371, rel=1e-5)


def test_a_matrix_with_names(read):
    cities = read(",a,b,c,d\na,0,3,5,4\nb,3,0,4,5\nc,5,4,0,3\nd,4,5,3,0\n")
    assert cities.labels == tuple("abcd")
    np.testing.assert_array_equal(cities.matrix(), SQUARE_MATRIX)


@pytest.mark.parametrize(
    "content, size, length",
    [
        ("U,0,0\nV,0,4\nX,3,4\nY,3,0\n", 4, 14),
        ("Lat,0,0\nLon,0,4\nName,3,4\nCity,3,0\nid,3,2\n", 5, 14),
        (",W,X,Y,Z\nW,0,5,2,3\nX,5,0,4,5\nY,2,4,0,6\nZ,3,5,6,0\n", 4, 14),
        ("city,X,Y,W,Z\nW,5,2,0,3\nX,0,4,5,5\nY,4,0,2,6\nZ,5,6,3,0\n", 4, 14),
        ("A,B,C,town,remark\n-,3,4,A,x\n3,,5,B,y\n4,5,NA,C,z\n", 3, 12),
        ("name,x,y\nA,0,0\nB,0,4\nC,3,4\nSum,3,0\n", 4, 14),
        ("name,x,y,z\nA,0,0,0\nB,0,4,0\nC,3,4,0\n", 3, 12),
        ("0.5 0 0.5\n0.5 4 0.5\n0.5 4 3.5\n0.5 0 3.5\n", 4, 14),
        ("%%MatrixMarket matrix coordinate real symmetric\n3 3 3\n2 1 3\n3 1 4\n3 2 5\n", 3, 12),
        ("\n".join(nx.generate_graphml(nx.from_numpy_array(SQUARE_MATRIX))), 4, 14),
        ("from,to,distance\nA,B,3\nB,C,4\nA,C,5\n", 3, 12),
    ],
    ids=range(11),
)
def test_cities_whose_names_look_like_headings_and_other_forms(read, content, size, length):
    cities = read(content)
    assert (cities.size, qt.solve("tsp", cities).objective) == (size, length)


@pytest.mark.parametrize(
    "content, option, settled, length",
    [
        ("10 0 0\n20 0 10\n30 10 10\n40 10 0\n", "--columns", "--columns id,x,y", 40),
        ("7 0 0\n3 0 10\n9 10 10\n4 10 0\n", "--columns", "--columns id,x,y", 40),
        ("0 0 1\n0 10 2\n10 10 3\n10 0 4\n", "--columns", "--columns x,y,id", 40),
        ("1 0 0 0\n2 0 10 9\n3 10 10 9\n4 10 0 5\n", "--columns", "--columns id,x,y,load", 40),
        ("0,1\n0,10\n12,10\n12,1\n", "--no-header", "--no-header", 42),
        ("0,1,2,3\n1,0,1,2\n2,1,0,1\n3,2,1,0\n", "--no-header", "--no-header", 6),
        ("W,X,Y,Z\n0,5,2,3\n5,0,4,5\n2,4,0,6\n3,5,6,0\n", "--format", "--format matrix", 14),
    ],
    ids=range(7),
)
def test_a_table_with_two_readings_is_refused_and_an_option_settles_it(
    cli, tmp_path, content, option, settled, length
):
    (path := tmp_path / "cities.txt").write_text(content)
    refused = cli("solve", "tsp", path)
    assert refused.code == 2 and option in refused.err
    result = json.loads(cli("solve", "tsp", path, *settled.split(), "--json").out)
    assert (result["size"], result["objective"]) == (4, length)
    assert result["read"].startswith("Read 4 rows")


def test_rounding_that_decides_the_length_is_explained(read):
    tiny = SQUARE.replace(" 3 0", " 0.3 0").replace("3 4\n", "0.3 0.3\n").replace("0 4", "0 0.3")
    found = qt.solve("tsp", read(tiny))
    assert found.objective == 0 and "rounds each distance to a whole number" in str(found)
    assert not read(SQUARE.replace(" 4\n", " 400\n").replace("N: 400", "N: 4")).notes


def test_written_tours(tmp_path):
    cities = Cities.from_matrix(SQUARE_MATRIX, ["=1+1", "b,c", "d", "e"])
    write_tour(cities, [0, 3, 2, 1], tmp_path / "best.tour")
    assert read_tour(cities, tmp_path / "best.tour").tolist() == [0, 3, 2, 1]
    write_tour(cities, [0, 3, 2, 1], tmp_path / "best.csv")
    rows = list(csv.DictReader((tmp_path / "best.csv").read_text().splitlines()))
    assert [row["city"] for row in rows] == ["'=1+1", "e", "d", "b,c"]
    assert [float(row["distance_to_next"]) for row in rows] == [4, 3, 4, 3]


@pytest.mark.skipif(os.name != "posix", reason="needs a path for a pipe")
def test_a_table_of_cities_may_come_through_a_pipe():
    source, sink = os.pipe()
    os.write(sink, b"x,y\n0,0\n3,0\n3,4\n")
    os.close(sink)
    assert read_cities(f"/dev/fd/{source}").tour_length([0, 1, 2]) == 12
    os.close(source)


def test_numpys_header_names_the_coordinates(read):
    rows = "48.86 2.35\n52.52 13.4\n41.9 12.5\n"
    named, marked = (
        read(top + rows).tour_length([0, 1, 2]) for top in ("lat lon\n", "# lat lon\n")
    )
    assert named == marked == pytest.approx(3166, abs=5)
