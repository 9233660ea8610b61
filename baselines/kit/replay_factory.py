"""`Run.replay`: the replay that suits a run's env and options, with any demonstrations."""

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from gymnasium import spaces

from baselines._demos.demonstrations import rows_of
from baselines._demos.sizes import ADVICE
from baselines._errors import UsageError
from baselines._memory import check_memory, check_room_for_replay
from baselines._replay.table import Column
from baselines._training.raw_steps import RawSteps
from baselines.kit.demonstrations import Examples, read_examples
from baselines.kit.expert_replay import EXPERT_OPTIONS, ExpertReplay, expert_rows
from baselines.kit.explorers import QExplorer
from baselines.kit.hindsight import Goals, Hindsight, HindsightReplay, check_one_step
from baselines.kit.replay import ObsLayout, Replay

if TYPE_CHECKING:
    from baselines.kit.run import Run

# Demonstrations give these, or like the actors' values they are only read for new steps.
_KNOWN_COLUMNS = {"next_mask", *HindsightReplay.COLUMNS, *QExplorer.VALUES}


def make_replay(
    run: "Run",
    buffer_size: int,
    *,
    alpha: float | None = None,
    hindsight: Hindsight = None,
    replay_k: float = 4,
    extras: Mapping[str, Column] | None = None,
    actions: Column | None = None,
    reward_scale: float = 1,
    steps_per_unit: int = 1,
    other_bytes: int = 0,
    is_tracked: bool = True,
) -> Replay:
    """This rank's `Replay` for the steps of a collector that `keeps_raw`, unless it wouldn't fit in memory.

    With the option expert_path, a share of each batch that is drawn from it are demonstrations.

    Args:
        buffer_size: Its capacity, in units of `steps_per_unit`.
        alpha: The exponent of its priorities, if it has any.
        hindsight: Makes it a `HindsightReplay`, with this strategy.
        replay_k: Its transitions with a new goal for each one that keeps its own.
        extras: Further columns.
        actions: Their column, unless they are Discrete or a Box.
        reward_scale: By what the caller multiplies the rewards that it adds. Demonstrations get the same.
        steps_per_unit: For an algorithm whose buffer_size counts something else than steps.
        other_bytes: What the caller keeps elsewhere for each step.
        is_tracked: False where it is part of an object that is.
    """
    space, layout, raw = run.spec.action_space, ObsLayout.of(run.spec), RawSteps.of(run.env, run.spec)
    actions = actions or action_column(space)
    if run.spec.masks_actions:
        extras = {**mask_columns(space), **(extras or {})}
    kind: Callable[..., Replay] = Replay
    if hindsight:
        check_one_step(run.arguments.get("n_step") or 1)
        goals, strategy = Goals(run.env, run.spec), "future" if hindsight is True else hindsight
        kind = functools.partial(HindsightReplay, goals=goals, strategy=strategy, replay_k=replay_k, rng=run.rng)
        extras, run._needs_infos = {**HindsightReplay.COLUMNS, **(extras or {})}, True
        run.compare_by("hindsight", strategy)
    elif "hindsight" in run.arguments:
        run.refuse(["replay_k"], "counts the new goals of hindsight, which is off. Set that, or leave this out.")
    capacity, scales = buffer_size * steps_per_unit if run.has_steps else 1, raw.scales if raw else None
    step_bytes = Replay.bytes_per_step(layout, actions, extras) + other_bytes
    check_room_for_replay(capacity, step_bytes, steps_per_unit)
    replay = kind(capacity, run.env.num_envs, layout, actions, extras, alpha, scales)

    if is_tracked and _has_expert_path(run):
        examples = _read(run, extras or {}, is_raw=raw is not None)
        check_memory((capacity + len(examples)) * step_bytes, "The replay with its demonstrations", ADVICE)
        shown = kind(len(examples), 1, layout, actions, extras, alpha, scales)
        rewards = examples.rewards()
        _fill(run, shown, examples, reward_scale * rewards)
        # While the env has paid nothing, a normaliser would blow the expert's rewards up without bound.
        begin = functools.partial(scales.expect_rewards, rewards) if scales else lambda: None
        replay = cast(Replay, ExpertReplay(replay, shown, run.arguments["expert_share"], begin))
    return run.track("replay", replay) if is_tracked else replay


def action_column(space: spaces.Space) -> Column:
    """For a policy's samples of Discrete or Box actions."""
    return Column((), np.int32) if isinstance(space, spaces.Discrete) else Column((spaces.flatdim(space),))


def mask_columns(space: spaces.Space) -> dict[str, Column]:
    return {"next_mask": Column((spaces.flatdim(space),), bool)}


def check_expert_options(run: "Run", replay: Any) -> None:
    """Refuse those that have no effect on what the run tracks as its replay."""
    if _has_expert_path(run) and not isinstance(replay, ExpertReplay):
        raise UsageError(
            f"Demonstrations can only join a replay of single transitions from run.replay, and {run.model.algorithm} "
            "has another kind. Leave out expert_path, or use an algorithm such as deepq, apex or sac."
        )
    if _has_expert_options(run) and run.arguments["expert_path"] is None:
        run.refuse(["expert_share", "expert_episodes"], "needs demonstrations. Set expert_path, or leave this out.")


def _has_expert_options(run: "Run") -> bool:
    return run._setup.algorithm.options.get("expert_share") is EXPERT_OPTIONS["expert_share"]


def _has_expert_path(run: "Run") -> bool:
    return _has_expert_options(run) and run.arguments["expert_path"] is not None and run.has_steps


def _read(run: "Run", extras: Mapping[str, Column], is_raw: bool) -> Examples:
    if "model" not in vars(run):
        raise UsageError("Demonstrations need the policy's units of actions. Call run.build before run.replay.")
    if unknown := sorted(extras.keys() - _KNOWN_COLUMNS):
        raise UsageError(f"Demonstrations lack this replay's column {unknown[0]}. Leave out expert_path.")
    if run.spec.normalizer is not None and not is_raw:
        raise UsageError(
            "expert_path needs a replay of steps from before they were normalised. Use baselines' own VecNormalize, "
            "as the outermost wrapper."
        )
    if isinstance(batch_size := run.arguments.get("batch_size"), int):
        expert_rows(run.arguments["expert_share"], batch_size)
    examples = read_examples(run, run.arguments["expert_path"], run.arguments["expert_episodes"])
    examples.require(["rewards", "next_observations", "terminals"], "A replay")
    run._setup.notices.append(examples.summary())
    return examples


def _fill(run: "Run", replay: Replay, examples: Examples, rewards: np.ndarray) -> None:
    """With the steps as a collector of one env would have given them."""
    demos, stored = examples.demos, replay.table["actions"]
    actions = getattr(run.model.policy, "actions", run.spec.actions).to_samples(demos.actions)
    if actions.size != stored.size:
        raise UsageError("Demonstrations don't fit this replay's column of actions. Leave out expert_path.")
    for rows in examples.pieces():
        is_terminal = examples.discounts(rows, 1, run.bootstrap_time_limits) == 0
        steps = {
            **{side: examples.obs(rows, side, is_raw=True) for side in ("obs", "next_obs")},
            "actions": actions.reshape(stored.shape)[rows],
            "rewards": rewards[rows],
            "is_terminal": is_terminal,
            "is_last": is_terminal | examples.is_last[rows],  # a lost life ends a return too
            **{name: np.zeros(len(rows)) for name in QExplorer.VALUES},
        }
        if run.spec.masks_actions:
            steps["next_mask"] = _next_masks(run, rows_of(demos.next_observations, rows))
        if isinstance(replay, HindsightReplay):
            steps["infos"] = np.array([{}] * len(rows)) if demos.infos is None else demos.infos[rows]
        replay.add_stretch(steps)


def _next_masks(run: "Run", next_obs: Any) -> np.ndarray:
    if (shown := run.spec.masks_in(next_obs)) is None:
        raise UsageError(
            "With mask_actions, targets need the masks of the demonstrations, and a file has those only where they "
            "are the part action_mask of a Dict observation. Let the env give them so, or leave out expert_path."
        )
    masks = np.asarray(shown, bool)
    return masks | ~masks.any(axis=1, keepdims=True)  # as for an env whose last state allows nothing
