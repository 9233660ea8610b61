"""Actor-critic with experience replay (Wang et al., 2017, arXiv:1611.01224)."""

from typing import Any

from gymnasium import spaces

from baselines._arguments import Count, Fraction, Natural, NonNegative, PathLike, Positive, Seed, checked
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._training.options import RunOptions
from baselines._training.rollout import merge_time_and_env
from baselines._training.run import Run
from baselines.a2c.utils import _LrSchedule, _schedule_function
from baselines.acer._collector import Collector
from baselines.acer._model import Model
from baselines.acer._segments import SegmentReplay, Segments
from baselines.common.policies import _check_policy_options, build_policy

__all__ = ["learn"]


@checked
def learn(
    network: Any,
    env: Any,
    seed: Seed | None = None,
    nsteps: Count = 20,
    total_timesteps: Natural = 80_000_000,
    q_coef: NonNegative = 0.5,
    ent_coef: float = 0.01,
    max_grad_norm: Positive | None = 10,
    lr: NonNegative = 7e-4,
    lrschedule: _LrSchedule = "linear",
    rprop_epsilon: Positive = 1e-5,
    rprop_alpha: Fraction = 0.99,
    gamma: Fraction = 0.99,
    log_interval: Count = 100,
    buffer_size: Natural = 50_000,
    replay_ratio: NonNegative = 4,
    replay_start: Natural = 10_000,
    c: NonNegative = 10.0,
    trust_region: bool = True,
    alpha: Fraction = 0.99,
    delta: NonNegative = 1,
    load_path: PathLike | None = None,
    *,
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train a policy for Discrete actions with ACER, and return the model.

    Args:
        network: A registered name such as mlp, cnn or lstm, a Keras layer, model or RNN cell, or a function
            from observations to features.
        env: An id, a Gymnasium env or vector env, a VecEnv, or an env in the old gym protocol.
        seed: Seeds the weights, the actions and the envs. By default one is drawn and logged.
        nsteps: Steps of each env between updates, which are also the length of a replayed segment.
        total_timesteps: Env steps over all envs and ranks, rounded down to whole updates. 0 only builds
            the model and loads it.
        q_coef: Weight of the Q loss.
        ent_coef: Weight of the entropy bonus.
        max_grad_norm: The gradient is scaled down to this norm. None leaves it as it is.
        lr: RMSProp's learning rate.
        lrschedule: What lr is multiplied by: constant, linear, double_linear_con, middle_drop, double_middle_drop,
            or a function of p, which rises from 0 to 1 over the run.
        rprop_epsilon: Added to RMSProp's mean square.
        rprop_alpha: Decay of that mean square.
        gamma: Discount.
        log_interval: Updates between log rows.
        buffer_size: Steps of each env that the replay holds, rounded down to whole segments.
        replay_ratio: The mean number of gradient steps on replayed segments after each one on new segments.
            0 keeps no replay.
        replay_start: Steps of each env before any are replayed.
        c: Importance weights are truncated at this, and a correction makes up for the rest.
        trust_region: Whether to keep the policy near the one that has a moving average of its weights.
        alpha: Decay of that average, at each gradient step.
        delta: The bound on how steeply a gradient may raise the KL divergence from the average policy.
        load_path: A saved model to start from.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: For build_policy and the network, such as value_network or num_hidden.
    """
    arguments = dict(locals())
    _check_policy_options(learn, network, network_kwargs)
    if replay_ratio and buffer_size < nsteps:
        raise UsageError(
            f"buffer_size={buffer_size} holds no segment of nsteps={nsteps}. Raise it, or set replay_ratio to 0."
        )

    with Run("acer", arguments) as run:
        lr_factor = run.progress_schedule("lrschedule", _schedule_function(lrschedule))
        policy = build_policy(_interface(run.env), network, estimate_q=True, **network_kwargs)(run.env.num_envs)
        model = Model(
            policy,
            None,
            q_coef=q_coef,
            ent_coef=ent_coef,
            max_grad_norm=max_grad_norm,
            rprop_alpha=rprop_alpha,
            rprop_epsilon=rprop_epsilon,
            gamma=gamma,
            replay_ratio=replay_ratio,
            c=c,
            trust_region=trust_region,
            alpha=alpha,
            delta=delta,
        )
        collector = Collector(run, policy, nsteps)
        replay = SegmentReplay(run, policy, nsteps, buffer_size, collector.raw) if replay_ratio else None

        for update in run.updates(model, collector, run.env.num_envs * nsteps, replay=replay):
            rollout = collector.collect()
            run.record(rollout.episodes)
            segments = Segments.of(rollout)
            if replay is not None:
                replay.add(Segments.of(collector.as_raw(rollout)) if collector.raw else segments)
                if count := replay.batches_due(run.rng, replay_ratio, replay_start):
                    segments = segments.followed_by(replay.sample(run.rng, count))
            figures = model._update(segments, lr * lr_factor())
            policy._observe(merge_time_and_env(rollout.inputs), run.communicator)
            run.finish_update(_log_row(run, collector) | figures, log=update == 1 or update % log_interval == 0)
    return model


def _interface(env: Any) -> EnvSpec:
    interface = EnvSpec.of(env)
    if not isinstance(space := interface.action_space, spaces.Discrete):
        others = "ppo2, sac or td3" if isinstance(space, spaces.Box) else "ppo2 or a2c"
        raise UsageError(f"acer needs Discrete actions, not {type(space).__name__} ones. Use {others}.")
    return interface


def _log_row(run: Run, collector: Collector) -> dict[str, Any]:
    return {
        "total_timesteps": run.steps,
        "fps": run.clock.speed(run.steps),
        "eprewmean": run.episodes.mean_return,
        "eplenmean": run.episodes.mean_length,
        **collector.episode_means(),
    }
