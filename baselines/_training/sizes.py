"""The memory that an update takes, from the options that algorithms share by name.

Each option has a limit of its own, but their products can still be too much. The estimates are on the low side, so
that what fits isn't refused.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines._entrance.spec import EnvSpec
from baselines._limits import LAYERS, ROLLOUT, UNITS
from baselines._memory import check_memory
from baselines._storage.declared_sizes import check_declared_sizes
from baselines._storage.state_file import State
from baselines._tensor.weight_budget import WeightBudget

STACK_BYTES = 2**28
"""Batches are drawn in stacks of up to this size."""
_STEP_BYTES = 48  # rewards, values, advantages, flags and row numbers
_INDEX_BYTES = 16
_UNIT_BYTES = 8  # an activation and its gradient


class SizeGuard:
    """Checks a run's sizes at once. Build the model within `budget`, and `check` again with the network's widths."""

    def __init__(
        self, algorithm: str, arguments: Mapping[str, Any], env: Any, saved_model: State | None, trains: bool
    ) -> None:
        self._arguments, self._env, self._trains = arguments, env, trains
        self._used: dict[str, Any] = {}
        self.budget = WeightBudget()
        if saved_model:
            self.budget = WeightBudget(check_declared_sizes(saved_model), saved_model["algorithm"] != algorithm)
        self.check()

    def check(self) -> None:
        if self._env is None:
            return
        steps = self._option("nsteps", "horizon", default=0) * self._env.num_envs
        if steps:
            self._used["num_env"] = self._env.num_envs
        steps = steps or self._option("timesteps_per_batch", "timesteps_per_actorbatch", default=0)
        ROLLOUT.check(steps, f"A rollout would have {steps:,} steps", self._advice())
        if self._trains:
            size = self._bytes_of_update(steps)
            check_memory(size, "An update", self._advice())

    def _bytes_of_update(self, steps: int) -> float:
        spec, option = EnvSpec.of(self._env), self._option
        input_bytes = math.prod(spec.observations.shape) * np.dtype(spec.observations.dtype).itemsize
        action_bytes = 4 * spaces.flatdim(spec.action_space)
        step_bytes = input_bytes + action_bytes + _STEP_BYTES
        unit_bytes = _UNIT_BYTES * (self.budget.units or self._declared_units())
        epochs = option("noptepochs", "optim_epochs", "vf_iters")
        size = steps * (step_bytes * (1 + option("replay_ratio", default=0)) + epochs * _INDEX_BYTES)
        if "batch_size" not in self._arguments:
            rows = option("microbatch_size", "optim_batchsize", default=steps // option("nminibatches"))
            return size + min(rows, steps) * (input_bytes + unit_bytes)

        further = option("burn_in", "rollout_length", default=0)
        rows = option("batch_size") * (option("sequence_length") + further)
        if self._arguments.get("gradient_steps"):
            stack = min(option("gradient_steps"), max(1, STACK_BYTES // (rows * (2 * input_bytes + 4))))
        else:
            stack = option("nb_train_steps", "n_batches")
        samples, quantiles = option("num_samples", "penalty_samples"), option("num_quantiles", "num_atoms")
        draws = option("n_step") * _INDEX_BYTES
        if isinstance(spec.action_space, spaces.Box):
            draws += samples * action_bytes
        else:
            samples = 1
        passes = samples * (quantiles if "num_cosines" in self._arguments else 1)
        pairs = quantiles * option("num_target_quantiles", default=quantiles)
        size += stack * rows * (step_bytes + input_bytes + draws)
        return size + rows * (samples * input_bytes + passes * unit_bytes + 4 * pairs)

    def _declared_units(self) -> float:
        """Before the network is built, which for a wide one takes minutes. Its options aren't checked yet."""
        options = self._arguments.get("network_kwargs") or {}
        width, layers = options.get("num_hidden"), options.get("num_layers", 1)
        if self._arguments.get("network") in ("mlp", "ln_mlp") and isinstance(width, int) and isinstance(layers, int):
            return width * layers if width <= UNITS.most and layers <= LAYERS.most else 0
        return 0

    def _option(self, *names: str, default: int = 1) -> Any:
        """The first of these options that the algorithm has and that is set."""
        for name in names:
            if (value := self._arguments.get(name)) and isinstance(value, int | float):
                self._used[name] = value
                return value
        return default

    def _advice(self) -> str:
        factors = ", ".join(f"{name}={value}" for name, value in self._used.items() if value > 1)
        return f"Lower one of {factors}, or use smaller observations or a smaller network."
