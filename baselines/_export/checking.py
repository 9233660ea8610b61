"""Holding an exported policy against `predict`.

Two runtimes round differently. So numbers may differ a little, and of two actions whose scores are that close, either
may be chosen. How little is measured on the model itself, never on the file.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines._envs.spaces import leaves
from baselines._errors import UsageError
from baselines._export.graph import env_actions, state_in
from baselines._export.probes import probes
from baselines._export.signature import MASK, NEXT_STATE, REWARD, STATE, Arrays, Signature, choice_sizes
from baselines._tensor.backend import tf
from baselines.kit import Policy

Runner = Callable[[Arrays], Arrays]

_BATCH_SIZES = (1, 2, 61)
_NUMBER_TOLERANCE = 1e-4  # of the largest number in an action or a state, or of 1
_SCORE_TOLERANCE = 1e-5  # of the largest score in a row
_NUDGE, _NUDGES = 1e-6, 3  # some ten times the rounding error of a 32-bit input


class Check:
    """What `predict` gives on the probes, and how far rounding may move that."""

    def __init__(self, model: Any, signature: Signature, fixed: Arrays | None = None) -> None:
        """`fixed` has one row for each input that is always the same."""
        policy = model.policy
        self._signature, self._choices = signature, _choices_in(signature)
        self.inputs = inputs = probes(signature, sum(_BATCH_SIZES))
        inputs |= {name: np.broadcast_to(row, inputs[name].shape) for name, row in (fixed or {}).items()}
        obs = signature.observation_in(inputs)
        actions, states = model.predict(
            obs, state=inputs.get(STATE), reward=inputs.get(REWARD), action_mask=inputs.get(MASK)
        )
        self._expected = signature.named_actions(actions) | {NEXT_STATE: states}
        self._state_holds_action = type(policy).remember is not Policy.remember

        encoded, rng = signature.spec.encode_raw(obs)[0], np.random.default_rng(0)
        exact = self._numbers(policy, encoded)
        self._scores, self._leeway = exact["scores"], dict.fromkeys(exact, np.zeros((len(encoded), 1)))
        self._is_judged = np.isfinite(self._scores).all(axis=1)  # a network may be undefined on made-up inputs
        if not self._is_judged.any():
            raise UsageError("The model's outputs are NaN or infinite. Export an earlier checkpoint of it.")
        for _ in range(_NUDGES if encoded.dtype.kind == "f" else 0):
            nudged = self._numbers(policy, encoded * (1 + _NUDGE * rng.standard_normal(encoded.shape, np.float32)))
            for name, values in nudged.items():
                self._leeway[name] = np.fmax(self._leeway[name], _largest(values - exact[name]))

    def passed_by(self, run: Runner) -> str:
        """A sentence on how well `run` agrees. It raises if that is not well enough."""
        edges = itertools.pairwise(np.cumsum([0, *_BATCH_SIZES]))
        batches = [run({name: rows[start:end] for name, rows in self.inputs.items()}) for start, end in edges]
        is_tied = np.zeros_like(self._is_judged)
        for port in self._signature.outputs:
            for batch, size in zip(batches, _BATCH_SIZES, strict=True):
                if (found := batch[port.name]).shape != (size, *port.shape) or found.dtype != port.dtype:
                    raise _mismatch(f"for {size} observation(s) it gives {found.dtype}{list(found.shape)} as {port}")
            got = _rows(np.concatenate([batch[port.name] for batch in batches]))
            expected = _rows(self._expected[port.name])
            if port.name not in self._choices:
                agrees = abs(got - expected) <= _NUMBER_TOLERANCE * _largest(expected).clip(1) + self._leeway[port.name]
                agrees[is_tied] |= self._state_holds_action and port.name == NEXT_STATE
            else:
                agrees = (got == expected) | self._are_tied(*self._choices[port.name], got, expected)
                is_tied |= (got != expected).any(axis=1) & self._is_judged
            if len(wrong := np.flatnonzero(~agrees.all(axis=1) & self._is_judged)):
                raise _mismatch(
                    f"its {port.name} differs for {len(wrong)} of {self._is_judged.sum()} observations, by up to "
                    f"{abs(got - expected)[wrong].max():.3g}"
                )
        but = f", but for {is_tied.sum()} where the best actions are tied within rounding" if is_tied.any() else ""
        return f"It matches predict on {self._is_judged.sum()} made-up observations{but}."

    def _numbers(self, policy: Policy, encoded: np.ndarray) -> Arrays:
        found = {}
        if policy.state_width:
            scores, found[NEXT_STATE] = policy.forward(tf.constant(encoded), state_in(self.inputs))
        else:
            scores = policy.forward(tf.constant(encoded))
        found |= self._signature.named_actions(
            env_actions(policy.actions, policy.spec.action_space, policy.mode(scores))
        )
        return {name: _rows(np.asarray(tensor)) for name, tensor in {"scores": scores, **found}.items()}

    def _are_tied(self, space: Any, columns: slice, got: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """For each choice, whether the one that was made is allowed and scores as well as the expected one."""
        scores, margin = (
            self._scores[:, columns],
            _SCORE_TOLERANCE * _largest(self._scores) + 2 * self._leeway["scores"],
        )
        if isinstance(space, spaces.MultiBinary):
            return np.isin(got, (0, 1)) & (abs(scores) < margin)
        sizes = np.array(choice_sizes(space))
        allowed_scores = np.where(self.inputs.get(MASK, True), scores, np.nan)

        def score_of(actions: np.ndarray) -> np.ndarray:
            choices = actions.astype(np.int64) - np.ravel(space.start)
            found = np.take_along_axis(allowed_scores, sizes.cumsum() - sizes + choices % sizes, axis=1)
            return np.where((choices >= 0) & (choices < sizes), found, np.nan)

        return abs(score_of(got) - score_of(expected)) < margin


def _choices_in(signature: Signature) -> dict[str, tuple[Any, slice]]:
    """For each output that is chosen by scores, its space and the columns of those."""
    found, start = {}, 0
    for port, (space,) in zip(signature.actions, leaves(signature.spec.action_space), strict=True):
        if not isinstance(space, spaces.Box):
            found[port.name] = space, slice(start, start + spaces.flatdim(space))
        start += spaces.flatdim(space)
    return found


def _rows(batch: np.ndarray) -> np.ndarray:
    return batch.reshape(len(batch), -1).astype(np.float64)


def _largest(rows: np.ndarray) -> np.ndarray:
    return abs(rows).max(axis=1, keepdims=True)


def _mismatch(finding: str) -> UsageError:
    return UsageError(
        f"The exported policy doesn't act as predict does: {finding}. Nothing was written. Make sure that the network "
        "draws no random numbers and treats each row of a batch by itself, or try the other format."
    )
