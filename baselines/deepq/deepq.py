"""Deep Q-networks (Mnih et al., 2015), with double Q-learning, duelling streams and prioritised replay."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

import baselines
from baselines import kit, logger
from baselines.common.schedules import LinearSchedule

from . import defaults
from .agent import Agent
from .best import BestModel, file_in
from .exploration import Explorer

__all__ = ["ActWrapper", "learn", "load_act"]


def load_act(path: kit.PathLike, *, network: Any = None) -> kit.Model:
    """The model that `save_act` or `save` wrote. `network` is as in `baselines.load`."""
    model = baselines.load(path, network=network)
    if not isinstance(model.agent, Agent):
        raise kit.UsageError(f"{path} is not a model of deepq. Open it with baselines.load.")
    return model


class ActWrapper(Protocol):
    """The interface that OpenAI Baselines gives DQN's models. Ours have it besides that of a `kit.Model`."""

    load_act: Any = staticmethod(load_act)

    def __call__(self, ob: Any, stochastic: bool = True, update_eps: float = -1) -> np.ndarray:
        """A batch of actions, as `Agent.__call__` describes."""

    def save_act(self: Any, path: kit.PathLike | None = None) -> None:
        """`save`, by default to model.pkl in the logger's folder. Despite that name, the file is no pickle."""
        if path is None:
            if (folder := logger.get_dir()) is None:
                raise kit.UsageError("The logger has no folder to save the model in. Give save_act a path.")
            path = os.path.join(folder, "model.pkl")
        self.save(path)


@kit.algorithm(
    "deepq",
    Agent,
    presets=defaults,
    free=("print_freq", "checkpoint_path"),
    methods=(ActWrapper.save_act, staticmethod(load_act)),
    prepare=kit.with_encoders_network,
    start_file=lambda given: file_in(given.get("checkpoint_path")),
)
def learn(
    env: Any,
    network: Any = "mlp",
    seed: kit.Seed | None = None,
    lr: kit.Scheduled = 5e-4,
    total_timesteps: kit.Natural = 100_000,
    buffer_size: kit.Count = 50_000,
    exploration_fraction: kit.NonNegative = 0.1,
    exploration_final_eps: kit.Fraction = 0.02,
    train_freq: kit.Count = 1,
    batch_size: kit.Count = 32,
    print_freq: kit.Count | None = 100,
    checkpoint_freq: kit.Count | None = 10_000,
    checkpoint_path: kit.PathLike | None = None,
    learning_starts: kit.Natural = 1000,
    gamma: kit.Fraction = 1.0,
    target_network_update_freq: kit.Count = 500,
    prioritized_replay: bool = False,
    prioritized_replay_alpha: kit.NonNegative = 0.6,
    prioritized_replay_beta0: kit.Fraction = 0.4,
    prioritized_replay_beta_iters: kit.Count | None = None,
    prioritized_replay_eps: kit.Positive = 1e-6,
    param_noise: bool = False,
    callback: Callable[[dict[str, Any], dict[str, Any]], Any] | None = None,
    load_path: kit.PathLike | None = None,
    *,
    hiddens: Sequence[kit.Count] = (256,),
    dueling: bool = True,
    layer_norm: bool = False,
    n_step: kit.Count = 1,
    hindsight: kit.Hindsight = None,
    replay_k: kit.NonNegative = 4,
    gradient_steps: kit.Count = 1,
    noisy_sigma: kit.Positive | None = None,
    exploration_spread: kit.NonNegative | None = None,
    huber: bool = True,
    mask_actions: bool = False,
    encoder_path: kit.PathLike | None = None,
    freeze_encoder: bool = False,
    random_shift: kit.Natural | None = 0,
    **network_kwargs: Any,
) -> kit.Model:
    """Train a Q-network for Discrete actions, and return the model. Steps are env steps over all envs and ranks.

    Args:
        print_freq: Episodes between log rows. With None only the end is logged.
        checkpoint_freq: Steps between looks at the mean return of the last 100 episodes. The model with the highest
            is the one returned. With None it is the latest.
        checkpoint_path: A folder that keeps the best model. If it has one, training starts from that.
        target_network_update_freq: Steps between copies of the network to the target network.
        prioritized_replay: Whether transitions with larger errors are replayed more often.
        prioritized_replay_alpha: The power of the error to which the chance of a replay is proportional.
        prioritized_replay_beta0: The first power of the importance weights, which rises to 1.
        prioritized_replay_beta_iters: Steps over which it rises. By default the whole run.
        prioritized_replay_eps: Is added to each error, so that every transition has a chance.
        param_noise: Whether to explore by noise on the weights, which is scaled to act as epsilon would.
        callback: Called before each step with a dict of t, episode_rewards and act, and this module's globals. A
            true result stops the run.
        load_path: A saved model to start from, unless checkpoint_path has one.
        layer_norm: Whether to normalise the streams' hidden layers.
        noisy_sigma: Makes the streams' layers noisy, with learned deviations that start at this over the root of a
            layer's inputs. 0.5 is usual. Epsilon applies as well.
        huber: Whether errors above 1 count linearly. That damps outliers, but underrates rare large rewards.
    """
    if param_noise and (noisy_sigma or exploration_spread):
        raise kit.UsageError("param_noise can't be combined with noisy_sigma or exploration_spread. Leave one out.")
    run = kit.current_run()
    current_lr, ranks = run.schedule("lr", lr), run.communicator
    epsilon = LinearSchedule(exploration_fraction * total_timesteps, exploration_final_eps).value
    beta = LinearSchedule(prioritized_replay_beta_iters or total_timesteps, 1, prioritized_replay_beta0).value
    augmentation = kit.Augmentation(run.spec, random_shift)
    kit.start_encoder(run, encoder_path, freeze_encoder)
    agent = run.build(
        hiddens=list(hiddens), dueling=dueling, layer_norm=layer_norm, noisy_sigma=noisy_sigma, unsaved={"huber": huber}
    )
    alpha = prioritized_replay_alpha if prioritized_replay else None
    replay = run.replay(buffer_size, alpha=alpha, hindsight=hindsight, replay_k=replay_k)
    powers = kit.rate_powers(exploration_spread or 0, run.env.num_envs, ranks)
    explorer = run.collector(Explorer, policy=agent.policy, rng=run.rng, powers=powers, param_noise=param_noise)
    best = run.track("best", BestModel(run, file_in(checkpoint_path)), shared=True)
    pace = kit.Pace(run, replay, train_freq, gradient_steps, learning_starts)
    update = run.compile_steps(augmentation.before(agent.update))
    update_target = kit.compile_function(agent.update_target, xla=False)
    has_callback = any(ranks.gather(callback is not None))

    def collect() -> bool:
        """Take the steps of this update. False if the callback of any rank stopped the run among them."""
        for t in range(run.steps - run.steps_per_update, run.steps, pace.all_envs):
            if has_callback:
                seen = {"t": t, "episode_rewards": explorer.episode_rewards, "act": run.model}
                if any(ranks.gather(bool(callback and callback(seen, globals())))):
                    run.stop(at_step=t)
                    return False
            replay.extend(explorer.steps(functools.partial(explorer.explore, epsilon(t)), 1))
        return True

    def learn_from_replay(count: int) -> None:
        slots, weights = replay.draw(run.rng, (count, batch_size), beta(run.steps))
        noises = tuple([agent.online.draw_noise(run.rng, count, 1) for _ in range(3)])
        shifts = augmentation.draw(run.rng, count, 2, batch_size)
        metrics = update(replay.transitions(slots, gamma, n_step), shifts, weights, noises, lr=current_lr())
        errors = metrics.pop("errors")
        run.log(metrics)
        if prioritized_replay and math.isfinite(metrics["loss"][-1]):  # otherwise the run is about to stop and say why
            replay.priorities.update(slots, np.abs(errors, dtype=np.float64) + prioritized_replay_eps)

    for _ in run.updates(pace.steps, progress=progress_keys, before_first=best.announce_start, after_last=best.restore):
        episodes_before, goes_on = run.episodes.count, collect()
        run.record()
        agent.policy.epsilon = epsilon(run.steps)
        if goes_on and pace.is_learning:
            for count in pace.gradient_steps_due(batch_size):
                learn_from_replay(count)
            if run.crossed(target_network_update_freq):
                update_target()
            if checkpoint_freq and run.crossed(checkpoint_freq):
                best.keep_if_record()
        run.log({}, write=print_freq is not None and run.episodes.count // print_freq > episodes_before // print_freq)
    return run.model


def progress_keys(run: kit.Run) -> dict[str, Any]:
    """The log keys of OpenAI Baselines' DQN."""
    return {
        "steps": run.steps,
        "episodes": run.episodes.count,
        "mean 100 episode reward": run.episodes.mean_return,
        "% time spent exploring": int(100 * run.model.policy.epsilon + 1e-9),
    }
