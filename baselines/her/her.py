"""DDPG with hindsight experience replay (Andrychowicz et al., 2017, arXiv:1707.01495)."""

import inspect
from typing import Any

from baselines import kit

from . import defaults
from .agent import Agent
from .files import PolicyFolder, write_params
from .params import merge_keywords, settle
from .replay import DemonstrationReplay, HindsightReplay, mixed_batches
from .rollouts import GoalCollector, play_tests

__all__ = ["learn"]


@kit.algorithm(
    "her",
    Agent,
    presets=defaults,
    keeps_dict_observations=True,
    demonstrations=False,  # it has demo_file
    prepare=merge_keywords,
    free=("policy_save_interval", "rollout_batch_size", "network_class", "scope"),  # earlier runs have the last two
)
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: kit.Natural,
    eval_env: Any = None,
    replay_strategy: kit.GoalStrategy | None = "future",
    policy_save_interval: kit.Natural = 5,
    clip_return: bool = True,
    demo_file: kit.PathLike | None = None,
    override_params: dict[str, Any] | None = None,
    save_path: kit.PathLike | None = None,
    replay_k: kit.NonNegative = 4,
    horizon: kit.Count | None = None,
    gamma: kit.Fraction | None = None,
    n_cycles: kit.Count | None = None,
    n_batches: kit.Count = 40,
    batch_size: kit.Count = 256,
    buffer_size: kit.Count = 1_000_000,
    rollout_batch_size: kit.Count | None = None,
    layers: kit.Natural = 3,
    hidden: kit.Count = 256,
    lr: kit.Scheduled | None = None,
    Q_lr: kit.Scheduled = 0.001,
    pi_lr: kit.Scheduled = 0.001,
    polyak: kit.Fraction = 0.95,
    action_l2: kit.NonNegative = 1.0,
    max_u: kit.Positive | None = None,
    noise_eps: kit.NonNegative = 0.2,
    random_eps: kit.Fraction = 0.3,
    relative_goals: bool = False,
    clip_obs: kit.Positive = 200.0,
    norm_eps: kit.Positive = 0.01,
    norm_clip: kit.Positive = 5.0,
    normalize_rewards: bool = False,
    n_test_rollouts: kit.Natural = 10,
    test_with_polyak: bool = False,
    bc_loss: bool | None = None,
    q_filter: bool = False,
    num_demo: kit.Count = 100,
    demo_batch_size: kit.Count = 128,
    prm_loss_weight: kit.NonNegative = 0.001,
    aux_loss_weight: kit.NonNegative = 0.0078,
    **network_kwargs: Any,
) -> kit.Model:
    """Train a policy to reach any goal of a goal env, and return the model.

    Args:
        network: "mlp" has `layers` layers of `hidden` ReLUs. Any other registered name, Keras layer or model, or
            function is the torso instead. The actor and the critic each get a copy.
        env: A goal env with compute_reward: an id, a Gymnasium env or vector env, a VecEnv, or an old gym env.
        eval_env: A separate env for the test episodes. It also switches on the run's periodic evaluation.
        replay_strategy: Where in a transition's episode a new goal was achieved: at that step or later (future), at
            the last step (final) or at any (episode). With none, goals stay as they were.
        policy_save_interval: Epochs between the numbered policies in `save_path`. 0 saves none.
        clip_return: Whether the critic's targets are kept above the lowest possible return.
        demo_file: An .npz file of demonstrations.
        override_params: A dict of keywords, which beats those of the call.
        save_path: A folder for the best policy, the latest and the numbered ones.
        replay_k: Transitions with a new goal for each one that keeps its own.
        horizon: Steps of each env in a cycle. By default the env's step limit.
        gamma: Discount. By default 1 - 1 / horizon.
        n_cycles: Cycles in an epoch, which ends with a test and a log row. By default 50, or 10 on FetchReach.
        n_batches: Gradient steps in a cycle.
        rollout_batch_size: Another name for num_env.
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
    """
    run, goal_env = kit.current_run(), kit.GoalEnv(env)
    step_limit = kit.step_limit(run.env)
    settle(run, step_limit)
    params = run.arguments
    steps, cycles, strategy = params["horizon"], params["n_cycles"], params["replay_strategy"]
    folder = None if save_path is None else PolicyFolder(save_path, policy_save_interval)
    folder = folder if run.communicator.is_root else None
    critic_lr, actor_lr = run.schedule("Q_lr", Q_lr), run.schedule("pi_lr", pi_lr)

    agent = run.build(**{name: params[name] for name in inspect.getfullargspec(Agent).kwonlyargs})
    actions, capacity = agent.policy.actions, buffer_size if run.has_steps else 1
    collector = run.collector(GoalCollector, goal_env=goal_env)
    replay = run.track("replay", HindsightReplay(goal_env, capacity, env.num_envs, actions.size, strategy, replay_k))
    demos, shown = None, 0
    if demo_file is not None:
        examples = kit.Examples(demo_file, run.spec, num_demo)
        demos, shown = DemonstrationReplay(examples, goal_env, actions, strategy, replay_k), demo_batch_size
    update = run.compile_steps(agent.update, then=agent.move_targets)

    def begin() -> None:
        is_resumed = run.update > 0
        if n_test_rollouts:
            run.trial_env()  # from now on the checkpoints hold it
        if run.communicator.is_root:
            write_params(run.folder, is_resumed)
        if folder:
            folder.open(is_resumed)
        if demos and not is_resumed:
            agent.inputs.observe(*demos.overview(run.rng)[:3])

    cycle_steps, tests = steps * env.num_envs, n_test_rollouts * env.num_envs
    for cycle in run.updates(cycle_steps, progress=_progress_keys, before_first=begin):
        collector.fill(replay, agent.policy, run.rng, steps)
        run.record()
        agent.inputs.observe(*replay.sample(run.rng, cycle_steps, newest=cycle_steps)[:3])
        batches, bounds = agent.prepare(
            mixed_batches(run.rng, n_batches, [(replay, batch_size - shown), (demos, shown)])
        )
        losses = update(batches, bounds=bounds, critic_lr=float(critic_lr()), actor_lr=float(actor_lr()))
        row = {name: float(values.mean()) for name, values in losses.items()}
        run.check_finite(row)

        epoch, ends_epoch = (cycle - 1) // cycles, cycle % cycles == 0
        row |= agent.inputs.metrics() | {"epoch": epoch, "train/success_rate": collector.success_rate(run.communicator)}
        if ends_epoch:
            collector.successes.clear()
        if ends_epoch or run.steps >= run.total_steps:
            state = run.sound_model_state()
            if tests:
                # Without a step limit a test might never end, so it gets as long as training episodes have needed.
                longest = None if step_limit else max([steps, *run.episodes.get_state()["lengths"]])
                row |= play_tests(run, agent, tests, test_with_polyak, longest, epoch)
            if folder:
                folder.save_epoch(state, epoch, row | {"eprewmean": run.episodes.mean_return})
        run.log(row, write=ends_epoch)
    if folder:
        folder.save_latest(run.model.get_state(), is_trained=run.has_steps)
    return run.model


def _progress_keys(run: kit.Run) -> dict[str, Any]:
    return {"train/episode" if name == "episodes" else name: x for name, x in kit.progress_keys(run).items()}
