"""Proximal Policy Optimization as its authors first ran it (Schulman et al., 2017, arXiv:1707.06347)."""

from typing import Any, Literal

from baselines._arguments import Count, Fraction, Natural, NonNegative, PathLike, Positive, Seed, checked
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._tensor.minibatches import shuffled_minibatches
from baselines._training.iterations import LocalsCallback, batch_of, call_back, progress_keys, steps_of_each_env
from baselines._training.limits import Limits
from baselines._training.options import RunOptions
from baselines._training.rollout import RolloutCollector
from baselines._training.run import Run
from baselines._training.solved import is_informative
from baselines.common.policies import _check_policy_options
from baselines.ppo1._model import Model
from baselines.ppo1._policy import PolicyFunction, make_policy

__all__ = ["learn"]


@checked
def learn(
    *,
    env: Any,
    total_timesteps: Natural,
    network: Any = "mlp",
    seed: Seed | None = None,
    timesteps_per_actorbatch: Count = 2048,
    clip_param: NonNegative = 0.2,
    entcoeff: float = 0.0,
    optim_epochs: Count = 10,
    optim_stepsize: NonNegative = 3e-4,
    optim_batchsize: Natural | None = 64,
    gamma: Fraction = 0.99,
    lam: Fraction = 0.95,
    max_episodes: Natural = 0,
    max_iters: Natural = 0,
    max_seconds: NonNegative = 0,
    callback: LocalsCallback | None = None,
    adam_epsilon: Positive = 1e-5,
    schedule: Literal["constant", "linear"] = "constant",
    gaussian_fixed_var: bool = True,
    policy_fn: PolicyFunction | None = None,
    load_path: PathLike | None = None,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train a policy with PPO1, and return the model.

    Args:
        env: An id, a Gymnasium env or vector env, a VecEnv, or an env in the old gym protocol.
        total_timesteps: Env steps over all envs and ranks, rounded down to whole updates. 0, with no other
            limit, only builds the model and loads it.
        network: A registered name such as mlp or cnn, a Keras layer or model, or a function from observations
            to features. It can't be recurrent.
        seed: Seeds the weights, the actions and the envs. By default one is drawn and logged.
        timesteps_per_actorbatch: Steps of each rank between updates, shared among its envs and rounded up.
        clip_param: How far the probability ratio may move from 1 and still be rewarded.
        entcoeff: Weight of the entropy bonus.
        optim_epochs: Passes over each batch.
        optim_stepsize: Adam's learning rate.
        optim_batchsize: Steps of each rank in a minibatch. 0 or None takes the whole batch.
        gamma: Discount.
        lam: Lambda of the advantage estimate. Lower values trade variance for bias.
        max_episodes: Ends the run after this many episodes of all ranks. The other limits must be 0.
        max_iters: Ends the run after this many updates. The other limits must be 0.
        max_seconds: Ends the run after this much training time. The other limits must be 0.
        callback: Called with (locals, globals) before each update's rollout. The locals are pi, iters_so_far,
            timesteps_so_far, episodes_so_far and rewbuffer.
        adam_epsilon: Added to the root of Adam's mean square.
        schedule: constant, or linear, which takes optim_stepsize and clip_param down to 0 over the run.
        gaussian_fixed_var: Whether the deviations of Box actions are free weights, or else outputs of the network.
        policy_fn: Makes an MlpPolicy or a CnnPolicy from (name, ob_space, ac_space), in place of network.
        load_path: A saved model to start from.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: For the policy and the network, such as num_hidden. Unless that network is for images,
            value_network is copy and normalize_observations is true by default.
    """
    arguments = dict(locals())
    _check_policy_options(learn, network, network_kwargs)
    limits = Limits(max_iters, max_episodes, max_seconds).check(total_timesteps)
    if schedule == "linear" and (max_episodes or max_seconds):
        raise UsageError("A linear schedule needs a known end. Limit the steps or max_iters, or set schedule=constant.")
    policy_options = network_kwargs | ({} if gaussian_fixed_var else {"gaussian_fixed_var": False})

    with Run("ppo1", arguments, limits=limits) as run:
        annealing = run.schedule("schedule", (lambda f: f) if schedule == "linear" else 1.0)
        nsteps = steps_of_each_env(
            run, timesteps_per_actorbatch, optim_epochs=optim_epochs, optim_batchsize=optim_batchsize
        )
        batch_size, interface = run.env.num_envs * nsteps, EnvSpec.of(run.env)
        policy = make_policy("ppo1", interface, policy_fn, network, policy_options)
        model = Model(policy, None, entcoeff, adam_epsilon)
        collector = RolloutCollector(
            run.env, policy, nsteps, run.rng, run.bootstrap_time_limits, with_likelihoods=False
        )

        for _ in run.updates(model, collector, batch_size):
            call_back(callback, run, policy, globals())
            statistics = run.training_env.observation_statistics()
            rollout, episodes_before = collector.collect(), run.episodes.count
            run.record(rollout.episodes)
            batch = batch_of(rollout, gamma, lam)
            if trains_policy := is_informative(rollout, batch.returns, run.communicator):
                policy._observe(batch.inputs, run.communicator)
            else:
                run.training_env.rewind_statistics(statistics)
            minibatches = shuffled_minibatches(run.rng, batch_size, optim_batchsize or batch_size, optim_epochs)
            losses = model._update(
                batch, minibatches, optim_stepsize * annealing(), clip_param * annealing(), trains_policy
            )
            metrics = {f"loss_{name}": loss for name, loss in losses._asdict().items()}
            run.finish_update(metrics | progress_keys(run, batch, episodes_before), log=True)
    return model
