"""Behavioural cloning: supervised learning of the demonstrated actions (Pomerleau, 1991)."""

from collections.abc import Sequence
from typing import Any, Literal

from baselines import kit
from baselines.ppo1.policy import PolicyFunction, policy_from

from . import defaults
from .agent import Agent
from .cloner import Cloner

GAMMA = 0.99


@kit.algorithm("bc", Agent, presets=defaults, is_offline=True, uses_rewards=False)
def learn(
    *,
    env: Any,
    total_timesteps: kit.Natural,
    expert_path: kit.ExpertPath | None = None,
    network: Any = "mlp",
    expert_episodes: kit.Count | None = None,
    loss: Literal["logp", "mse"] | None = "logp",
    peer_coef: kit.Fraction = 0.0,
    rcal_coef: kit.NonNegative = 0.0,
    gamma: kit.Fraction = GAMMA,
    validation_fraction: kit.Fraction = 0.1,
    lr: kit.Scheduled = 3e-4,
    adam_epsilon: kit.Positive = 1e-5,
    batch_size: kit.Count = 128,
    gradient_steps: kit.Count = 100,
    log_interval: kit.Count = 1000,
    gaussian_fixed_var: bool = True,
    policy_fn: PolicyFunction | None = None,
    value_network: kit.ValueNetwork = None,
    normalize_observations: bool | None = None,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy to take the demonstrated actions, and return the model. Steps are gradient steps.

    Args:
        env: An id or any env that the other algorithms take. It gives the spaces, and is never stepped.
        total_timesteps: Gradient steps, rounded down to whole updates. 0 only builds the model and loads it.
        expert_path: The demonstrations: an .npz file, a Minari dataset's folder or id, or a list of those.
        loss: logp, minus the action's log-probability, or for Box actions mse, its squared gap to a sampled one.
            None takes mse where it can.
        peer_coef: Subtracts this share of the loss for other examples' actions, which helps with noisy
            demonstrations. Keep it small, because that term has no lower bound.
        rcal_coef: For Discrete actions, the weight of a penalty on the rewards that the logits imply as Q-values.
        gamma: The discount in that penalty.
        validation_fraction: The share at the end of each file that is held out, and only has its loss logged.
        batch_size: Examples in a gradient step, on each rank.
        log_interval: Gradient steps between log rows.
        gaussian_fixed_var: Whether the deviations of Box actions are free weights, or else outputs of the network.
        policy_fn: Makes an MlpPolicy or a CnnPolicy from (name, ob_space, ac_space), in place of network.
        value_network: For a run that starts from this model: shared, copy, or another network. By default copy,
            unless the network is for images.
        normalize_observations: Whether the policy standardises its inputs by the statistics of the demonstrations,
            and clips them to 5. By default it does, unless the network is for images.
    """
    run = kit.current_run()
    if validation_fraction == 1:
        raise kit.UsageError("A validation_fraction of 1 leaves nothing to train on. Lower it.")
    if not rcal_coef and (gamma != GAMMA or run.options.bootstrap_time_limits is not None):
        raise kit.UsageError("With no rcal_coef, gamma and bootstrap_time_limits have no effect. Leave them out.")
    current_lr = run.schedule("lr", lr)
    examples = kit.read_examples(run, expert_path, expert_episodes)
    agent = run.build(
        loss=loss,
        peer_coef=peer_coef,
        rcal_coef=rcal_coef,
        gamma=gamma,
        adam_epsilon=adam_epsilon,
        bootstrap_time_limits=run.bootstrap_time_limits,
        unsaved={"gaussian_fixed_var": gaussian_fixed_var, "policy": policy_from(policy_fn, run)},
    )
    if examples is not None:
        cloner = Cloner(run, agent, examples)
        training, held_out = examples.split(validation_fraction)
        if run.is_from_scratch:
            examples.fix_statistics(agent.policy, training)

    for _ in run.updates(gradient_steps, log_interval=log_interval, before_first=lambda: run.say(examples.summary())):
        run.log({"loss": cloner.train(training, gradient_steps, batch_size, current_lr())})
        if len(held_out) and (run.crossed(log_interval) or run.steps >= run.total_steps):
            run.log({"validation_loss": cloner.validate(held_out)})
    return run.model
