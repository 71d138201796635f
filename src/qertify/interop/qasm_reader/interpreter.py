"""Running an OpenQASM 3 program's classical part, which leaves its quantum part as steps."""

import contextlib
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from openqasm3 import ast

from qertify.circuits import Weight
from qertify.circuits.circuit import check_size
from qertify.circuits.names import entry_name
from qertify.errors import InputError, TooLargeError
from qertify.interop.qasm_reader.expressions import Evaluator, not_real
from qertify.interop.qasm_reader.gate_calls import StepWriter
from qertify.interop.qasm_reader.library import library
from qertify.interop.qasm_reader.values import Bits, Type, number
from qertify.interop.qasm_reader.variables import (
    Qubits,
    Register,
    Variable,
    declared,
    inclusive,
    read,
    size_of,
    write,
)
from qertify.interop.qiskit_import import Source
from qertify.interop.qiskit_steps import Condition, flattened
from qertify.interop.refusals import check_operations, unsupported

MAX_CALL_DEPTH = 64
_WITHOUT_EFFECT = (ast.QuantumBarrier, ast.DelayInstruction, ast.Include)
_JUMPS = (ast.BreakStatement, ast.ContinueStatement, ast.ReturnStatement, ast.EndStatement)


class _Jump(Exception):
    """A ``break``, ``continue``, ``return`` or ``end`` on its way out."""

    def __init__(self, statement: Any, value: Any) -> None:
        self.statement = statement
        self.value = value


class Interpreter:
    """Runs one program.

    Args:
        version: In version 2, whole numbers divide exactly.
        has_specified_phases: Whether U, u2 and u3 have the phases of version 3's specification.
    """

    def __init__(self, version: int, has_specified_phases: bool) -> None:
        self.evaluator = Evaluator(self._call, divides_exactly=version == 2)
        self._writer = StepWriter(self.evaluator, library(has_specified_phases), self._run_body)
        self._globals = self.evaluator.scope
        self._parameters: list[str] = []
        self._qubits = 0
        self._depth = 0

    def run(self, program: Any) -> Source:
        try:
            with contextlib.suppress(_Jump):
                self._run(program.statements)
        except InputError as error:
            raise type(error)(f"line {self._writer.line}: {str(error).rstrip('.')}.") from None
        except RecursionError:
            raise TooLargeError(f"line {self._writer.line}: it is nested too deeply.") from None
        except Exception as error:  # a division by zero, a function given too few arguments
            reason = str(error).rstrip(".")
            raise InputError(f"line {self._writer.line}: cannot compute it: {reason}.") from error
        physical = self.evaluator.physical_qubits
        if self._qubits and physical:
            raise unsupported("mixing declared qubits with physical ones", "use one kind.")
        check_size(self._qubits or physical, 0)
        steps = flattened(self._writer.steps)
        return Source(self._qubits or physical, steps, self._parameters, self._writer.formulas)

    def _run(self, statements: Iterable[Any]) -> None:
        for statement in statements:
            self._writer.line = statement.span.start_line
            self.evaluator.operations.add()
            if not (self._act(statement) or self._declare(statement) or self._steer(statement)):
                what = "a calibration or other pulse-level statement"
                raise unsupported(what, "give the circuit in gates")

    def _act(self, node: Any) -> bool:
        match node:
            case ast.QuantumGate() | ast.QuantumPhase():
                self._writer.call(node)
            case ast.QuantumMeasurementStatement():
                outcomes = self._writer.measure(node.measure.qubit)
                if node.target is not None:
                    self._write(self.evaluator.place(node.target), outcomes)
            case ast.QuantumReset():
                self._writer.reset(node.qubits)
            case ast.ClassicalAssignment():
                self._assign(self.evaluator.place(node.lvalue), node.rvalue, node.op.name[:-1])
            case ast.ExpressionStatement():
                self.evaluator.value(node.expression)
            case ast.Pragma():
                self._writer.pragma(node.command)
            case _:
                return isinstance(node, _WITHOUT_EFFECT) or type(node).__name__ == "QuantumNop"
        return True

    def _declare(self, node: Any) -> bool:
        match node:
            case ast.QubitDeclaration():
                first = self._qubits
                self._qubits += 1 if node.size is None else self.evaluator.size(node.size)
                check_size(self._qubits, 0)
                numbers = tuple(range(first, self._qubits))
                self._name(node.qubit, Qubits(numbers, is_single=node.size is None))
            case ast.IODeclaration() if node.io_identifier is ast.IOKeyword.input:
                self._name(node.identifier, self._input(node))
            case ast.ClassicalDeclaration() | ast.ConstantDeclaration() | ast.IODeclaration():
                self._name(node.identifier, self._variable(node))
            case ast.AliasStatement():
                self._name(node.target, self.evaluator.place(node.value))
            case ast.QuantumGateDefinition():
                if self._writer.definitions.setdefault(node.name.name, node) is not node:
                    raise InputError(f"gate {node.name.name!r} is defined twice")
            case ast.SubroutineDefinition() | ast.ExternDeclaration():
                self._name(node.name, node)
            case _:
                return False
        return True

    def _steer(self, node: Any) -> bool:
        match node:
            case ast.BranchingStatement():
                holds = self.evaluator.condition(lambda: self.evaluator.value(node.condition))
                self._run_where(holds, node.if_block)
                self._run_where(_negated(holds), node.else_block)
            case ast.SwitchStatement():
                self._switch(node)
            case ast.ForInLoop():
                kind = self.evaluator.type(node.type)
                counters = (self._holding(kind, one) for one in self._items(node.set_declaration))
                self._loop(({node.identifier.name: one} for one in counters), node.block)
            case ast.WhileLoop():
                self._loop(self._while(node.while_condition), node.block)
            case ast.Box():
                self._run_block(node.body, {})
            case ast.CompoundStatement():
                self._run_block(node.statements, {})
            case _ if isinstance(node, _JUMPS):
                result = getattr(node, "expression", None)
                raise _Jump(node, None if result is None else self._value(result))
            case _:
                return False
        return True

    def _name(self, identifier: Any, place: Any) -> None:
        if identifier.name in self.evaluator.scope.maps[0]:
            raise InputError(f"{identifier.name!r} is declared twice")
        self.evaluator.scope[identifier.name] = place

    def _new(self, type_node: Any) -> Any:
        kind = self.evaluator.type(getattr(type_node, "base_type", type_node))
        shape = tuple(map(self.evaluator.size, getattr(type_node, "dimensions", ())))
        bits = (kind.size or 1) if kind.name == "bit" else 1
        self.evaluator.operations.add(np.prod(shape, dtype=float) * bits - 1)
        return declared(kind, shape, len(self._writer.conditions))

    def _holding(self, kind: Type, value: Any) -> Any:
        place = declared(kind, (), len(self._writer.conditions))
        self._write(place, value)
        return place

    def _variable(self, node: Any) -> Any:
        if isinstance(node.type, ast.DurationType | ast.StretchType | ast.ComplexType):
            return not_real()  # raised only by a use outside a delay
        place = self._new(node.type)
        if getattr(node, "init_expression", None) is not None:
            self._assign(place, node.init_expression)
        if isinstance(node, ast.ConstantDeclaration):
            for variable in place.bits if isinstance(place, Register) else [place]:
                variable.is_constant = True
        return place

    def _input(self, node: Any) -> Any:
        entry_type = node.type.base_type if isinstance(node.type, ast.ArrayType) else node.type
        if not isinstance(entry_type, ast.FloatType | ast.AngleType):
            raise unsupported("an input of this type", "use float, angle or an array of those")
        place = self._new(node.type)
        for index, variable in np.ndenumerate(np.asarray(place)):
            self._parameters.append(entry_name(node.identifier.name, index))
            self._write(variable, Weight(self._parameters[-1]))
        return place

    def _value(self, node: Any) -> Any:
        if isinstance(node, ast.QuantumMeasurement):
            return self._writer.measure(node.qubit)
        return self.evaluator.value(node)

    def _assign(self, place: Any, node: Any, symbol: str = "") -> None:
        """``place = node``, or with the symbol + for instance, ``place += node``."""

        def result() -> Any:
            value = self._value(node)
            return self.evaluator.binary(symbol, read(place), value) if symbol else value

        is_bool = isinstance(place, Variable) and place.type.name == "bool"
        is_one_bit = is_bool or (isinstance(place, Register) and size_of(place) == 1)
        is_logic = symbol or isinstance(node, ast.BinaryExpression | ast.UnaryExpression | ast.Cast)
        if is_one_bit and is_logic:
            holds = self.evaluator.condition(result)
            self._write(place, Bits((holds,)))
        else:
            self._write(place, result())

    def _write(self, place: Any, value: Any) -> None:
        is_number = isinstance(place, Variable) and place.type.name != "bool"
        known = self.evaluator.settled(value) if is_number else value
        write(place, known, len(self._writer.conditions))

    def _run_block(self, statements: Sequence[Any], names: dict[str, Any]) -> None:
        self._run_in(self.evaluator.scope.new_child(names), statements)

    def _run_body(self, statements: Sequence[Any], names: dict[str, Any]) -> None:
        """A gate's or subroutine's body sees its arguments and the global names."""
        if self._depth == MAX_CALL_DEPTH:
            raise TooLargeError(f"calls are nested past the limit of {MAX_CALL_DEPTH}")
        self._depth += 1
        try:
            self._run_in(self._globals.new_child(names), statements)
        finally:
            self._depth -= 1

    def _run_in(self, scope: ChainMap[str, Any], statements: Sequence[Any]) -> None:
        outer = self.evaluator.scope
        self.evaluator.scope = scope
        try:
            self._run(statements)
        finally:
            self.evaluator.scope = outer

    def _run_where(self, holds: Condition | bool, statements: Sequence[Any]) -> None:
        if isinstance(holds, bool):
            self._run_block(statements if holds else [], {})
            return
        outer = self._writer.conditions
        self._writer.conditions = (*outer, holds)
        try:
            self._run_block(statements, {})
        except _Jump:
            what = "break, continue, return or end under an `if` on a measurement"
            raise unsupported(what, "put what follows under `else`") from None
        self._writer.conditions = outer

    def _switch(self, node: Any) -> None:
        known = self.evaluator.known

        def is_among(labels: Sequence[Any]) -> Condition | bool:
            numbers = [number(known(label)) for label in labels]
            return self.evaluator.condition(lambda: number(known(node.target)) in numbers)

        # A case may change the target, so every test comes first.
        branches = [(is_among(labels), block) for labels, block in node.cases]
        if node.default is not None:
            every_label = [label for labels, _ in node.cases for label in labels]
            branches.append((_negated(is_among(every_label)), node.default))
        for holds, block in branches:
            self._run_where(holds, block.statements)

    def _items(self, node: Any) -> Iterable[Any]:
        if isinstance(node, ast.DiscreteSet):
            return [self.evaluator.value(item) for item in node.values]
        if isinstance(node, ast.RangeDefinition):
            span: Any = self.evaluator.index(node)
            counters = inclusive(span.start, span.stop, 1 if span.step is None else span.step)
            check_operations((counters.stop - counters.start) // counters.step)
            return counters
        items = self.evaluator.value(node)
        return [Bits((bit,)) for bit in items.bits] if isinstance(items, Bits) else items

    def _while(self, test: Any) -> Iterator[dict[str, Any]]:
        while holds := self.evaluator.condition(lambda: self.evaluator.value(test)):
            if isinstance(holds, Condition):
                raise unsupported("a loop on a measurement", "repeat a fixed number of times")
            yield {}

    def _loop(self, rounds: Iterable[dict[str, Any]], statements: Sequence[Any]) -> None:
        for names in rounds:
            self.evaluator.operations.add(0 if statements else 1)
            try:
                self._run_block(statements, names)
            except _Jump as jump:
                if isinstance(jump.statement, ast.BreakStatement):
                    return
                if not isinstance(jump.statement, ast.ContinueStatement):
                    raise

    def _call(self, node: Any) -> Any:
        name = node.name.name
        definition = self.evaluator.scope.get(name)
        if isinstance(definition, ast.ExternDeclaration):
            raise unsupported(f"the extern function {name}", "write it as a subroutine")
        if not isinstance(definition, ast.SubroutineDefinition):
            raise InputError(f"the function {name!r} is not defined")
        if len(node.arguments) != len(definition.arguments):
            raise InputError(f"{name} takes {len(definition.arguments)} argument(s)")
        pairs = zip(definition.arguments, node.arguments, strict=True)
        names = {
            parameter.name.name: self._argument(parameter, given) for parameter, given in pairs
        }
        try:
            self._run_body(definition.body, names)
        except _Jump as jump:
            if not isinstance(jump.statement, ast.ReturnStatement):
                raise
            if definition.return_type is not None:
                return read(self._holding(self.evaluator.type(definition.return_type), jump.value))
        return None

    def _argument(self, parameter: Any, given: Any) -> Any:
        """Qubits and arrays are passed by reference, and the rest by value."""
        if isinstance(parameter, ast.QuantumArgument):
            qubits = self.evaluator.place(given)
            size = 1 if parameter.size is None else self.evaluator.size(parameter.size)
            if not isinstance(qubits, Qubits) or len(qubits.numbers) != size:
                raise InputError(f"the argument {parameter.name.name!r} must be {size} qubit(s)")
            return Qubits(qubits.numbers, is_single=parameter.size is None)
        if isinstance(parameter.type, ast.ArrayReferenceType):
            return self.evaluator.place(given)
        return self._holding(self.evaluator.type(parameter.type), self.evaluator.value(given))


def _negated(holds: Condition | bool) -> Condition | bool:
    return not holds if isinstance(holds, bool) else holds._replace(is_negated=True)
