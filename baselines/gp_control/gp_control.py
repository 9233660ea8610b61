"""Model-based control: a policy that descends a given cost through Gaussian processes of the env's dynamics."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from baselines import kit

from . import defaults
from .agent import Agent
from .costs import cost_of, cost_weights, function_named, try_out

ONLY_ONLINE = ("nsteps", "model_steps", "model_batch_size", "model_lr")


def prepare(keywords: dict[str, Any]) -> dict[str, Any]:
    """What the call leaves out would come from the folder of load_path, even where this run has no use for it."""
    unused = dict.fromkeys(["cost_fn", "goal"] if keywords.keys() & {"cost_fn", "goal"} else [])
    if keywords.get("offline"):
        unused |= {name: inspect.signature(learn).parameters[name].default for name in ONLY_ONLINE}
    if isinstance(keywords.get("cost_fn"), str):
        keywords = keywords | {"cost_fn": function_named(keywords["cost_fn"])}
    return unused | keywords


@kit.algorithm("gp_control", Agent, presets=defaults, uses_rewards=False, prepare=prepare, demonstrations=False)
def learn(
    *,
    network: Any = None,
    env: Any,
    total_timesteps: kit.Natural,
    goal: Sequence[float | None] | None = None,
    cost_fn: str | Callable[[Any], Any] | None = None,
    offline: bool = False,
    horizon: kit.Count = 40,
    gamma: kit.Fraction = 1.0,
    nsteps: kit.Count = 50,
    buffer_size: kit.Count = 500,
    model_steps: kit.Count = 100,
    model_batch_size: kit.Count = 100,
    model_lr: kit.Scheduled = 1e-2,
    gradient_steps: kit.Count = 20,
    batch_size: kit.Count = 16,
    lr: kit.Scheduled = 1e-2,
    action_noise: kit.NonNegative = 0.1,
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy for Box actions from a few hundred steps and a cost of observations, and return the model.

    Rewards are only logged. An mlp has one layer of 20 units by default.

    Args:
        goal: The observation to reach and stay at, in the env's units, with None for numbers that don't matter.
            Its cost is the distance from it in the second half of a rollout.
        cost_fn: In place of a goal: a differentiable function from a batch of observations, as tensors in the env's
            units, to their costs. As text it is module:function.
        offline: Whether to take no env steps, and only train the policy of load_path on the transitions in that model,
            as for a new goal. total_timesteps then counts the policy's gradient steps.
        horizon: Steps in a rollout through the model.
        gamma: The discount of a rollout's costs.
        buffer_size: The most transitions that the model keeps. Its work grows with their cube.
        model_steps: Gradient steps of the processes' lengths, variances and means in an update.
        model_batch_size: Transitions in each of those, on each rank.
        model_lr: Their learning rate, or a function of f.
        gradient_steps: Gradient steps of the policy in an update.
        batch_size: Rollouts in each of those, on each rank. They start from stored states.
        action_noise: The deviation of the noise on actions from -1 to 1. The first update's actions are random.
    """
    run = kit.current_run()
    current_lr, current_model_lr = run.schedule("lr", lr), run.schedule("model_lr", model_lr)
    agent, ranks, rng = run.build(action_noise=action_noise), run.communicator, run.rng
    memory, policy, size = agent.memory, agent.policy, agent.memory.obs.shape[1]
    check_options(run, offline)
    # The kernel matrices with their factors, and the covariances that a gradient needs of each imagined step.
    numbers = size * buffer_size * (4 * buffer_size + 2 * horizon * batch_size)
    numbers += buffer_size * 2 * model_steps
    kit.check_memory(8 * numbers, "An update", "Lower buffer_size, horizon, batch_size or model_steps.")
    if run.has_steps or (cost_fn, goal) != (None, None):
        cost = cost_of(run.spec, cost_fn, goal)
        probed = try_out(cost, np.float32(np.sin(np.arange(3 * size) + 1)).reshape(3, size))
        if cost_fn is not None:  # functions can only be compared by what they give
            run.compare_by("cost_fn", "a function through " + ", ".join(f"{value:.5g}" for value in probed))
        weights = cost_weights(horizon, gamma, has_goal=goal is not None)
        # Not run.compile, which would round the data to 32 bits, and XLA factorises matrices slowly.
        improve = kit.compile_function(functools.partial(agent.improve_policy, cost, weights), xla=False)
        fit = kit.compile_function(agent.fit_model, xla=False)
    collector = None if offline else run.collector(bootstrap_time_limits=False, keeps_raw=False)

    def act(obs: np.ndarray) -> np.ndarray:
        return policy.act(obs, rng) if len(memory) else policy.uniform(rng, len(obs))

    for _ in run.updates(gradient_steps if offline else nsteps * run.env.num_envs):
        rows = [] if collector is None else [transitions(step) for step in collector.steps(act, nsteps)]
        memory.add(np.concatenate(ranks.gather(np.concatenate([memory.rows[:0], *rows]))), buffer_size)
        if not len(memory):
            if run.steps >= run.total_steps:
                run.say("Warning: each step ended an episode, so there was nothing to learn the dynamics from.")
            continue
        data, units = memory.data(buffer_size), memory.units()
        agent.standardize.adopt(*(x.reshape(run.spec.observations.shape) for x in (units.mean, units.std)))
        if not offline:
            order = rng.random((model_steps, buffer_size)) - data.is_real[:, 0]  # real rows come first
            run.log({"model_loss": fit(data, order.argsort()[:, :model_batch_size], current_model_lr()).item()})
        starts = rng.integers(len(memory), size=(gradient_steps, batch_size))
        run.log({"policy_loss": improve(data, units, starts, current_lr()).item(), "transitions": len(memory)})
    return run.model


def transitions(step: dict[str, Any]) -> np.ndarray:
    """Rows for the memory. An episode's last step is left out, since not every env tells where it led."""
    obs, next_obs = (step[name].reshape(len(step[name]), -1).astype(float) for name in ("obs", "next_obs"))
    return np.hstack([obs, step["actions"], next_obs - obs])[~np.asarray(step["is_last"], bool)]


def check_options(run: kit.Run, offline: bool) -> None:
    if run.spec.normalizer is not None:
        raise kit.UsageError(
            "gp_control scales observations itself, and its cost needs the env's own. Leave out normalize or "
            "VecNormalize."
        )
    if run.options.bootstrap_time_limits is not None:
        raise kit.UsageError("gp_control learns no values. Leave out bootstrap_time_limits.")
    if offline and not (run.saved_model and len(run.saved_model["memory"]["rows"])):
        raise kit.UsageError("offline learns from the transitions in a trained model. Give that as load_path.")
    if offline:
        run.refuse(ONLY_ONLINE, "has no effect when offline, which leaves the model of the env as it is. Leave it out.")
