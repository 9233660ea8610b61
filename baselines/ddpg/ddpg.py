"""Deep deterministic policy gradients (Lillicrap et al., 2016, arXiv:1509.02971)."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines import kit

from . import defaults
from .agent import Agent, is_factory
from .exploration import NoisyCollector
from .metrics import Epoch, Observer

OBSERVED_ROWS = 1024
DEFAULT_EPOCHS, DEFAULT_EVAL_STEPS = 500, 100


@kit.algorithm("ddpg", Agent, presets=defaults, free=("nb_eval_steps", "render", "render_eval"), budgets=("nb_epochs",))
def learn(
    network: Any,
    env: Any,
    seed: kit.Seed | None = None,
    total_timesteps: kit.Natural | None = None,
    nb_epochs: kit.Count | None = None,
    nb_epoch_cycles: kit.Count = 20,
    nb_rollout_steps: kit.Count = 100,
    reward_scale: float = 1.0,
    render: bool = False,
    render_eval: bool = False,
    noise_type: str | None = "adaptive-param_0.2",
    normalize_returns: bool = False,
    normalize_observations: bool = True,
    critic_l2_reg: kit.NonNegative = 0.01,
    actor_lr: kit.Scheduled = 1e-4,
    critic_lr: kit.Scheduled = 1e-3,
    popart: bool = False,
    gamma: kit.Fraction = 0.99,
    clip_norm: kit.Positive | None = None,
    nb_train_steps: kit.Natural = 50,
    nb_eval_steps: kit.Count = DEFAULT_EVAL_STEPS,
    batch_size: kit.Count = 64,
    tau: kit.Fraction = 0.01,
    eval_env: Any = None,
    param_noise_adaption_interval: kit.Count = 50,
    *,
    buffer_size: kit.Count = 1_000_000,
    learning_starts: kit.Natural = 0,
    n_step: kit.Count | None = 1,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy with DDPG, and return the model. All noise is relative to actions that run from -1 to 1.

    Args:
        n_step: Rewards in a target before it bootstraps. None is 3 while most episodes terminate, and otherwise 1.
        network: A registered name, a Keras layer or model, a function from observations to features, or a factory
            of such functions. The actor and the critic each get a copy.
        total_timesteps: Env steps over all envs and ranks. 0 only builds the model and loads it.
        nb_epochs: Ends the run after this many epochs, unless its steps are used up first. With neither, 500.
        nb_epoch_cycles: Cycles in an epoch, which ends with a log row.
        nb_rollout_steps: Steps of each env in a cycle.
        reward_scale: Multiplies the rewards that are learned from, but not the logged returns.
        render: Whether to show the training env at each step.
        render_eval: Whether to show the evaluation env at each step.
        noise_type: none, or a comma list of adaptive-param_X, normal_X and ou_X, with X a standard deviation.
        normalize_returns: Whether the critic is fitted to targets that are standardised by running statistics.
        normalize_observations: Whether the model standardises observations by running statistics. It leaves
            images alone, and observations that VecNormalize has standardised.
        critic_l2_reg: The weight of half the squares of the critic's hidden kernels in its loss.
        actor_lr: The actor's learning rate, or a function of f, which falls from 1 to 0 over the run.
        critic_lr: Likewise for the critic.
        popart: With normalize_returns, whether the critic's values are preserved when the statistics move.
        clip_norm: The bound on the norm of each weight tensor's gradient.
        nb_train_steps: Gradient steps in a cycle.
        nb_eval_steps: An evaluation episode is ended after this many steps for each cycle of an epoch. If this is left
            out, it may also last for as long as the env's step limit allows.
        tau: The share of the way that the targets move after each gradient step.
        eval_env: Plays whole deterministic episodes after each epoch.
        param_noise_adaption_interval: Gradient steps of a cycle between adaptations of the parameter noise.
        learning_starts: Steps with uniformly random actions, before the first gradient step.
    """
    if popart and not normalize_returns:
        raise kit.UsageError("popart follows the statistics of normalize_returns, which is off. Set both, or neither.")
    run = kit.current_run()
    if total_timesteps != 0:  # which only loads
        run.limit(updates=nb_epoch_cycles * (nb_epochs or (DEFAULT_EPOCHS if total_timesteps is None else 0)))
    if network_kwargs and (is_factory(network, {}) or is_factory(network, network_kwargs)):
        run.network = kit.Network(from_factory(network, network_kwargs), critic_keys=critic_keys)
    current_actor_lr, current_critic_lr = run.schedule("actor_lr", actor_lr), run.schedule("critic_lr", critic_lr)
    agent = run.build(
        noise_type=noise_type,
        normalize_observations=normalize_observations,
        normalize_returns=normalize_returns,
        popart=popart,
        critic_l2_reg=critic_l2_reg,
        clip_norm=clip_norm,
        tau=tau,
        reward_scale=reward_scale,
    )
    policy, ranks, replay = agent.policy, run.communicator, run.replay(buffer_size, reward_scale=reward_scale)
    epoch = Epoch(run, agent, replay, nb_epoch_cycles)
    collector = run.collector(NoisyCollector, policy=policy, rng=run.rng, epoch=epoch, render=render and ranks.is_root)
    pace = kit.Pace(run, replay, 1, 1, learning_starts - 1)  # with 0, the first action is the actor's
    longest_episode = nb_epoch_cycles * nb_eval_steps
    if "nb_eval_steps" not in run.given and nb_eval_steps == DEFAULT_EVAL_STEPS:  # a resume may bring another
        longest_episode = max(longest_episode, kit.step_limit(run.env) or 0)
    observer = Observer(agent, longest_episode, render_eval)
    update = run.compile_steps(agent.update)
    steps_per_call = param_noise_adaption_interval if policy.parameter_noise else max(nb_train_steps, 1)

    def explore(obs: np.ndarray) -> np.ndarray:
        return policy.actions.uniform(run.rng, len(obs)) if pace.acts_at_random else collector.explore(obs)

    def observe_demonstrations() -> None:
        """Where only the expert has been, standardised observations would otherwise all be clipped alike."""
        if (shown := replay.demonstrations) is not None and run.steps == 0 and run.is_from_scratch:
            agent.observe([shown.obs(shown.uniform_slots(run.rng, (min(len(shown), OBSERVED_ROWS),)))], ranks)

    steps = nb_rollout_steps * run.env.num_envs
    for cycle in run.updates(steps, progress=epoch.progress, before_first=observe_demonstrations, observer=observer):
        seen, actions = [], []
        for step in collector.steps(explore, nb_rollout_steps):
            replay.add(**step | {"rewards": reward_scale * step["rewards"]})
            seen.append(step["obs"])
            actions.append(step["actions"])
        agent.observe(seen, ranks)
        epoch.add_rollout(actions, collector.episodes)
        run.record()

        shared = {"actor_lr": current_actor_lr(), "critic_lr": current_critic_lr()}
        for taken in range(0, nb_train_steps if pace.is_learning else 0, steps_per_call):
            count = min(steps_per_call, nb_train_steps - taken)
            batches = replay.sample(run.rng, (count, batch_size), gamma, n_step)
            if policy.parameter_noise:
                epoch.add(adaptations=1, distance=policy.adapt_parameter_noise(batches.obs[0], run.rng, ranks))
            losses = update(batches, statistics=agent.observation_statistics(), **shared)
            epoch.add(updates=count, **{name: values.sum() for name, values in losses.items()})

        ends_epoch = cycle % nb_epoch_cycles == 0
        run.log(epoch.losses(), write=ends_epoch)
        if ends_epoch or run.steps >= run.total_steps:
            run.log(epoch.summary(batch_size))
        if ends_epoch:
            epoch.clear()
    return run.model


def from_factory(factory: Any, options: dict[str, Any]) -> Any:
    if not is_factory(factory, options):
        own = list(inspect.signature(factory).parameters)
        name = next(name for name in options if name not in own)
        takes = f"The network's factory takes {', '.join(own) or 'none'}."
        advice = kit.suggest(name, [*own, *inspect.signature(learn).parameters], takes)
        raise kit.UsageError(f"Nothing uses the option {name!r}. {advice}")
    return factory(**options)
