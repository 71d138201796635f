"""``QiskitEstimator`` against ``StatevectorEstimator``."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from qiskit import QuantumCircuit, QuantumRegister, transpile
from qiskit.circuit import Gate, Parameter
from qiskit.circuit import library as lib
from qiskit.exceptions import QiskitError
from qiskit.primitives import BaseEstimatorV2, StatevectorEstimator
from qiskit.providers import JobStatus
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparseObservable, SparsePauliOp, random_statevector
from qiskit_machine_learning.circuit.library import raw_feature_vector

import qertify as qt
from qertify.plugins.qiskit.reading import reading_of
from qertify.plugins.qiskit.translation import translation_of
from tests.plugins.qiskit import random_circuits as random
from tests.plugins.qiskit.random_circuits import SEEDS

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")


def values(*pub):
    return qt.QiskitEstimator().run([pub]).result()[0].data.evs


def assert_same(pubs, precision=None, **settings):
    ours, theirs = (
        kind(**copy.deepcopy(settings)).run(pubs, precision=precision).result()
        for kind in (qt.QiskitEstimator, StatevectorEstimator)
    )
    assert ours.metadata == theirs.metadata
    for one, other in zip(ours, theirs, strict=True):
        assert (one.metadata, one.data.shape) == (other.metadata, other.data.shape)
        np.testing.assert_allclose(one.data.evs, other.data.evs, atol=1e-9, strict=True)
        np.testing.assert_array_equal(one.data.stds, other.data.stds, strict=True)


@given(SEEDS, st.sampled_from([0, 1, 3]))
def test_random_circuits(rng, parameters):
    circuit = random.circuit(rng, parameters)
    observables = [[random.observable(rng)] for _ in range(3)]
    assert_same([(circuit, observables, rng.normal(size=(2, parameters)))])


@given(SEEDS, mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=3))
def test_broadcasting_with_noise(rng, shapes):
    of_values, of_observables = shapes.input_shapes
    observables = np.empty(of_observables, object)
    for index in np.ndindex(of_observables):
        observables[index] = random.observable(rng, 2)
    pub = lib.real_amplitudes(2, reps=1), observables.tolist(), rng.normal(size=(*of_values, 4))
    assert_same([pub, (*pub, 0.5), pub], precision=0.1, seed=3)
    assert_same([pub, pub], default_precision=0.2, seed=np.random.default_rng(1))


def test_every_form_of_pub_in_one_call():
    one = QuantumCircuit(1, metadata={"tag": 1})
    one.rx(Parameter("t"), 0)
    two, z = lib.real_amplitudes(1, reps=1), SparsePauliOp("Z")
    a, b = two.parameters
    pubs = [(one, z, given) for given in ([0.1], [0.2], [0.1, 0.2], [[0.3], [0.4]], 0.5)]
    pubs += [
        (two, z, given) for given in ([1, 2], {b: 1, a: 3}, {(b, a): [[1, 2]]}, np.ones((3, 2)))
    ]
    pubs += [(two, {"X": 2.0, "Z": 1.0}, [1, 2]), (QuantumCircuit(2), ["ZZ", "XI", "II"])]
    assert_same(pubs)
    assert values(two, z, np.empty((0, 2))).shape == (0,)
    assert len(qt.QiskitEstimator().run([]).result()) == 0


def test_more_observables_than_share_a_simulation():
    rng = np.random.default_rng(0)
    observables = [random.observable(rng, 2) for _ in range(70)]
    assert_same([(lib.efficient_su2(2, reps=0), observables, rng.normal(size=(70, 4)))])


def test_projectors():
    circuit = QuantumCircuit(2)
    circuit.h(0), circuit.ry(1.0, 1)
    assert values(circuit, SparseObservable("1+")) == pytest.approx(np.sin(0.5) ** 2)


def test_only_the_networks_own_default_precision_adds_no_noise():
    pub = QuantumCircuit(1), ["Z"] * 2000

    def spread(precision, **settings):
        result = qt.QiskitEstimator(**settings).run([pub], precision=precision).result()[0]
        return result.data.evs.std(), result.metadata["target_precision"]

    assert spread(0.015625) == (0, 0)
    assert spread(0.015625, seed=0) == pytest.approx((0.015625, 0.015625), rel=0.2)
    assert spread(0.1) == pytest.approx((0.1, 0.1), rel=0.2)


def test_a_transpiled_circuit_on_a_wide_device():
    circuit = lib.efficient_su2(3, reps=1)
    device = GenericBackendV2(40, coupling_map=[(k, k + 1) for k in range(39)], seed=0)
    placed = transpile(circuit, device, initial_layout=[30, 5, 7], seed_transpiler=0)
    rng = np.random.default_rng(0)
    operator, points = random.observable(rng, 3, 8), rng.normal(size=(3, 12))
    theirs = StatevectorEstimator().run([(circuit, operator, points)]).result()[0].data.evs
    assert values(placed, operator.apply_layout(placed.layout), points) == pytest.approx(theirs)
    assert values(placed, ["Z" + "I" * 39, "X" + "I" * 39], points[0]) == pytest.approx([1, 0])


def test_a_wide_clifford_circuit_with_bound_angles():
    circuit = QuantumCircuit(80)
    circuit.ry(0.3, 0), circuit.cx(range(79), range(1, 80)), circuit.rz(np.pi, range(79))
    assert values(circuit, "X" * 80) == pytest.approx(-np.sin(0.3))


@given(SEEDS)
def test_prepared_states(rng):
    circuit = QuantumCircuit(5)
    circuit.h(1)
    circuit.initialize(random_statevector(4, seed=rng), [3, 0])
    circuit.prepare_state(random_statevector(2, seed=rng), 4)
    circuit.initialize("+", 2)
    circuit.cx(1, 0), circuit.ry(Parameter("t"), 3), circuit.cx(3, 4)
    assert_same([(circuit, random.observable(rng, 5, 30), [0.3])])


def test_raw_feature_vector_bound_and_unbound():
    circuit = raw_feature_vector(4).compose(lib.real_amplitudes(2, reps=1))
    points = np.array([[3, -1, 0, 2, 0.1, 0.2, 0.3, 0.4], [0, 0, -5, 0, 1, 2, 3, 4]])
    bound = [(circuit.assign_parameters(point), "XZ") for point in points]
    assert_same([(circuit, "XZ", points), *bound])
    with pytest.raises(QiskitError, match="all zero"):
        values(circuit, "XZ", np.zeros(8))


def test_a_unitary_that_qiskit_would_round_to_the_identity():
    circuit = QuantumCircuit(2)
    circuit.unitary(scipy.linalg.expm(1e-5j * SparsePauliOp("XY").to_matrix()), [0, 1])
    assert_same([(circuit, "XX")])


def test_a_gate_that_is_only_a_matrix():
    class Turn(Gate):
        def __array__(self, dtype=None, copy=None):
            return lib.RYGate(*self.params).to_matrix()

    for angle in (0.3, 0.9):
        circuit = QuantumCircuit(1)
        circuit.append(Turn("ry", 1, [angle]), [0])
        assert values(circuit, "X") == pytest.approx(np.sin(angle))


def test_measurements_and_resets_are_averaged_exactly():
    circuit = QuantumCircuit(3, 1)
    circuit.initialize([0.6, 0.8], 0), circuit.cx(0, 1), circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.x(2)
    assert values(circuit, ["ZII", "ZZI", "XXX"]) == pytest.approx([-0.28, 1, 0])
    circuit.reset(0), circuit.initialize([0.8, 0.6], 1), circuit.measure_all()
    assert values(circuit, ["IIZ", "IXI", "ZII"]) == pytest.approx([1, 0.96, -0.28])


def _in_a_box(circuit):
    circuit.data[-1].operation.definition.rx(0.4, 0)


def _new_matrix(circuit):
    circuit.data[-3] = circuit.data[-3].replace(lib.UnitaryGate(lib.RYGate(1.0).to_matrix()))


def _new_hamiltonian(circuit):
    circuit.data[-2].operation.operator.coeffs = np.array([2.0])


@pytest.mark.parametrize(
    "change",
    [
        lambda circuit: circuit.h(0),
        lambda circuit: circuit.data.pop(0),
        lambda circuit: circuit.data.insert(1, circuit.data.pop(2)),
        lambda circuit: circuit.data.__setitem__(0, circuit.data[0].replace(params=[0.31])),
        lambda circuit: circuit.data.__setitem__(1, (lib.CXGate(), [1, 0], [])),
        lambda circuit: circuit.data.__setitem__(1, (lib.CXGate(ctrl_state=0), [0, 1], [])),
        lambda circuit: circuit.assign_parameters([2 * Parameter("t")], inplace=True),
        _in_a_box,
        _new_matrix,
        _new_hamiltonian,
    ],
)
def test_a_circuit_that_is_changed_in_place_is_read_again(change):
    circuit, box = QuantumCircuit(2), QuantumCircuit(1)
    box.ry(0.2, 0)
    circuit.ry(0.3, 0), circuit.cx(0, 1), circuit.rx(Parameter("t"), 0)
    circuit.unitary(lib.RXGate(0.5).to_matrix(), 1)
    circuit.append(lib.PauliEvolutionGate(SparsePauliOp("XY"), 0.3), [0, 1])
    circuit.append(box.to_gate(), [1])
    pub = circuit, ["ZI", "XX", "YZ", "IY"], [0.7]
    before = values(*pub)
    change(circuit)
    assert_same([pub])
    assert not np.allclose(values(*pub), before)


@pytest.mark.parametrize(
    "change",
    [
        lambda circuit: circuit.h(0),
        lambda circuit: circuit.data.insert(1, circuit.data.pop(2)),
        lambda circuit: circuit.data.__setitem__(0, circuit.data[0].replace(params=[0.3 + 1e-8])),
        lambda circuit: circuit.data.__setitem__(1, (lib.CXGate(), [1, 0], [])),
        lambda circuit: circuit.data.__setitem__(1, (lib.CXGate(ctrl_state=0), [0, 1], [])),
        lambda circuit: circuit.assign_parameters([1.0001 * circuit.parameters[0]], inplace=True),
        lambda circuit: setattr(circuit, "global_phase", Parameter("a")),
        lambda circuit: circuit.add_register(QuantumRegister(1)),
    ],
)
def test_a_change_among_standard_gates_is_seen(change):
    circuit = QuantumCircuit(2)
    circuit.ry(0.3, 0), circuit.cx(0, 1), circuit.rx(2 * Parameter("t"), 0), circuit.barrier()
    assert reading_of(circuit) is reading_of(circuit)
    change(circuit)
    labels = [label.rjust(circuit.num_qubits, "Z") for label in ("ZI", "XX", "YZ", "IY")]
    assert_same([(circuit, labels, [0.2, 0.7][-circuit.num_parameters :])])


def test_a_changed_branch_and_a_changed_observable_are_read_again():
    circuit, operator = QuantumCircuit(2, 1), SparsePauliOp("ZI")
    circuit.x(0), circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.ry(0.5, 1)
    assert values(circuit, operator) == pytest.approx(np.cos(0.5))
    operator.coeffs = np.array([3.0])
    assert values(circuit, operator) == pytest.approx(3 * np.cos(0.5))
    circuit.data[-1] = circuit.data[-1].replace(
        circuit.data[-1].operation.replace_blocks([circuit.data[-1].operation.blocks[0].repeat(2)])
    )
    assert values(circuit, operator) == pytest.approx(3 * np.cos(1.0))


def test_bound_circuits_share_one_translation():
    def bound(rng):
        circuit = QuantumCircuit(QuantumRegister(2))
        circuit.initialize(random_statevector(4, seed=rng))
        ansatz = lib.efficient_su2(2, reps=1).assign_parameters(rng.integers(3, size=8) * np.pi / 2)
        circuit.append(ansatz.to_gate(), [0, 1])
        circuit.append(lib.PauliEvolutionGate(SparsePauliOp("XY"), rng.normal()), [0, 1])
        return circuit, "ZX"

    translation_of.cache_clear()
    for seed in range(4):
        assert_same([bound(np.random.default_rng(seed)), bound(np.random.default_rng(seed + 9))])
    assert translation_of.cache_info().misses == 1


def _ending_with(operation, qubits=1):
    circuit = QuantumCircuit(qubits, 1)
    circuit.h(0)
    circuit.append(operation, range(qubits))
    return circuit


def _looping():
    circuit = QuantumCircuit(1, 1)
    with circuit.while_loop((0, 0)):
        circuit.h(0), circuit.measure(0, 0)
    return circuit


@pytest.mark.parametrize(
    ("circuit", "name"),
    [
        (_ending_with(Gate("mystery", 1, [])), "mystery"),
        (_looping(), "while_loop"),
        (_ending_with(lib.UnitaryGate(np.eye(256)), 8), "unitary on 8 qubits"),
        (_ending_with(lib.PauliEvolutionGate(SparsePauliOp(["X" * 9, "Z" * 9])), 9), "commute"),
        (_ending_with(lib.RXGate(np.nan)), "nan"),
    ],
)
def test_what_cannot_run_is_refused_by_name(circuit, name):
    job = qt.QiskitEstimator().run([(circuit, "Z" * circuit.num_qubits)])
    assert job.status() == JobStatus.ERROR
    with pytest.raises(QiskitError, match=name):
        job.result()


def test_bad_pubs_raise_what_qiskit_raises():
    circuit, z = lib.real_amplitudes(1, reps=1), SparsePauliOp("Z")
    unfit = [(circuit, one, [1, 2]) for one in ("ZZ", SparsePauliOp("ZZ"), SparsePauliOp("iZ"))]
    for bad in ((circuit, z, [1, 2, 3]), *unfit, (circuit, z), circuit):
        with pytest.raises(ValueError) as theirs:
            StatevectorEstimator().run([bad])
        with pytest.raises(ValueError) as ours:
            qt.QiskitEstimator().run([(circuit, z, [1, 2]), bad])
        assert str(ours.value) == str(theirs.value)


def test_jobs_and_estimators_pickle_and_serve_threads():
    estimator = pickle.loads(pickle.dumps(qt.QiskitEstimator()))
    assert isinstance(estimator, BaseEstimatorV2)
    circuit = lib.real_amplitudes(1, reps=0)
    with ThreadPoolExecutor(4) as pool:
        jobs = list(pool.map(lambda angle: estimator.run([(circuit, "Z", [angle])]), range(20)))
    assert all(job.done() and job.in_final_state() and not job.cancel() for job in jobs)
    assert len({job.job_id() for job in jobs}) == 20
    found = [pickle.loads(pickle.dumps(job)).result()[0].data.evs for job in jobs]
    assert found == pytest.approx(np.cos(range(20)))


def test_without_qiskit_the_names_exist_and_say_what_to_install():
    program = """
import sys
sys.modules["qiskit"] = None
import qertify as qt
for kind in qt.QiskitEstimator, qt.QiskitSampler, qt.QiskitGradient:
    try:
        kind()
    except qt.MissingExtraError as error:
        print(error)
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout.count("the 'qiskit' extra") == 3, run.stderr
