"""Trains the algorithms in the variable ALGS on two ranks, with awkward spaces and a network of the user's own.

Some are also stopped by rank 1 alone, and resumed.
"""

import os

import numpy as np

from baselines.common.vec_env import DummyVecEnv, VecNormalize
from baselines.kit import keras
from tests.contract.envs import ACTIONS, NESTED, WITHOUT_IMAGES
from tests.contract.subjects import learn, subject
from tests.envs import Noise
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights

STEPS = 256
"""Ranks wait for each other in every update, which takes long on busy cores. So most runs have half of these."""
ON_RANKS = (
    *("apex", "cql", "crossq", "deepq", "gail", "gp_control", "her", "impala", "mpo", "option_critic", "pqn"),
    *("r2d2", "rnd", "sarsa", "trpo_mpi", "vmpo"),
)
"""The others have a test on two ranks in their own folder, or leave all that ranks exchange to the kit."""
WITH_IMAGES = ("acer", "bc", "cql", "ddpg", "deepq", "gail", "mpo", "td3")
"""Those that reshape or standardise observations themselves, and one for each kind of the kit's replays."""
RESUMED = ("rnd", "deepq", "her", "sarsa")
"""Their ranks each have a state of their own: rollouts and statistics, a replay with priorities, episodes, traces."""
UNDER_XLA = ("trpo_mpi", "crossq")
"""With ppo2 in tests/mpi, one for each kind of loop or branch in which ranks exchange gradients."""


class Idle(keras.Layer):
    """No loss of an algorithm reaches its weights. Both start at 1, and a regulariser draws them to 0."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.free = self.add_weight((1,), "ones", regularizer=keras.regularizers.L2(1))
        self.bounded = self.add_weight(
            (1,), "ones", regularizer=keras.regularizers.L2(1), constraint=keras.constraints.UnitNorm()
        )

    def call(self, x):
        return x


def train(alg, name, steps=STEPS, **options):
    """What the ranks share, and what has become of the Keras parts."""
    tested, idle, norm = subject(alg), Idle(), keras.layers.BatchNormalization()
    keywords = {"network": keras.Sequential([keras.layers.Flatten(), idle, norm, keras.layers.Dense(4)])}
    if alg == "her":
        env = tested.env_for_ranks()
    else:
        observations = tested.richest_observations or (NESTED if alg in WITH_IMAGES else WITHOUT_IMAGES)
        single = Noise(observations, ACTIONS[(tested.only_actions or ["Discrete"])[-1]])  # it checks each action
        env = DummyVecEnv([lambda: single])
        env = VecNormalize(env) if tested.takes_normalizer else env
    model = learn(alg, name, env, steps, keywords=keywords if tested.has_network else {}, **options)
    parts = {"free": idle.free, "bounded": idle.bounded, "moving_mean": norm.moving_mean}
    parts = parts if tested.has_network else {}
    shared = np.concatenate([flat_weights(model), tested.statistics(model, env)])
    return shared, {name: variable.numpy() for name, variable in parts.items()}


if __name__ == "__main__":
    from mpi4py import MPI

    with unoptimized_graphs():
        for alg in os.environ["ALGS"].split():
            os.environ["BASELINES_XLA"] = "1" if alg in UNDER_XLA else "0"
            unbroken, found = train(alg, f"{alg}-unbroken", STEPS if alg in (*RESUMED, "trpo_mpi") else STEPS // 2)
            if alg in RESUMED:
                stop = [lambda status: status.rank == 1 and status.steps >= STEPS // 2]
                found["stopped"] = train(alg, f"{alg}-broken", callbacks=stop)[0]
                found["resumed"] = train(alg, f"{alg}-broken", resume=True)[0]
            np.savez(f"{alg}-{MPI.COMM_WORLD.rank}", unbroken=unbroken, **found)
