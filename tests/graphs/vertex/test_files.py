import gzip
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

import qertify as qt
from qertify.graphs.vertex.files import read_graph


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("graphs") / "graph.txt"

    def read_content(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_graph(path, **options)

    return read_content


def edges_of(graph):
    pairs = (frozenset(graph.labels[end] for end in edge) for edge in graph.edges)
    return dict(zip(pairs, graph.weights.tolist(), strict=True))


PLAIN = "1 2 1.5\n2 3 -2\n"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace("\n", "\r"),
        PLAIN.encode("utf-16"),
        gzip.compress(PLAIN.encode()),
        "3 2\n" + PLAIN,
        "c remark\np edge 3 2\ne 1 2 1.5\n\nE 2 3 -2",
        "# remark\n1\t2\t1.5\n\n2\t3\t-2\n",
        "1 2 1,5\n2 3 -2\n",
        "1,2,1.5\n2,3,-2\n",
        "1 -> 2 1.5\n2 -> 3 -2\n",
        "sep=,\nMy roads,,\n1E+00,2,1.5\n2,3,-2\n",
        "\ufeffSource;Target;Weight\r\n1;2;1,5\r\n;;\r\n2;3;-2\r\n",
        'My roads,,\nweight,from,to\n"1,5",1,2\n-2,2,3\n',
        ",source,target,weight\n0,1,2,1.5\n1,2,3,-2\n",
        "Source,Target,Type,Weight\n1,2,Undirected,1.5\n2,3,Undirected,-2\n",
        "1 2 {'weight': 1.5}\n2 3 {'weight': -2}\n",
        "1 2 {'on': 'a, b', 'weight': 1.5}\n2 3 {'weight': np.float64(-2), 'on': 'c'}\n",
        "1 2 {'cost': 1.5}\n2 3 {'cost': -2}\n",
        "1.000e+00 2.000e+00 1.5\n2.000e+00 3.000e+00 -2\n",
        "1 2 1.5\n2 1 1.5\n2 3 -2\n3 2 -2\n",
        "1 2 1\n2 3 -2\n2 1 0.5\n",
    ],
)
def test_one_graph_in_many_forms(read, content):
    assert edges_of(read(content)) == {frozenset({1, 2}): 1.5, frozenset({2, 3}): -2}


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("a b\nb c\n", ["a", "b", "c"]),
        ('from,to\nNew York,"Paris, TX"\n', ["New York", "Paris, TX"]),
        ("#ai,#ml\n#ml,#art\n", ["#ai", "#ml", "#art"]),
        ("from,to,w\nShell,BP,1\nBP,Eni,1\nTotal,BP,2\n", ["Shell", "BP", "Eni", "Total"]),
        ("Maths - Art\nArt - Law\n", ["Maths", "Art", "Law"]),
        ("# map\nWA: NT, SA\nNT: WA\nT:\n", ["WA", "NT", "T", "SA"]),
        ("New York: Los Angeles\n", ["New York", "Los Angeles"]),
        ("007 7\n", ["007", "7"]),
        ("p edge 4 1\ne 1 2\n", [1, 2, 3, 4]),
        ("p edge 2 0\n", [1, 2]),
        ("3 1\n0 2 1\n", [0, 1, 2]),
    ],
)
def test_labels(read, content, labels):
    assert list(read(content).labels) == labels


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("3 5\n1 2 1\n2 3 1\n", "line 1.*promises 5"),
        ("3 1\n1 4 1\n", "line 2.*from 1 to 3"),
        ("99999999999 1\n1 2 1\n", "limit"),
        ("1 2 1\n2 3 nan\n", "line 2.*finite"),
        ("1,2\n#REF!,3\n", "line 2.*missing vertex"),
        ("(1, 2)\n(1, 3)\n", "line 1.*opens a bracket"),
        ("source,target\n", "no rows"),
        ("1 2 1\n2 3\n", "line 2.*2 cells"),
        ("1;2;1,234\n", "decimals or thousands"),
        ("3 2\n1 2\n2 3\n", "--format edges or --format gset"),
        ("1 2 1 77\n2 3 1 78\n", "line 1.*--columns"),
        ("p edge 2 1\nn 1 5\nn 1 6\ne 1 2\n", "line 3.*one line"),
        ("p edge 2 1\nn 3 5\ne 1 2\n", "line 2.*from 1 to 2"),
        ("p td 4 3\n1 2\n2 3\n", "promises 3"),
        ("p sp 2 1\na 1 2 5\n", "'sp' is not read"),
        ("%%MatrixMarket matrix coordinate real general\n2 3 1\n1 2 1\n", "square"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 2\n1 2 1\n", "Matrix Market"),
        ("%%MatrixMarket matrix coordinate real general\n99999999 99999999 1\n1 2 1\n", "limit"),
        ("<graphml><graph><node id='a'>", "as GraphML"),
        ("<graphml><graph ></graph><graph ></graph></graphml>", "several graphs"),
        ("graph [ node [ id 0 ] edge [ source 0 target 1 ] ]", "as GML"),
        ("*Vertices 2\n1 a\n2 b\n*Edges\n1 2\n", "Pajek"),
        ("graph G {\n a -- b\n}", "Graphviz"),
        ("<?xml version='1.0'?><gexf></gexf>", "GEXF"),
        ('{"directed": false, "nodes": [{"id": 1}], "edges": []}', "graph in JSON"),
        (">>graph6<<Ch", "graph6"),
        ("source,target\na,\nb,c\n", "line 2.*is empty"),
        ("A-B 3\nB-C 4\n", "line 1.*put spaces around it"),
        ("a: b 3, c 2\nb: c 1\n", "line 1.*For weights"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 1,5\n", "line 3"),
        ("%%MatrixMarket matrix coordinate integer general\n2 2 1\n1 2 1.5\n", "line 3"),
        ("p asn 2 1\nn 1\na 1 2 5\n", "asn format, which is for another problem"),
        ("source,target,cost,length\n1,2,3,4\n", "'cost' or 'length'"),
        ("p cnf 2 1\n1 -2 0\n", "line 1"),
        ("%%MatrixMarket matrix coordinate\n2 2 1\n1 2 1\n", "Matrix Market"),
        ("1 2\n2 3\n3 4\n4 5\n5 1\n2 oops\n", "line 6.*only here"),
        (bytes(range(256)), "not text"),
    ],
)
def test_refusals_name_the_cause(read, content, cause):
    with pytest.raises(qt.InputError, match=cause):
        read(content)


TRIANGLE = {frozenset(pair): 1 for pair in [(1, 2), (2, 3), (3, 1)]}


@pytest.mark.parametrize(
    "content",
    [
        "id,source,target\n1,1,2\n2,2,3\n3,3,1\n",
        "Nr;von;From;To\n10;x;1;2\n20;y;2;3\n40;z;3;1\n",
        "source,target,timestamp\n1,2,1600000000\n2,3,1600000500\n3,1,1600000900\n",
        "source,target,Zeit\n1,2,1600000900\n2,3,1600000500\n3,1,1600000100\n",
        "# source,target,time\n1,2,7\n2,3,8\n3,1,9\n",
        "# id source target\n5 1 2\n6 2 3\n7 3 1\n",
        "1 2 {'colour': 'red'}\n2 3 {}\n3 1 {'colour': 'blue'}\n",
        "start,end,source,target,weight\n5,6,1,2,1\n7,8,2,3,1\n5,9,3,1,1\n",
        '{"source": 1, "target": 2}\n{"source": 2, "target": 3}\n{"source": 3, "target": 1}\n',
        ",1,2,3\n1,0,1,1\n2,1,0,1\n3,1,1,0\n",
        "1: 2 3\n2: 1 3\n3: 2\n",
        "c PACE\np td 3 3\n1 2\nc more\n2 3\n3 1\n",
        "%MatrixMarket matrix coordinate pattern symmetric\n3 3 3\n2 1\n3 2\n3 1",
        "%%MatrixMarket matrix array integer general\n3 3\n" + "\n".join("011101110"),
        "% METIS, known by its content\n3 3 1\n2 1 3 1\n1 1 3 1\n1 1 2 1\n",
    ],
)
def test_columns_that_are_no_weights_and_other_formats_of_a_triangle(read, content):
    assert edges_of(read(content)) == TRIANGLE


def test_a_data_frames_names_give_roles_too():
    edges = pd.DataFrame({"id": [1, 2, 3], "source": [1, 2, 3], "target": [2, 3, 1]})
    assert qt.solve("maxcut", edges).objective == 2
    assert qt.solve("mis", nx.to_pandas_adjacency(nx.path_graph("abc"))).solution == ["a", "c"]
    cities = pd.DataFrame({"id": [10, 20, 30, 40], "x": [0, 0, 3, 3], "y": [0, 4, 4, 0]})
    assert qt.solve("tsp", cities).objective == 14
    plain = qt.solve("tsp", cities[["x", "y"]].set_axis(["east", "north"], axis=1))
    assert (plain.objective, sorted(plain.solution)) == (14, [0, 1, 2, 3])


@pytest.mark.parametrize(
    ("source", "cut"),
    [([("a", "b", 2), ("b", "c", 3)], 5), ({"a": ["b"], "b": {"a", "c"}}, 2)],
)
def test_python_lists_and_dicts_may_name_their_vertices(source, cut):
    found = qt.solve("maxcut", source, decoding="greedy")
    assert (found.solution, found.objective) == (["b"], cut)


def test_a_vertex_may_start_with_a_hash(read):
    graph = read("source,target\n#python,#ml\n# a remark\nnews,#ml\nnews,sport\n")
    assert (graph.size, qt.solve("maxcut", graph).objective) == (4, 3)
    assert "Skipped 1 comment" in graph.summary


PRISM = "6 9 0\n2 3 4\n1 3 5\n1 2 6\n1 5 6\n2 4 6\n3 4 5\n"


@pytest.mark.parametrize(
    ("content", "option", "cuts"),
    [
        ("p1,p2\nAnn,Bob\nBob,Cy\nCy,Ann\n", "--no-header", {"--header": 2, "--no-header": 3}),
        ("a b\n1 2\n2 a\n", "--no-header", {"--header": 2, "--no-header": 3}),
        (PRISM, "--format metis", {"--format metis": 7, "--format edges": 28}),
        ("3 2\n1 2\n1 3\n", "--format gset", {"--format gset": 2, "--format edges": 2}),
        ("2,3\n1,2\n1,2\n1,2\n", "--format gset", {"--format gset": 3, "--format edges": 4}),
        ("0,1,1\n1,0,1\n1,1,0\n", "--format matrix", {"--format matrix": 2, "--format edges": 1}),
        (
            "from,to,km\n1,2,7\n2,3,5\n",
            "--columns",
            {"--columns from,to,weight": 12, "--columns from,to,km": 2},
        ),
        (
            "One,Other,Dislike\nAl,Bo,3\nBo,Cy,2\n",
            "'One,Other,weight'",
            {"--columns One,Other,w": 5},
        ),
        ("a,b,c\n9,1,2\n4,2,3\n", "--columns", {"--columns id,source,target": 2}),
        ("from,to\nBonn,Ulm\nUlm,Jena\nJena,bonn\n", "--format edges", {"--format edges": 3}),
        ("1,1,2\n2,2,3\n3,3,1\n", "--columns", {"--columns id,source,target": 2}),
        ("1,10,20\n2,20,30\n3,10,30\n4,30,40\n", "--columns", {"--columns id,u,v": 3}),
        ("0,1\n5,6\n6,7\n5,7\n", "--header", {"--header": 2, "--no-header": 3}),
        ("0 5 2\n0 0 1\n0 0 0\n", "--format matrix", {"--format edges": 2}),
        ("7,Ann,Bob\n9,Bob,Cy\n", "--columns", {"--columns id,source,target": 2}),
        ("1 2 1600000000\n2 3 1600000500\n", "--columns", {"--columns source,target,time": 2}),
        ("1;2;1,234\n", "--decimal", {"--decimal ,": 1.234, "--decimal .": 1234}),
    ],
)
def test_a_file_with_two_readings_is_refused_and_an_option_settles_it(
    cli, tmp_path, content, option, cuts
):
    (path := tmp_path / "graph.txt").write_text(content)
    refused = cli("solve", "maxcut", path)
    assert refused.code == 2 and option in refused.err
    for options, cut in cuts.items():
        outcome = cli("solve", "maxcut", path, *options.split(), "--json")
        assert json.loads(outcome.out)["objective"] == cut, options


def test_metis_by_its_ending(tmp_path):
    (path := tmp_path / "prism.graph").write_text(PRISM)
    found = qt.solve("maxcut", path)
    assert (found.size, found.objective) == (6, 7)
    assert str(found).startswith(f"Read 6 vertices and 9 edges from {path} (METIS).")
    path.write_text(PRISM[:-6])
    with pytest.raises(qt.InputError, match="Is the file whole"):
        read_graph(path)
    path.write_text("4 1\n\n3\n2\n\n")
    assert qt.solve("mis", path).objective == 3


def as_metis(graph):
    def line(vertex):
        ends = [f"{other} {edge['weight']}" for other, edge in graph[vertex].items()]
        return " ".join([str(graph.nodes[vertex]["weight"]), *ends])

    return "\n".join([f"{len(graph)} {graph.size()} 011", *map(line, graph)])


def as_dimacs(graph):
    weights = [f"n {vertex} {weight}" for vertex, weight in graph.nodes(data="weight")]
    edges = [f"e {u} {v} {weight}" for u, v, weight in graph.edges(data="weight")]
    return "\n".join([f"p edge {len(graph)} {graph.size()}", *weights, *edges])


@pytest.mark.parametrize(
    "write",
    [
        as_metis,
        as_dimacs,
        lambda graph: "\n".join(nx.generate_gml(graph)),
        lambda graph: "\n".join(nx.generate_graphml(graph)),
        lambda graph: "\n".join(nx.generate_graphml(graph.to_directed())),
    ],
    ids=["metis", "dimacs", "gml", "graphml", "directed"],
)
@given(st.integers(0, 1000))
def test_weights_of_vertices_and_edges_read_back(read, write, seed):
    graph = nx.convert_node_labels_to_integers(nx.gnm_random_graph(9, 10, seed), first_label=1)
    rng = np.random.default_rng(seed)
    nx.set_edge_attributes(graph, {edge: int(rng.integers(1, 9)) for edge in graph.edges}, "weight")
    nx.set_node_attributes(graph, {vertex: int(rng.integers(2, 9)) for vertex in graph}, "weight")
    found = read(write(graph)).to_networkx()
    assert dict(found.nodes(data="weight")) == dict(graph.nodes(data="weight"))
    assert found.adj == graph.adj


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_what_scipy_writes_reads_back(tmp_path, symmetry):
    matrix = nx.to_scipy_sparse_array(nx.les_miserables_graph())
    scipy.io.mmwrite(tmp_path / "graph.mtx", matrix, symmetry=symmetry)
    found = read_graph(tmp_path / "graph.mtx").to_networkx()
    assert (nx.to_scipy_sparse_array(found) != matrix).nnz == 0


def test_defaults_repeats_and_other_attributes(read):
    graph = read(
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
        '<key id="w" for="node" attr.name="Weight" attr.type="double"><default>4</default></key>'
        '<graph edgedefault="undirected"><node id="a"/><node id="b"><data key="w">7</data></node>'
        '<edge source="a" target="b"/></graph></graphml>'
    )
    assert graph.vertex_weights.tolist() == [4, 7]
    graph = read(
        'graph [ node [ id 0 label "A" value 5 ] node [ id 1 label "B" value 6 ]'
        " edge [ source 0 target 1 value 2 ] edge [ source 1 target 0 value 3 ] ]"
    )
    assert edges_of(graph) == {frozenset("AB"): 5} and graph.vertex_weights is None
    assert "Not used: the vertices' 'value'" in graph.summary


@pytest.mark.parametrize("kind", ["xlsx", "parquet", "csv.gz"])
def test_spreadsheets_read_as_their_text(read, tmp_path, kind):
    table = pd.DataFrame(
        {"Source": ["Köln", "Bonn"], "Target": ["Bonn", "Bad Ems"], "Weight": [1.234, -2]}
    )
    write = {"xlsx": table.to_excel, "parquet": table.to_parquet, "csv.gz": table.to_csv}[kind]
    write(tmp_path / f"edges.{kind}", index=False)
    expected = {frozenset(("Köln", "Bonn")): 1.234, frozenset(("Bonn", "Bad Ems")): -2}
    assert edges_of(read_graph(tmp_path / f"edges.{kind}")) == expected
    assert edges_of(read(table.to_csv(index=False).encode("cp1252"))) == expected


@given(st.integers(0, 1000), st.sampled_from([" ", ",", "\t", ";"]))
def test_what_networkx_writes_reads_back(read, seed, separator):
    graph, rng = nx.gnm_random_graph(12, 20, seed), np.random.default_rng(seed)
    nx.set_edge_attributes(graph, {edge: rng.normal() for edge in graph.edges}, "weight")
    found = read("\n".join(nx.generate_edgelist(graph, separator, ["weight"])))
    assert edges_of(found) == {
        frozenset((u, v)): weight for u, v, weight in graph.edges(data="weight")
    }


def test_published_files(shared_data):
    for name, size, edges in [
        ("gset/G11.txt", 800, 1600),
        ("dimacs/jean.col", 80, 254),
        ("dimacs/1dc.64.txt", 64, 543),
    ]:
        graph = read_graph(shared_data / name)
        assert (graph.size, len(graph.edges), np.abs(graph.weights).max()) == (size, edges, 1)


def test_only_johnsons_files_may_count_each_edge_twice(tmp_path):
    path, body = tmp_path / "graph.col", "p edge 3 4\ne 2 1\ne 3 2\n"
    path.write_text(f"c FILE: DSJC3.5\n{body}")
    assert qt.solve("mis", path, decoding="greedy").solution == [1, 3]
    path.write_text(body)
    with pytest.raises(qt.InputError, match="promises 4"):
        qt.solve("mis", path)
    assert qt.solve("mis", path.rename(tmp_path / "dsjc3.5.col"), decoding="greedy").objective == 2
