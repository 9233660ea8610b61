"""Actor-critic with experience replay (Wang et al., 2017, arXiv:1611.01224)."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from baselines import kit
from baselines.a2c.utils import EpisodeStats, LrSchedule, schedule_function

from . import defaults
from .agent import Agent
from .segments import SegmentReplay, Segments


@kit.algorithm("acer", Agent, presets=defaults)
def learn(
    network: Any = None,
    env: Any = None,
    seed: kit.Seed | None = None,
    nsteps: kit.Count = 20,
    total_timesteps: kit.Natural = 80_000_000,
    q_coef: kit.NonNegative = 0.5,
    ent_coef: float = 0.01,
    max_grad_norm: kit.Positive | None = 10,
    lr: kit.NonNegative = 7e-4,
    lrschedule: LrSchedule = "linear",
    rprop_epsilon: kit.Positive = 1e-5,
    rprop_alpha: kit.Fraction = 0.99,
    gamma: kit.Fraction = 0.99,
    log_interval: kit.Count = 100,
    buffer_size: kit.Natural = 50_000,
    replay_ratio: kit.NonNegative = 4,
    replay_start: kit.Natural = 10_000,
    c: kit.NonNegative = 10.0,
    trust_region: bool = True,
    alpha: kit.Fraction = 0.99,
    delta: kit.NonNegative = 1,
    load_path: kit.PathLike | None = None,
    *,
    value_network: kit.ValueNetwork = None,
    normalize_observations: bool = False,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy for Discrete actions with ACER, and return the model.

    Args:
        nsteps: Steps of each env between updates, which are also the length of a replayed segment.
        q_coef: Weight of the Q loss.
        lr: RMSProp's learning rate.
        lrschedule: What lr is multiplied by: constant, linear, double_linear_con, middle_drop, double_middle_drop,
            or a function of p, which rises from 0 to 1 over the run.
        rprop_epsilon: Added to RMSProp's mean square.
        rprop_alpha: Decay of that mean square.
        log_interval: Updates between log rows.
        buffer_size: Steps of each env that the replay holds, rounded down to whole segments.
        replay_ratio: The mean number of gradient steps on replayed segments after each one on new segments.
            0 keeps no replay.
        replay_start: Steps of each env before any are replayed.
        c: Importance weights are truncated at this, and a correction makes up for the rest.
        trust_region: Whether to keep the policy near the one that has a moving average of its weights.
        alpha: Decay of that average, at each gradient step.
        delta: The bound on how steeply a gradient may raise the KL divergence from the average policy.
    """
    run = kit.current_run()
    if replay_ratio and buffer_size < nsteps:
        raise kit.UsageError(
            f"buffer_size={buffer_size} holds no segment of nsteps={nsteps}. Raise it, or set replay_ratio to 0."
        )
    lr_factor = run.schedule("lrschedule", schedule_function(lrschedule), rising=True)
    agent = run.build(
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
    collector = run.rollouts(nsteps, Collector, keeps_raw=True, refreshes=False)
    replay = run.track("replay", SegmentReplay(run, nsteps, buffer_size)) if replay_ratio else None
    update = run.compile(agent.update)

    for number in run.updates(run.env.num_envs * nsteps, progress=progress_keys):
        rollout = collector.collect()
        run.record()
        segments = Segments.of(rollout)
        if replay is not None:
            replay.add(Segments.of(rollout, is_raw=True) if rollout.raw else segments)
            if count := replay.batches_due(run.rng, replay_ratio, replay_start):
                segments = segments.followed_by(replay.sample(run.rng, count))
        metrics = agent.train(update, segments, lr * lr_factor())
        agent.policy.observe(kit.merge_time_and_env(rollout.obs))
        run.log(metrics | collector.episode_means(run.communicator), write=number == 1 or number % log_interval == 0)
    return run.model


class Collector(kit.RolloutCollector):
    """Also counts episodes as the learner sees them: with clipped or scaled rewards, and in Atari one life long."""

    def __init__(self, env: Any, policy: kit.ActorCritic, nsteps: int, rng: Any, **options: Any) -> None:
        super().__init__(env, policy, nsteps, rng, **options)
        self.seen = EpisodeStats(nsteps, env.num_envs)

    def begin(self, obs: Any) -> None:
        super().begin(obs)
        self.seen.start_episodes()

    def collect(self, noise_hold: float = 0.0) -> kit.Rollout:
        rollout = super().collect(noise_hold)
        self.seen.feed(rollout.rewards.T, rollout.dones.T)
        return rollout

    def episode_means(self, communicator: kit.Communicator) -> dict[str, float]:
        """Over the latest episodes of all ranks, which call this together. 0 until one has ended."""
        lengths, rewards = zip(*communicator.gather((self.seen.lenbuffer, self.seen.rewbuffer)), strict=True)
        return {
            name: fmean([value for of_rank in values for value in of_rank] or [0])
            for name, values in (("mean_episode_length", lengths), ("mean_episode_reward", rewards))
        }

    def get_state(self) -> kit.State:
        return super().get_state() | {"episodes": self.seen.get_state()}

    def set_state(self, state: kit.State) -> None:
        super().set_state(state)
        self.seen.set_state(state["episodes"])


def progress_keys(run: kit.Run) -> dict[str, Any]:
    return {name: value for name, value in kit.progress_keys(run).items() if name != "episodes"}
