"""DDPG with hindsight experience replay (Andrychowicz et al., 2017, arXiv:1707.01495)."""

import contextlib
import runpy
import sys
from typing import Any

import numpy as np

from baselines._arguments import (
    Count,
    Fraction,
    Natural,
    NonNegative,
    PathLike,
    Positive,
    Scheduled,
    Seed,
    checked,
    options_of,
)
from baselines._envs.spec import EnvSpec
from baselines._tensor.network_choice import NetworkChoice, check_network_options
from baselines._training.off_policy import log_row
from baselines._training.options import RunOptions
from baselines.her._collector import Collector
from baselines.her._demonstrations import load_demonstrations
from baselines.her._model import SETTINGS, Model
from baselines.her._params import settle
from baselines.her._policy_folder import PolicyFolder
from baselines.her._relabel import Strategy
from baselines.her._replay import HindsightReplay, Sample
from baselines.her._setup import start_run, write_params
from baselines.her._test_rollouts import TestRollouts

__all__ = ["learn"]


@checked
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: Natural,
    seed: Seed | None = None,
    eval_env: Any = None,
    replay_strategy: Strategy | None = "future",
    policy_save_interval: Natural = 5,
    clip_return: bool = True,
    demo_file: PathLike | None = None,
    override_params: dict[str, Any] | None = None,
    load_path: PathLike | None = None,
    save_path: PathLike | None = None,
    replay_k: NonNegative = 4,
    horizon: Count | None = None,
    gamma: Fraction | None = None,
    n_cycles: Count | None = None,
    n_batches: Count = 40,
    batch_size: Count = 256,
    buffer_size: Count = 1_000_000,
    rollout_batch_size: Count | None = None,
    layers: Natural = 3,
    hidden: Count = 256,
    lr: Scheduled | None = None,
    Q_lr: Scheduled = 0.001,
    pi_lr: Scheduled = 0.001,
    polyak: Fraction = 0.95,
    action_l2: NonNegative = 1.0,
    max_u: Positive | None = None,
    noise_eps: NonNegative = 0.2,
    random_eps: Fraction = 0.3,
    relative_goals: bool = False,
    clip_obs: Positive = 200.0,
    norm_eps: Positive = 0.01,
    norm_clip: Positive = 5.0,
    normalize_rewards: bool = False,
    n_test_rollouts: Natural = 10,
    test_with_polyak: bool = False,
    bc_loss: bool | None = None,
    q_filter: bool = False,
    num_demo: Count = 100,
    demo_batch_size: Count = 128,
    prm_loss_weight: NonNegative = 0.001,
    aux_loss_weight: NonNegative = 0.0078,
    network_class: str = "baselines.her.actor_critic:ActorCritic",
    scope: str = "ddpg",
    options: RunOptions | None = None,
    **network_kwargs: Any,
) -> Model:
    """Train a policy to reach any goal of a goal env, and return the model.

    Args:
        network: "mlp" has `layers` layers of `hidden` ReLUs. Any other registered name, Keras layer or model, or
            function is the torso instead. The actor and the critic each get a copy.
        env: A goal env with compute_reward: an id, a Gymnasium env or vector env, a VecEnv, or an old gym env.
        total_timesteps: Training steps over all envs and ranks. 0 only builds the model and loads it.
        seed: Seeds the weights, the actions, the replay and the envs. By default one is drawn and logged.
        eval_env: A separate env for the test episodes. It also switches on the evaluation that `options` describes.
        replay_strategy: Where in a transition's episode a new goal was achieved: at that step or later (future), at
            the last step (final) or at any (episode). With none, goals stay as they were.
        policy_save_interval: Epochs between the numbered policies in `save_path`. 0 saves none.
        clip_return: Whether the critic's targets are kept above the lowest possible return.
        demo_file: An .npz file of demonstrations.
        override_params: A dict of the parameters from replay_k to scope, or replay_strategy. It beats the keywords.
        load_path: A saved model to start from.
        save_path: A folder for the best policy, the latest and the numbered ones.
        replay_k: Transitions with a new goal for each one that keeps its own.
        horizon: Steps of each env in a cycle. By default the env's step limit.
        gamma: Discount. By default 1 - 1 / horizon.
        n_cycles: Cycles in an epoch, which ends with a test and a log row. By default 50, or 10 on FetchReach.
        n_batches: Gradient steps in a cycle.
        batch_size: Transitions in a gradient step, on each rank.
        buffer_size: Transitions in the replay, on each rank.
        rollout_batch_size: Envs on each rank, which are made if `env` is an id. By default as many as there are.
        layers: Hidden layers of the mlp.
        hidden: Units in each of them.
        lr: Sets both of the next two, unless they are given as well.
        Q_lr: The critic's learning rate, or a function of f, which falls from 1 to 0 over the run.
        pi_lr: The actor's, likewise.
        polyak: The share of the targets that stays when they move, once a cycle.
        action_l2: Weight of the penalty on the mean squared action, which for this runs from -1 to 1.
        max_u: Actions run from -max_u to max_u, and are clipped to the env's bounds. By default they span those.
        noise_eps: Standard deviation of the exploration noise, for actions that run from -1 to 1.
        random_eps: The chance of a uniformly random action.
        relative_goals: Whether the networks see the goal less the achieved goal.
        clip_obs: The bound on observations and goals before they are standardised.
        norm_eps: The least standard deviation by which they are divided.
        norm_clip: The bound on them afterwards.
        normalize_rewards: Whether the critic learns rewards as shares of the largest one so far.
        n_test_rollouts: Noiseless test episodes in an epoch, for each training env.
        test_with_polyak: Whether the target networks play those.
        bc_loss: Whether the actor imitates the demonstrations. By default it does, if there are any.
        q_filter: Whether it imitates only the actions that the critic prefers to its own.
        num_demo: The most episodes to read from `demo_file`.
        demo_batch_size: Rows of each batch that come from the demonstrations.
        prm_loss_weight: With bc_loss, the weight of the actor's usual loss.
        aux_loss_weight: The weight of the cloning loss.
        network_class: Only its default is accepted. Use `network`.
        scope: Has no effect.
        options: Logging, evaluation and the other settings that all algorithms share.
        network_kwargs: Options of the named network.
    """
    params = settle(locals(), options_of(learn))
    check_network_options(params.network, params.network_kwargs, options_of(learn))
    folder = None if save_path is None else PolicyFolder(save_path, policy_save_interval)

    with contextlib.ExitStack() as cleanup:
        run, goal_env = start_run(params, cleanup)
        folder = folder if run.communicator.is_root else None
        critic_lr, actor_lr = run.schedule("Q_lr", params.Q_lr), run.schedule("pi_lr", params.pi_lr)
        interface, num_envs = EnvSpec.of(run.env), run.env.num_envs
        settings = {name: getattr(params, name) for name in SETTINGS}
        model = Model(interface, NetworkChoice(params.network, params.network_kwargs), None, **settings)
        capacity = params.buffer_size if run.has_steps else 1
        replay = HindsightReplay(
            goal_env, capacity, num_envs, model._unit.size, params.replay_strategy, params.replay_k
        )
        demonstrations = None if demo_file is None else load_demonstrations(params, goal_env, interface, model._unit)
        collector = Collector(run, goal_env, model, replay)
        longest = None if goal_env.step_limit() else params.horizon
        tests = TestRollouts(run, model, collector, params.n_test_rollouts * num_envs, params.test_with_polyak, longest)
        cycle_steps = params.horizon * num_envs
        shown = params.demo_batch_size if demonstrations else 0
        sources = [(replay, params.batch_size - shown), (demonstrations, shown)]

        def begin() -> None:
            is_resumed = run.update > 0
            tests.open(cleanup)
            if run.communicator.is_root:
                write_params(params, is_resumed)
            if folder:
                folder.open(is_resumed)
            if demonstrations and not is_resumed:
                model._inputs.observe(*demonstrations.overview(run.rng)[:3])

        for cycle in run.updates(model, collector, cycle_steps, replay=replay, before_first=begin):
            collector.collect(params.horizon)
            run.record(collector.take_episodes())
            model._inputs.observe(*replay.sample(run.rng, cycle_steps, newest=cycle_steps)[:3])
            losses = model._train(_batches(run.rng, params.n_batches, sources), critic_lr(), actor_lr())

            epoch, completes_epoch = (cycle - 1) // params.n_cycles, cycle % params.n_cycles == 0
            row = log_row(run, losses) | model._inputs.figures() | {"epoch": epoch}
            row |= {"train/episode": row.pop("episodes"), "train/success_rate": collector.success_rate(completes_epoch)}
            is_tested = (completes_epoch or run.steps >= run.total_steps) and np.isfinite(list(losses.values())).all()
            if is_tested:
                state = run.sound_model_state()
                row |= tests.play(epoch)
                if folder:
                    folder.save_epoch(state, epoch, row)
            run.finish_update(row, log=completes_epoch)
        if folder:
            folder.save_latest(model._get_state(), is_trained=run.has_steps)
    return model


def _batches(rng: np.random.Generator, count: int, sources: list[tuple[Any, int]]) -> Sample:
    """A stack of `count` batches, each with its rows from the first replay and then those from the second."""
    samples = [replay.sample(rng, count * rows) for replay, rows in sources if rows]
    return Sample(
        *(
            np.concatenate([part.reshape(count, -1, *part.shape[1:]) for part in parts], axis=1)
            for parts in zip(*samples, strict=True)
        )
    )


if __name__ == "__main__":  # `python -m baselines.run --alg=her`, with --total_timesteps for its steps
    sys.argv[1:] = ["--alg=her", "--env=FetchReach-v4", *(a.replace("--total_", "--num_", 1) for a in sys.argv[1:])]
    runpy.run_module("baselines.run", run_name="__main__")
