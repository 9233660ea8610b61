"""Generative adversarial imitation learning (Ho and Ermon, 2016, arXiv:1606.03476)."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np

from baselines._arguments import Count, Fraction, Natural, NonNegative, PathLike, Positive, Seed, checked, options_of
from baselines._demos.examples import Examples, ExpertPath
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._training.finite import check_update
from baselines._training.iterations import LocalsCallback, batch_of, call_back, progress_keys, steps_of_each_env
from baselines._training.limits import Limits
from baselines._training.offline import read_examples
from baselines._training.options import RunOptions
from baselines._training.run import Run
from baselines.bc._cloner import Cloner
from baselines.common.policies import _check_policy_options
from baselines.gail._absorbing import ending_rate, time_limit_of
from baselines.gail._collector import EPISODE_WINDOW, ImitationCollector
from baselines.gail._model import Model
from baselines.gail.adversary import TransitionClassifier
from baselines.ppo1._policy import Policy, PolicyFunction, make_policy

__all__ = ["learn"]

_TRUST_REGION = ("max_kl", "cg_iters", "cg_damping", "vf_stepsize", "vf_iters")
_ADVERSARY = ("reward", "reward_balance", "reward_clip", "pugail_prior", "pugail_beta", "gradient_penalty")
_CLONING_BATCH, _CLONING_LR = 128, 3e-4


@checked
def learn(
    *,
    env: Any,
    total_timesteps: Natural,
    expert_path: ExpertPath | None = None,
    network: Any = "mlp",
    seed: Seed | None = None,
    expert_episodes: Count | None = None,
    pretrain_steps: Natural = 0,
    timesteps_per_batch: Count = 1024,
    g_step: Count = 3,
    gamma: Fraction = 0.995,
    lam: Fraction = 0.97,
    ent_coef: float = 0.0,
    generator: Literal["trpo", "ppo"] = "trpo",
    max_kl: Positive = 0.01,
    cg_iters: Count = 10,
    cg_damping: NonNegative = 0.1,
    vf_stepsize: NonNegative = 1e-3,
    vf_iters: Count = 5,
    d_step: Count = 1,
    d_stepsize: NonNegative = 3e-4,
    adversary_hidden_size: Count = 100,
    adversary_entcoeff: float = 1e-3,
    gradient_penalty: NonNegative = 0.0,
    pugail_prior: Fraction | None = None,
    pugail_beta: NonNegative | None = None,
    reward: Literal["gail", "fairl"] = "gail",
    reward_balance: Fraction = 0.0,
    reward_clip: Positive | None = None,
    max_episodes: Natural = 0,
    max_iters: Natural = 0,
    callback: LocalsCallback | None = None,
    policy_fn: PolicyFunction | None = None,
    adversary_fn: Callable[[Any], TransitionClassifier] | None = None,
    load_path: PathLike | None = None,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train a policy that a discriminator can't tell from the demonstrations. The env's reward is only logged.

    Args:
        env: An id, a Gymnasium env or vector env, a VecEnv, or an env in the old gym protocol.
        total_timesteps: Env steps over all envs and ranks, rounded down to whole updates. 0, with no other
            limit, only builds the model and loads it.
        expert_path: The demonstrations: an .npz file, a Minari dataset's folder or id, or a list of those.
        network: A registered name such as mlp or cnn, a Keras layer or model, or a function from observations
            to features. It can't be recurrent.
        seed: Seeds the weights, the actions and the envs. By default one is drawn and logged.
        expert_episodes: How many episodes to take from the start of each file. By default all.
        pretrain_steps: Gradient steps of behavioural cloning before the first update.
        timesteps_per_batch: Steps of each rank between policy steps, shared among its envs and rounded up.
        g_step: Policy steps in an update, each on a new batch.
        gamma: Discount.
        lam: Lambda of the advantage estimate.
        ent_coef: Weight of the policy's entropy bonus.
        generator: trpo, or ppo for the step of ppo1 with its defaults, which has none of the next five options.
        max_kl: The mean KL divergence that a policy step aims at.
        cg_iters: The most iterations of conjugate gradient.
        cg_damping: Added to the diagonal of the Fisher matrix.
        vf_stepsize: Adam's learning rate for the value network.
        vf_iters: The value network's passes over each batch.
        d_step: The discriminator's gradient steps in an update. They share the last batch.
        d_stepsize: Adam's learning rate for the discriminator.
        adversary_hidden_size: Units in each of its two layers.
        adversary_entcoeff: Weight of a bonus for the entropy of its verdicts.
        gradient_penalty: Weight of a penalty that keeps its slope near 1, such as 10.
        pugail_prior: Turns on PUGAIL's loss, which takes this share of the policy's steps to be expert ones.
        pugail_beta: How far below 0 PUGAIL lets its estimate for the other steps fall. By default without limit.
        reward: gail, or fairl for -logit * exp(logit).
        reward_balance: At 0 the gail reward is -log(1 - D), and at 1 it is log D. Values between mix the two.
        reward_clip: The largest size of a reward. By default 10 for fairl, and none for gail.
        max_episodes: Ends the run after this many episodes of all ranks. The other limits must be 0.
        max_iters: Ends the run after this many updates. The other limits must be 0.
        callback: Called with (locals, globals) before each update, as in trpo_mpi.
        policy_fn: Makes an MlpPolicy from (name, ob_space, ac_space), in place of network. A CnnPolicy, whose values
            share its network, needs generator=ppo.
        adversary_fn: Makes a TransitionClassifier from the env, in place of the two options that start with adversary.
        load_path: A saved model to start from, such as one of bc.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: For the policy and the network, such as num_hidden. value_network is copy by default.
    """
    arguments = dict(locals())
    _check_policy_options(learn, network, network_kwargs)
    _refuse_unused(arguments)
    limits = Limits(updates=max_iters, episodes=max_episodes).check(total_timesteps)

    with Run("gail", arguments, episode_window=EPISODE_WINDOW, limits=limits) as run:
        counts = {name: arguments[name] for name in ("cg_iters", "vf_iters", "g_step", "d_step", "pretrain_steps")}
        nsteps, interface = steps_of_each_env(run, timesteps_per_batch, **counts), EnvSpec.of(run.env)
        batch_size = run.env.num_envs * nsteps
        if d_step > batch_size:
            raise UsageError(f"{d_step} discriminator steps can't share a batch of {batch_size}. Lower d_step.")
        examples = read_examples(run, interface, expert_path, expert_episodes)
        policy_options = network_kwargs if policy_fn else {"value_network": "copy", **network_kwargs}
        policy = make_policy("gail", interface, policy_fn, network, policy_options)
        model = Model(
            policy,
            None,
            ent_coef=ent_coef,
            trust_region={name: arguments[name] for name in _TRUST_REGION} if generator == "trpo" else None,
            adversary={"entcoeff": adversary_entcoeff} | {name: arguments[name] for name in _ADVERSARY},
            hidden_size=adversary_hidden_size,
            reward_giver=adversary_fn and _adversary_from(adversary_fn, run.env, interface),
        )
        collector = ImitationCollector(run, model, nsteps)
        expert_rate = examples and ending_rate(examples, run.bootstrap_time_limits, time_limit_of(run.env))

        def prepare() -> None:
            run.say(examples.summary())
            if pretrain_steps and run.update == 0:
                _clone(run, policy, examples, pretrain_steps)

        for _ in run.updates(model, collector, g_step * batch_size, before_first=prepare):
            call_back(callback, run, policy, globals())
            episodes_before = run.episodes.count
            for _ in range(g_step):
                rollout = collector.collect()
                run.record(rollout.episodes)
                # Taking this from every reward is the same as paying it for ever after an episode's end.
                absorbing_reward = model._absorbing_reward(rollout, expert_rate, run.communicator)
                batch = batch_of(dataclasses.replace(rollout, rewards=rollout.rewards - absorbing_reward), gamma, lam)
                policy._observe(batch.inputs, run.communicator)
                figures = model._improve_policy(batch, run.rng)

            rows = run.rng.permutation(batch_size)[: batch_size - batch_size % d_step]
            shown = run.rng.integers(len(examples), size=len(rows))
            own, expert = (batch.inputs[rows], batch.samples[rows]), (examples.inputs(shown), examples.samples[shown])
            figures |= model._adversary.update(own, expert, d_step, d_stepsize, run.rng)
            figures["adversary/absorbing_reward"] = absorbing_reward

            returns = {"EpRewMean": collector.learned.mean_return, "EpTrueRewMean": run.episodes.mean_return}
            run.finish_update(figures | progress_keys(run, batch, episodes_before) | returns, log=True)
    return model


def _clone(run: Run, policy: Policy, examples: Examples, steps: int) -> None:
    cloner = Cloner(policy, run.communicator, loss=None)
    rows = np.arange(len(examples))
    if run.is_from_scratch:
        cloner.observe(examples, rows)
    loss = cloner.train(examples, rows, steps, _CLONING_BATCH, _CLONING_LR, run.rng)
    check_update({"The cloning loss": loss}, run.update, run.steps)
    run.say(f"Cloned the demonstrations for {steps:,} gradient steps, with a mean loss of {loss:.4g}.")


def _adversary_from(adversary_fn: Callable[[Any], Any], env: Any, interface: EnvSpec) -> TransitionClassifier:
    classifier = adversary_fn(env)
    if not isinstance(classifier, TransitionClassifier):
        raise UsageError(f"The reward giver is a {type(classifier).__name__}. Give a TransitionClassifier.")
    classifier._interface.check_spaces(interface.observation_space, interface.action_space, "The reward giver")
    classifier._interface.actions.scale_by_bounds(interface.actions.scales_by_bounds)
    return classifier


def _refuse_unused(arguments: Mapping[str, Any]) -> None:
    for is_so, setting, unused in (
        (arguments["generator"] == "ppo", "generator=ppo", _TRUST_REGION),
        (arguments["reward"] == "fairl", "reward=fairl", ["reward_balance"]),
        (arguments["pugail_prior"] is None, "no pugail_prior", ["pugail_beta"]),
        (arguments["adversary_fn"] is not None, "adversary_fn", ["adversary_hidden_size", "adversary_entcoeff"]),
    ):
        for name in unused:
            if is_so and arguments[name] != options_of(learn)[name].default:
                raise UsageError(f"With {setting}, {name} has no effect. Leave it out.")
