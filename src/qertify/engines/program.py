"""The one kernel that evaluates any circuit: it interprets a ``Program``, eight rows at a time."""

from typing import Any, NamedTuple

import numpy as np
from numba import boolean, float64, int64, types

from qertify.base.arrays import FloatArray
from qertify.base.jit import inlined, linked, outlined
from qertify.engines.block import EVERY_READOUT, Block, is_wanted
from qertify.engines.density.records import Density
from qertify.engines.density.simulate import simulate_density
from qertify.engines.expansion.simulate import Expansion, Share, expand
from qertify.engines.lanes import (
    LANES,
    Pointer,
    after,
    clear,
    floats,
    lane_sum,
    lanes_of,
    splat,
    vectors,
)
from qertify.engines.packing import reader
from qertify.engines.registers import Fill, Load, Step, differentiate_steps, run_steps
from qertify.engines.statevector.ends import Rows, norm
from qertify.engines.statevector.records import Simulation
from qertify.engines.statevector.simulate import simulate
from qertify.engines.statevector.stages import Piece

VALUES, VJP, JACOBIAN = range(3)
NOTHING: FloatArray = np.empty((0, 0, 0))
"""Stands in for an array that a question does not use."""


class Program(NamedTuple):
    """The angles' steps, and the simulations whose results add up to the readouts."""

    registers: int
    scratch: int
    """The vectors that each call keeps to itself: see ``own_vectors``."""
    readouts: int
    """0 if the amplitudes are wanted."""
    constants: list[Fill]
    weights: list[Load]
    inputs: list[Load]
    weight_steps: list[Step]
    input_steps: list[Step]
    simulations: list[Simulation]
    expansions: list[Expansion]
    densities: list[Density]
    simulate: int
    expand: int
    simulate_density: int
    """The address of each method's kernel, which is compiled only once a circuit needs it."""


_read_program = reader(Program)
_simulate, _expand, _simulate_density = simulate.call, expand.call, simulate_density.call
_TABLES = [float64[:, :, ::1]] * 5
_ARGUMENTS = types.Tuple([int64[::1], int64, float64[:, ::1], *_TABLES, float64[::1], int64[::1]])


def own_vectors(registers: int, readouts: int, simulator_vectors: int) -> int:
    """The memory that a call shares with no other."""
    return 2 * registers + 2 * readouts + simulator_vectors


@linked(boolean, _ARGUMENTS, for_python=True)
def run(arguments: Any) -> bool:
    """Fill ``values``, add to the gradients, and say whether all numbers were usable.

    ``weights`` is (draws, weights), ``inputs`` (1 or draws, batch, inputs), and ``values`` and
    ``cotangent`` (draws, batch, readouts). ``gradient`` is (draws, batch * readouts, weights) for a
    Jacobian and (draws, 1, weights) for a VJP, which also fills ``input_gradient`` (draws, batch,
    inputs) unless that is empty. Amplitudes take the readouts' place: they are written to zeroed
    ``values``, but not in a VJP, and have no Jacobian. A piece after the first stage adds to the
    values. Shapes are not checked. ``memory`` holds the own vectors of each of the ``piece``'s
    slots, then the states, and one more for alignment.
    """
    code, question, weights, inputs, cotangent, values = arguments[:6]
    gradient, input_gradient, memory, piece = arguments[6:]
    program = _read_program(code)
    part = Piece(piece[0], piece[1], piece[2], piece[3], piece[4], piece[5])
    if part.first == 0 and part.share == 0 and not _are_usable(program, weights, inputs):
        return False
    draws, batch, _ = values.shape
    readouts, total = program.readouts, draws * batch
    n_weights, backwards = weights.shape[1], question != VALUES
    registers, adjoints, results, seeds, scratch = _own_memory(program, vectors(memory), part.slot)
    states = after(vectors(memory), part.slots * program.scratch)
    table = _rows(inputs, input_gradient, cotangent if question == VJP else values)
    clear(adjoints, 0, program.registers if backwards else 0)
    sets, loaded_draw = floats(weights), -1
    width, repeat = (readouts * n_weights, 1) if question == JACOBIAN else (n_weights, batch)
    for start in range(0, total, LANES):
        count, rows = min(LANES, total - start), _from_row(table, start)
        draw, last_draw = start // batch, (start + count - 1) // batch
        if draw != loaded_draw or last_draw != draw:
            loaded_draw = draw if last_draw == draw else -1
            _gather(program.weights, registers, sets, n_weights, start, count, batch, draws)
            if not run_steps(program.weight_steps, registers):
                return False
        if not _load_inputs(program, registers, rows, count):
            return False
        clear(results, 0, readouts)
        _seed(seeds, floats(cotangent), readouts, start, count, question == VJP)
        # In a VJP, the adjoints of one draw's weights add up in their lanes until its last block.
        following = start + LANES
        ends_sum = following >= total or min(following + LANES, total) > (draw + 1) * batch
        for readout in range(readouts if question == JACOBIAN else 1):
            wanted = readout if question == JACOBIAN else EVERY_READOUT
            block = Block(registers, adjoints, results, seeds, scratch, count, wanted, backwards)
            _evaluate(program, block, rows, states, part, input_gradient.size > 0)
            if question == JACOBIAN or (backwards and ends_sum):
                differentiate_steps(program.weight_steps, registers, adjoints)
                lines = after(floats(gradient), readout * n_weights)
                _scatter(program.weights, adjoints, lines, width, start, count, repeat)
        if question == VJP and input_gradient.size:
            n_inputs = rows.input_width
            _scatter(program.inputs, adjoints, rows.input_gradient, n_inputs, start, count, 1)
        _store(results, after(floats(values), start * readouts), readouts, count, part.first > 0)
    return True


@inlined
def _own_memory(program: Program, memory: Pointer, slot: int) -> tuple[Pointer, ...]:
    """A slot's registers, with their constants, and its adjoints, results, seeds and scratch."""
    registers = after(memory, slot * program.scratch)
    for position in range(len(program.constants)):
        registers[program.constants[position].target] = splat(program.constants[position].value)
    adjoints = after(registers, program.registers)
    results = after(adjoints, program.registers)
    seeds = after(results, program.readouts)
    return registers, adjoints, results, seeds, after(seeds, program.readouts)


@inlined
def _rows(inputs: FloatArray, input_gradient: FloatArray, amplitudes: FloatArray) -> Rows:
    return Rows(
        inputs=floats(inputs),
        input_gradient=floats(input_gradient),
        input_width=inputs.shape[2],
        input_height=inputs.shape[0] * inputs.shape[1],
        amplitudes=floats(amplitudes),
        amplitude_width=amplitudes.shape[2],
        first=0,
    )


@inlined
def _from_row(rows: Rows, first: int) -> Rows:
    return Rows(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], first)


@inlined
def _load_inputs(program: Program, registers: Pointer, rows: Rows, count: int) -> bool:
    width, height = rows.input_width, rows.input_height
    _gather(program.inputs, registers, rows.inputs, width, rows.first, count, 1, height)
    return run_steps(program.input_steps, registers)


@inlined
def _evaluate(
    program: Program, block: Block, rows: Rows, states: Pointer, piece: Piece, by_inputs: bool
) -> None:
    for position in range(len(program.simulations)):
        simulation = program.simulations[position]
        if _has_wanted_result(simulation, block):
            _simulate(program.simulate, simulation, block, rows, states, piece, by_inputs)
    for position in range(len(program.expansions)):
        expansion = program.expansions[position]
        if _has_wanted_share(expansion.shares, block):
            _expand(program.expand, expansion, block)
    for position in range(len(program.densities)):
        if _has_wanted_share(program.densities[position].shares, block):
            _simulate_density(program.simulate_density, program.densities[position], block, states)
    if block.differentiate:
        differentiate_steps(program.input_steps, block.registers, block.adjoints)


@inlined
def _has_wanted_share(shares: list[Share], block: Block) -> bool:
    for position in range(len(shares)):  # noqa: SIM110  (kernels have no generators)
        if is_wanted(block, shares[position].readout):
            return True
    return False


@inlined
def _has_wanted_result(simulation: Simulation, block: Block) -> bool:
    for position in range(len(simulation.measurements)):
        if is_wanted(block, simulation.measurements[position].readout):
            return True
    for position in range(len(simulation.counts)):
        if is_wanted(block, simulation.counts[position].readout):
            return True
    return len(simulation.outputs) > 0


@inlined
def _are_usable(program: Program, weights: FloatArray, inputs: FloatArray) -> bool:
    """Whether all are finite, and rows of amplitudes can be normalised."""
    table, width = floats(inputs), inputs.shape[2]
    if not _are_finite(floats(weights), weights.size) or not _are_finite(table, inputs.size):
        return False
    for position in range(len(program.simulations)):
        simulation = program.simulations[position]
        if simulation.start_size and not simulation.start_is_complex:
            for line in range(inputs.shape[0] * inputs.shape[1]):
                if not 0 < norm(after(table, line * width), width) < np.inf:
                    return False
            break
    return True


@inlined
def _are_finite(numbers: Pointer, count: int) -> bool:
    faults = 0
    for position in range(count):
        faults += numbers[position] - numbers[position] != 0
    return faults == 0


@inlined
def _seed(
    seeds: Pointer, cotangent: Pointer, readouts: int, start: int, rows: int, is_given: bool
) -> None:
    """Lanes that hold no row get 0, so that they add nothing to a sum over the lanes."""
    for readout in range(readouts):
        seeds[readout] = splat(0.0 if is_given else 1.0)
        for lane in range(rows if is_given else 0):
            lanes_of(seeds, readout)[lane] = cotangent[(start + lane) * readouts + readout]


@inlined
def _store(results: Pointer, values: Pointer, readouts: int, rows: int, adds: bool) -> None:
    for lane in range(rows):
        for readout in range(readouts):
            earlier = values[lane * readouts + readout] if adds else 0.0
            values[lane * readouts + readout] = earlier + lanes_of(results, readout)[lane]


@outlined
def _gather(
    loads: list[Load],
    registers: Pointer,
    table: Pointer,
    width: int,
    start: int,
    rows: int,
    repeat: int,
    height: int,
) -> None:
    """Load each lane from its line of the table.

    A line serves ``repeat`` rows, and spare lanes copy the last row.
    """
    line, used = start // repeat % height, start % repeat
    if used + rows <= repeat:
        for position in range(len(loads)):
            load = loads[position]
            registers[load.target] = splat(table[line * width + load.position])
        return
    for lane in range(LANES):
        for position in range(len(loads)):
            load = loads[position]
            lanes_of(registers, load.target)[lane] = table[line * width + load.position]
        if lane + 1 < rows:
            used += 1
            if used == repeat:
                line, used = line + 1 if line + 1 < height else 0, 0


@outlined
def _scatter(
    loads: list[Load],
    adjoints: Pointer,
    table: Pointer,
    width: int,
    start: int,
    rows: int,
    repeat: int,
) -> None:
    """Move each lane's adjoints to its line of the table. A line serves ``repeat`` rows."""
    first_line, first_used = start // repeat, start % repeat
    for position in range(len(loads)):
        load, line, used = loads[position], first_line, first_used
        if repeat > 1 and used + rows <= repeat:
            table[line * width + load.position] += lane_sum(adjoints[load.target])
        else:
            for lane in range(rows):
                table[line * width + load.position] += lanes_of(adjoints, load.target)[lane]
                used += 1
                if used == repeat:
                    line, used = line + 1, 0
        adjoints[load.target] = splat(0.0)
