"""Parallelised Q-networks (Gallici et al., 2024, arXiv:2407.04811): Q(lambda) with no replay and no target network."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from baselines import kit
from baselines.common.schedules import LinearSchedule

from . import defaults
from .agent import Agent

ROLLOUT_STEPS = 512


@kit.algorithm("pqn", Agent, presets=defaults)
def learn(
    *,
    network: Any = None,
    env: Any,
    total_timesteps: kit.Natural,
    nsteps: kit.Count | None = None,
    lr: kit.Scheduled = 2.5e-4,
    gamma: kit.Fraction = 0.99,
    lam: kit.Fraction = 0.65,
    nminibatches: kit.Count = 4,
    noptepochs: kit.Count = 4,
    max_grad_norm: kit.Positive | None = 10.0,
    exploration_fraction: kit.NonNegative = 0.5,
    exploration_final_eps: kit.Fraction = 0.05,
    hiddens: Sequence[kit.Count] | None = None,
    log_interval: kit.Count = 10_000,
    mask_actions: bool = False,
    **network_kwargs: Any,
) -> kit.Model:
    """Train a Q-network for Discrete actions with PQN, and return the model.

    A named network that has the option layer_norm gets it by default, and an mlp gets ReLUs.

    Args:
        nsteps: Steps of each env between updates. By default the envs of a rank take 512 together.
        lam: Lambda of the returns. 0 is one-step Q-learning, and higher values rely more on the rewards that followed.
        nminibatches: Minibatches in an epoch.
        noptepochs: Passes over each rollout.
        hiddens: The sizes of normalised ReLU layers that follow the network. By default there is one of 128 units,
            unless the network's own last layer is normalised.
    """
    run = kit.current_run()
    nsteps = kit.steps_of_each_env(run, nsteps * run.env.num_envs if nsteps else ROLLOUT_STEPS)
    rows = nsteps * run.env.num_envs
    if nminibatches > rows:
        raise kit.UsageError(f"nminibatches={nminibatches} is more than a rollout's {rows} steps. Lower it.")
    current_lr = run.schedule("lr", lr)
    epsilon = LinearSchedule(exploration_fraction * total_timesteps, exploration_final_eps).value
    agent = run.build(hiddens=None if hiddens is None else list(hiddens), max_grad_norm=max_grad_norm)
    collector, update = run.collector(keeps_raw=False), run.compile(agent.update)

    for _ in run.updates(rows, log_interval=log_interval):
        agent.policy.epsilon = epsilon(run.steps - run.steps_per_update)
        rollout = collect(collector, agent.policy, run.rng, nsteps)
        run.record()
        returns = lambda_returns(rollout.rewards, rollout.next_values, rollout.dones, gamma, lam)
        run.log({"epsilon": agent.policy.epsilon})
        if all(run.communicator.gather(is_solved(rollout, returns, gamma))):
            continue
        batch = map(kit.merge_time_and_env, (rollout.obs, rollout.actions, returns))
        minibatches = kit.shuffled_minibatches(run.rng, rows, rows // nminibatches, noptepochs)
        run.log(update(*batch, minibatches, current_lr()))
    return run.model


class Rollout(NamedTuple):
    """Some steps of each env. Arrays are [time, env, ...]."""

    obs: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_values: np.ndarray
    """The highest Q-value among the actions allowed in the state that the step led to: 0 where that was terminal."""
    dones: np.ndarray
    all_survive: bool
    """Whether each step paid the same positive reward, and none was terminal."""


def collect(collector: kit.Collector, policy: kit.QPolicy, rng: np.random.Generator, nsteps: int) -> Rollout:
    """Epsilon-greedy steps. Acting gives a state's value too, so few states need a pass of their own."""

    def allowed_q_values(obs: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        return policy.outputs(obs) if mask is None else np.where(mask, policy.outputs(obs), -np.inf)

    def act(obs: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        q_values = allowed_q_values(obs, collector.mask)
        return policy.choose(q_values, rng), {"values": q_values.max(axis=1)}

    shape = nsteps, collector.env.num_envs
    obs, actions = np.empty((nsteps, *collector.obs.shape), collector.obs.dtype), np.empty(shape, np.int32)
    (rewards, values, last_values), (dones, terminals) = np.zeros((3, *shape), np.float32), np.empty((2, *shape), bool)
    paid = np.empty(shape)
    for t, step in enumerate(collector.steps(act, nsteps)):
        obs[t], actions[t], rewards[t] = step["obs"], step["actions"], step["rewards"]
        values[t], paid[t] = step["values"], step["raw_rewards"]
        dones[t], terminals[t] = step["is_last"], step["is_terminal"]
        is_last = dones[t] | (t == nsteps - 1)
        if is_last.any() and (is_cut := is_last & ~terminals[t]).any():
            mask = None if step["next_mask"] is None else step["next_mask"][is_cut]
            last_values[t, is_cut] = allowed_q_values(step["next_obs"][is_cut], mask).max(axis=1)
    next_values = np.concatenate([np.where(dones[:-1], last_values[:-1], values[1:]), last_values[-1:]])
    return Rollout(
        obs, actions, rewards, next_values, dones, bool(0 < paid.min() == paid.max() and not terminals.any())
    )


def is_solved(rollout: Rollout, returns: np.ndarray, gamma: float) -> bool:
    """Whether this is a task of survival in which nothing failed, and the values say so already.

    Such steps can teach nothing. Learning from them alone would make the network forget how episodes fail.
    """
    has_settled = abs(np.mean(returns - rollout.next_values)) < min(0.002, (1 - gamma) / 5) * returns.mean()
    return rollout.all_survive and bool(has_settled)


def lambda_returns(
    rewards: np.ndarray, next_values: np.ndarray, dones: np.ndarray, gamma: float, lam: float
) -> np.ndarray:
    """Peng's Q(lambda), [time, env]. The end of an episode or of the rollout cuts the trace, and exploring doesn't."""
    returns, traces = rewards + gamma * next_values, gamma * lam * ~dones
    for t in reversed(range(len(returns) - 1)):
        returns[t] += traces[t] * (returns[t + 1] - next_values[t])
    return returns
