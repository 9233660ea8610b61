"""Models and batches for checking single updates. As a program, two ranks take half a batch each."""

import numpy as np
from gymnasium import spaces

from baselines import kit, trpo_mpi
from baselines.kit import AdvantageBatch
from baselines.trpo_mpi.agent import Gains
from tests.envs import Counter, Noise
from tests.support import flat_weights

BOX = spaces.Box(-1, 1, (2,))
SETTINGS = {
    "max_kl": 0.01,
    "cg_iters": 4,
    "cg_damping": 0.1,
    "ent_coef": 0.0,
    "vf_stepsize": 0.01,
    "vf_iters": 3,
}


def randomize(model):
    rng = np.random.default_rng(0)
    for variable in kit.variables_of(model.policy):
        variable.assign(0.4 * rng.standard_normal(variable.shape, np.float32))
    return model


def make_model(action_space=BOX, **settings):
    env, network = Noise(spaces.Box(-9, 9, (3,)), action_space), {"num_layers": 1, "num_hidden": 4}
    return randomize(trpo_mpi.learn(env=env, total_timesteps=0, preset=False, **network | SETTINGS | settings))


def updater(model):
    """A compiled update, whose value fit is three steps on the whole batch."""
    update = kit.compile_function(lambda *arguments: tuple(model.agent.update(*arguments).values()), xla=False)

    def call(batch):
        *gains, value_loss = update(batch, whole_batch(batch))
        return Gains(*gains), value_loss

    return call


def whole_batch(batch):
    return np.tile(np.arange(len(batch.obs), dtype=np.int32), (3, 1))


def make_batch(action_space=BOX, seed=1):
    """60 rows. Each half's advantages have mean 0 and deviation 1."""
    rng = np.random.default_rng(seed)
    advantages = rng.standard_normal((2, 30), np.float32)
    advantages = (advantages - advantages.mean(1, keepdims=True)) / advantages.std(1, keepdims=True)
    if isinstance(action_space, spaces.Box):
        samples = rng.standard_normal((60, 2), np.float32)
    else:
        samples = rng.integers(action_space.n, size=60, dtype=np.int32)
    obs, returns = rng.standard_normal((60, 3), np.float32), rng.standard_normal(60, np.float32)
    return AdvantageBatch(obs, samples, advantages.ravel(), returns)


def half_of(batch, rank):
    return AdvantageBatch(*(column[30 * rank : 30 * rank + 30] for column in batch))


def uneven_episodes(rank):
    """Rank 1 finishes no episode."""
    return Counter(length=(7, 1000)[rank])


if __name__ == "__main__":
    from mpi4py import MPI

    rank = MPI.COMM_WORLD.rank
    halves = make_model()
    gains, value_loss = updater(halves)(half_of(make_batch(), rank))
    uneven = trpo_mpi.learn(
        network="mlp",
        env=uneven_episodes(rank),
        total_timesteps=0,
        max_episodes=9,
        timesteps_per_batch=21,
        normalize_observations=True,
        log_path="uneven",
        preset=False,
    )
    found = {"uneven": flat_weights(uneven), "mean": uneven.policy.input_statistics.mean}
    np.savez(str(rank), halves=flat_weights(halves), metrics=[*gains, value_loss], **found)
