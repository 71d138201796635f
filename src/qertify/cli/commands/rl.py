"""``qertify rl``."""

import pkgutil
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from qertify.base.checks import given
from qertify.cli import circuit_options, environment_options
from qertify.cli.options import Delta, Json, Output, ReportPath, Seed, finish, save_model
from qertify.cli.settings import options_of
from qertify.errors import InputError
from qertify.training.settings import Training

SavedPolicy = Annotated[
    Path | None, typer.Option("--policy", help="Certify this saved policy, and train none.")
]
Threshold = Annotated[
    float | None,
    typer.Option(
        help="Certify the chance of earning this return or more. Default: the environment's"
        " reward threshold, or else a return that all but the worst --tail of episodes reach."
    ),
]
Tail = Annotated[
    float, typer.Option(help="Certify the mean return of this share of the worst episodes (CVaR).")
]
Against = Annotated[
    list[str] | None,
    typer.Option(
        metavar="RIVAL",
        help="Also compare with a saved policy, or with a function from an observation to an"
        " action, as file.py:name or module:name. May be repeated.",
    ),
]

_SAVED_POLICY_EPISODES = 1000


@options_of(Training, spellings={"greedy": "--greedy/--sampled"})
def command(
    *,
    env: environment_options.Env,
    output: Output = None,
    report: ReportPath = None,
    env_arg: environment_options.EnvArguments = None,
    max_steps: environment_options.MaxSteps = None,
    return_range: environment_options.ReturnRange = None,
    masks: environment_options.Masks = True,
    baseline: Annotated[
        bool, typer.Option(help="Also train a classical network of the same size, to compare.")
    ] = True,
    shape: circuit_options.Shape,
    circuit: circuit_options.CircuitFile = None,
    reading: circuit_options.Reading,
    noise: circuit_options.Noise = None,
    running: circuit_options.Running,
    policy: SavedPolicy = None,
    threshold: Threshold = None,
    tail: Tail = 0.1,
    against: Against = None,
    delta: Delta = 0.05,
    seed: Seed = 0,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Train a circuit policy in a Gymnasium environment, and certify its returns."""
    default_shape = shape.beside(circuit)
    own = reading.load(circuit)
    environment = environment_options.open_environment(env, max_steps, return_range, env_arg, masks)
    from qertify.rl import Policy, certify_returns, default_circuit, train_policy

    asked: dict[str, Any] = {"threshold": threshold, "tail": tail, "delta": delta, "seed": seed}
    rivals = _rivals(against or [], running, seed)
    if policy is not None:
        episodes = settings.pop("test_episodes", None) or _SAVED_POLICY_EPISODES
        _refuse_training(settings, output=output, circuit=circuit, noise=noise, **default_shape)
        saved = _saved_policy(policy, running, seed)
        rivals = _rivals(["random"], running, seed) | rivals
        found = certify_returns(saved, environment, episodes, against=rivals, **asked)
        finish(found, as_json, report)
        return

    def keep(policy: Policy) -> None:
        save_model(policy, output)
        if output is not None:
            call = "act(observation, mask=mask)" if policy.obeys_masks else "act(observation)"
            use = f"qertify.load({str(output)!r}).{call}"
            print(f"Saved the policy. To use it: {use}", file=sys.stderr)

    result = train_policy(
        environment,
        own or default_circuit(environment, **default_shape),
        baseline=baseline,
        against=rivals,
        noise=noise,
        engine=running.engine(seed, noise),
        on_trained=keep,
        **asked,
        **settings,
    )
    if as_json:  # the seed fixes the JSON, so it holds no times
        print(result.timing, file=sys.stderr)
    finish(result, as_json, report)
    if result.interrupted:
        raise typer.Exit(130)


def _refuse_training(settings: dict[str, Any], **options: Any) -> None:
    declared = Training.declared()
    changed = [name for name, value in settings.items() if value != declared[name].default]
    for name in [*given(**options), *changed]:
        option = "sampled" if name == "greedy" else name.replace("_", "-")
        raise InputError(f"--policy is certified as it was saved. Leave out --{option}.")


def _saved_policy(path: Path, running: circuit_options.Running, seed: int) -> Any:
    from qertify.rl import Policy

    saved = circuit_options.load_model(path, running, seed)
    if not isinstance(saved, Policy):
        raise InputError(
            f"{path} holds a {type(saved).__name__}. Give a policy that qertify rl -o saved."
        )
    return saved


def _rivals(names: list[str], running: circuit_options.Running, seed: int) -> dict[str, Any]:
    """A saved rival runs on what it was saved with, and on shots of its own."""
    from qertify.rl.rivals import RANDOM

    rivals: dict[str, Any] = {}
    for number, name in enumerate(names, 1):
        if name.lower() == "random":
            rivals[RANDOM] = name
        elif re.fullmatch(r"(.+\.py|[\w.]+):[\w.]+", name) and not Path(name).exists():
            rivals[name] = _function(name)
        else:
            own = circuit_options.Running(budget=running.budget)
            rivals[name] = _saved_policy(Path(name), own, seed + number)
    return rivals


def _function(name: str) -> Any:
    from qertify.base.imports import importable

    try:
        return pkgutil.resolve_name(importable(name))
    except Exception as error:
        raise InputError(f"Cannot import {name}: {type(error).__name__}: {error}") from error
