"""Pages of results that the other tests do not draw."""

import html

import networkx as nx
import numpy as np
import pandas as pd

import qertify as qt


def text_of(result):
    return html.unescape(qt.report(result).html())


def test_a_choice_of_policy_shows_its_verdict_and_certificate():
    chosen = qt.select_policy("CartPole-v1", layers=[1], seeds=1, episodes=20, updates=2)
    assert chosen.verdict in text_of(chosen)
    assert chosen.certificate.statement in text_of(chosen)


def test_an_estimate_is_never_called_certified():
    X, y = qt.load_dataset("iris")
    days = np.random.default_rng(0).permutation(len(y))
    page = text_of(qt.certify(qt.QuantumClassifier(steps=5), X, y, time=days))
    assert "(no bound)" in page and "Certified" not in page


def test_matchings_and_tall_assignments_are_drawn():
    assert "matched edges" in text_of(qt.solve("matching", nx.petersen_graph(), effort=0.01))
    costs = pd.DataFrame(np.arange(15).reshape(5, 3) % 4, index=[*"abcde"], columns=[*"xyz"])
    assert "<img" in text_of(qt.solve("assignment", costs, effort=0.01))
