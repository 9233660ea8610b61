"""V-MPO: on-policy MPO with a state value (Song et al., 2019, arXiv:1909.12238), and Pop-Art."""

from collections.abc import Sequence
from typing import Any

from gymnasium import spaces

from baselines import kit
from baselines.common.math_util import explained_variance
from baselines.ppo2.agent import Batch
from baselines.ppo2.ppo2 import Minibatches

from . import defaults
from .agent import Agent
from .selection import select

EPSILON_STD = 1e-5


@kit.algorithm("vmpo", Agent, presets=defaults)
def learn(
    *,
    network: Any = None,
    env: Any,
    total_timesteps: kit.Natural,
    nsteps: kit.Count = 2000,
    nminibatches: kit.Count = 10,
    noptepochs: kit.Count = 10,
    lr: kit.Scheduled = 1e-4,
    dual_lr: kit.Scheduled = 1e-2,
    gamma: kit.Fraction = 0.99,
    lam: kit.Fraction = 1.0,
    epsilon: kit.Positive = 0.01,
    epsilon_policy: kit.Positive | None = None,
    epsilon_std: kit.Positive = EPSILON_STD,
    init_temperature: kit.Positive = 1.0,
    init_alpha: kit.Positive | None = None,
    init_alpha_std: kit.Positive = 1.0,
    popart_rate: kit.Positive = 1e-4,
    max_grad_norm: kit.Positive | None = None,
    log_interval: kit.Count = 1000,
    mask_actions: bool = False,
    value_network: kit.ValueNetwork = None,
    normalize_observations: bool = False,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy with V-MPO, and return the model.

    Args:
        nminibatches: Minibatches in an epoch. It must divide nsteps times the envs of a rank.
        noptepochs: Passes over each rollout.
        dual_lr: Like lr, for the dual variables, which Adam trains whatever the optimizer is.
        epsilon: The KL divergence from equal weights at which the better half of a minibatch is reweighted.
        epsilon_policy: The bound on the KL divergence between the policy that acted and the new one. For Box actions,
            on the part that the mean causes. By default 0.0075 with Box actions, and otherwise 0.01.
        epsilon_std: For Box actions, the bound on the part that the standard deviation causes.
        init_temperature: The temperature's first value.
        init_alpha: That of the multiplier of epsilon_policy. By default 1 with Box actions, and otherwise 5.
        init_alpha_std: For Box actions, that of the multiplier of epsilon_std.
        popart_rate: The share of the way that the returns' mean and variance move to a minibatch's. At most 1.
    """
    if popart_rate > 1:
        raise kit.UsageError(f"popart_rate is {popart_rate:g}, and it is a share. Set it to 1 or less.")
    run = kit.current_run()
    for name in run.changed_from_model("init_temperature", "init_alpha", "init_alpha_std"):
        raise kit.UsageError(f"{name} is for a new model, and that of load_path has learned its own. Leave it out.")
    if not has_box(space := run.spec.action_space):
        run.refuse(["epsilon_std", "init_alpha_std"], f"is for Box actions, and this env has {space}. Leave it out.")
        epsilon_std = run.arguments["epsilon_std"] = EPSILON_STD  # a preset's is unused, and a config mustn't repeat it
    current_lr, current_dual_lr = run.schedule("lr", lr), run.schedule("dual_lr", dual_lr)
    agent = run.build(
        epsilon=epsilon,
        epsilon_policy=epsilon_policy,
        epsilon_std=epsilon_std,
        init_temperature=init_temperature,
        init_alpha=init_alpha,
        init_alpha_std=init_alpha_std,
        popart_rate=popart_rate,
        max_grad_norm=max_grad_norm,
    )
    collector, minibatches = run.rollouts(nsteps), Minibatches(run, nsteps, nminibatches, noptepochs)
    update = run.compile(agent.update)

    for _ in run.updates(run.env.num_envs * nsteps, log_interval=log_interval):
        rollout = collector.collect()
        run.record()
        advantages = kit.estimate_advantages(rollout, gamma, lam)
        batch, rows = Batch.of(rollout, returns=rollout.values + advantages), minibatches.shuffled(run.rng)
        flat = rows.reshape(len(rows), -1)
        selections = select(advantages.ravel()[flat], batch.returns[flat], run.communicator)
        rests, outputs = kit.rests(run, rollout, batch.returns), kit.merge_time_and_env(rollout.outputs)
        run.log(update(batch, outputs, rows, selections, current_lr(), current_dual_lr(), float(not rests)))
        run.log({"explained_variance": explained_variance(batch.old_values, batch.returns)})
        if not rests:
            agent.policy.observe(batch.obs)
    return run.model


def has_box(space: Any) -> bool:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return any(map(has_box, space.values() if isinstance(space, spaces.Dict) else space))
    return isinstance(space, spaces.Box)
