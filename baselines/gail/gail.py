"""Generative adversarial imitation learning (Ho and Ermon, 2016, arXiv:1606.03476)."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from baselines import kit
from baselines.bc import agent as bc
from baselines.bc.cloner import Cloner
from baselines.ppo1.policy import PolicyFunction, policy_from

from . import defaults
from .absorbing import ending_rate
from .adversary import TransitionClassifier
from .agent import Agent
from .collector import EPISODE_WINDOW, ImitationCollector

_TRUST_REGION = ("max_kl", "cg_iters", "cg_damping", "vf_stepsize", "vf_iters")
_ADVERSARY = ("reward", "reward_balance", "reward_clip", "pugail_prior", "pugail_beta", "gradient_penalty")
_CLONING_BATCH, _CLONING_LR = 128, 3e-4


@kit.algorithm(
    "gail",
    Agent,
    presets=defaults,
    budgets=("max_iters", "max_episodes"),
    uses_rewards=False,
    episode_window=EPISODE_WINDOW,
)
def learn(
    *,
    env: Any,
    total_timesteps: kit.Natural,
    expert_path: kit.ExpertPath | None = None,
    network: Any = "mlp",
    expert_episodes: kit.Count | None = None,
    pretrain_steps: kit.Natural = 0,
    timesteps_per_batch: kit.Count = 1024,
    g_step: kit.Count = 3,
    gamma: kit.Fraction = 0.995,
    lam: kit.Fraction = 0.97,
    ent_coef: float = 0.0,
    generator: Literal["trpo", "ppo"] = "trpo",
    max_kl: kit.Positive = 0.01,
    cg_iters: kit.Count = 10,
    cg_damping: kit.NonNegative = 0.1,
    vf_stepsize: kit.NonNegative = 1e-3,
    vf_iters: kit.Count = 5,
    d_step: kit.Count = 1,
    d_stepsize: kit.NonNegative = 3e-4,
    adversary_hidden_size: kit.Count = 100,
    adversary_entcoeff: float = 1e-3,
    gradient_penalty: kit.NonNegative = 0.0,
    pugail_prior: kit.Fraction | None = None,
    pugail_beta: kit.NonNegative | None = None,
    reward: Literal["gail", "fairl"] = "gail",
    reward_balance: kit.Fraction = 0.0,
    reward_clip: kit.Positive | None = None,
    subtract_log_prob: bool = False,
    max_episodes: kit.Natural = 0,
    max_iters: kit.Natural = 0,
    callback: kit.LocalsCallback | None = None,
    policy_fn: PolicyFunction | None = None,
    adversary_fn: Callable[[Any], TransitionClassifier] | None = None,
    value_network: kit.ValueNetwork = None,
    normalize_observations: bool | None = None,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy that a discriminator can't tell from the demonstrations. The env's reward is only logged.

    Args:
        expert_path: The demonstrations: an .npz file, a Minari dataset's folder or id, or a list of those.
        expert_episodes: How many episodes to take from the start of each file. By default all.
        pretrain_steps: Gradient steps of behavioural cloning before the first update.
        timesteps_per_batch: Steps of each rank between policy steps, shared among its envs and rounded up.
        g_step: Policy steps in an update, each on a new batch.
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
        subtract_log_prob: Whether the logit is the discriminator's output less the policy's log-probability of the
            action, as in AIRL. AIRL's reward is that of reward_balance=0.5.
        max_episodes: Ends the run after this many episodes of all ranks. The other limits must be 0.
        max_iters: Ends the run after this many updates. The other limits must be 0.
        callback: Called with (locals, globals) before each update, as in trpo_mpi.
        policy_fn: Makes an MlpPolicy from (name, ob_space, ac_space), in place of network. A CnnPolicy, whose values
            share its network, needs generator=ppo.
        adversary_fn: Makes a TransitionClassifier from the env, in place of the two options that start with adversary.
        value_network: copy, which is the default, or another network. Only with generator=ppo can it be shared.
        normalize_observations: Whether the policy standardises its inputs by running statistics, and clips them to 5.
            By default it does, unless the network is for images.
    """
    run = kit.current_run()
    for is_so, setting, unused in (
        (generator == "ppo", "generator=ppo", _TRUST_REGION),
        (reward == "fairl", "reward=fairl", ["reward_balance"]),
        (pugail_prior is None, "no pugail_prior", ["pugail_beta"]),
        (adversary_fn is not None, "adversary_fn", ["adversary_hidden_size", "adversary_entcoeff"]),
    ):
        if is_so:
            run.refuse(unused, f"has no effect with {setting}. Leave it out.")
    run.limit(max_iters, max_episodes, only_one=True)
    nsteps = kit.steps_of_each_env(run, timesteps_per_batch)
    batch_size = run.env.num_envs * nsteps
    if d_step > batch_size:
        raise kit.UsageError(f"{d_step} discriminator steps can't share a batch of {batch_size}. Lower d_step.")
    examples = kit.read_examples(run, expert_path, expert_episodes)
    policy, reward_giver = policy_from(policy_fn, run), _classifier_from(adversary_fn, run)
    agent = run.build(
        ent_coef=ent_coef,
        trust_region={name: run.arguments[name] for name in _TRUST_REGION} if generator == "trpo" else None,
        hidden_size=reward_giver.hidden_size if reward_giver else adversary_hidden_size,
        adversary={"entcoeff": adversary_entcoeff} | {name: run.arguments[name] for name in _ADVERSARY},
        subtract_log_prob=subtract_log_prob,
        unsaved={"policy": policy, "reward_giver": reward_giver},
    )
    collector = run.rollouts(nsteps, ImitationCollector, adversary=agent.adversary, communicator=run.communicator)
    update_policy, update_adversary = run.compile(agent.update_policy), run.compile_steps(agent.adversary.update)
    expert_rate = examples and ending_rate(examples, run.bootstrap_time_limits, kit.step_limit(run.env))

    def prepare() -> None:
        run.say(examples.summary())
        if pretrain_steps and run.update == 0:
            _clone(run, examples, pretrain_steps)

    for _ in kit.iterations(run, g_step * batch_size, callback, globals(), before_first=prepare):
        for step in range(1, g_step + 1):
            rollout = collector.collect()
            run.record()
            # Taking this from every reward is the same as paying it for ever after an episode's end.
            absorbing_reward = agent.absorbing_reward(rollout, expert_rate, run.communicator)
            rollout = dataclasses.replace(rollout, rewards=rollout.rewards - absorbing_reward)
            batch = kit.AdvantageBatch.of(rollout, gamma, lam)
            if subtract_log_prob and step == g_step:  # while the policy is still the one that acted
                stacks = _adversary_batches(run, agent.reward_giver, batch, examples, d_step)
            agent.policy.observe(batch.obs)
            run.log(update_policy(batch, agent.minibatches(run.rng, batch_size)))

        if not subtract_log_prob:
            stacks = _adversary_batches(run, agent.reward_giver, batch, examples, d_step)
        metrics = update_adversary(*stacks, lr=d_stepsize) | {"absorbing_reward": absorbing_reward}
        run.log({f"adversary/{name}": float(np.mean(values)) for name, values in metrics.items()})
        returns = {"EpRewMean": collector.mean_learned_return, "EpTrueRewMean": run.episodes.mean_return}
        run.log(returns | {"ev_tdlam_before": batch.explained_variance()})
    return run.model


def _adversary_batches(
    run: kit.Run, classifier: TransitionClassifier, batch: kit.AdvantageBatch, examples: kit.Examples, steps: int
) -> tuple[np.ndarray, ...]:
    """The arguments of `Adversary.update`, each [step, row, ...]. The classifier observes the pairs."""
    size = len(batch.obs) // steps
    rows = run.rng.permutation(len(batch.obs))[: steps * size]
    shown = run.rng.integers(len(examples), size=len(rows))
    sides = (batch.obs[rows], batch.samples[rows]), (examples.obs(shown), examples.samples[shown])
    classifier.observe(np.concatenate([obs for obs, _ in sides]), run.communicator)
    own, expert = (classifier.pairs(*side).reshape(steps, size, -1) for side in sides)
    stacks = own, expert, run.rng.random((steps, size), np.float32)
    if classifier.log_probs is None:
        return stacks
    return *stacks, np.hstack([classifier.log_probs(*side).reshape(steps, size) for side in sides])


def _clone(run: kit.Run, examples: kit.Examples, steps: int) -> None:
    policy, rows = run.model.policy, np.arange(len(examples))
    if run.is_from_scratch:
        examples.fix_statistics(policy, rows)
    cloner = Cloner(run, bc.Agent(run.spec, run.network, policy=policy), examples)
    loss = cloner.train(rows, steps, _CLONING_BATCH, _CLONING_LR)
    run.check_finite({"The cloning loss": loss})
    run.say(f"Cloned the demonstrations for {steps:,} gradient steps, with a mean loss of {loss:.4g}.")


def _classifier_from(adversary_fn: Callable[[Any], Any] | None, run: kit.Run) -> TransitionClassifier | None:
    if adversary_fn is None:
        return None
    classifier = adversary_fn(run.env)
    if not isinstance(classifier, TransitionClassifier):
        raise kit.UsageError(f"The reward giver is a {type(classifier).__name__}. Give a TransitionClassifier.")
    classifier.spec.check_spaces(run.spec.observation_space, run.spec.action_space, "The reward giver")
    classifier.spec.actions.scale_by_bounds(run.spec.actions.scales_by_bounds)
    return classifier
