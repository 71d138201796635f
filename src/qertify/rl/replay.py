"""An episode as the environment draws it, for the report."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qertify.rl.environment import Environment
from qertify.rl.policy import Policy
from qertify.rl.side_by_side import Copies, Env
from qertify.rl.stepping import each_step

_FRAMES, _MOST_PIXELS, _MOST_LETTERS = 8, 1200, 20_000
_HEADLESS = {
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


class Frame(NamedTuple):
    step: int
    earned: float
    picture: NDArray[np.uint8] | str


@dataclass(frozen=True, eq=False)
class Replay:
    """What it takes to play one more episode."""

    policy: Policy
    environment: Environment | None

    def __reduce__(self) -> tuple[Any, ...]:
        """An environment's factory may not pickle, and a result must."""
        return Replay, (self.policy, None)

    def frames(self, seed: int) -> list[Frame]:
        """A few frames from the first to the last, as pictures or else as text. There may be none.

        The episode is simulated, so that a report never runs on a backend.
        """
        if self.environment is None:
            return []
        policy = replace(self.policy, model=self.policy.model.simulated())
        for mode in ("rgb_array", "ansi"):
            # Drawing is the environment's own code, and often needs a package that is missing.
            with suppress(Exception), _headless():
                return _filmed(policy, self.environment, mode, seed)
        return []


@contextmanager
def _headless() -> Iterator[None]:
    """No window opens, and nothing is printed."""
    before = {name: os.environ[name] for name in _HEADLESS if name in os.environ}
    os.environ.update(_HEADLESS)
    unread = io.StringIO()
    try:
        with redirect_stdout(unread), redirect_stderr(unread), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        for name in _HEADLESS:
            os.environ.pop(name, None)
        os.environ.update(before)


def _filmed(policy: Policy, environment: Environment, mode: str, seed: int) -> list[Frame]:
    """The length is not known beforehand, so frames are drawn ever more rarely."""
    env, seeds = _drawing(environment, mode), np.array([seed])
    actor = policy.actor(seeds)
    frames: list[Frame] = []

    def drawing_the_start(*seen: Any) -> Any:
        if not frames:
            frames.append(Frame(0, 0.0, _picture(env)))
        return actor(*seen)

    earned, every = 0.0, 1
    with closing(Copies(lambda _: env, environment.reader)) as copies:
        for step, rows in enumerate(each_step(copies, drawing_the_start, seeds), 1):
            earned += float(rows.rewards[0])
            if step % every == 0:
                frames.append(Frame(step, earned, _picture(env)))
            if len(frames) > 4 * _FRAMES:
                frames, every = frames[::2], 2 * every
        if frames[-1].step != step:
            frames.append(Frame(step, earned, _picture(env)))
    kept = np.linspace(0, len(frames) - 1, min(_FRAMES, len(frames)))
    return [frames[round(place)] for place in kept]


def _drawing(environment: Environment, mode: str) -> Env:
    """A copy that renders in this mode. An instance, or a factory without the argument, is told."""
    with environment.make() as plain:
        modes = [plain.render_mode, *plain.metadata.get("render_modes", ())]
    if mode not in modes:
        raise LookupError(mode)
    try:
        env = environment.make(render_mode=mode)
    except TypeError:
        env = environment.make()
    if env.render_mode != mode:
        env.unwrapped.render_mode = mode
    return env


def _picture(env: Env) -> NDArray[np.uint8] | str:
    drawn: Any = env.render()
    if isinstance(drawn, io.StringIO):
        drawn = drawn.getvalue()
    if isinstance(drawn, str):
        return drawn[:_MOST_LETTERS]
    pixels = np.asarray(drawn)
    if pixels.ndim != 3 or pixels.shape[2] not in (3, 4) or not pixels.size:
        raise ValueError("It is no picture.")
    if pixels.dtype.kind == "f" and pixels.max() <= 1:
        pixels = 255 * pixels
    stride = -(-max(pixels.shape) // _MOST_PIXELS)
    return pixels[::stride, ::stride].astype(np.uint8)
