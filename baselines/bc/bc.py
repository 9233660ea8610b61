"""Behavioural cloning: supervised learning of the demonstrated actions (Pomerleau, 1991)."""

from typing import Any, Literal

from baselines._arguments import Count, Fraction, Natural, NonNegative, PathLike, Positive, Scheduled, Seed, checked
from baselines._demos.examples import ExpertPath
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._training.offline import finish_offline_update, is_due, offline_updates, read_examples
from baselines._training.options import RunOptions
from baselines._training.run import Run
from baselines.bc._model import Model
from baselines.common.policies import _check_policy_options
from baselines.ppo1._policy import PolicyFunction, make_policy

__all__ = ["learn"]

_GAMMA = 0.99


@checked
def learn(
    *,
    env: Any,
    total_timesteps: Natural,
    expert_path: ExpertPath | None = None,
    network: Any = "mlp",
    seed: Seed | None = None,
    expert_episodes: Count | None = None,
    loss: Literal["logp", "mse"] | None = "logp",
    peer_coef: Fraction = 0.0,
    rcal_coef: NonNegative = 0.0,
    gamma: Fraction = _GAMMA,
    validation_fraction: Fraction = 0.1,
    lr: Scheduled = 3e-4,
    adam_epsilon: Positive = 1e-5,
    batch_size: Count = 128,
    gradient_steps: Count = 100,
    log_interval: Count = 1000,
    policy_fn: PolicyFunction | None = None,
    load_path: PathLike | None = None,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train a policy to take the demonstrated actions, and return the model. Steps are gradient steps.

    Args:
        env: An id or any env that the other algorithms take. It gives the spaces, and is never stepped.
        total_timesteps: Gradient steps, rounded down to whole updates. 0 only builds the model and loads it.
        expert_path: The demonstrations: an .npz file, a Minari dataset's folder or id, or a list of those.
        network: A registered name such as mlp or cnn, a Keras layer or model, or a function from observations
            to features. It can't be recurrent.
        seed: Seeds the weights and the batches. By default one is drawn and logged.
        expert_episodes: How many episodes to take from the start of each file. By default all.
        loss: logp, minus the action's log-probability, or for Box actions mse, its squared gap to a sampled one.
            None takes mse where it can.
        peer_coef: Subtracts this share of the loss for other examples' actions, which helps with noisy
            demonstrations. Keep it small, because that term has no lower bound.
        rcal_coef: For Discrete actions, the weight of a penalty on the rewards that the logits imply as Q-values.
        gamma: The discount in that penalty.
        validation_fraction: The share at the end of each file that is held out, and only has its loss logged.
        lr: Adam's learning rate, or a function of f, which falls from 1 to 0 over the run.
        adam_epsilon: Added to the root of Adam's mean square.
        batch_size: Examples in a gradient step, on each rank.
        gradient_steps: Gradient steps in an update.
        log_interval: Gradient steps between log rows.
        policy_fn: Makes an MlpPolicy or a CnnPolicy from (name, ob_space, ac_space), in place of network.
        load_path: A saved model to start from.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: For the policy and the network, such as num_hidden. Unless that network is for images,
            value_network is copy and normalize_observations is true by default.
    """
    arguments = dict(locals())
    _check_policy_options(learn, network, network_kwargs)
    if validation_fraction == 1:
        raise UsageError("A validation_fraction of 1 leaves nothing to train on. Lower it.")
    if not rcal_coef and (gamma != _GAMMA or getattr(options, "bootstrap_time_limits", None) is not None):
        raise UsageError("With no rcal_coef, gamma and bootstrap_time_limits have no effect. Leave them out.")

    with Run("bc", arguments) as run:
        current_lr, interface = run.schedule("lr", lr), EnvSpec.of(run.env)
        examples = read_examples(run, interface, expert_path, expert_episodes)
        policy = make_policy("bc", interface, policy_fn, network, network_kwargs)
        model = Model(
            policy,
            None,
            loss=loss,
            peer_coef=peer_coef,
            rcal_coef=rcal_coef,
            gamma=gamma,
            adam_epsilon=adam_epsilon,
            bootstrap_time_limits=run.bootstrap_time_limits,
        )
        cloner = model._cloner
        if examples is not None:
            examples.require(["next_observations", "terminals"] if rcal_coef else [], "rcal_coef")
            training, held_out = examples.split(validation_fraction)
            if run.is_from_scratch:
                cloner.observe(examples, training)

        for _ in offline_updates(run, model, examples, gradient_steps):
            losses = {"loss": cloner.train(examples, training, gradient_steps, batch_size, current_lr(), run.rng)}
            is_logged = is_due(run, gradient_steps, log_interval)
            if is_logged and len(held_out):
                losses["validation_loss"] = cloner.validate(examples, held_out)
            finish_offline_update(run, losses, is_logged)
    return model
