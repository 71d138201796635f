"""Each way to give an instance reads as the same numbers, or is refused with its cause."""

import itertools
from importlib import import_module

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import qertify as qt
from qertify.errors import InputError, TooLargeError

INF = np.inf


def problem(name):
    return import_module(f"qertify.graphs.discrete.{name}").PROBLEM


@pytest.fixture
def load(tmp_path):
    """Text is saved as a file first. A pair (text, dict) gives options too."""

    def loaded(name, source):
        has_options = isinstance(source, tuple) and isinstance(source[0], str)
        source, options = source if has_options else (source, {})
        if isinstance(source, str):
            (tmp_path / "input.txt").write_text(source)
            source = tmp_path / "input.txt"
        return problem(name).load(source, **options)

    return loaded


def costs_of(instance):
    """The cost of every choice of bits, with the last variable changing fastest."""
    choices = itertools.product([0, 1], repeat=instance.size)
    return [problem("qubo").objective(instance, np.flatnonzero(bits)) for bits in choices]


Q = np.array([[-3, 2, 0], [2, 1, -4], [0, -4, 5]])
Q_COSTS = [bits @ Q @ bits for bits in itertools.product([0, 1], repeat=3)]
TRIANGLE = "1 1 -3\n1 2 2\n2 2 1\n2 3 -4\n3 3 5\n"
NEGATED = "1 1 3\n1 2 -2\n2 2 -1\n2 3 4\n3 3 -5\n"
ONCE = "0 0 -3\n1 1 1\n2 2 5\n0 1 4\n1 2 -8\n"
LP = "Maximize\n 3 a - b - 5 c + [ - 8 a * b + 16 b * c ] / 2\nBinary\n a b c\nEnd\n"


@pytest.mark.parametrize(
    ("source", "labels"),
    [
        ("3 5\n" + TRIANGLE, [1, 2, 3]),
        ("# remark\n3,5,\n" + TRIANGLE.replace(" ", ","), [1, 2, 3]),
        ("3 7\n2 1 2\n3 2 -4\n" + TRIANGLE, [1, 2, 3]),
        ("1\n3 5\n" + NEGATED, [1, 2, 3]),
        (("3 5\n" + NEGATED, {"format": "orlib"}), [1, 2, 3]),
        (("2\n2 1\n1 2 9\n3 5\n" + NEGATED, {"instance": 2}), [1, 2, 3]),
        ("c remark\np qubo 0 8 3 2\nc nodes\n" + ONCE, [0, 1, 2]),
        ("# vartype=BINARY\n" + ONCE, [0, 1, 2]),
        (ONCE, [0, 1, 2]),
        ("i,j,value\n" + ONCE.replace(" ", ","), [0, 1, 2]),
        ("i,j,value,note\n" + ONCE.replace(" ", ",").replace("\n", ",ok\n"), [0, 1, 2]),
        ("i,j,strength\n" + ONCE.replace(" ", ","), [0, 1, 2]),
        (",u,v,w\nu,-3,2,0\nv,2,1,-4\nw,0,-4,5\n", ["u", "v", "w"]),
        ("3\n-3 2 0\n2 1 -4\n0 -4 5\n", [1, 2, 3]),
        ("-3 4 0\n0 1 -8\n0 0 5\n", [1, 2, 3]),
        (",c,a,b\na,0,-3,2\nb,-4,2,1\nc,5,0,-4\n", ["a", "b", "c"]),
        ("a;b;c\n-3,0;2;0\n2;1;-4\n0;-4;5\n", ["a", "b", "c"]),
        (
            "%%MatrixMarket matrix coordinate real symmetric\n3 3 5\n"
            "1 1 -3\n2 1 2\n2 2 1\n3 2 -4\n3 3 5\n",
            [1, 2, 3],
        ),
        ("%MatrixMarket matrix array real symmetric\n3 3\n-3\n2\n0\n1\n-4\n5", [1, 2, 3]),
        (Q, [0, 1, 2]),
        (tuple(map(tuple, Q)), [0, 1, 2]),
        (sparse.csr_matrix(Q), [0, 1, 2]),
        (pd.DataFrame(Q, index=[7, 8, 9], columns=[7, 8, 9]), [7, 8, 9]),
        (pd.DataFrame(Q, columns=list("abc")), ["a", "b", "c"]),
        ({(i, j): int(Q[i, j]) for i in range(3) for j in range(3)}, [0, 1, 2]),
        (nx.from_numpy_array(np.triu(Q) + np.triu(Q, 1)), [0, 1, 2]),
    ],
)
def test_a_qubo_costs_the_same_in_every_form(load, source, labels):
    instance = load("qubo", source)
    assert (costs_of(instance), list(instance.labels)) == (Q_COSTS, labels)


@pytest.mark.parametrize(("header", "end"), [("i,j,value,note", ",ok"), ("from,to,strength", "")])
def test_three_named_entries_are_not_a_matrix(load, header, end):
    text = f"{header}\n0,0,-3{end}\n0,1,4{end}\n1,1,-8{end}\n"
    assert costs_of(load("qubo", text)) == [0, -8, -3, -7]


@pytest.mark.parametrize(
    ("name", "source", "solution"),
    [
        ("matching", nx.empty_graph(3), []),
        ("matching", [[-np.inf]], {}),
        ("set-packing", [[], []], [0, 1]),
    ],
)
def test_an_instance_with_no_edges_is_solved(name, source, solution):
    found = qt.solve(name, source)
    assert found.solution == solution
    assert found.to_dict()["optimum"]["value"] == found.objective


def test_a_qubo_says_which_convention_held(load):
    assert "counts twice. It is minimised" in load("qubo", "3 5\n" + TRIANGLE).summary
    assert "signs were turned" in load("qubo", "1\n3 5\n" + NEGATED).summary
    assert "instance 1 of 2; --instance" in load("qubo", "2\n2 1\n1 2 9\n3 5\n" + NEGATED).summary


def test_ising_models_have_their_energies(load):
    h, J = np.array([1, -2, 0.5]), np.array([[0.25, 3, 0], [0, 0, -1], [2, 0, 0]])
    energies = np.array([h @ s + s @ J @ s for s in itertools.product([-1, 1], repeat=3)])
    pairs = {(0, 1): 3, (1, 2): -1, (2, 0): 2}
    text = "# vartype=SPIN\n0 0 1\n1 1 -2\n2 2 0.5\n0 1 3\n1 2 -1\n0 2 2\n"
    for source in [(h, J), (h, sparse.csr_array(J)), (dict(enumerate(h)), pairs, 0.25)]:
        assert costs_of(load("qubo", source)) == pytest.approx(energies)
    assert costs_of(load("qubo", text)) == pytest.approx(energies - 0.25)


@pytest.mark.parametrize("fields", [{"b": 1, "a": -2}, pd.Series({"b": 1, "a": -2})])
@pytest.mark.parametrize(
    "couplings", [{("a", "b"): 3}, pd.DataFrame([[0, 3], [0, 0]], list("ab"), list("ab"))]
)
def test_fields_meet_their_couplings_by_label(load, fields, couplings):
    instance = load("qubo", (fields, couplings))
    assert list(instance.labels) == ["b", "a"]
    assert costs_of(instance) == [b - 2 * a + 3 * a * b for b in (-1, 1) for a in (-1, 1)]


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
def test_a_dimod_model_has_dimods_energies(load, vartype):
    dimod = pytest.importorskip("dimod")
    model = dimod.BQM({"x": 1, ("y", 1): -2, "lone": 0}, {("x", ("y", 1)): 3}, 1.5, vartype)
    instance = load("qubo", model)
    values = itertools.product(sorted(model.vartype.value), repeat=3)
    energies = [model.energy(dict(zip(instance.labels, one, strict=True))) for one in values]
    assert costs_of(instance) == pytest.approx(energies)
    assert min(costs_of(load("qubo", model.to_qubo()))) == pytest.approx(min(energies))


def test_an_lp_file_is_read_only_if_it_is_a_qubo(load):
    pytest.importorskip("dimod")
    assert costs_of(load("qubo", LP)) == Q_COSTS
    with pytest.raises(InputError, match="has constraints"):
        load("qubo", LP.replace("Binary", "Subject To\n a + b <= 1\nBinary"))
    with pytest.raises(InputError, match="Is the file whole"):
        load("qubo", LP[:30])


def test_a_qiskit_operator_has_its_diagonal_with_qubit_0_last(load):
    Operator = pytest.importorskip("qiskit.quantum_info").SparsePauliOp
    operator = Operator(["IIZ", "ZIZ", "-IZZ", "ZII", "III", "IIZ"], [1, 2, 3, -0.5, 7, 0.25])
    by_qubit = operator.to_matrix().diagonal().real.reshape(2, 2, 2).T
    assert costs_of(load("qubo", operator)) == pytest.approx(by_qubit.ravel())
    for term in ("XI", "ZZZ"):
        with pytest.raises(InputError, match=term):
            load("qubo", Operator(term))


COSTS = [[4, 1, INF], [2, 0, 5], [3, 7, 2]]
CELLS = {
    (row, column): cost
    for row, costs in zip("ABC", COSTS, strict=True)
    for column, cost in zip("xyz", costs, strict=True)
    if cost < INF
}
TRIPLES = "1 1 4\n1 2 1\n2 1 2\n2 2 0\n2 3 5\n3 1 3\n3 2 7\n3 3 2\n"
DIMACS = "c costs\np asn 6 8\nn 1\nn 2\nn 3\n" + "".join(
    f"a {row} {int(column) + 3} {cost}\n"
    for row, column, cost in map(str.split, TRIPLES.splitlines())
)
LISTED = "".join(f"{row},{column},{cost}\n" for (row, column), cost in CELLS.items())
BIPARTITE = nx.Graph([(column, row, {"weight": cost}) for (row, column), cost in CELLS.items()])
nx.set_node_attributes(BIPARTITE, {one: int(one.islower()) for one in BIPARTITE}, "bipartite")


@pytest.mark.parametrize(
    ("source", "best"),
    [
        ("3\n4 1 inf 2 0\n5 3 7 2\n", [2, 1, 3]),
        ("3\n" + TRIPLES, [2, 1, 3]),
        ("worker job cost\n" + TRIPLES, [2, 1, 3]),
        (DIMACS, [5, 4, 6]),
        ((TRIPLES, {"format": "pairs"}), [2, 1, 3]),
        ("4,1,\n2,0,5\n3,7,2\n", [2, 1, 3]),
        ("Costs\n\n;x;y;z\nA;4;1;-\nB;2;0;5\nC;3;7;2\n", ["y", "x", "z"]),
        ("worker,x,y,z\n11,4,1,x\n12,2,0,5\n13,3,7,2\n", ["y", "x", "z"]),
        ("nurse,shift,hours\n" + LISTED, ["y", "x", "z"]),
        ("x,y,z,who,note,Total\n4,1,x,A,ok,5\n2,0,5,B,new,7\n3,7,2,C,ok,12\n", ["y", "x", "z"]),
        ("note,worker,job,cost\n" + "".join(f"ok,{row}\n" for row in LISTED.split()), list("yxz")),
        (COSTS, [1, 0, 2]),
        (CELLS, ["y", "x", "z"]),
        (pd.DataFrame(COSTS, list("ABC"), list("xyz")), ["y", "x", "z"]),
        (pd.DataFrame(COSTS).to_dict("index"), [1, 0, 2]),
        (BIPARTITE, ["y", "x", "z"]),
    ],
)
def test_an_assignment_has_its_costs_and_labels(load, source, best):
    instance, task = load("assignment", source), problem("assignment")
    assert instance.true_costs.tolist() == COSTS
    assert list(task.labelled(instance, np.array([1, 0, 2])).values()) == best


@pytest.mark.parametrize(
    ("source", "best", "shown"),
    [
        (",x,y\nA,4,1\nB,5,\nC,0,2\n", 7, {"B": "x", "C": "y"}),
        ("2\n4 1\n2 3\n", 7, {1: 1, 2: 2}),
        ("worker,job,profit\n1,1,4\n1,2,1\n2,1,6\n", 7, {1: 2, 2: 1}),
        ("source,target,weight\n1,2,4\n2,3,6\n3,4,3\n", 7, [(1, 2), (3, 4)]),
        ("person1,person2,weight\na,b,4\nb,c,6\nc,d,3\n", 7, [("a", "b"), ("c", "d")]),
        ("4 3\n1 2 4\n2 3 6\n3 4 3\n", 7, [(1, 2), (3, 4)]),
        ("0 1 4\n1 2 6\n2 3 3\n0 2 1\n", 7, [(0, 1), (2, 3)]),
        ("p edge 3 1\ne 1 3\n", 1, [(1, 3)]),
        (",a,b,c\na,0,1,0\nb,1,0,2\nc,0,2,0\n", 2, [("b", "c")]),
        (np.array([[4, -1], [5, -3]]), 5, {1: 0}),
        (sparse.csr_array([[4, 0], [5, 3]]), 7, {0: 0, 1: 1}),
        (nx.to_pandas_adjacency(nx.path_graph("abcd")), 2, [("a", "b"), ("c", "d")]),
        ("Ann: cut, sew\nBo: cut\n", 2, [("Ann", "sew"), ("Bo", "cut")]),
        (nx.path_graph("abcd"), 2, [("a", "b"), ("c", "d")]),
    ],
)
def test_a_matching_is_of_a_table_or_of_a_graph(load, source, best, shown):
    instance, task = load("matching", source), problem("matching")
    assert task.optimum(instance).value == best
    assert task.labelled(instance, task.polish(instance, np.array([], dtype=int))) == shown


FLOWS, DISTANCES = [[1, 2], [3, 4]], [[5, 6], [7, 8]]


@pytest.mark.parametrize(
    "source",
    [
        "2\n\n1 2\n3 4\n\n5 6\n7 8\n",
        "2 1 2 3 4 5 6 7 8",
        "2 70\n1 2 3\n4 5 6 7 8\n",
        "1,2\n3,4\n\n5,6\n7,8\n",
        "Flows\nfrom,cut,sew\ncut,1,2\nsew,3,4\n,,\nDistances\nfrom,up,down\ndown,6,5\nup,8,7\n",
        (FLOWS, sparse.csr_array(DISTANCES)),
        {"distances": DISTANCES, "flows": FLOWS},
        (pd.DataFrame([[2, 1], [4, 3]], list("ab"), list("ba")), DISTANCES),
    ],
)
def test_a_qap_keeps_its_asymmetry_and_diagonals(load, source, tmp_path):
    instance = load("qap", source)
    assert (instance.flows.tolist(), instance.distances.tolist()) == (FLOWS, DISTANCES)
    problem("qap").write(instance, np.array([1, 0]), tmp_path / "best.sln")
    assert (tmp_path / "best.sln").read_text() == "2 60\n2 1\n"


TIMES = [[5, 9], [8, 3], [7, 6]]
TAILLARD = (
    "number of jobs, number of machines, initial seed, upper bound and lower bound :\n"
    " 3 2 873654221 23 22\nprocessing times :\n 5 8 7\n 9 3 6\n"
)
ORLIB = "3 2\n0 5 1 9\n0 8 1 3\n0 7 1 6\n"


@pytest.mark.parametrize(
    "source",
    [
        TAILLARD,
        (TAILLARD.replace("5 8 7", "1 1 1") + TAILLARD, {"instance": 2}),
        "3 2\n5 8 7\n9 3 6\n",
        ("3 2\n5 9\n8 3\n7 6\n", {"format": "jobs"}),
        ORLIB,
        f"Such as\n0 1\n instance car1\n\n +++++++\n Carlier 3x2\n{ORLIB} +++++ EOF +++++\n",
        "job,cut,sew,Due date\na,5,9,40\nb,8,3,20\nc,7,6,35\n",
        ("job,cut,sew\na,5 min,9 min\nb,8 min,3 min\nc,7 min,6 min\n", {"header": True}),
        "job,cut,sew\n10,5,9\n20,8,3\n30,7,6\n",
        ",a,b,c\nM1,5,8,7\nM2,9,3,6\n",
        "job,machine,time\n1,1,5\n1,2,9\n2,2,3\n2,1,8\n3,1,7\n3,2,6\n",
        "5,9\n8,3\n7,6\n",
        TIMES,
        dict(zip("abc", TIMES, strict=True)),
        pd.DataFrame(TIMES, columns=["cut", "sew"]),
    ],
)
def test_a_flow_shop_has_a_row_for_each_job(load, source):
    assert load("flow_shop", source).times.tolist() == TIMES


PROFITS, WEIGHTS = [10, 20, 15], [[1, 2, 3], [6, 5, 4]]
MKNAP = "3 2 0\n10 20\n15 1 2 3\n6 5 4 5 9\n"
SAC = "problem A.DAT\n++++++\n2 3 // counts\n10 20 15\n5 9\n1 2 3\n6 5 4\n35\n"
ITEMS = "item,value,mass,volume,year\na,10,1,6,2001\nb,20,2,5,2002\nc,15,3,4,2003\ncapacity,,5,9,\n"
PISINGER = "knapPI_1_3_9_1\nn 3\nc 5\nz 35\ntime 0.00\n1,10,1,0\n2,20,2,1\n3,15,3,1\n-----\n\n"
BY_NAME = {"volume": {"c": 4, "b": 5, "a": 6}, "mass": {"a": 1, "b": 2, "c": 3}}


@pytest.mark.parametrize(
    "source",
    [
        MKNAP,
        ("2\n1 1 0 1 1 1\n" + MKNAP, {"instance": 2}),
        "An example:\n1 2\n3 4\n" + SAC + SAC,
        ITEMS,
        "item,value,mass,volume\na,10,1 kg,6\nb,20,2 kg,5\nc,15,3 kg,4\nLimit:,,5 kg,9\n",
        (PROFITS, WEIGHTS, [5, 9]),
        {"profits": PROFITS, "weights": sparse.csr_array(WEIGHTS).T, "capacities": [5, 9]},
        (dict(zip("abc", PROFITS, strict=True)), BY_NAME, {"mass": 5, "volume": 9}),
    ],
)
def test_a_knapsack_has_its_profits_weights_and_capacities(load, source):
    instance = load("knapsack", source)
    assert (instance.profits.tolist(), instance.capacities.tolist()) == (PROFITS, [5, 9])
    assert instance.uses.T.toarray().tolist() == WEIGHTS


@pytest.mark.parametrize(
    ("source", "labels"),
    [
        ("3 5\n10 1\n20 2\n15 3\n0 1 1\n", [1, 2, 3]),
        (PISINGER, [1, 2, 3]),
        ((PISINGER.replace("c 5", "c 2") + PISINGER, {"instance": 2}), [1, 2, 3]),
        ("3\n5\n\n10 1\n20 2\n15 3\n", [1, 2, 3]),
        ("Capacity: 5\n\nItem,Weight (kg),Value ($)\na,1,10\nb,2,20\nc,3,15\n", list("abc")),
        ("weight,profit,capacity\n1,10,5\n2,20,\n3,15,\n", [1, 2, 3]),
        (pd.DataFrame({"value": PROFITS, "weight": WEIGHTS[0], "capacity": 5}), [0, 1, 2]),
        ({"values": PROFITS, "weights": WEIGHTS[0], "capacity": 5}, [0, 1, 2]),
    ],
)
def test_a_knapsack_may_have_one_capacity(load, source, labels):
    instance = load("knapsack", source)
    assert (problem("knapsack").optimum(instance).value, list(instance.labels)) == (35, labels)


def test_a_solution_says_who_gets_what(load, tmp_path):
    tall = qt.solve("assignment", load("assignment", ",x,y\nA,4,1\nB,5,9\nC,0,2\n"), effort=0.01)
    assert tall.solution == {"A": "y", "C": "x"}
    tall.write(tmp_path / "pairs.csv")
    assert (tmp_path / "pairs.csv").read_text() == "row,column\nA,y\nC,x\n"
    path = qt.solve("matching", nx.path_graph("abcd"), effort=0.01)
    path.write(tmp_path / "edges.csv")
    assert (tmp_path / "edges.csv").read_text() == "source,target\na,b\nc,d\n"
    assert problem("matching").size_of(load("matching", np.ones((3, 4)))) == 3


def test_the_loop_in_homer_is_left_out(load):
    instance = load("colouring", "c FILE: homer.col\np edge 2 4\ne 1 2\ne 2 1\ne 2 2\ne 2 2\n")
    assert instance.graph.edges.tolist() == [[0, 1]]
    assert "self-loop is left out" in instance.summary


def test_a_qubos_optimum_is_measured_on_its_bits(load):
    assert problem("qubo").optimum(load("qubo", [[-0.005, 700], [0, 0.3]])).value == -0.005


SETS = [[1, 2], [2, 3, 4], [4]]


@pytest.mark.parametrize(
    ("source", "weights"),
    [
        ("4 3\n5 7 3\n1\n1\n2\n1 2\n1 2\n2\n2 3\n", [5, 7, 3]),
        ("4 3\n5 2 1 2\n7 3 2 3 4\n3 1 4\n", [5, 7, 3]),
        ("% CATS\ngoods 4\nbids 3\ndummy 0\n0 5 0 1 #\n1 7.0 1 2 3 #\n2 3 3 #\n", [5, 7, 3]),
        ('set,weight,elements\nA,5,1 2\nB,7,"2,3,4"\nC,3,4\n', [5, 7, 3]),
        ("set,element\nA,1\nA,2\nB,2\nB,3\nB,4\nC,4\n", [1, 1, 1]),
        ("set,p,q,r,s,weight\nA,1,1,0,0,5\nB,0,1,1,1,7\nC,0,0,0,1,3\n", [5, 7, 3]),
        ("1 1 0 0\n0 1 1 1\n0 0 0 1\n", [1, 1, 1]),
        ("1 2\n2 3 4\n4\n", [1, 1, 1]),
        ("# teams\nA = {Al B, Cy}\nB = {Cy, Di, Ed}\nC = {Ed}\n", [1, 1, 1]),
        ("A: Al, Cy\nB: Cy, Di, Ed Poe\nC: Ed Poe\n", [1, 1, 1]),
        ('Bidder,Lots,Bid\nAnn,"A, B",5\nBen,"B, C, D",7\nCy,D,3\n', [5, 7, 3]),
        ("set,p,q,r,s\nA,1,1,0,0\nB,0,1,1,1\nC,0,0,0,1\n,,,,\n,,,,\n", [1, 1, 1]),
        ("[[1, 2], [2, 3, 4], [4]]", [1, 1, 1]),
        (SETS, [1, 1, 1]),
        ((np.array([[1, 1, 0, 0], [0, 1, 1, 1], [0, 0, 0, 1]]), [5, 7, 3]), [5, 7, 3]),
        (np.array([[1, 2, 2], [2, 3, 4], [4, 4, 4]]), [1, 1, 1]),
        ((list(map(set, SETS)), [5, 7, 3]), [5, 7, 3]),
        ((dict(zip("abc", SETS, strict=True)), {"c": 3, "a": 5, "b": 7}), [5, 7, 3]),
        ((dict(zip("abc", SETS, strict=True)), pd.Series({"c": 3, "a": 5, "b": 7})), [5, 7, 3]),
        ((SETS, pd.Series([5, 7, 3], index=[2, 0, 1])), [5, 7, 3]),
        (pd.DataFrame({"elements": SETS, "weight": [5, 7, 3]}), [5, 7, 3]),
    ],
)
def test_sets_have_their_elements_and_weights(load, source, weights):
    instance = load("set_packing", source)
    assert instance.uses.toarray().tolist() == [[1, 1, 0, 0], [0, 1, 1, 1], [0, 0, 0, 1]]
    assert instance.profits.tolist() == weights


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("qubo", "3 6\n" + TRIANGLE, "after 5 of its 6 entries"),
        ("qubo", "3 4\n" + TRIANGLE, "line 6.*should have ended"),
        ("qubo", "3 5\n" + TRIANGLE[:-3], "line 6.*3 finite numbers"),
        ("qubo", "2\n3 5\n" + TRIANGLE, "after 1 of its 2 instances"),
        ("qubo", ("1\n3 5\n" + TRIANGLE, {"instance": 2}), "holds 1 instance"),
        ("qubo", "3 6\n2 1 7\n" + TRIANGLE, r"entry \(1, 2\) of a symmetric matrix twice"),
        ("qubo", "2 5\n" + TRIANGLE, "names the variable 3"),
        ("qubo", "3 5\n" + TRIANGLE.replace("-4", "nan"), "line 5.*finite"),
        ("qubo", "1 2 3\n0 1 -2\n0 0 5\n", "--format matrix or --format pairs"),
        ("qubo", "-1 2 3 4\n0 1 -2 1\n", "square"),
        ("qubo", np.ones((2, 3)), "square"),
        ("qubo", [[1, np.nan], [0, 1]], r"\(0, 1\) is nan"),
        ("qubo", "", "empty"),
        ("qubo", "i,j,value\n1,2,\n2,2,1\n", "line 2, column 'value'"),
        ("assignment", "3\n1 2 3 4 5\n", "after 5 of the 9"),
        ("assignment", "3\n1 2 3\n4 5 6\n", "after 6 of the 9"),
        ("assignment", "3\n1 2 3 4\n5 six 7 8 9\n", "line 3"),
        ("assignment", [[1, np.nan], [0, 1]], "nan.*infinite cost"),
        ("assignment", pd.DataFrame({"x": [1, None], "y": [2, 3]}), "not a finite number"),
        ("assignment", "1,2,3\n4,nan,6\n7,8,9\n", "line 2.*'nan'"),
        ("assignment", [[1, INF, INF], [2, INF, INF]], "infeasible.*1 of the 2 rows"),
        ("assignment", TRIPLES, "--format table or --format pairs"),
        ("assignment", ",1,2,3\n7,4,1,3\n9,2,0,5\n", "--header or --no-header"),
        ("assignment", "worker,job,cost\n1,1,4\n1,1,5\n", "occurs twice"),
        ("matching", "0 1 2 0\n1 0 3 1\n2 3 0 1\n0 1 1 0\n", "--format table or --format matrix"),
        ("matching", "worker,job,weight\nAnna,x,4\nanna,y,1\n", "one label or two"),
        ("matching", "mentor,pupil,weight\n1,2,4\n2,3,1\n", "--format edges or --format pairs"),
        ("qap", "2\n1 2\n3 4\n5 6\n7\n", "after 3 of the 4 numbers of the second"),
        ("qap", "2\n1 2\n3 4\n5 6\n7 8\n9 9\n", "should have ended"),
        ("qap", (np.ones((2, 3)), np.ones((2, 3))), "square"),
        ("qap", (np.eye(2), np.eye(3)), "of one size"),
        ("colouring", "p edge 2 2\ne 1 2\ne 2 2\n", "2 has an edge to itself"),
        ("colouring", "p edge 3 2\ne 1 2\n", "promises 2 edges"),
        ("flow_shop", TAILLARD[:-3], "after 5 of the 6"),
        ("flow_shop", ORLIB.replace("0 8 1 3", "1 8 0 3"), "job 2 does not pass"),
        ("flow_shop", "3 3\n5 6 7\n8 5 6\n7 8 9\n", "machine by machine"),
        ("flow_shop", "1 5 9\n2 8 3\n3 7 6\n4 2 2\n", "may number the rows"),
        ("flow_shop", "20 5\n", "one line of numbers"),
        ("flow_shop", [[1, -2]], "takes -2"),
        ("knapsack", PISINGER[:-17], "after 2 of its 3 items"),
        ("knapsack", "3 2\n10 20 15\n1 2 3\n6 5 4\n5 9\n35\n", "--format sac94 or --format orlib"),
        ("knapsack", MKNAP[:-2], "1 of the 2 numbers of the capacities"),
        ("knapsack", MKNAP.replace("5 9", "5 -9"), "infeasible"),
        ("knapsack", "item,value,weight\na,1,2\nb,3,4\n", "capacities once"),
        ("knapsack", (PROFITS, WEIGHTS, [5]), "one weight for each capacity"),
        ("knapsack", (PROFITS, [1, -2, 3], 5), "Item 1 weighs -2"),
        ("set_packing", "4 3\n5 7 3\n1\n1\n2\n1 2\n1 2\n", "ends early"),
        ("set_packing", "My sets\n1 2 3\n3 4 5\n6 7\n", "line 1.*may be a title"),
        ("set_packing", 'Team,Players,Points\nRed,"Al, Bo",3\nTan,Bo,2\n', "line 1.*a weight"),
        ("set_packing", "Team,Players\nRed,Al Bo\nTan,Bo Cy\n", "line 1.*a name"),
        ("set_packing", "Team,Players,Score\nRed,Al Bo,3\nTan,Bo,2\n", "call it elements"),
        ("assignment", DIMACS.replace("a 3 6 2\n", ""), "promises 8 arcs"),
        ("assignment", DIMACS.replace("a 3 6", "a 3 2"), "line 13.*An arc leads"),
        ("assignment", "who,x,y\nA,1,n/a\nB,2,3\n", "to forbid the pair write inf"),
        ("assignment", pd.DataFrame(np.eye(2), index=["A", "A"]), "label 'A' twice"),
        ("knapsack", DIMACS, "asn format, which is for another problem"),
        ("flow_shop", "%%MatrixMarket matrix array real general\n2 1\n5\n7\n", "mtx format"),
        ("qubo", LP.replace("\nBinary", "\0Binary"), "not text"),
        ("set_packing", "[[1, 2], [2, 3, 4], [4", "as JSON"),
        ("set_packing", "A: a b (5)\nB: b c (3)\n", "line 1.*a weight"),
        ("set_packing", "5: 1 2\n7: 2 3\n5: 4\n", "line 1.*a weight"),
        ("flow_shop", "Job,Cut,Sew,Pack\nA,1:30,4,5\nB,2:00,1,2\n", "'1:30' is not a finite"),
        ("assignment", "who,x,y,Supply\nA,4,1,1\nB,2,0,1\nDemand,1,1,\n", "last row, 'Demand'"),
        ("set_packing", (SETS, [1, 2]), "one weight for each"),
        ("set_packing", 7, "a list or a dict"),
        ("set_packing", [[[1], [2]]], "numbers, text or tuples"),
        ("set_packing", "set,points,elements\nA,5,a b\nB,7,b c\n", "'points' may or may not"),
        ("assignment", "2 2\n4 1\n3 5\n", "--format table or --format orlib"),
        ("qap", ([1, 2], [3, 4]), "must be a matrix"),
        ("set_packing", pd.Series(SETS, index=[0, 1, 0]), "label 0 twice"),
        ("knapsack", (pd.Series([1, 2], index=[0, 0]), [1, 1], 2), "label 0 twice"),
        ("knapsack", ([1, 2], pd.Series([7, 8], index=[1, 0]), 9), "by position or by label"),
        ("qubo", ({1: 2, 2: 1}, np.eye(2)), "J has no row 2"),
    ],
)
def test_a_faulty_instance_is_refused_with_its_cause(load, name, source, cause):
    with pytest.raises(InputError, match=cause):
        load(name, source)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("qubo", "500001 1\n1 2 3\n"),
        ("qubo", "10 900000000\n1 2 3\n"),
        ("assignment", "5001\n1 2\n"),
        ("qap", "2001\n0 1\n"),
        ("flow_shop", "5001 2\n0 1 1 1\n"),
        ("knapsack", "5000001 1 0\n1 2\n"),
        ("set_packing", "2000000 3\n1 1 1\n"),
    ],
)
def test_an_instance_past_a_limit_is_refused_by_its_counts(load, name, text):
    with pytest.raises(TooLargeError, match="past the limit"):
        load(name, text)
