"""From a program's text to its steps, by one reader and, where there is one, by a second."""

import contextlib
import io
import re
from collections import Counter
from typing import Any

import openqasm3
from openqasm3.parser import QASMNodeVisitor, qasm3Lexer, qasm3Parser
from qiskit import qasm2

from qertify.base.imports import require
from qertify.circuits.circuit import MAX_QUBITS
from qertify.errors import InputError, TooLargeError
from qertify.interop.qasm_reader.expressions import POW
from qertify.interop.qasm_reader.interpreter import Interpreter
from qertify.interop.qasm_reader.library import VERSION_2_GATES, library
from qertify.interop.qiskit_import import Source
from qertify.interop.qiskit_steps import steps_of
from qertify.interop.refusals import check_operations

MAX_CHARACTERS = 1_000_000
"""For the reference parser, which is far slower than Qiskit's parser of version 2."""
MAX_CHARACTERS_READ_TWICE = 3_000
_MISREAD_BY_QISKIT = re.compile(r"[@:$]|\b(?:angle|for|gate)\b")
"""Qiskit's reader of version 3 departs from the specification on these."""
_POW_FUNCTION = re.compile(r"((?:[-+*/%=<>,(\[]|\breturn\b)\s*)pow(?=\s*\()")
_FIRST_WORD = re.compile(r"(?:^|[;{}])\s*(?:if\s*\([^);{}]*\)\s*)?(\w+)")
_DEFINITION = re.compile(r"\bgate\s+(\w+)[^{};]*(?:\{([^{}]*)\})?")


def readings(text: str) -> tuple[Source, Source | None]:
    """The program, which has no comments or local includes, and a second reading of it."""
    is_version_2 = re.search(r'\bOPENQASM\s+2\b|"(?:qelib1|hqslib1\w*)\.inc"', text)
    version = 2 if is_version_2 and not re.search(r"OPENQASM\s+3", text) else 3
    is_short = len(text) <= MAX_CHARACTERS_READ_TWICE
    second = None
    # tket's hqslib1 extends version 2 with the classical statements of version 3.
    if version == 2 and '"hqslib1' not in text:
        first = _by_qiskit_2(text)
        if is_short:
            with contextlib.suppress(InputError):
                second = Interpreter(version, has_specified_phases=False).run(_tree(text, version))
        return first, second
    tree = _tree(text, version)
    interpreter = Interpreter(version, version == 3 and not _is_brakets(text))
    first = interpreter.run(tree)
    if is_short and not (_MISREAD_BY_QISKIT.search(text) or interpreter.evaluator.has_rounded):
        convert = require("qiskit_qasm3_import", "qiskit").convert
        with contextlib.suppress(Exception):  # it knows only part of the language
            circuit = convert(tree)
            second = Source(circuit.num_qubits, steps_of(circuit), first.parameters)
    return first, second


def _is_brakets(text: str) -> bool:
    """Braket uses gates that it neither includes nor defines, and its U is Qiskit's."""
    used = set(_FIRST_WORD.findall(text)) | set(re.findall(r"@\s*(\w+)", text))
    undefined = used.intersection(library(True)) - _declared(text) - {"U", "gphase"}
    return '"stdgates.inc"' not in text and bool(undefined)


def _declared(text: str) -> set[str]:
    pattern = r"\b(?:gate|opaque|def|qreg|creg|bit|float|angle|int)\b\s*(?:\[[^][]*\]\s*)?(\w+)"
    return set(re.findall(pattern, text))


def _tree(text: str, version: int) -> Any:
    if len(text) > MAX_CHARACTERS:
        raise TooLargeError(f"it is past the limit of {MAX_CHARACTERS:,} characters.")
    text = _for_reference_parser(text, version)
    try:
        # The parser prints an error as well as raising it.
        with contextlib.redirect_stderr(io.StringIO()):
            return _quick_tree(text) or openqasm3.parse(text)
    except RecursionError:
        raise TooLargeError("its expressions or blocks are nested too deeply.") from None
    except Exception as error:  # the parser reports a damaged program in many ways
        cause = next(iter(getattr(error.__cause__, "args", ())), None)
        token = getattr(cause, "offendingToken", None)
        reason = str(error) if token is None else f"line {token.line}: unexpected {token.text!r}"
        raise _unreadable(reason or type(error).__name__, version) from None


def _quick_tree(text: str) -> Any:
    """What ``openqasm3.parse`` gives, or None where only that can tell.

    ANTLR's SLL mode either finds the same tree or fails. It is spared the search through all the
    enclosing rules that each gate with an angle would otherwise start.
    """
    antlr = require("antlr4", "qiskit")
    lexer = qasm3Lexer(antlr.InputStream(text))
    lexer.recover = _give_up  # it would skip a character that it does not know
    parser = qasm3Parser(antlr.CommonTokenStream(lexer))
    parser._errHandler = antlr.BailErrorStrategy()
    parser._interp.predictionMode = antlr.PredictionMode.SLL
    try:
        program = QASMNodeVisitor().visitProgram(parser.program())
    except antlr.error.Errors.ParseCancellationException:
        return None
    return program if program.version in (None, "3", "3.0") else None


def _give_up(error: Exception) -> None:
    raise require("antlr4.error.Errors", "qiskit").ParseCancellationException(error)


def _for_reference_parser(text: str, version: int) -> str:
    """The parser knows only version 3, and takes the function ``pow`` for the gate modifier."""
    if version == 3:
        return _POW_FUNCTION.sub(rf"\1{POW}", text)
    text = re.sub(r"\bOPENQASM\s+2(?:\.0)?\s*;", "", text)
    return re.sub(r"[^;{}]+", _with_powers, text)


def _with_powers(statement: re.Match[str]) -> str:
    """In version 2, ``^`` is a power, except in tket's assignments to bits."""
    is_assignment = re.search(r"(?<![=!<>])=(?!=)", statement[0])
    return statement[0] if is_assignment else statement[0].replace("^", "**")


def _by_qiskit_2(text: str) -> Source:
    _check_sizes(text)
    # A library gate would silently stand in for one that the file defines under the same name.
    declared = _declared(text)
    known = [one for one in VERSION_2_GATES if one.name not in declared]
    taken = declared | {one.name for one in known} | {"U", "CX"}
    for name in set(_FIRST_WORD.findall(text)).intersection(library(False)) - taken:
        known.append(qasm2.CustomInstruction(name, *library(False)[name], builtin=True))
    try:
        circuit = qasm2.loads(
            text,
            include_path=[],
            custom_instructions=known,
            custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL,
        )
    except Exception as error:
        raise _unreadable(getattr(error, "message", None) or str(error), 2) from None
    return Source(circuit.num_qubits, steps_of(circuit), ())


def _unreadable(reason: str, version: int) -> InputError:
    reason = re.sub(r"^(?:<input>:|L)?(\d+)(?:,|:C)\d+: ", r"line \1: ", reason).rstrip(".")
    return InputError(f"cannot read it as OpenQASM {version}: {reason}. Correct the program.")


def _check_sizes(text: str) -> None:
    """Qiskit's parser builds all before anything can be counted, and panics on a huge number."""
    declarations = re.findall(r"\b[qc]reg\s+(\w+)\s*\[\s*(\d+)", text)
    registers = [(name, float(size)) for name, size in declarations]
    has_huge_number = re.search(r"(?:\[\s*|OPENQASM\s+\d*\.?)\d{10}", text)
    if has_huge_number or sum(size for _, size in registers) > MAX_QUBITS:
        raise TooLargeError(
            f"its registers, indices or version are past the limit of {MAX_QUBITS:,}."
        )
    whole_uses = Counter(re.findall(r"\b(\w+)\s*[,;-]", text))
    check_operations(sum(whole_uses[name] * size for name, size in registers))
    sizes: dict[str, int] = {}

    def size(statements: str) -> int:
        return sum(sizes.get(name, 1) for name in _FIRST_WORD.findall(statements))

    for name, body in _DEFINITION.findall(text):
        sizes[name] = min(size(body) or 1, 10**9)
    check_operations(size(_DEFINITION.sub(";", text)))
