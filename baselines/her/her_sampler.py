"""Sampling transitions with hindsight from whole episodes of one length."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from baselines import kit

__all__ = ["make_sample_her_transitions"]


@kit.checked
def make_sample_her_transitions(
    replay_strategy: kit.GoalStrategy | None, replay_k: kit.NonNegative, reward_fun: Callable[..., Any]
) -> Callable[[Mapping[str, np.ndarray], int], dict[str, np.ndarray]]:
    """A function from a batch of episodes and a size to that many transitions. It draws from `np.random`.

    The episodes are arrays of episode, time and dimension, by name: at least `u`, `g` and `ag`, which like `o` is one
    step longer. The transitions have the same names, and `o_2`, `ag_2` and the reward `r`.

    Args:
        replay_strategy: "future", "final", "episode" or "none", as in `her.learn`.
        replay_k: Transitions with a new goal for each one that keeps its own.
        reward_fun: Takes batches as `ag_2`, `g` and `info`, which is a dict of the arrays named `info_<key>`.
    """

    def sample(episode_batch: Mapping[str, np.ndarray], batch_size_in_transitions: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(np.random.randint(2**31))
        count, length = episode_batch["u"].shape[:2]
        episodes, steps = (rng.integers(limit, size=batch_size_in_transitions) for limit in (count, length))
        rows = {name: values[episodes, steps] for name, values in episode_batch.items()}
        for name in ("o", "ag"):
            if name in rows and f"{name}_2" not in rows:
                rows[f"{name}_2"] = episode_batch[name][episodes, steps + 1]
        chosen, distances = kit.choose_goals(rng, replay_strategy or "none", replay_k, steps, length - 1 - steps)
        rows["g"][chosen] = episode_batch["ag"][episodes[chosen], steps[chosen] + distances + 1]
        info = {name.removeprefix("info_"): values for name, values in rows.items() if name.startswith("info_")}
        return rows | {"r": np.asarray(reward_fun(ag_2=rows["ag_2"], g=rows["g"], info=info))}

    return sample
