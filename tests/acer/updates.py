"""Models and batches for checking single updates. Under mpiexec, each of two ranks learns from half of the envs."""

import functools

import numpy as np
from gymnasium import spaces

from baselines.acer import learn
from baselines.acer.segments import Segments
from baselines.kit import Communicator
from tests.a2c.updates import compiled
from tests.envs import Noise
from tests.support import flat_weights

# With these the truncation, its correction and the trust region all come into play.
TIGHT = {"c": 1.5, "delta": 0.05}


def make_model(network="mlp", actions=3, value_network="copy", **settings):
    env = Noise(spaces.Box(-np.inf, np.inf, (4,)), spaces.Discrete(actions))
    sizes = {"mlp": {"num_hidden": 8}, "lstm": {"nlstm": 4}}[network] if isinstance(network, str) else {}
    model = learn(
        network, env, total_timesteps=0, value_network=value_network, preset=False, **TIGHT | sizes | settings
    )
    rng = np.random.default_rng(0)
    for variable in model.optimizer.variables:
        variable.assign(0.5 * rng.standard_normal(variable.shape, np.float32))
    model.average.restart()
    return model


def trainer(model):
    """A function of segments and a learning rate."""
    return functools.partial(model.agent.train, compiled(model.agent.update, model))


def make_segments(count=1, steps=6, envs=4, seed=1):
    rng, shape = np.random.default_rng(seed), (count, steps, envs)
    return Segments(
        obs=rng.standard_normal((count, steps + 1, envs, 4), np.float32),
        actions=rng.integers(3, size=shape),
        rewards=rng.standard_normal(shape, np.float32),
        dones=rng.random(shape) < 0.25,
        behaviour=rng.dirichlet(np.ones(3), shape).astype(np.float32),
    )


def part_of(segments, index):
    return Segments(*(None if array is None else array[index] for array in segments))


def naive_retrace(probs, q, batch, gamma):
    """Q plus each later TD error of the episode, times the discounts and truncated weights on the way to it."""
    values, targets = (probs * q).sum(-1), np.zeros(batch.rewards.shape)
    for first, env in np.ndindex(targets.shape):
        targets[first, env], weight = q[first, env, batch.actions[first, env]], 1
        for t in range(first, len(targets)):
            taken, goes_on = (t, env, batch.actions[t, env]), not batch.dones[t, env]
            weight *= 1 if t == first else gamma * min(1, probs[taken] / (batch.behaviour[taken] + 1e-6))
            targets[first, env] += weight * (batch.rewards[t, env] + gamma * goes_on * values[t + 1, env] - q[taken])
            if not goes_on:
                break
    return targets


if __name__ == "__main__":
    rank, model = Communicator().rank, make_model(replay_ratio=1)
    metrics = trainer(model)(part_of(make_segments(6), np.s_[:, :, 2 * rank : 2 * rank + 2]), 0.05)
    np.savez(f"rank-{rank}", weights=flat_weights(model), **metrics)
