"""Stepping envs, each with a running option of its own."""

from typing import Any

import numpy as np

from baselines import kit

from .policy import OptionPolicy


class OptionCollector(kit.Collector):
    """`running` has each env's option, one-hot."""

    def __init__(self, env: Any, policy: OptionPolicy, rng: np.random.Generator, **options: Any) -> None:
        super().__init__(env, policy.spec, **options)
        self.policy, self.rng = policy, rng
        self.running = np.zeros((env.num_envs, policy.num_options), np.float32)

    def collect(self, count: int) -> kit.State:
        """A collector's columns for `count` steps, as arrays [time, env, ...], and further ones.

        `previous` and `running` are the options before and after each state's chance to stop, and `previous` is zeros
        at an episode's start. `is_drawn` marks the newly drawn ones, and `parameters` are the policy's when it acted.
        """
        policy = self.policy
        noise: list[np.ndarray] = []

        def act(obs: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
            if not noise:  # envs that spend a step on each reset may need more than one block
                noise.extend(policy.policy_head.draw_noise(self.rng, (count, len(obs))))
            outputs, previous = policy.outputs(obs), kit.cleared(self.running, self.starts)
            samples, self.running, is_drawn = policy.advance(outputs, previous, self.mask, noise.pop())
            columns = {"previous": previous, "running": self.running, "is_drawn": is_drawn, "mask": self.mask}
            return samples, columns | {"parameters": policy.parameters(outputs)}

        return self.pack(self.steps(act, count))

    def get_state(self) -> kit.State:
        return super().get_state() | {"running": self.running}

    def set_state(self, state: kit.State) -> None:
        super().set_state(state)
        self.running = state["running"]
