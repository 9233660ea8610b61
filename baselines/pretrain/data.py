"""Stored trajectories, as batches of windows to train and to validate on."""

import dataclasses
import os
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit

from .methods import Method
from .windows import Windows, window_starts


def read_parts(data: kit.ExpertPath | None) -> list[kit.Demonstrations]:
    """One for each file."""
    sources: Any = [data] if isinstance(data, str | os.PathLike | kit.Demonstrations) else data
    if any(str(x).endswith(".npy") for x in sources or () if isinstance(x, str | os.PathLike)):
        raise kit.UsageError(
            "An encoder learns from an .npz file. Save the images with numpy.savez(path, observations=images)."
        )
    if not sources:
        raise kit.UsageError("There is nothing to learn from. Set data to a file from baselines record.")
    return [
        x if isinstance(x, kit.Demonstrations) else kit.read_demonstrations(x, needs_actions=False) for x in sources
    ]


def episode_starts(parts: Sequence[kit.Demonstrations]) -> np.ndarray:
    """A lost life counts as an end too, since the game and its stack of frames begin again."""
    ends = [part.is_last() | (False if part.terminals is None else part.terminals) for part in parts]
    return np.roll(np.concatenate(ends), 1)


def usual_length(parts: Sequence[kit.Demonstrations]) -> float:
    """The median, over all steps, of the length of the step's episode."""
    lengths = _lengths(episode_starts(parts))
    return float(np.median(np.repeat(lengths, lengths)))


class Trajectories:
    """`training` and `validation` are the rows at which their windows begin.

    The last `validation_fraction` of each file is held out, and the window's worth of steps before it goes unused.
    """

    def __init__(
        self, parts: Sequence[kit.Demonstrations], spec: kit.EnvSpec, method: Method, validation_fraction: float
    ) -> None:
        self._window, self._needs = method.window, method.needs
        for part in parts:
            _check_columns(part, method)
        if "actions" not in method.needs:
            parts = [dataclasses.replace(part, actions=_blank_actions(spec, len(part))) for part in parts]
        # Next observations would double the memory that joining files takes.
        self.examples = kit.Examples([dataclasses.replace(part, next_observations=None) for part in parts], spec)  # type: ignore[misc]
        self._starts = episode_starts(parts)
        if "rewards" in method.needs:
            rewards = self.examples.demos.rewards.astype(np.float32)
            self._rewards = rewards / (np.abs(rewards).max() or 1)

        sides = kit.split_from_end([len(part) for part in parts], validation_fraction, gap=self._window)
        self.training, self.validation = map(self._windows_within, sides)
        self._check_enough(validation_fraction)

    def sample(self, rng: np.random.Generator, first_rows: np.ndarray, count: int) -> Windows:
        """No window comes twice if there are enough, since it would be its own negative."""
        rows = rng.choice(first_rows, count, replace=count > len(first_rows))[:, None] + np.arange(self._window)
        actions = self.examples.samples[rows] if "actions" in self._needs else None
        return Windows(self.examples.obs(rows), actions, self._rewards[rows] if "rewards" in self._needs else None)

    def fingerprint(self) -> str:
        return f"{self.examples.fingerprint()}-{zlib.crc32(self._starts.tobytes()):08x}"

    def summary(self) -> str:
        held_out = f" and {len(self.validation):,} to validate on" * bool(len(self.validation))
        steps = f"{self._window} step{'s' * (self._window > 1)}"
        return f"{self.examples.summary()} There are {len(self.training):,} windows of {steps} to train on{held_out}."

    def _windows_within(self, rows: np.ndarray) -> np.ndarray:
        is_usable = np.zeros(len(self._starts), bool)
        is_usable[rows] = True
        edges = is_usable != np.roll(is_usable, 1)
        return np.flatnonzero(window_starts(self._starts | edges, self._window) & is_usable)

    def _check_enough(self, validation_fraction: float) -> None:
        source, longest = self.examples.demos.source, _lengths(self._starts).max()
        if longest < self._window:
            raise kit.UsageError(
                f"The method needs {self._window} consecutive steps, and the longest episode of {source} has "
                f"{longest}. Record longer ones, or lower steps_ahead, sequence_length or burn_in."
            )
        if len(self.training) < 2:
            advice = "Record more" + ", or lower validation_fraction" * bool(validation_fraction)
            raise kit.UsageError(f"{source} has too few steps to train on windows of {self._window}. {advice}.")
        if validation_fraction and len(self.validation) < 2:
            raise kit.UsageError(
                f"The last {validation_fraction:g} of {source} has too few steps to validate on windows of "
                f"{self._window}. Raise validation_fraction, or set it to 0."
            )


def _lengths(starts: np.ndarray) -> np.ndarray:
    return np.diff(np.flatnonzero(starts), append=len(starts))


def _check_columns(part: kit.Demonstrations, method: Method) -> None:
    lacks = {"actions": not part.actions.size, "rewards": part.rewards is None}
    for name in (name for name in method.needs if lacks[name]):
        raise kit.UsageError(
            f"The method needs {name}, which {part.source} doesn't give. Use a file from baselines record, or a method "
            "that needs none, such as atc."
        )
    if method.window > 1 and not part.has_episodes:
        raise kit.UsageError(
            f"The method needs consecutive steps, and {part.source} doesn't say where its episodes end. If its steps "
            "are in order, add the boolean array episode_ends. Otherwise use the method vae, with no steps_ahead."
        )


def _blank_actions(spec: kit.EnvSpec, count: int) -> np.ndarray:
    """They fit the space, whatever the file holds."""
    space: Any = spec.action_space
    return np.zeros((count, *(space.shape or ())), int) + getattr(space, "start", 0)
