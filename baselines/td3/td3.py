"""Twin delayed DDPG (Fujimoto et al., 2018, arXiv:1802.09477)."""

from typing import Any

from baselines._arguments import Count, Fraction, Natural, NonNegative, PathLike, Scheduled, Seed, checked, options_of
from baselines._envs.spec import EnvSpec
from baselines._replay.table import Column
from baselines._tensor.network_choice import check_network_options
from baselines._tensor.twin_critics import wide_by_default
from baselines._training.off_policy import Pace, ReplayCollector
from baselines._training.options import RunOptions
from baselines._training.run import Run
from baselines.td3._model import Model

__all__ = ["learn"]


@checked
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: Natural,
    seed: Seed | None = None,
    lr: Scheduled = 3e-4,
    gamma: Fraction = 0.99,
    tau: Fraction = 0.005,
    batch_size: Count = 256,
    buffer_size: Count = 1_000_000,
    learning_starts: Natural = 1000,
    train_freq: Count = 1,
    gradient_steps: Count = 1,
    n_step: Count = 1,
    policy_delay: Count = 2,
    action_noise: NonNegative = 0.1,
    target_noise: NonNegative = 0.2,
    target_noise_clip: NonNegative = 0.5,
    log_interval: Count = 1000,
    load_path: PathLike | None = None,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train a policy with TD3, and return the model. All noise is relative to actions that run from -1 to 1.

    Args:
        network: A registered name, a Keras layer or model, or a function from observations to features. The actor
            and each critic get a copy. Here an mlp has 256 ReLUs in each layer, unless its options say otherwise.
        env: An id, a Gymnasium env or vector env, a VecEnv, or an env in the old gym protocol.
        total_timesteps: Env steps over all envs and ranks. 0 only builds the model and loads it.
        seed: Seeds the weights, the actions and the envs. By default one is drawn and logged.
        lr: Adam's learning rate, or a function of f, which falls from 1 to 0 over the run.
        gamma: Discount.
        tau: The share of the way that the targets move when they are updated.
        batch_size: Transitions in a gradient step, on each rank.
        buffer_size: Transitions in the replay, on each rank.
        learning_starts: Steps with uniformly random actions, before the first gradient step.
        train_freq: Env steps between updates.
        gradient_steps: Gradient steps in an update.
        n_step: Rewards in a target before it bootstraps.
        policy_delay: Gradient steps of the critics for each one of the actor, with which the targets move too.
        action_noise: Standard deviation of the exploration noise.
        target_noise: Standard deviation of the noise on the target's action.
        target_noise_clip: The bound on that noise.
        log_interval: Env steps between log rows.
        load_path: A saved model to start from.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: Options of the named network, such as num_hidden.
    """
    arguments = dict(locals())
    check_network_options(network, network_kwargs, options_of(learn))

    with Run("td3", arguments) as run:
        current_lr, interface = run.schedule("lr", lr), EnvSpec.of(run.env)
        model = Model(
            interface,
            wide_by_default(network, network_kwargs),
            None,
            tau=tau,
            policy_delay=policy_delay,
            action_noise=action_noise,
            target_noise=target_noise,
            target_noise_clip=target_noise_clip,
        )
        collector = ReplayCollector(run, interface, buffer_size, Column((model._unit.size,)), model._unit.to_env)
        pace = Pace(run, collector.replay, train_freq, gradient_steps, learning_starts)

        def take_step() -> None:
            collector.take(model._explore(collector.inputs, run.rng, pace.acts_at_random))

        for count in pace.interleave(model, collector, take_step, batch_size, log_interval):
            batches = collector.replay.sample(run.rng, (count, batch_size), gamma, n_step)
            pace.figures = model._update(batches, run.rng, current_lr())
    return model
