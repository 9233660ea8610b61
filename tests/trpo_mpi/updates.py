"""Models and batches for checking single updates. As a program, two ranks take half a batch each."""

from types import SimpleNamespace

import numpy as np
from gymnasium import spaces

from baselines import RunOptions, trpo_mpi
from baselines._training.iterations import Batch
from baselines.common.policies import build_policy
from baselines.trpo_mpi._model import Model
from tests.envs import Counter
from tests.support import flat_weights

BOX = spaces.Box(-1, 1, (2,))
SETTINGS = {
    "max_kl": 0.01,
    "cg_iters": 4,
    "cg_damping": 0.1,
    "ent_coef": 0.0,
    "vf_stepsize": 0.01,
    "vf_iters": 3,
    "vf_batch_size": 64,
}


def randomize(policy):
    rng = np.random.default_rng(0)
    for variable in policy.trainable_variables:
        variable.assign(0.4 * rng.standard_normal(variable.shape, np.float32))
    return policy


def make_model(action_space=BOX, **settings):
    env = SimpleNamespace(observation_space=spaces.Box(-9, 9, (3,)), action_space=action_space)
    policy = build_policy(env, "mlp", "copy", num_layers=1, num_hidden=4)()
    return Model(randomize(policy), None, **SETTINGS | settings)


def make_batch(action_space=BOX, seed=1):
    """60 rows. Each half's advantages have mean 0 and deviation 1."""
    rng = np.random.default_rng(seed)
    advantages = rng.standard_normal((2, 30), np.float32)
    advantages = (advantages - advantages.mean(1, keepdims=True)) / advantages.std(1, keepdims=True)
    if isinstance(action_space, spaces.Box):
        samples = rng.standard_normal((60, 2), np.float32)
    else:
        samples = rng.integers(action_space.n, size=60, dtype=np.int32)
    inputs, returns = rng.standard_normal((60, 3), np.float32), rng.standard_normal(60, np.float32)
    return Batch(inputs, samples, advantages.ravel(), returns)


def half_of(batch, rank):
    return Batch(*(column[30 * rank : 30 * rank + 30] for column in batch))


def uneven_episodes(rank):
    """Rank 1 finishes no episode."""
    return Counter(length=(7, 1000)[rank])


if __name__ == "__main__":
    from mpi4py import MPI

    rank = MPI.COMM_WORLD.rank
    halves = make_model()
    gains, value_loss = halves._update(half_of(make_batch(), rank), np.random.default_rng(rank))
    uneven = trpo_mpi.learn(
        network="mlp",
        env=uneven_episodes(rank),
        total_timesteps=0,
        max_episodes=9,
        timesteps_per_batch=21,
        options=RunOptions(log_path="uneven"),
    )
    np.savez(str(rank), halves=flat_weights(halves), figures=[*gains, value_loss], uneven=flat_weights(uneven))
