"""A damaged file gives a sound instance or a short refusal, and never another error."""

import random
import re
import time

import numpy as np
import pytest

import qertify as qt
from qertify.graphs import find_problem

SAMPLES = [
    ("maxcut", "source,target,weight\nAl,Bo,1.5\nBo,Cy,2\nCy,Al,3\n"),
    ("maxcut", "3 2\n1 2 1.5\n2 3 -2\n"),
    ("mis", "p edge 3 2\nn 1 4\ne 1 2\ne 2 3\n"),
    ("mis", "5 6 10\n2 2 5\n3 1 3 5\n4 2 4\n5 3 5\n6 4 1 2\n"),
    ("maxcut", "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 1.5\n3 2 4\n"),
    ("tsp", "DIMENSION: 3\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 3 0\n3 3 4\n"),
    (
        "tsp",
        "DIMENSION: 3\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: UPPER_ROW\n"
        "EDGE_WEIGHT_SECTION\n3 5\n4\n",
    ),
    ("tsp", "name,x,y\na,0,0\nb,3,0\nc,3,4.5\n"),
    ("qubo", "4 5\n1 1 -3\n1 2 2.5\n2 2 1\n2 3 -4\n3 4 5\n"),
    ("qubo", "c qbsolv\np qubo 0 4 3 2\n0 0 -3\n1 1 1.5\n2 2 5\n0 1 4\n1 2 -8\n"),
    ("assignment", "3\n4 1 9\n2 0 5\n3 7 2\n"),
    ("assignment", "worker,cut,sew\nAl,4,1.5\nBo,2,0\n"),
    ("matching", "worker,job,profit\nAl,cut,4\nAl,sew,1.5\nBo,cut,2\n"),
    ("qap", "3\n\n0 5 2\n5 0 3\n2 3 0\n\n0 1 2\n1 0 1\n2 1 0\n"),
    ("knapsack", "1\n4 2 0\n10 20 15 7\n1 2 3 4\n6 5 4 2\n5 9\n"),
    ("knapsack", "2 4\n10 20 15 7\n5 9\n1 2 3 4\n6 5 4 2\n35\n"),
    ("knapsack", "item,value,mass\na,10,1.5\nb,12,2\ncapacity,,3\n"),
    ("set-packing", "4 3\n5 7 3\n1\n1\n2\n1 2\n1\n2\n2\n2 3\n"),
    ("set-packing", "% CATS\ngoods 4\nbids 3\ndummy 0\n0 5 0 1 #\n1 7.5 1 2 3 #\n2 3 3 #\n"),
    ("set-packing", "A: Ann Bo\nB: Bo Cy Di\nC: Di\nD: Ed Ann\n"),
    ("flow-shop", "3 2\n0 5 1 9\n0 8 1 3\n0 7 1 6\n"),
    ("colouring", "WA: NT, SA\nNT: WA, SA\nSA: Q\nT:\n"),
    ("assignment", "p asn 4 3\nn 1\nn 2\na 1 3 5\na 1 4 2\na 2 3 7\n"),
]
DAMAGE = [*"0 -1 2 1.5 1e308 nan -inf 99999999999999999999 x \u00b2 { #".split(), *'\n\t,;"\0', ""]  # noqa: SIM905
NUMBERS = ("weights", "geometry", "linear", "costs", "flows", "distances", "profits", "times")


@pytest.mark.parametrize(("name", "text"), SAMPLES, ids=range(len(SAMPLES)))
@pytest.mark.filterwarnings("error")
def test_any_damage_is_read_or_refused(tmp_path, name, text):
    problem, path, rng = find_problem(name), tmp_path / "instance.txt", random.Random(0)
    path.write_text(text)
    assert problem.load(path).size > 1
    for _ in range(40):
        words = re.split(r"([\s,]+)", text)
        for place in rng.sample(range(len(words)), rng.choice([1, 2])):
            words[place] = rng.choice(DAMAGE)
        path.write_bytes("".join(words).encode())
        try:
            instance = problem.load(path)
        except qt.InputError as error:
            assert len(str(error)) < 1000
        else:
            assert all(np.isfinite(getattr(instance, part, 0)).all() for part in NUMBERS)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("maxcut", "1 2 {}\n" + "{'" * 50_000),
        ("maxcut", "graph [\n" + "\n " * 50_000 + "x"),
        ("set-packing", "bids 2\n" + "\n " * 50_000 + "x"),
    ],
    ids=range(3),
)
def test_long_runs_of_one_mark_are_refused_quickly(tmp_path, name, text):
    problem, path = find_problem(name), tmp_path / "instance.txt"
    path.write_text(text)
    start = time.process_time()
    with pytest.raises(qt.InputError):
        problem.load(path)
    assert time.process_time() - start < 5
