"""OpenQASM 3 by its specification's rules, and as Braket and tket write it."""

import re
from importlib import resources

import numpy as np
import openqasm3
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import cos, exp, pi, sin
from qiskit.quantum_info import Operator
from scipy.linalg import block_diag, expm

import qertify as qt
from qertify.interop.qasm_reader.parsing import _quick_tree

HEADER = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'
X, Y, Z = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def matrix(program, weights=None):
    """Qubit 0 is the most significant bit."""
    return Operator(qt.to_qiskit(qt.from_qasm(program), weights)).reverse_qargs().data


def zs(body, qubits, header=HEADER):
    circuit = qt.from_qasm(header + body, readouts=[f"Z{qubit}" for qubit in range(qubits)])
    return qt.expectation(circuit)[0]


def specified_u(theta, phi, lam):
    turn = exp(1j * theta)
    top = [1 + turn, -1j * exp(1j * lam) * (1 - turn)]
    bottom = [1j * exp(1j * phi) * (1 - turn), exp(1j * (phi + lam)) * (1 + turn)]
    return np.array([top, bottom]) / 2


@pytest.mark.parametrize(
    ("operand", "flipped"),
    [
        ("q[-1]", [4]),
        ("q[1:-1]", [1, 2, 3, 4]),
        ("q[-4:-2]", [1, 2, 3]),
        ("q[0:2:4]", [0, 2, 4]),
        ("q[:1]", [0, 1]),
        ("q[3:]", [3, 4]),
        ("q[-1:-2:0]", [0, 2, 4]),
        ("q[3:-1:2]", [2, 3]),
        ("q[{0, -2}]", [0, 3]),
        ("q[1:3][-1]", [3]),
        ("backwards[0:1]", [3, 4]),
        ("ends[1:2]", [0, 4]),
    ],
)
def test_ranges_include_both_ends_and_count_back_from_the_last(operand, flipped):
    body = f"qubit[5] q; let backwards = q[4:-1:0]; let ends = q[3:4] ++ q[0:1]; x {operand};"
    assert np.flatnonzero(zs(body, 5) < 0).tolist() == flipped


@pytest.mark.parametrize(
    ("statements", "expression", "value"),
    [
        ("", "7 / 2", 3),
        ("", "-7 / 2", -3),
        ("", "-7 % 2", -1),
        ("", "7 / 2.0", 3.5),
        ("", "float(7) / 2", 3.5),
        ("", "int(-2.7)", -2),
        ("", "-2 ** 2", -4),
        ("", "2 ** 3 ** 2 / 100", 5),
        ("", "floor(2.5) / 4 + ceiling(0.1) + mod(7, 4)", 4.5),
        ("", "tau / 4 + log(euler)", pi / 2 + 1),
        ("const float a = 1;", "a / 2", 0.5),
        ("int a = 2.9;", "a", 2),
        ("uint[4] a = 15; a += 3;", "a", 2),
        ("int[4] a = 7; a += 1;", "a", -8),
        ("uint[4] a = -3;", "a", 13),
        ("float[32] a = 0.1;", "(a - 0.1) * 1e9", (float(np.float32(0.1)) - 0.1) * 1e9),
        ("bool a = 2;", "a + 1", 2),
        ('bit[4] a = "1101";', "int[4](a)", -3),
        ('bit[4] a = "0011"; a[-1] = 1;', "uint[4](a << 1) + popcount(a)", 9),
        ('bit[4] a = "1001";', "uint[4](rotl(a, 1)) - uint[4](~a)", -3),
        ("int[8] a = 13;", "uint[2](a[2:3])", 3),
        ("const angle a = 3 * pi;", "a / 2", pi / 2),
        ("angle a = -pi / 2;", "a", 3 * pi / 2),
        ("angle a = 3 * pi / 2;", "(a + a) / 2", pi / 2),
        ("angle a = pi / 2;", "-a / 3", pi / 2),
        ("", "angle(5 * pi) / 2", pi / 2),
        ("angle[2] a = 1.0;", "a", pi / 2),
        ("angle[4] a = 7 * (pi / 8); uint[4] two = 2;", "a / two", 3 * pi / 8),
        ("angle[4] a = 5 * (pi / 4); uint[4] two = 2;", "two * a", pi / 2),
        ("angle[4] a = 5 * (pi / 4); angle[4] b = pi / 8;", "a / b", 10),
        ("angle[4] a = 9 * (pi / 8);", "a >> 2", pi / 4),
        ("float s = 0; for float a in {1, 3} { s += a / 2; }", "s", 2),
        ("float s = 0; for int a in {1, 3} { s += a / 2; }", "s", 1),
        ("int s = 0; for int i in [5:-2:-1] { s += i; }", "s", 8),
        ("int s = 0; for int i in [3:1] { s += 1; }", "s", 0),
        ("int i = 0; while (true) { i += 1; if (i < 3) continue; break; }", "i", 3),
        ("int a = 1; if (a == 1) { int a = 5; a += 1; }", "a", 1),
        (
            "int a = 2; switch (a) { case 1, 2 { a = 3; } case 3 { a = 4; } default { a = 0; } }",
            "a",
            3,
        ),
        ("array[float, 2, 2] a = {{1, 2}, {3, 4}}; a[0] = a[1];", "a[0, -1] / 8 + sizeof(a)", 2.5),
        ("float s = 0; { s = 2; }", "s", 2),
        ("array[float, 2] a = {0.5, 1.5}; float s = 0; for float v in a { s += v; }", "s", 2),
        ('bit[3] b = "101"; int s = 0; for bit v in b { s += int(v); }', "s", 2),
        ('bit[2] b = "01"; angle[2] a = angle[2](b);', "a", np.pi / 2),
        ("angle[2] a = pi; bit[2] b = bit[2](a);", "int(b)", 2),
        ("angle[2] a = pi;", "~a", np.pi / 2),
        ("int a = 1;", "~a", -2),
        ("angle[4] a = pi / 2; angle[4] b = pi;", "int(a < b)", 1),
        ("angle[4] a = pi / 2;", "a * 0.5", np.pi / 4),
        ('bit[1] a = "0"; bit[1] b = "1"; let c = a ++ b;', "int(c)", 2),
        ("array[int, 1] a = {1}; array[int, 1] b = {2}; let c = a ++ b;", "c[1]", 2),
        ("def half(float a) -> float { return a / 2; }", "half(3)", 1.5),
        ("def f(int n) -> int { if (n < 2) return 1; return n * f(n - 1); }", "f(3)", 6),
        ("def f(int n) { n = 5; } int a = 1; f(a);", "a", 1),
        ("def f(mutable array[int, 2] b) { b[1] = 5; } array[int, 2] a = {1, 2}; f(a);", "a[1]", 5),
    ],
)
def test_classical_values(statements, expression, value):
    circuit = qt.from_qasm(f"{HEADER} qubit q; {statements} rx({expression}) q;")
    assert circuit.gates[0].angles[0].value == pytest.approx(value)


def test_a_gates_arguments_are_real_numbers():
    assert zs("gate g(a) b { rx(a / 2) b; } qubit q; g(1) q;", 1) == pytest.approx([cos(0.5)])


@pytest.mark.parametrize("value", [0.0, 1.0, -1.0, 3 * pi, 7.0])
def test_an_input_of_the_type_angle_wraps(value):
    program = HEADER + "input angle a; qubit[2] q; ry(a / 2) q[0]; crx(a) q[0], q[1];"
    wrapped = value % (2 * pi)
    controlled = block_diag(np.eye(2), expm(-0.5j * wrapped * X))
    expected = controlled @ np.kron(expm(-0.25j * wrapped * Y), np.eye(2))
    assert matrix(program, [value]) == pytest.approx(expected)


U = specified_u(0.4, 0.9, 1.3)
ONE = np.eye(2)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("U(0.4, 0.9, 1.3) q[1];", np.kron(ONE, U)),
        ("ctrl @ U(0.4, 0.9, 1.3) q[0], q[1];", block_diag(ONE, U)),
        ("negctrl @ inv @ U(0.4, 0.9, 1.3) q[0], q[1];", block_diag(U.conj().T, ONE)),
        ("pow(-2) @ ctrl @ U(0.4, 0.9, 1.3) q[0], q[1];", block_diag(ONE, np.linalg.inv(U @ U))),
        ("gphase(0.3);", exp(0.3j) * np.eye(4)),
        ("inv @ pow(3) @ gphase(0.3);", exp(-0.9j) * np.eye(4)),
        ("pow(0.5) @ gphase(3 * pi / 2);", exp(-0.25j * pi) * np.eye(4)),
        ("ctrl @ gphase(0.3) q[0];", np.diag(exp([0, 0, 0.3j, 0.3j]))),
        ("negctrl @ ctrl @ gphase(0.3) q[0], q[1];", np.diag(exp([0, 0.3j, 0, 0]))),
        ("gate g a { U(pi, 0, pi) a; gphase(-pi / 2); } ctrl @ g q[0], q[1];", block_diag(ONE, X)),
        ("gate g a { x a; z a; gphase(1); } inv @ g q[0];", np.kron(exp(-1j) * X @ Z, ONE)),
        (
            "gate g a { x a; h a; x a; } pow(0.5) @ g q[0]; pow(-1.5) @ g q[0];",
            np.kron((X - Z) / 2**0.5, ONE),
        ),
        ("pow(0.5) @ z q[1];", np.diag([1, 1j, 1, 1j])),
        ("pow(0.5) @ rz(3 * pi) q[1];", np.diag(exp(0.25j * pi * np.array([1, -1, 1, -1])))),
        ("pow(0) @ x q[0];", np.eye(4)),
    ],
)
def test_modifiers_see_the_phase(statement, expected):
    assert matrix(HEADER + "qubit[2] q;" + statement) == pytest.approx(expected)


def test_modifiers_on_a_defined_gate_with_inputs():
    program = HEADER + (
        "input float w; gate g(t) a { U(t, 0.9, 1.3) a; gphase(2 * t); }"
        "gate k(t) a, b { ctrl @ inv @ g(t) a, b; } qubit[2] q;"
        "pow(2) @ k(w) q[0], q[1]; pow(0.5) @ rx(w) q[0];"
    )
    squared = block_diag(ONE, np.linalg.matrix_power(exp(0.8j) * U, -2))
    assert matrix(program, [0.4]) == pytest.approx(np.kron(expm(-0.1j * X), ONE) @ squared)


@pytest.mark.parametrize(
    "call",
    [
        *(f"{name} q[1];" for name in ["x", "y", "z", "h", "s", "sdg", "t", "tdg", "sx", "id"]),
        *(f"{name}(0.4) q[1];" for name in ["p", "phase", "u1", "rx", "ry", "rz"]),
        *(f"{name} q[2], q[0];" for name in ["cx", "cy", "cz", "ch", "swap"]),
        *(f"{name}(0.4) q[2], q[0];" for name in ["cp", "cphase", "crx", "cry", "crz"]),
        "u2(0.4, 0.9) q[1];",
        "u3(0.4, 0.9, 1.3) q[1];",
        "cu(0.4, 0.9, 1.3, 0.2) q[2], q[0];",
        "ccx q[1], q[2], q[0];",
        "cswap q[1], q[2], q[0];",
    ],
)
def test_standard_gates_equal_their_definitions_in_the_specifications_file(call):
    definitions = (resources.files("qiskit") / "qasm/libs/stdgates.inc").read_text("utf-8")
    body = "qubit[3] q;" + call
    assert matrix(HEADER + body) == pytest.approx(matrix(definitions + body))


@given(st.lists(st.booleans(), min_size=7, max_size=7), st.integers(0, 7))
def test_many_controls_act_only_where_all_hold(values, wrong):
    controls = "".join("ctrl @ " if value else "negctrl @ " for value in values)
    flips = "".join(f"x q[{k}];" for k, value in enumerate(values) if value != (k == wrong))
    operands = ", ".join(f"q[{k}]" for k in range(8))
    circuit = qt.from_qasm(f"{HEADER} qubit[8] q; {flips} {controls} sx {operands};")
    amplitudes = qt.state(circuit)[0].reshape(-1, 2).sum(axis=0)
    assert amplitudes == pytest.approx([0.5 + 0.5j, 0.5 - 0.5j] if wrong == 7 else [1, 0])


FIRST, SECOND = sin(0.3) ** 2, sin(0.55) ** 2


@pytest.mark.parametrize(
    ("statements", "chance"),
    [
        ("if (c[0] == 1) x t;", FIRST),
        ("if (c[0] != 1) x t;", 1 - FIRST),
        ("if (!c[1]) {} else x t;", SECOND),
        ("if (c == 2) x t;", (1 - FIRST) * SECOND),
        ('if (c == "01") x t;', FIRST * (1 - SECOND)),
        ("if (uint[2](c) >= 2) x t;", SECOND),
        ("if (c[0] && c[1]) x t;", FIRST * SECOND),
        ("if (c[0]) { if (c[0] == c[1]) x t; }", FIRST * SECOND),
        ("bit b = c[0] | c[1]; c = 0; if (b) x t;", 1 - (1 - FIRST) * (1 - SECOND)),
        ("bool b = c[0]; c[0] = measure q[1]; if (b && !c[0]) x t;", FIRST * (1 - SECOND)),
        ("switch (int(c)) { case 0, 1 {} default { x t; } }", SECOND),
        ("def read(qubit a) -> bit { return measure a; } bit b = read(q[1]); if (b) x t;", SECOND),
        ("cx q[0], t; reset q[0]; cx q[0], t;", FIRST),
    ],
)
def test_tests_on_measurements(statements, chance):
    start = "qubit t; qubit[2] q; bit[2] c; ry(0.6) q[0]; ry(1.1) q[1]; c = measure q;"
    assert zs(start + statements, 1) == pytest.approx([1 - 2 * chance])


def test_a_subroutine_takes_qubits_and_inputs():
    program = HEADER + (
        "input float w; def turn(qubit[2] a, float t) { ry(t) a[1]; return; x a; }"
        "qubit[3] q; turn(q[1:2], 2 * w); end; x q;"
    )
    circuit = qt.from_qasm(program, readouts=["Z1", "Z2"])
    assert qt.expectation(circuit, [0.25])[0] == pytest.approx([1, cos(0.5)])


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("cnot q[0], q[1];", block_diag(ONE, X)),
        ("ctrl @ U(pi, 0, pi) q[0], q[1];", block_diag(ONE, X)),
        ("cphaseshift01(0.4) q[0], q[1];", np.diag(exp([0, 0.4j, 0, 0]))),
        ("xy(0.4) q[0], q[1];", expm(0.1j * (np.kron(X, X) + np.kron(Y, Y)))),
        ("pswap(0.4) q[0], q[1];", np.diag(exp([0, 0.4j, 0.4j, 0]))[[0, 2, 1, 3]]),
        ("gpi(0.4) q[0];", np.kron(cos(0.4) * X + sin(0.4) * Y, ONE)),
        ("ms(0, pi / 2, 0.4) q[0], q[1];", expm(-0.2j * np.kron(X, Y))),
        (
            "#pragma braket unitary([[1.0, 0, 0, 0], [0, 1.0, 0, 0], [0, 0, 0, -1.0im],"
            " [0, 0, 1.0im, 0]]) q[0], q[1]\n",
            block_diag(ONE, Y),
        ),
    ],
)
def test_brakets_gates(statement, expected):
    program = (
        f"OPENQASM 3.0;\nqubit[2] q;\ni q[0];\n{statement}\n#pragma braket result state_vector"
    )
    assert matrix(program) == pytest.approx(expected)


def test_brakets_verbatim_box_on_physical_qubits():
    body = "#pragma braket verbatim\nbox { prx(0.5, 0) $2; }"
    assert zs(body, 3, header="OPENQASM 3.0;\n") == pytest.approx([1, 1, cos(0.5)])


def test_tkets_gates_and_classical_statements():
    header = 'OPENQASM 2.0;\ninclude "hqslib1.inc";\nqreg q[2];\n'
    expected = expm(-0.25j * pi * np.kron(Z, Z)) @ np.kron(expm(-0.25j * Y), ONE)
    assert matrix(header + "U1q(1/2, 0.5*pi) q[0]; ZZ q[0], q[1];") == pytest.approx(expected)
    body = "creg c[2]; ry(0.5) q[1]; measure q[1] -> c[1]; c[0] = (c[1] ^ 1); if(c[0]==0) x q[0];"
    assert zs(body, 1, header) == pytest.approx([cos(0.5)])


def test_version_2_may_use_qiskits_gates_undefined_or_their_names_for_registers():
    header = 'OPENQASM 2.0;\ninclude "qelib1.inc";\n'
    assert zs("qreg r[2]; ryy(0.5) r[0], r[1];", 1, header) == pytest.approx([cos(0.5)])


@pytest.mark.parametrize(
    "statements",
    [
        "input int n;",
        "input float w; if (w > 0) x q;",
        "input float w; pow(w) @ x q[0];",
        "extern f(int) -> float; rx(f(1)) q;",
        "complex z = 1 + 2im; rx(z) q;",
        "defcal x $0 {}",
        "bit c = measure q[0]; rx(int(c)) q[1];",
        "bit c = measure q[0]; int n = 0; if (c) n = 1;",
        "bit c = measure q[0]; if (c) c = measure q[1];",
        "bit c = measure q[0]; for int i in [0:1] { if (c) break; }",
        "\n#pragma braket noise bit_flip(0.1) q[0]\n",
    ],
)
def test_a_valid_program_is_not_called_wrong(statements):
    with pytest.raises(qt.InputError, match=r"line \d.* is not supported; ") as refusal:
        qt.from_qasm(HEADER + "qubit[2] q;" + statements)
    assert "Correct" not in str(refusal.value)


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("x q[2];", "index 2 is outside"),
        ("x q[0:5];", "index 5 is outside"),
        ("x q[1:0];", "is empty"),
        ("x q[0.5];", "whole number"),
        ("qubit[3] r; cx q, r;", "different sizes"),
        ("cx q[0], q[-2];", "same qubit twice"),
        ("rx q;", "takes 1 angle"),
        ("float a; rx(a) q;", "before it has a value"),
        ("const int n = 1; n = 2;", "constant"),
        ("rx(1 / 0) q;", "by zero"),
        ("pow(1 / 2) @ x q;", "write 0.5"),
    ],
)
def test_a_wrong_program_is_told_its_line_and_fault(statements, message):
    with pytest.raises(qt.InputError, match=f"line 4: .*{message}"):
        qt.from_qasm(HEADER + "qubit[2] q;\n" + statements)


SAMPLE = """
input float w; qubit[3] q; bit[3] c; const int n = 2;
gate turn(t) a, b { rx(t / 2) a; cx a, b; }
def twice(float t) -> float { return 2 * t; }
for int i in [0:n] { ry(twice(w) + i ** 2) q[i]; }
ctrl @ inv @ turn(pi) q[0], q[1], q[2]; pow(2) @ s q[0:1]; gphase(w); twice(1.0);
c[0] = measure q[0]; if (c[0] == 1) x q[1];
"""


def test_the_quick_parser_builds_the_reference_parsers_tree():
    assert _quick_tree(HEADER + SAMPLE) == openqasm3.parse(HEADER + SAMPLE)
    for program in ("OPENQASM 4.0; qubit q;", HEADER + "qubit q; x ` q;"):
        with pytest.raises(qt.InputError, match="cannot read it"):
            qt.from_qasm(program)


def test_a_damaged_program_gives_a_circuit_or_a_message():
    rng = np.random.default_rng(0)
    tokens = re.findall(r"\w+|\s+|.", SAMPLE)
    circuits = 0
    for _ in range(150):
        damaged = list(tokens)
        damaged[rng.integers(len(tokens))] = rng.choice([*tokens, "", "-1", "1e308", "9" * 12])
        try:
            circuits += qt.from_qasm(HEADER + "".join(damaged)).qubits > 0
        except qt.InputError as error:
            assert str(error).startswith("The OpenQASM program: ")
    assert 10 < circuits < 140


@pytest.mark.parametrize("header", [HEADER, 'OPENQASM 2.0; include "qelib1.inc";'])
def test_a_long_idle_costs_nothing(header):
    assert zs("qreg q[1]; x q; u0(1000000000000) q;", 1, header) == pytest.approx([-1])


def test_empty_gates_count_towards_the_limit():
    doubling = "".join(f"gate g{at + 1} a {{ g{at} a; g{at} a; }}" for at in range(50))
    with pytest.raises(qt.TooLargeError):
        qt.from_qasm(f"OPENQASM 2.0; qreg q[1]; gate g0 a {{ }} {doubling} g50 q;")


def test_an_include_with_a_quote_in_its_name_is_read(tmp_path):
    (tmp_path / "Ann's.inc").write_text("gate h a { U(pi, 0, 0) a; }")
    (tmp_path / "main.qasm").write_text('include "Ann\'s.inc"; qubit q; h q;')
    assert qt.expectation(qt.from_qasm(tmp_path / "main.qasm"))[0] == pytest.approx([-1])


def test_a_formula_that_doubles_at_each_step_is_read_but_not_written():
    body = "input float w; qubit q; float a = w; for int i in [1:60] { a = sin(a + a); } rx(a) q;"
    with pytest.raises(qt.TooLargeError, match="too long to write"):
        qt.to_qasm(qt.from_qasm(HEADER + body))
