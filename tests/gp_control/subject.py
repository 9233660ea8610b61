import numpy as np
from gymnasium import spaces

from baselines.kit import tf
from tests.contract.envs import FACTORS, NESTED, SHIFTS
from tests.contract.subjects import Subject


def size_of(obs):
    return sum(tf.reduce_sum(tf.square(part), axis=range(1, len(part.shape))) for part in tf.nest.flatten(obs))


class CostSubject(Subject):
    def keywords_in_units(self, env):
        if env.reward_unit is None:
            return {}
        return {"cost_fn": lambda obs: env.reward_unit * size_of((obs - SHIFTS) / FACTORS)}

    def without_units(self, weights, env):
        mean, std = weights["standardize.0"], weights["standardize.1"]
        return weights | {"standardize.0": (mean - SHIFTS) / FACTORS, "standardize.1": std / FACTORS}

    def statistics(self, model, env):
        return np.ravel(model.memory.rows)


# The memory is full by half-way.
SUBJECT = CostSubject(
    small={
        "cost_fn": size_of,
        "num_hidden": 8,
        "nsteps": 32,
        "buffer_size": 80,
        "horizon": 3,
        "model_steps": 2,
        "model_batch_size": 16,
        "gradient_steps": 2,
        "batch_size": 8,
    },
    is_continuous=True,
    only_actions=("Box",),
    uses_rewards=False,
    takes_normalizer=False,
    richest_observations=spaces.Dict(
        a=spaces.Tuple([spaces.Box(5, 9, ()), spaces.Box(0, 1, (0,))]), b=NESTED["b"]["matrix"]
    ),
)
