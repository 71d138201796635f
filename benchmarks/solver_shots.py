"""What shots and noise cost the graph policies.

Each policy is decoded greedily from one start. A loss is how much worse its solutions are than
those from exact, noiseless expectations on the same fresh instances, in percent, with its standard
error. The published TSP circuits are trained at 10 cities.
"""

import numpy as np

import qertify as qt
from benchmarks.timing import print_table
from qertify.graphs import default_solver
from qertify.graphs.transferring.scoring import Exam
from qertify.graphs.transferring.shots import shots_needed

SEED = 2027
PROBLEMS = ("tsp", "maxcut", "mis", "vertex-cover")
SIZES = (10, 20, 50, 100, 200)


def exam_for(solver, size, count, family=None):
    family = family or solver.families[0]
    return Exam(solver.problem, family, size=size, count=count, delta=0.05, seed=SEED)


def objectives(exam, solver):
    indices = range(exam.count)
    return np.array([exam.objective(exam.measured(solver, i), exam.instance(i)) for i in indices])


def percent_worse(problem, found, reference):
    changes = 100 * problem.cost_sign * (found - reference) / reference.mean()
    return f"{changes.mean():.2f} ± {changes.std(ddof=1) / len(changes) ** 0.5:.2f}"


def published(circuit):
    trainer = "q-learning" if circuit == "pooled" else "direct"
    return qt.train_solver("tsp", 10, circuit=circuit, trainer=trainer)


def shipped():
    print("## The shipped policies with 4,096 shots a move\n")
    print("The loss on 200 instances of 100 nodes, in each family.\n")

    def row(solver, family):
        exam = exam_for(solver, 100, 200, family)
        exact = objectives(exam, solver)
        measured = (objectives(exam, solver.under(noise, 4096)) for noise in (0, 0.01))
        losses = (percent_worse(solver.problem, found, exact) for found in measured)
        return solver.problem.name, family, *losses

    solvers = map(default_solver, PROBLEMS)
    rows = (row(solver, family) for solver in solvers for family in solver.problem.families)
    print_table(["Problem", "Family", "No noise", "Depolarising noise of 0.01"], rows)


def needed():
    print("## The shots needed\n")
    print("The least power of 4 that loses at most 2%, on 32 instances of each size.\n")
    solvers = {f"`{name}`, shipped": default_solver(name) for name in PROBLEMS}
    solvers |= {f"`tsp`, `{name}`": published(name) for name in ("equivariant", "pooled")}

    def cell(solver, size):
        found = shots_needed(exam_for(solver, size, 32), solver, 32).shots
        return "over 10¹¹" if found is None else f"{found:,}"

    rows = ([name, *(cell(solver, size) for size in SIZES)] for name, solver in solvers.items())
    print_table(["Policy", *map(str, SIZES)], rows)


def with_whole_bit_strings(solver, instance, engine):
    problem, policy = solver.problem, solver.policy
    moves = (0,) * problem.any_first_move
    while len(legal := problem.checked_moves(instance, moves)):
        circuit = policy.circuit(instance, moves)
        readouts = qt.expectation(circuit, policy.parameters[: circuit.n_weights], engine=engine)
        moves += (int(legal[policy.move_scores(instance, moves, readouts[0]).argmax()]),)
    return problem.state_objective(instance, moves)


def against_bit_strings():
    print("## The closed form beside whole bit strings\n")
    print(
        "The closed form may leave out correlations between terms, which `qt.Shots` keeps. These"
        " are 200 instances of 10 nodes, with so few shots that they matter.\n"
    )

    def row(solver, shots):
        exam, engine = exam_for(solver, 10, 200), qt.Shots(shots, SEED)
        exact, apart = objectives(exam, solver), objectives(exam, solver.under(shots=shots))
        instances = map(exam.instance, range(exam.count))
        together = np.array([with_whole_bit_strings(solver, one, engine) for one in instances])
        losses = (percent_worse(solver.problem, found, exact) for found in (apart, together))
        return solver.problem.name, solver.circuit, str(shots), *losses

    cases = [
        *((default_solver(name), 16) for name in PROBLEMS),
        (published("equivariant"), 256),
    ]
    header = ["Problem", "Circuit", "Shots", "Loss, closed form", "Loss, `qt.Shots`"]
    print_table(header, (row(*case) for case in cases))


if __name__ == "__main__":
    shipped()
    needed()
    against_bit_strings()
