"""Maximum a posteriori policy optimisation (Abdolmaleki et al., 2018, arXiv:1806.06920).

Gaussian policies have the decoupled bounds of arXiv:1812.02256 and the action penalty of arXiv:2005.07513.
"""

from typing import Any

from gymnasium import spaces

from baselines._arguments import Count, Fraction, Natural, PathLike, Positive, Scheduled, Seed, checked, options_of
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._tensor.network_choice import check_network_options
from baselines._tensor.twin_critics import wide_by_default
from baselines._training.off_policy import Pace, ReplayCollector
from baselines._training.options import RunOptions
from baselines._training.run import Run
from baselines.mpo._model import Model

__all__ = ["learn"]

_FOR_BOX = ("num_samples", "init_std", "epsilon_std", "epsilon_penalty", "init_alpha_std")
_FOR_BOTH = ("epsilon", "epsilon_policy", "init_temperature", "init_alpha", "max_grad_norm", "target_update_period")


@checked
def learn(
    *,
    network: Any = "ln_mlp",
    env: Any,
    total_timesteps: Natural,
    seed: Seed | None = None,
    lr: Scheduled = 1e-4,
    dual_lr: Scheduled = 1e-2,
    gamma: Fraction = 0.99,
    n_step: Count = 5,
    epsilon: Positive = 0.1,
    epsilon_policy: Positive = 0.0025,
    epsilon_std: Positive = 1e-6,
    epsilon_penalty: Positive | None = 1e-3,
    num_samples: Count = 20,
    init_std: Positive = 0.7,
    init_temperature: float | None = None,
    init_alpha: float | None = None,
    init_alpha_std: float = 1000.0,
    target_update_period: Count = 100,
    max_grad_norm: Positive | None = 40.0,
    batch_size: Count = 256,
    buffer_size: Count = 1_000_000,
    learning_starts: Natural = 1000,
    train_freq: Count = 8,
    gradient_steps: Count = 1,
    log_interval: Count = 1000,
    load_path: PathLike | None = None,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train a Gaussian policy for Box actions, or a categorical one for Discrete actions, and return the model.

    Args:
        network: A registered name, a Keras layer or model, or a function from observations to features. The actor
            and the critic each get a copy. Here an mlp has 256 ReLUs in each layer, unless its options say otherwise.
        env: An id, a Gymnasium env or vector env, a VecEnv, or an env in the old gym protocol.
        total_timesteps: Env steps over all envs and ranks. 0 only builds the model and loads it.
        seed: Seeds the weights, the actions and the envs. By default one is drawn and logged.
        lr: Adam's learning rate for the networks, or a function of f, which falls from 1 to 0 over the run.
        dual_lr: The same for the dual variables.
        gamma: Discount.
        n_step: Rewards in a target before it bootstraps.
        epsilon: The KL divergence from the target policy at which actions are reweighted by their values.
        epsilon_policy: The bound on the KL divergence between the target policy and the policy. For Box actions, on
            the part that the mean causes, in each dimension.
        epsilon_std: For Box actions, the bound on the part that the standard deviation causes, in each dimension.
        epsilon_penalty: For Box actions, like epsilon for the weights that favour actions within the bounds. None
            leaves them out.
        num_samples: For Box actions, how many are drawn and valued in each state. At least 2.
        init_std: For Box actions, the first standard deviation, where the bounds are -1 and 1.
        init_temperature: The temperatures' first value, before a softplus. By default 10 for Box and 3 for Discrete.
        init_alpha: The same for the multiplier of epsilon_policy, with the same defaults.
        init_alpha_std: For Box actions, the same for the multiplier of epsilon_std.
        target_update_period: Gradient steps between copies to the target actor and the target critic.
        max_grad_norm: The actor's and the critic's gradients are each clipped to this norm. None doesn't clip.
        batch_size: Transitions in a gradient step, on each rank.
        buffer_size: Transitions in the replay, on each rank.
        learning_starts: Steps with uniformly random actions, before the first gradient step.
        train_freq: Env steps between updates.
        gradient_steps: Gradient steps in an update.
        log_interval: Env steps between log rows.
        load_path: A saved model to start from.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: Options of the named network, such as num_hidden.
    """
    arguments, declared = dict(locals()), options_of(learn)
    check_network_options(network, network_kwargs, declared)
    if num_samples < 2:
        raise UsageError("num_samples is 1, and mpo learns by comparing the samples of a state. Set it to 2 or more.")

    with Run("mpo", arguments) as run:
        for name in _FOR_BOX if isinstance(run.env.action_space, spaces.Discrete) else ():
            if arguments[name] != declared[name].default:
                raise UsageError(f"{name} is for Box actions, and this env has {run.env.action_space}. Leave it out.")
        current_lr, current_dual_lr = run.schedule("lr", lr), run.schedule("dual_lr", dual_lr)
        interface, settings = EnvSpec.of(run.env), {name: arguments[name] for name in (*_FOR_BOTH, *_FOR_BOX)}
        model = Model(interface, wide_by_default(network, network_kwargs), None, **settings)
        collector = ReplayCollector(run, interface, buffer_size, model._policy.column, model._policy.to_env)
        pace = Pace(run, collector.replay, train_freq, gradient_steps, learning_starts)

        def take_step() -> None:
            collector.take(model._explore(collector.inputs, run.rng, pace.acts_at_random))

        for count in pace.interleave(model, collector, take_step, batch_size, log_interval):
            batches = collector.replay.sample(run.rng, (count, batch_size), gamma, n_step)
            pace.figures = model._update(batches, run.rng, current_lr(), current_dual_lr())
    return model
